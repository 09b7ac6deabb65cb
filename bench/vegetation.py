"""The default plant finder on real fields that it was never trained on, beside the colour rules."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array
from edge.core.settings import DetectorSettings
from edge.tasks.plants.vegetation import VegetationFinder
from edge.training.segmenter.folders import read_bgr, read_masked

from .options import Options
from .plant_peers import excess_green_otsu, open_weed_locator

FIELDS = ("wheat", "sugar-beet", "maize")
# Ground this near a plant's own box may be boxed.
_SLACK_PX = 8

# From a picture to its mask and boxes.
Finder = Callable[[Array], tuple[Array, Array]]


def run(options: Options) -> dict[str, Any]:
    if options.data is None:
        return {"missing": {"real fields": "give --data"}}
    figures = {}
    with closing(VegetationFinder(DetectorSettings())) as model:
        finders: dict[str, Finder] = {"edge": as_finder(model)}
        if options.peers:
            finders |= {"OpenWeedLocator": open_weed_locator, "excess green with Otsu": excess_green_otsu}
        for field in FIELDS:
            paths = sorted((options.data / "field-plants" / field / "images").iterdir())
            # The other half was looked at while the model was designed.
            paths = paths[1 : 4 if options.quick else None : 2]
            figures[field] = {name: score(finder, paths) for name, finder in finders.items()}
    return figures


def as_finder(model: VegetationFinder) -> Finder:
    def find(picture: Array) -> tuple[Array, Array]:
        found = model.find(picture)
        return found.mask > 0, found.boxes.xyxy

    return find


def score(finder: Finder, paths: Iterable[Path]) -> dict[str, float]:
    """Over all pixels together. Where only the crop is labelled, as boxes, its weeds count as bare ground."""
    sums: Counter[str] = Counter()
    for path in paths:
        picture, plants, own = _labelled(path)
        mask, boxes = finder(picture)
        boxed = _painted(boxes + 0.5, mask.shape)
        bare = ~_painted(own + _SLACK_PX * np.array([-1, -1, 1, 1]), mask.shape)
        counted = {"bare": bare, "bare_boxed": bare & boxed}
        if plants is None:
            sums.update(
                crop=len(own), crop_found=sum(bool(mask[y1:y2, x1:x2].any()) for x1, y1, x2, y2 in own)
            )
        else:
            counted |= {
                "plant": plants,
                "boxed": plants & boxed,
                "both": plants & mask,
                "either": plants | mask,
            }
        sums.update({name: int(np.count_nonzero(pixels)) for name, pixels in counted.items()})
    shares = {
        "plant_boxed_pct": (100 * sums["boxed"], sums["plant"]),
        "crop_plants_found_pct": (100 * sums["crop_found"], sums["crop"]),
        "bare_ground_boxed_pct": (100 * sums["bare_boxed"], sums["bare"]),
        "mask_iou": (sums["both"], sums["either"]),
    }
    return {name: float(part / whole) for name, (part, whole) in shares.items() if whole}


def _labelled(path: Path) -> tuple[Array, Array | None, Array]:
    """The picture, its mask if it has one, and the plants' own boxes."""
    mask_path = path.parents[1] / "masks" / f"{path.stem}.png"
    if mask_path.exists():
        picture, mask = read_masked(path, mask_path)
        corners, sides = np.hsplit(cv2.connectedComponentsWithStats(mask)[2][1:, :4], 2)
        return picture, mask > 0, np.hstack([corners, corners + sides])
    picture, text = read_bgr(path), (path.parents[1] / "labels" / f"{path.stem}.txt").read_text()
    centres, sides = np.hsplit(np.array(text.split(), float).reshape(-1, 5)[:, 1:], 2)
    own = np.hstack([centres - sides / 2, centres + sides / 2]) * np.tile(picture.shape[1::-1], 2)
    return picture, None, own.round().astype(int).clip(0)


def _painted(boxes: Array, shape: tuple[int, ...]) -> Array:
    painted = np.zeros(shape, bool)
    for x1, y1, x2, y2 in boxes.round().astype(int).clip(0):
        painted[y1:y2, x1:x2] = True
    return painted
