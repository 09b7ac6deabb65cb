"""Finds a step in a spray's sizes, among consecutive slices of time.

Each slice is reduced to a few sums. The test is for one change of the mean log diameter, weighted by area:
that follows Dv50 closely, with much less noise.
"""

from typing import NamedTuple

import numpy as np

from edge.core.frames import Array

# A step is clear when it is this large as a log ratio, and this many standard errors.
_MIN_STEP, _MIN_Z = 0.08, 5.0
_MIN_DROPLETS_EACH_SIDE = 50


class Step(NamedTuple):
    # The first slice after it. Either that one or the one before may hold both sprays.
    slice: int
    # The size after it, over the size before.
    ratio: float


def size_sums(diameter: Array, droplets: Array | float = 1.0) -> Array:
    """Of one slice, with this many droplets of each diameter, in any unit. The sums of slices add."""
    area, log = np.square(diameter, dtype=float), np.log(diameter, dtype=float)
    terms = (np.ones_like(area), area, area * log, area**2, area**2 * log, (area * log) ** 2)
    return (np.array(terms) * droplets).sum(axis=1)


def find_step(slices: Array) -> Step | None:
    """The clearest step, if any is clear. `slices` has a row of `size_sums` for each, in order."""
    before = slices.cumsum(axis=0)
    after = before[-1] - before
    splits = np.flatnonzero(np.minimum(before[:, 0], after[:, 0]) >= _MIN_DROPLETS_EACH_SIDE)
    if not len(splits):
        return None
    earlier, later = _mean_log(before[splits]), _mean_log(after[splits])
    scores = (later - earlier) ** 2 / (1 / before[splits, 0] + 1 / after[splits, 0])
    best = scores.argmax()
    first, step = int(splits[best]) + 1, float(later[best] - earlier[best])
    # Pulses and gusts make slices differ by more than counting does, and then their own scatter is the noise.
    filled = np.flatnonzero(slices[:, 0])
    residuals = _mean_log(slices[filled]) - np.where(filled < first, earlier[best], later[best])
    scatter = slices[filled, 0] @ residuals**2 / max(len(filled) - 2, 1)
    variance = max(scatter, _counting_variance(before[-1]))
    return (
        Step(first, float(np.exp(step)))
        if abs(step) > _MIN_STEP and scores[best] > _MIN_Z**2 * variance
        else None
    )


def _mean_log(sums: Array) -> Array:
    return sums[..., 2] / sums[..., 1]


def _counting_variance(sums: Array) -> float:
    """Of the mean, times the number of droplets: the usual one of a ratio estimator."""
    droplets, area, _, squares, squares_by_log, squares_by_log2 = sums
    mean = _mean_log(sums)
    return float(droplets * (squares_by_log2 - 2 * mean * squares_by_log + mean**2 * squares) / area**2)
