"""A short run of measured frames: the unit from which windows are built and the flow is judged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.core.frames import Array, Detections
from edge.tasks.droplets.steps import size_sums


@dataclass(frozen=True)
class Slice:
    accumulator: Any
    size_sums: Array
    # Of each frame.
    numbers: Array
    t_ns: Array
    # Of each sighting: its frame's place in the slice, and its size.
    places: Array
    diameter_px: Array

    @classmethod
    def of(cls, accumulator: Any, batches: Sequence[Detections]) -> "Slice":
        numbers = np.concatenate([batch.numbers for batch in batches])
        t_ns = np.concatenate([batch.t_ns for batch in batches])
        frame, diameter_px = (
            np.concatenate([batch.columns[name] for batch in batches]) for name in ("frame", "diameter_px")
        )
        is_counted = np.concatenate([batch.details["counts"] for batch in batches]) > 0
        sums = size_sums(diameter_px[is_counted])
        return cls(accumulator, sums, numbers, t_ns, numbers.searchsorted(frame), diameter_px.astype(float))

    def by_frame(self, amounts: Array | None = None) -> Array:
        """Sums an amount of each sighting, or counts them."""
        return np.bincount(self.places, amounts, len(self.numbers))

    @property
    def shadows_px2(self) -> Array:
        return math.pi / 4 * self.diameter_px**2

    @property
    def droplets(self) -> int:
        return self.accumulator.droplets
