"""Runs a U-Net that gives a foreground probability for each pixel."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import cv2
import numpy as np

from edge.core.frames import Array
from edge.core.settings import CommonSettings
from edge.models import ModelSpec

_IDENTITY = np.arange(256, dtype=np.uint8)
# Context on each side of a tile, whose output is discarded.
MARGIN_PX = 64

# Rows and columns of a picture.
Place = tuple[slice, slice]


class Segmenter(ABC):
    def __init__(self, spec: ModelSpec, settings: CommonSettings, threads: int, multiple_px: int) -> None:
        """The network's input sides must be multiples of `multiple_px`."""
        self._engine = spec.open(settings.model, settings.backend, settings.precision, threads)
        self._multiple_px = multiple_px
        self.backend = self._engine.backend
        # Height and width, or None where any will do. A TensorRT plan takes one size only.
        self._fixed_size = self._engine.inputs[0].shape[2:]

    @abstractmethod
    def segment(self, picture: Array, /) -> Array:
        """A soft uint8 mask of an 8-bit BGR picture, with the foreground at 128 and above."""

    def close(self) -> None:
        self._engine.close()

    def _probability(self, pixels: Array, table: Array = _IDENTITY) -> Array:
        return self._maps(pixels, table)[0]

    def _tiles(self, pixels: Array, table: Array, max_size: Sequence[int]) -> Iterator[tuple[Place, Array]]:
        """The probability piece by piece. `max_size` bounds a pass unless the network's size is fixed."""
        sizes = (fixed or most for fixed, most in zip(self._fixed_size, max_size, strict=True))
        for (tile_y, kept_y, y), (tile_x, kept_x, x) in product(*map(_spans, pixels.shape, sizes)):
            yield (y, x), self._probability(pixels[tile_y, tile_x], table)[kept_y, kept_x]

    def _maps(self, pixels: Array, table: Array = _IDENTITY) -> Array:
        """One pass of the network. Each map has the size of `pixels`; see `to_tensor` for the rest."""
        size = pixels.shape[:2]
        height, width = (
            fixed or side + -side % self._multiple_px
            for fixed, side in zip(self._fixed_size, size, strict=True)
        )
        return self._engine.run(to_tensor(pixels, height, width, table))[0][0, :, : size[0], : size[1]]


def _spans(length_px: int, tile_px: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: each tile's slice of the picture, the part of it that is kept, and where that goes."""
    margin_px = min(MARGIN_PX, tile_px // 4)
    step_px = length_px if length_px <= tile_px else tile_px - 2 * margin_px
    for start, stop in pairwise([*range(0, length_px, step_px), length_px]):
        first = max(start - margin_px, 0)
        yield slice(first, stop + margin_px), slice(start - first, stop - first), slice(start, stop)


def to_tensor(pixels: Array, height: int, width: int, table: Array = _IDENTITY) -> Array:
    """From uint8 HWC to float32 NCHW: padded by reflection, looked up in `table`, and scaled to ±2."""
    below, beside = height - pixels.shape[0], width - pixels.shape[1]
    padded = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REFLECT)
    tensor = np.empty((1, pixels.shape[2], height, width), np.float32)
    values = (table.astype(np.float32) - 128) / 64
    for plane, channel in zip(tensor[0], cv2.split(padded), strict=True):
        cv2.LUT(channel, values, dst=plane)
    return tensor
