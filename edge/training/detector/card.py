"""Writes a finished detector with its model card."""

from pathlib import Path

from edge.training.detector.options import DETECTOR
from edge.training.detector.stored import NMS_IOU, TrainedDetector, save_detector
from edge.training.detector.train import TrainingSetup
from edge.training.export import write_card

SPLIT_TITLES = {"valid": "Validation", "test": "Test"}
NOTES = """\
The hold-out was cut from the training split. It selected the weights and the threshold, so its figures are
optimistic. Validation and test pictures selected nothing. The detector works only on scenes like those it was
trained on: score it on your own with `edge model eval` before it opens a valve.
"""


def save_with_card(model: TrainedDetector, setup: TrainingSetup, out: Path, command: str) -> None:
    save_detector(model, out)
    figures = measure(out, model, setup)
    height, width = model.size
    stride = model.network.stride
    weights = sum(value.numel() for value in model.network.parameters())
    rows = {
        "Layers": f"timm's `{model.backbone}`, a top-down neck and one grid of stride {stride}, without "
        f"anchors; {weights:,} weights, float32",
        "Input": f"`images`, [1, 3, {height}, {width}]: RGB from 0 to 1, letterboxed on grey"
        + ". Trained at full resolution: run it with `--tiled`" * setup.tiled,
        "Output": f"`output`, [1, {4 + len(model.names)}, {height * width // stride**2}]: centre, width, "
        "height and a score for each class, in the `yolov8` layout",
        "Metadata": f"`edge_kind` `{DETECTOR.kind}`, `edge_version` {DETECTOR.version}, `edge_min_score` "
        f"{model.min_score:.2f} (the best F1 on the hold-out), `edge_nms_iou` {NMS_IOU}, and `edge_scores`, "
        "how sure it is there",
        "History": " ".join(model.history),
        **figures,
        "Rebuilt by": f"`{command}`, with the `train` extra",
    }
    card = write_card(
        out, "Finds objects in whole frames.", {"Classes": ", ".join(model.names), **rows}, NOTES
    )
    for split, text in figures.items():
        setup.report(f"{split}: {text}")
    setup.report(f"Wrote {out} and {card}")


def measure(path: Path, model: TrainedDetector, setup: TrainingSetup) -> dict[str, str]:
    reported = {SPLIT_TITLES[split]: samples for split, samples in setup.data.reported.items()}
    figures = {}
    for split, samples in {"Hold-out": setup.data.hold_out, **reported}.items():
        scores = setup.scores(path, samples, model.min_score)
        figures[split] = (
            f"mAP50 {scores.ap50:.3f}, mAP50-95 {scores.ap50_95:.3f}; precision {scores.precision:.2f} and "
            f"recall {scores.recall:.2f} at a score of {model.min_score:.2f}, on {len(samples)} pictures"
        )
    return figures
