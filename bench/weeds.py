"""Weeds mode over real labelled pictures laid end to end, with crop models made as a grower would."""

import json
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array
from edge.core.settings import DetectorSettings
from edge.tasks.plants.settings import Nozzle
from edge.tasks.plants.vegetation import VegetationFinder

from .command import command_seconds
from .field import HEIGHT_PX, M_PER_PX, WIDTH_PX, Field, PinholeCamera, Pose
from .options import Options
from .sprayer import STEP_M, Sprayer, captures

_TRAINING_PICTURES, _PASS_PICTURES = 30, 24
_SPEED_M_S = 3.0
_HALF_VIEW_M = HEIGHT_PX * M_PER_PX / 2
_NOZZLES = [Nozzle(forward_m=0, right_m=0.1 * index - 0.45, width_m=0.1) for index in range(10)]
_CROP, _WEED = 1, 2


def run(options: Options) -> dict[str, Any]:
    if options.data is None:
        return {"missing": {"real fields": "give --data"}}
    fields, count = options.data / "field-plants", 3 if options.quick else _PASS_PICTURES
    tiles = _pictures(options.data / "strawberry-plants" / "valid")[:count]
    figures = {"strawberry": {mode: score_pass(options, tiles, mode) for mode in ("weeds", "avoid")}}
    for name in ("soy", "wheat", "sugar-beet"):
        figures[f"{name}, by the strawberry model"] = score_pass(options, _pictures(fields / name)[:count])
    for name in () if options.quick else ("soy", "cauliflower"):
        train, test = _split(_pictures(fields / name))
        model, walk = walk_through(options.workdir / name, train, test)
        # The nozzles trail the camera, and never reach the last pictures.
        figures[f"{name}, by its own model"] = walk | score_pass(options, test + test[:2], model=model)
    return figures


def walk_through(folder: Path, train: list[Path], test: list[Path]) -> tuple[Path, dict[str, Any]]:
    """The commands of the training guide. The sources' own boxes stand in for the grower's corrections."""
    model, seconds = folder / "crop.onnx", {}
    for split, paths in (("train", train), ("valid", test)):
        data = folder / split
        seconds["label"] = command_seconds(
            "model", "label", "vegetation", *paths, "--format", "yolo", "--out", data
        )
        for path in paths:
            (data / "labels" / "train" / f"{path.stem}.txt").write_text(_crop_lines(path))
    seconds["train"] = command_seconds("model", "train", "detector", folder / "train", "--out", model)
    seconds["eval"] = command_seconds("model", "eval", model, folder / "valid", "--out", folder / "eval")
    boxes = json.loads((folder / "eval" / "summary.json").read_bytes())["boxes"]
    shutil.rmtree(model.with_suffix(".work"))
    return model, {"seconds": seconds, **{name: boxes[name] for name in ("recall", "precision", "ap50")}}


def score_pass(
    options: Options, paths: list[Path], mode: str = "weeds", model: Path | None = None
) -> dict[str, Any]:
    """The shares of the crop's pixels, the weeds' and the ground that lie where spray lands."""
    with closing(VegetationFinder(DetectorSettings())) as finder:
        pictures, classes = (
            np.vstack(each[::-1]) for each in zip(*map(partial(_tile, finder), paths), strict=True)
        )
    field, camera = Field(pictures, np.empty((0, 4))), PinholeCamera()
    calibration = camera.save_calibration(options.workdir / "ground.json", 0)
    sprayer = Sprayer(calibration, 0, {"model": model}, detects=True, mode=mode, nozzles=_NOZZLES)

    def route(t_s: float) -> Pose:
        return Pose(_HALF_VIEW_M - camera.forward_m + _SPEED_M_S * t_s)

    seconds = (field.length_m - 2 * _HALF_VIEW_M) / _SPEED_M_S
    for capture in captures(field, camera, route, seconds, 0):
        sprayer.process(capture)
    doses = sprayer.doses(route, seconds, field.length_m)
    forward_m = (np.arange(len(classes))[::-1] + 0.5) * M_PER_PX
    right_m = (np.arange(WIDTH_PX) + 0.5 - WIDTH_PX / 2) * M_PER_PX
    is_reached = (forward_m > _HALF_VIEW_M + 0.2) & (forward_m < route(seconds).forward_m - 0.1)
    passed, sprayed = np.zeros(3), np.zeros(3)
    for nozzle, dose in zip(sprayer.settings.nozzles, doses, strict=True):
        lane = classes[is_reached][:, np.abs(right_m - nozzle.right_m) < nozzle.width_m / 2]
        passed += np.bincount(lane.ravel(), minlength=3)
        sprayed += np.bincount(
            lane[dose[(forward_m[is_reached] / STEP_M).astype(int)] > 0].ravel(), minlength=3
        )
    misfits = [plan["closed"] in ("no_crop_found", "unfamiliar_scores") for _, plan in sprayer.plans]
    return {
        "crop_sprayed_pct": 100 * sprayed[_CROP] / max(passed[_CROP], 1),
        "weeds_sprayed_pct": 100 * sprayed[_WEED] / max(passed[_WEED], 1),
        "ground_sprayed_pct": 100 * sprayed.sum() / max(passed.sum(), 1),
        "closed_as_misfit_pct": 100 * float(np.mean(misfits)),
    }


