"""The default model, through `edge analyze`."""

import csv
import json

import cv2
import numpy as np
import pytest
from edge.bench.vegetation import as_finder, score

import edge
from edge.core.settings import DetectorSettings
from edge.tasks.plants import vegetation
from edge.tasks.plants.patches import patch_boxes
from edge.vision import segmenter

from .conftest import LEAF, SOIL, soil, sow

PLACES = [(100, 90, 45), (330, 260, 25), (520, 380, 10), (200, 400, 3)]


def field(leaf=LEAF, ground=SOIL):
    picture = soil((480, 640), colour=np.array(ground))
    for place in PLACES:
        sow(picture, *place, leaf)
    return picture


def centres(result):
    boxes = result.tables["detections"]
    return sorted(zip((boxes["x1"] + boxes["x2"]) / 2, (boxes["y1"] + boxes["y2"]) / 2, strict=True))


def shaded(picture):
    picture[:, 320:] = picture[:, 320:] * (0.4, 0.33, 0.3)
    return picture


SCENES = {
    "plain": field,
    "blue-green": lambda: field((150, 165, 115)),
    "red": lambda: field((70, 40, 110)),
    "pale soil": lambda: field(ground=(175, 185, 195)),
    "red soil": lambda: field(ground=(50, 75, 150)),
    "black film": lambda: field(ground=(50, 45, 42)),
    "dusk": lambda: field() // 5,
    "hard shadow": lambda: shaded(field()),
    "12 bits": lambda: field() * np.uint16(16),
}


@pytest.mark.parametrize("scene", SCENES)
def test_plants_down_to_6_px_are_found_and_nothing_else(scene):
    result = edge.analyze(SCENES[scene](), task="plants")
    assert np.array(centres(result)) == pytest.approx(np.array(sorted(PLACES))[:, :2], abs=3)
    drawn_pct = 100 * (field() != soil((480, 640))).any(axis=2).mean()
    assert result["valid"] and result["cover_pct"] == pytest.approx(drawn_pct, rel=0.2)


def test_a_large_frame_keeps_its_seedlings_whole_or_in_bands(monkeypatch):
    picture = sow(sow(soil((1089, 1457)), 1300, 1000, 3), 700, 385, 150)
    whole = edge.analyze(picture, task="plants")
    assert np.array(centres(whole)) == pytest.approx(np.array([(700, 385), (1300, 1000)]), abs=4)
    monkeypatch.setattr(vegetation, "_MAX_PASS_PX", 1)
    banded = vegetation.VegetationFinder(DetectorSettings()).find(picture)
    assert len(banded.boxes) == 2 and banded.cover_pct == pytest.approx(whole["cover_pct"], rel=0.01)


@pytest.mark.parametrize("tile_px", [32, 128, 129, 640])
def test_tiles_of_any_size_cover_a_frame_once(tile_px):
    for length_px in range(1, 700):
        pixels, covered = range(length_px), []
        for tile, kept, place in segmenter._spans(length_px, tile_px):
            assert len(pixels[tile]) <= tile_px and pixels[tile][kept] == pixels[place]
            covered += pixels[place]
        assert covered == list(pixels)


def test_masks_and_cover_leave_out_what_is_hidden(fork_edge, tmp_path):
    shown = np.full((480, 640), 255, np.uint8)
    shown[:200] = 0
    for name, picture in (("a.png", field()), ("shown.png", shown)):
        cv2.imwrite(str(tmp_path / name), picture)
    options = "--masks", "--mask", tmp_path / "shown.png", "--roi", "0,0,480,480", "--out", tmp_path / "out"
    assert fork_edge("analyze", "plants", tmp_path / "a.png", *options).returncode == 0
    mask = cv2.imread(str(tmp_path / "out/masks/a.png.png"), cv2.IMREAD_UNCHANGED) > 0
    assert [mask[y, x] for x, y, _ in PLACES] == [False, True, False, True] and mask.shape == (480, 640)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["plants"] == 2 and summary["cover_pct"] == pytest.approx(100 * mask.sum() / 280 / 480)


