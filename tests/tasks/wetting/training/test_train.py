from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from edge.bench.wetting import write_video

import edge
from edge.sources.leaves.clip import LeafClip

pytest.importorskip("torch")

from edge.models import MODELS
from edge.tasks.wetting.training import train
from edge.tasks.wetting.training.train import CLIPS, STILLS, evaluate, split, train_on_simulation
from edge.training.segmenter.evaluation import score_masks
from edge.training.segmenter.folders import masked_pictures, read_masked


@pytest.mark.parametrize(
    "recipe",
    [CLIPS, STILLS._replace(network=partial(STILLS.network, pretrained=False))],
    ids=["clips", "stills"],
)
def test_training_from_nothing_writes_a_model_that_the_task_opens(recipe, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), picture := LeafClip(0, (64, 64)).frame_at(0.5)[0])
    train_on_simulation(recipe, tmp_path / "new.onnx", tmp_path, tmp_path, 3, 0, print)
    cv2.imwrite(str(tmp_path / "mask.png"), np.zeros_like(picture))
    assert evaluate(tmp_path / "new.onnx", [(tmp_path / "a.png", tmp_path / "mask.png")]).pictures == 1
    assert "1 photographs" in (tmp_path / "new.md").read_text()


@pytest.mark.parametrize("examples", [5, 1000])
def test_a_resumed_run_has_its_buffer_and_ends_as_an_unbroken_one(tmp_path, monkeypatch, examples):
    def interrupt(line):
        if line.startswith("Step 4 "):
            raise KeyboardInterrupt

    monkeypatch.setattr(train, "_BUFFER_EXAMPLES", examples)
    unbroken, resumed, lines = tmp_path / "unbroken.onnx", tmp_path / "resumed.onnx", []
    train_on_simulation(CLIPS, unbroken, tmp_path / "a", None, 6, 0, print)
    with pytest.raises(KeyboardInterrupt):
        train_on_simulation(CLIPS, resumed, tmp_path / "b", None, 6, 0, interrupt)
    train_on_simulation(CLIPS, resumed, tmp_path / "b", None, 6, 0, lines.append)
    assert "Resuming after step 4" in lines and resumed.read_bytes() == unbroken.read_bytes()


def test_fine_tuning_learns_a_dyed_liquid_that_the_shipped_model_has_never_seen(run_edge, tmp_path):
    (data := tmp_path / "frames").mkdir()
    for seed in range(10):
        clip = LeafClip(seed, (96, 96), 25)
        picture, wet = clip.frame_at(0)[0], clip.frame_at(0.5)[1] > 0.5
        picture[wet] = picture[wet][:, [1, 0, 2]] // 2 + 110
        cv2.imwrite(str(data / f"{seed}.png"), picture)
        cv2.imwrite(str(data / f"{seed}_mask.png"), wet * np.uint8(255))
    options = "--out", tmp_path / "mine.onnx", "--steps", 60, "--threads", 1
    done = run_edge("model", "train", "wetting", "--data", data, *options)
    assert done.returncode == 0, done.stderr
    held_out = split(masked_pictures(data))[1]
    before, after = (
        evaluate(model, held_out).iou for model in (MODELS["wetting-stills"].path, tmp_path / "mine.onnx")
    )
    assert after > max(before, 0.85) and f"Held-out IoU: {after:.3f} on 2 pictures" in done.stdout


@pytest.mark.parametrize("start", [None, Path(__file__).parents[3] / "compatibility/v0_2_0/wet_area.onnx"])
def test_the_masks_that_analyze_writes_are_trained_on_as_they_lie(start, tmp_path):
    (data := tmp_path / "data").mkdir()
    frames, covers = zip(
        *(LeafClip(3, (128, 160), 35).frame_at(at) for at in (0, 0.2, 0.3, 0.5)), strict=True
    )
    write_video(data / "drop.mp4", frames)
    for name in ("a.jpg", "b.png"):
        cv2.imwrite(str(data / name), frames[-1])
    edge.analyze(sorted(data.iterdir()), data / "out", task="wetting", masks=True)
    pairs = masked_pictures(data)
    assert [picture.name for picture, _ in pairs] == ["a.jpg", "b.png", *(f"{n:06d}" for n in range(4))]
    for pair, cover in zip(pairs, [covers[-1]] * 2 + list(covers), strict=True):
        assert score_masks([(read_masked(*pair)[1], 255 * cover)]).iou > 0.9
    scores = train.fine_tune(tmp_path / "mine.onnx", tmp_path, data, start, 2, 0, print)
    assert scores.pictures == 1 and "5 pictures from data" in (tmp_path / "mine.md").read_text()
    assert edge.analyze(data / "drop.mp4", task="wetting", model=tmp_path / "mine.onnx")["frames"] == 4


def test_two_views_of_one_real_spot_stay_on_one_side(real_data):
    training, _ = split(masked_pictures(real_data / "leaf-masks"))
    assert {"image29", "image37"} <= {Path(picture).stem for picture, _ in training}
