"""Splits overlapping stains: the native kernel lists readings of each blob, and a classifier picks one."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from edge._native.share import share_pixels
from edge._native.split import read_blobs
from edge.engines.factory import open_engine
from edge.frames import Array

SHIPPED_MODEL = Path(__file__).parents[2] / "models" / "overlaps.onnx"
MODEL_METADATA = {"edge_kind": "stain_overlaps", "edge_version": "1"}


@dataclass(frozen=True, eq=False)
class Stains:
    """A split stain is its fitted ellipse, hidden parts included. Any other is its blob."""

    x_px: Array
    y_px: Array
    area_px: Array
    # Whole axes. The angle is the major one's, from +x towards +y.
    major_px: Array
    minor_px: Array
    angle_rad: Array
    touches_border: Array
    was_split: Array
    _shape: tuple[int, ...] = field(repr=False)
    _runs: Array = field(repr=False)
    _blob_starts: Array = field(repr=False)

    def __len__(self) -> int:
        return len(self.x_px)

    @cached_property
    def labels(self) -> Array:
        """int32: 0 on paper, and i + 1 on the pixels of stain i."""
        ellipses = np.column_stack([self.x_px, self.y_px, self.major_px, self.minor_px, self.angle_rad])
        return share_pixels(self._shape[0], self._shape[1], self._runs, self._blob_starts, ellipses)


class StainSplitter:
    def __init__(self, backend: str = "auto", threads: int = 1, model: Path = SHIPPED_MODEL) -> None:
        # TensorRT has no operator for trees, so they run on the CPU whatever the back end.
        self._engine = open_engine(model, "onnxruntime", threads=threads)

    def close(self) -> None:
        self._engine.close()

    def split(self, soft: Array) -> Stains:
        """`soft` is uint8, with stain at 128 and above. Levels between 0 and 255 place the edge finely."""
        runs, wholes, parts, readings, features = read_blobs(np.ascontiguousarray(soft))
        firsts, counts = np.arange(len(wholes)), np.ones(len(wholes), np.int32)
        if len(readings):
            chosen = readings[best_readings(readings[:, 0], self._engine.run(features)[0][:, 1])]
            blob, first, count = chosen[chosen[:, 2] > 1].T
            firsts[blob], counts[blob] = len(wholes) + first, count
        starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        rows = np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1])
        x, y, area, major, minor, angle, at_border = np.concatenate([wholes, parts])[rows].T.copy()
        was_split = rows >= len(wholes)
        return Stains(x, y, area, major, minor, angle, at_border > 0, was_split, soft.shape, runs, starts)


def best_readings(blobs: Array, scores: Array) -> Array:
    """The index of each blob's best reading, given the blob of each in rising order. Ties go to the last."""
    starts = np.flatnonzero(np.diff(blobs, prepend=-1))
    best = np.repeat(np.maximum.reduceat(scores, starts), np.diff(starts, append=len(blobs)))
    return np.maximum.reduceat(np.where(scores == best, np.arange(len(blobs)), 0), starts)
