import json

import cv2
import numpy as np
import pytest

import edge
from edge.core.frames import Footage, FrameBatch
from edge.errors import InputError
from edge.settings import TaskSettings
from edge.tasks import create_task

from ...onnx_models import red_finder

COLUMNS = ["frame", "x1", "y1", "x2", "y2", "score", "class_id", "label", "track"]


@pytest.fixture
def plants(tmp_path):
    def make(stills=True, **options):
        model = red_finder(tmp_path / "model.onnx", names={0: "crop", 1: "weed"})
        settings = {"task": "plants", "model": model, "backend": "onnxruntime"} | options
        return create_task(TaskSettings(**settings), Footage("field", 640, 400, stills=stills))

    return make


def rows(task):
    frames = np.zeros((3, 400, 640, 3), np.uint8)
    frames[0, 50:200, 100:300, 2] = frames[2, 300:340, 500:600, 2] = 255
    batch = FrameBatch(frames, np.array([4, 5, 9]), np.arange(3))
    task.prime(batch)
    detections, rest = task.push(batch), task.flush()
    task.close()
    assert detections.numbers.tolist() == [4, 5, 9]
    assert list(detections.columns) == list(rest.columns) == COLUMNS
    assert len(rest.numbers) == len(rest.columns["label"]) == 0
    return [
        list(row) for row in zip(*(column.tolist() for column in detections.columns.values()), strict=True)
    ]


FIRST = [4, 99.5, 49.5, 299.5, 199.5, pytest.approx(0.9), 1, "weed", -1]
SECOND = [9, 499.5, 299.5, 599.5, 339.5, pytest.approx(0.9), 1, "weed", -1]


def test_a_row_for_each_box(plants):
    task = plants()
    assert (task.labels, task.backend) == (("crop", "weed"), "onnxruntime")
    assert rows(task) == [FIRST, SECOND]


@pytest.mark.parametrize("roi", [None, (90, 40, 530, 310)])
def test_plants_in_a_sequence_are_numbered(plants, roi):
    assert [row[-1] for row in rows(plants(stills=False, roi=roi))] == [0, 1]


def test_a_region_too_small_to_show_motion_still_works(plants):
    assert [row[0] for row in rows(plants(stills=False, roi=(510, 310, 16, 16)))] == [9]


def test_a_model_brings_its_own_threshold_and_version(plants, tmp_path):
    strict = red_finder(tmp_path / "strict.onnx", edge_min_score=0.95)
    assert (len(rows(plants(model=strict))), len(rows(plants(model=strict, min_score=0.5)))) == (0, 2)
    with pytest.raises(InputError, match="upgrade edge"):
        plants(model=red_finder(tmp_path / "later.onnx", edge_kind="detect", edge_version=2))


def test_the_strawberry_model_finds_strawberry_plants(run_edge, real_data, tmp_path):
    pictures = sorted((real_data / "strawberry-plants" / "train" / "images").iterdir())[:12]
    assert (
        run_edge("analyze", "plants", *pictures, "--model", "strawberry", "--out", tmp_path).returncode == 0
    )
    labelled = sum(
        len((p.parents[1] / "labels" / f"{p.stem}.txt").read_text().splitlines()) for p in pictures
    )
    # Some plants are unlabelled.
    assert labelled / 2 < json.loads((tmp_path / "summary.json").read_text())["plants"] < 2 * labelled


def test_a_region_keeps_the_frame_coordinates(plants):
    assert rows(plants(roi=(320, 210, 320, 180))) == [SECOND]


@pytest.mark.parametrize(("name", "white"), [("mask.png", 255), ("mask.png", 1), ("mask.jpg", 255)])
def test_a_mask_hides_boxes_by_their_centre(plants, tmp_path, name, white):
    mask = np.zeros((400, 640), np.uint8)
    # The second box's centre, (550, 320), is so near this diagonal edge that JPEG's ringing reaches it.
    mask[np.add.outer(np.arange(400), np.arange(640)) < 867] = white
    cv2.imwrite(str(tmp_path / name), mask)
    assert (cv2.imread(str(tmp_path / name))[320, 550, 0] > 0) == name.endswith("jpg")
    assert rows(plants(mask=tmp_path / name)) == [FIRST]


def test_a_mask_of_another_size_is_refused(plants, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.full((399, 640), 255, np.uint8))
    with pytest.raises(InputError, match=r"mask.png: the mask is 640x399, .* 640x400"):
        plants(mask=tmp_path / "mask.png")


@pytest.mark.parametrize(
    "option",
    [
        {"um_per_px": 10},
        {"pairs": 20},
        {"gamma": 2.2},
        {"layout": "yolov8"},
        {"polarity": "dark"},
        {"precision": "int8"},
        {"roi": (600, 0, 64, 64)},
    ],
    ids=str,
)
def test_what_it_cannot_honour_is_refused_by_name(option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        edge.analyze(np.zeros((400, 640, 3), np.uint8), task="plants", **option)
