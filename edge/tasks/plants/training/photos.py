"""The real pictures that the vegetation model learns from, with their labels completed by colour.

Soy's masks are rough and omit small weeds, cauliflower's hold the crop alone, and the other sets have only
boxes. So pixels are model-labelled by their greenness, and left out where that is in doubt.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.errors import InputError
from edge.sources.imaging import blur
from edge.training.segmenter.folders import read_bgr, read_masked


class PhotoSet(NamedTuple):
    folder: str
    # Its share of the scenes.
    share: float
    # Greenness under the first is ground, and over the second plant. None trusts the masks alone.
    doubt: tuple[float, float] | None
    # Within its masks, greenness over this is plant.
    masked_plant: float | None = None


SETS = (
    PhotoSet("field-plants/soy", 0.3, (0.005, 0.07), -0.04),
    PhotoSet("field-plants/maize-drone", 0.24, None),
    PhotoSet("field-plants/sesame", 0.3, (0.03, 0.07)),
    PhotoSet("field-plants/cauliflower", 0.09, (0.04, 0.085), -1),
    PhotoSet("strawberry-plants/train", 0.07, (-0.01, 0.08)),
)
_MAX_PICTURES = 120
_MAX_ABOVE_SOIL, _MASKED_DOUBT = 0.11, 0.06
# The last pictures by name are held out, so that neighbouring frames stay together.
_HELD_OUT_SHARE = 1 / 8


class Photo(NamedTuple):
    picture: Array
    # From 0 to 255, by pixel: how much of it is plant, and whether that is known.
    plant: Array
    known: Array


def read_photos(data: Path) -> tuple[list[list[Photo]], list[list[Photo]]]:
    """For each of SETS the pictures to train on, and then those held out."""
    train, held_out = [], []
    for each in SETS:
        paths = sorted((data / each.folder / "images").glob("*.jpg"))
        if len(paths) < 2:
            raise InputError(f"{data / each.folder / 'images'}: the pictures of this set are missing")
        photos = [_labelled(path, each) for path in paths[:: max(len(paths) // _MAX_PICTURES, 1)]]
        kept = int(len(photos) * (1 - _HELD_OUT_SHARE))
        train.append(photos[:kept])
        held_out.append(photos[kept:])
    return train, held_out


def _labelled(path: Path, source: PhotoSet) -> Photo:
    mask_path = path.parents[1] / "masks" / f"{path.stem}.png"
    if source.doubt is None:
        picture, mask = read_masked(path, mask_path)
        return Photo(picture, mask, np.full_like(mask, 255))
    picture = read_bgr(path)
    _, green, red = cv2.split(blur(picture.astype(np.float32), 0.7))
    greenness, (low, high) = (green - red) / (green + red + 30), source.doubt
    # On brown soil a thin blade is far from green, and yet greener than all round it.
    low = min(low, float(np.percentile(greenness[::4, ::4], 30)) + _MAX_ABOVE_SOIL)
    plant = ((greenness - low) / (high - low)).clip(0, 1)
    if source.masked_plant is not None:
        is_masked = read_masked(path, mask_path)[1] > 0
        plant[is_masked] = (1 + (greenness[is_masked] - source.masked_plant) / _MASKED_DOUBT).clip(0, 1)
    # The ground just round a plant may be its paler rim.
    is_beside = cv2.dilate((plant > 0.8).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    is_known = (plant == 1) | ((plant == 0) & ~is_beside)
    # Nothing tells leaf from soil in the deep shade of a canopy.
    is_known &= (plant == 0) | (green > 0.45 * np.median(green))
    return Photo(picture, cv2.convertScaleAbs(plant, alpha=255), is_known.view(np.uint8) * np.uint8(255))