@pytest.mark.parametrize(
    ("picture", "reason"),
    [(field()[..., 1], "no_colour"), (field()[..., [1, 1, 1]], "no_colour"), (field() // 30, "too_dark")],
)
def test_a_picture_that_cannot_show_plants_is_not_bare_ground(picture, reason):
    result = edge.analyze(np.ascontiguousarray(picture), task="plants")
    assert (result["valid"], result["reasons"], result["cover_pct"]) == (False, [reason], None)


@pytest.mark.parametrize(
    ("grain", "step_px"), [(18, 15), (18, 200), (2, 15)], ids=["plain", "fast", "smooth"]
)
def test_the_pictures_motion_is_written_and_each_plant_counts_once(tmp_path, grain, step_px):
    strip = soil((480 + 9 * step_px, 640), grain)
    places = range(60, len(strip) - 40, 170)
    for y in places:
        sow(strip, 100 + y * 7 % 440, y, 20)
    noise = np.random.default_rng(0).integers(0, 6, (10, 480, 640, 3), np.uint8)
    frames = np.stack([strip[top : top + 480] for top in range(0, 10 * step_px, step_px)]) + noise
    result = edge.analyze(frames, tmp_path, task="plants", fps=30)
    assert result["valid"] and result["plants"] == len(places)
    assert result["motion"]["travel_px"] == pytest.approx([0, -9 * step_px], abs=5)
    with (tmp_path / "frames.csv").open() as table:
        first, *shifts = (row["shift_y_px"] for row in csv.DictReader(table))
    assert first == "" and list(map(float, shifts)) == pytest.approx([-step_px] * 9, abs=1.5)


def test_frames_that_do_not_overlap_give_no_valid_count():
    frames = [sow(soil((240, 320), seed=seed), 50 + 40 * seed, 100, 12) for seed in range(6)]
    result = edge.analyze(frames, task="plants", fps=1)
    assert result["reasons"] == ["motion_not_followed"] and result["motion"]["unfollowed_frames"] == 5


def test_every_patch_of_a_random_mask_is_boxed():
    for rng in map(np.random.default_rng, range(20)):
        blobs = cv2.resize(rng.random((rng.integers(2, 30), rng.integers(2, 30))), (160, 120)) > rng.random()
        mask = cv2.dilate(blobs.view(np.uint8), np.ones((3, 3), np.uint8))
        for x1, y1, x2, y2 in patch_boxes(mask):
            assert 0 <= x1 < x2 <= 160 and 0 <= y1 < y2 <= 120
            mask[y1:y2, x1:x2] = 0
        assert not mask.any()


@pytest.mark.parametrize(("name", "boxed_pct", "iou"), [("wheat", 96, 0.7), ("sugar-beet", 85, 0.4)])
def test_real_fields_that_it_never_saw(real_data, name, boxed_pct, iou):
    paths = sorted((real_data / "field-plants" / name / "images").iterdir())
    scores = score(as_finder(vegetation.VegetationFinder(DetectorSettings())), paths)
    assert scores["plant_boxed_pct"] > boxed_pct and scores["mask_iou"] > iou
    assert scores["bare_ground_boxed_pct"] < 3


def test_a_real_pass_is_followed(real_data):
    steps = json.loads((real_data / "field-plants/soy-pass.json").read_text())
    result = edge.analyze(real_data / "field-plants/soy-pass.mp4", task="plants")
    true_px = np.array([step["shift"][1] if step["shift"] else np.nan for step in steps])
    errors_px = np.abs(result.tables["frames"]["shift_y_px"] - true_px)
    assert np.nanmedian(errors_px) < 3 and result["motion"]["unfollowed_frames"] <= 3


def test_its_boxes_start_a_crops_labels_and_its_masks_are_scored(fork_edge, tmp_path):
    pytest.importorskip("pycocotools")
    cv2.imwrite(str(tmp_path / "a.png"), field())
    for name, options in (("boxes", ["--format", "yolo"]), ("masks", [])):
        done = fork_edge(
            "model", "label", "vegetation", tmp_path / "a.png", "--out", tmp_path / name, *options
        )
        assert done.returncode == 0, done.stderr
    assert len((tmp_path / "boxes/labels/train/a.txt").read_text().splitlines()) == len(PLACES)
    assert (
        "IoU: 1.000"
        in fork_edge("model", "eval", "vegetation", tmp_path / "masks", "--out", tmp_path / "o").stdout
    )


def test_the_training_command_writes_a_model_that_runs(run_edge, real_data, tmp_path):
    pytest.importorskip("torch")
    done = run_edge("model", "train", "vegetation", real_data, "--out", tmp_path / "v.onnx", "--steps", 60)
    assert done.returncode == 0, done.stderr
    assert 0.5 < edge.analyze(field(), task="plants", model=tmp_path / "v.onnx")["cover_pct"] < 15
