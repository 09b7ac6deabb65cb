"""Writes a finished detector with its model card."""

from pathlib import Path

from edge.training.detector.model import NMS_IOU, Model, save_model
from edge.training.detector.teaching import Lesson
from edge.training.export import write_card

SPLIT_WORDS = {"valid": "Validation", "test": "Test"}
NOTES = """\
The hold-out was cut from the training split. It chose the weights and the threshold, so its figures are
hopeful. Validation and test pictures chose nothing. The detector knows only scenes like those it was
trained on: score it on your own with `edge model eval` before it opens a valve.
"""


def publish(model: Model, lesson: Lesson, out: Path, command: str) -> None:
    save_model(model, out)
    figures = measure(out, model, lesson)
    height, width = model.size
    stride = model.network.stride
    weights = sum(value.numel() for value in model.network.parameters())
    rows = {
        "Layers": f"timm's `{model.backbone}`, a top-down neck and one grid of stride {stride}, without "
        f"anchors; {weights:,} weights, float32",
        "Input": f"`images`, [1, 3, {height}, {width}]: RGB from 0 to 1, letterboxed on grey"
        + ". Trained at full resolution: run it with `--tiled`" * lesson.tiled,
        "Output": f"`output`, [1, {4 + len(model.names)}, {height * width // stride**2}]: centre, width, "
        "height and a score for each class, in the `yolov8` layout",
        "Metadata": f"`edge_kind` `detect`, `edge_version` 1, `edge_min_score` {model.min_score:.2f} "
        f"(the best F1 on the hold-out), `edge_nms_iou` {NMS_IOU}",
        "History": " ".join(model.history),
        **figures,
        "Rebuilt by": f"`{command}`, with the `train` extra",
    }
    card = write_card(
        out, "Finds objects in whole frames.", {"Classes": ", ".join(model.names), **rows}, NOTES
    )
    for split, text in figures.items():
        lesson.report(f"{split}: {text}")
    lesson.report(f"Wrote {out} and {card}")


def measure(path: Path, model: Model, lesson: Lesson) -> dict[str, str]:
    reported = {SPLIT_WORDS[split]: samples for split, samples in lesson.material.reported.items()}
    figures = {}
    for split, samples in {"Hold-out": lesson.material.hold_out, **reported}.items():
        scores = lesson.scores(path, samples, model.min_score)
        figures[split] = (
            f"mAP50 {scores.ap50:.3f}, mAP50-95 {scores.ap50_95:.3f}; precision {scores.precision:.2f} and "
            f"recall {scores.recall:.2f} at a score of {model.min_score:.2f}, on {len(samples)} pictures"
        )
    return figures
