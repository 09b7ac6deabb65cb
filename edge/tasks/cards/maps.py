"""Runs the finder's network on a part of a picture, rectified to a set size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.frames import Array
from edge.engines.base import Engine
from edge.tasks.cards.outline import Outline, scaling, shift
from edge.vision.segmenter import to_tensor

# The `card` map stops this far inside each card, so that neighbours stay apart.
INSET_PX = 2
# A card is looked at with this area, which makes a staple's wire 2 px wide on a standard one.
CLOSE_AREA_PX = 36_000
_MARGIN_PX = 18
_MULTIPLE_PX = 32
_MAX_SUPERSAMPLING = 3


@dataclass(frozen=True)
class CardMaps:
    """Probabilities: that a pixel is on a card, that the card is blank white paper, and that it is hidden."""

    card: Array
    blank: Array
    hidden: Array
    # The homography from the maps to the picture.
    to_picture: Array


def infer_maps(engine: Engine, picture: Array, outline: Outline, area_px: float = CLOSE_AREA_PX) -> CardMaps:
    """The maps of `outline` and a margin around it. Whatever lies beyond the picture is shown as black."""
    zoom = math.sqrt(area_px / math.prod(outline.size_px))
    inner = zoom * np.array(outline.size_px)
    size = _MULTIPLE_PX * np.ceil((inner + 2 * _MARGIN_PX) / _MULTIPLE_PX).astype(int)
    to_picture = outline.to_picture(*inner) @ shift(*(inner - size) / 2)
    # A few samples are averaged for each pixel, so the cost does not grow with the picture.
    samples = min(math.ceil(1 / zoom), _MAX_SUPERSAMPLING)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpPerspective(picture, to_picture @ scaling(1 / samples), samples * size, flags=flags)
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    card, blank, hidden = engine.run(to_tensor(pixels, *size[::-1]))[0][0].copy()
    return CardMaps(card, blank, hidden, to_picture)