def _pictures(folder: Path) -> list[Path]:
    return sorted((folder / "images").iterdir())


def _split(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """By video, which the start of a name tells. Each day has a clean and a weedy one, so they go in twos."""
    videos = [path.name.partition("_frame")[0] for path in paths]
    held_out = [video for index, video in enumerate(dict.fromkeys(videos)) if index % 4 in (1, 2)]
    train, test = (
        [path for path, video in zip(paths, videos, strict=True) if (video in held_out) == is_test]
        for is_test in (False, True)
    )
    return _spread(train, _TRAINING_PICTURES), _spread(test, _TRAINING_PICTURES)


def _spread(paths: list[Path], count: int) -> list[Path]:
    return [paths[index * len(paths) // count] for index in range(count)]


def _crop_boxes(path: Path) -> Array:
    """Centres and sides, as shares of the picture. Every class of the strawberry tiles is the crop."""
    label_file, mask = path.parents[1] / "labels" / f"{path.stem}.txt", _mask(path)
    if label_file.exists():
        rows = np.array(label_file.read_text().split(), float).reshape(-1, 5)
        return rows[(rows[:, 0] == 0) | (mask is None), 1:]
    assert mask is not None
    # The leaves of one cauliflower are outlined apart.
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((25, 25), np.uint8))
    corners, sides = np.hsplit(cv2.connectedComponentsWithStats(joined)[2][1:, :4], 2)
    return np.hstack([corners + sides / 2, sides]) / np.tile(mask.shape[::-1], 2)


def _crop_lines(path: Path) -> str:
    return "".join("0 {:.5f} {:.5f} {:.5f} {:.5f}\n".format(*row) for row in _crop_boxes(path))


def _mask(path: Path) -> Array | None:
    mask_path = path.parents[1] / "masks" / f"{path.stem}.png"
    return cv2.imread(str(mask_path), cv2.IMREAD_GRAYSCALE) if mask_path.exists() else None


def _tile(finder: VegetationFinder, path: Path) -> tuple[Array, Array]:
    """The picture at the camera's width, and its classes. Weeds that the source omits are model-labelled."""
    picture, classes = np.asarray(cv2.imread(str(path))), _mask(path)
    is_green = finder.find(picture).mask > 0
    if classes is None:
        classes = np.zeros(is_green.shape, np.uint8)
        for x, y, width, height in _crop_boxes(path) * np.tile(is_green.shape[::-1], 2):
            left, top = max(round(x - width / 2), 0), max(round(y - height / 2), 0)
            classes[top : round(y + height / 2), left : round(x + width / 2)] = _CROP
        classes *= is_green
    if path.parents[1].name != "soy":
        classes[is_green & (cv2.dilate(classes, np.ones((9, 9), np.uint8)) == 0)] = _WEED
    size = WIDTH_PX, round(WIDTH_PX * picture.shape[0] / picture.shape[1])
    return cv2.resize(picture, size), cv2.resize(classes, size, interpolation=cv2.INTER_NEAREST)
