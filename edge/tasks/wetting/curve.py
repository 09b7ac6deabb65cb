"""Wet area against time, held in bounded memory, and the figures that describe it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.core.frames import Array

MAX_POINTS = 4096
# As shares of the largest area: the least that is wet, the least on the plateau, and the two between which
# the spreading rate is measured.
WET_SHARE, PLATEAU_SHARE, SPREADING_SHARES = 0.02, 0.95, (0.1, 0.9)
# A curve that ends on its plateau is still rising if it gains this share over the plateau's second half.
_MAX_LEVEL_RISE = 0.01


class AreaCurve:
    """Every frame is a point until there are too many; then each point is the mean of 2, 4, 8... frames."""

    def __init__(self) -> None:
        # For each point: the sum of times, the sum of areas, and the count.
        self._sums = np.zeros((MAX_POINTS, 3))
        self._frames = 0
        self._frames_per_point = 1

    def add(self, t: float, area: float) -> None:
        if self._frames == MAX_POINTS * self._frames_per_point:
            merged = self._sums[::2] + self._sums[1::2]
            self._sums = np.concatenate([merged, np.zeros_like(merged)])
            self._frames_per_point *= 2
        self._sums[self._frames // self._frames_per_point] += t, area, 1
        self._frames += 1

    def points(self) -> tuple[Array, Array]:
        sums = self._sums[: -(-self._frames // self._frames_per_point)]
        return sums[:, 0] / sums[:, 2], sums[:, 1] / sums[:, 2]


def despike(area: Array) -> Array:
    """A running median of 3 or 5 points. Curves under 30 points are left as they are."""
    reach = (len(area) >= 30) + (len(area) >= 150)
    if not reach:
        return area
    return np.sort(sliding_window_view(np.pad(area, reach, "edge"), 2 * reach + 1))[:, reach]


@dataclass(frozen=True)
class WettingFigures:
    """Of the drop with the largest area, in the curve's own units."""

    max_area: float
    t_max: float
    plateau_area: float
    plateau_start: float
    plateau_end: float
    # None where the area was near its largest from the first.
    spreading_rate: float | None
    wet_from: float
    wet_until: float
    area_time: float
    starts_wet: bool
    ends_wet: bool
    # It ends before it has levelled off, so what looks like a plateau is none.
    is_rising: bool
    # It is on its plateau for as long as it is wet.
    is_constant: bool
    has_other_drops: bool


def compute_figures(t: Array, area: Array, dry_spell: float) -> WettingFigures | None:
    """None if nothing gets wet. A dry gap longer than `dry_spell` separates one drop from the next."""
    if not area.any():
        return None
    peak = int(area.argmax())
    wet = np.flatnonzero(area >= WET_SHARE * area[peak])
    breaks = np.flatnonzero((np.diff(wet) > 1) & (np.diff(t[wet]) > dry_spell)) + 1
    spells = [(wet[start], wet[end - 1]) for start, end in pairwise([0, *breaks, len(wet)])]
    first, last = next(spell for spell in spells if spell[1] >= peak)
    starts_wet, ends_wet = first == 0, last == len(area) - 1
    # The drop landed and dried between frames, so the midpoints are taken.
    wet_from, wet_until = t[max(first - 1, 0) : first + 1].mean(), t[last : last + 2].mean()
    t, area, peak = t[first : last + 1], area[first : last + 1], peak - first
    plateau = np.flatnonzero(area >= PLATEAU_SHARE * area[peak])
    low, high = (int((area >= share * area[peak]).argmax()) for share in SPREADING_SHARES)
    return WettingFigures(
        max_area=float(area[peak]),
        t_max=float(t[peak]),
        plateau_area=float(area[plateau[0] : plateau[-1] + 1].mean()),
        plateau_start=float(t[plateau[0]]),
        plateau_end=float(t[plateau[-1]]),
        spreading_rate=float((area[high] - area[low]) / (t[high] - t[low])) if high > low else None,
        wet_from=float(wet_from),
        wet_until=float(wet_until),
        area_time=float(area @ np.diff([wet_from, *(t[1:] + t[:-1]) / 2, wet_until])),
        starts_wet=bool(starts_wet),
        ends_wet=bool(ends_wet),
        is_rising=bool(ends_wet and plateau[-1] == len(area) - 1 and _rises(area[plateau[0] :] / area[peak])),
        is_constant=bool(plateau[0] == 0 and plateau[-1] == len(area) - 1),
        has_other_drops=len(spells) > 1,
    )


def _rises(shares: Array) -> bool:
    """By a fitted line, since the points are noisy. One point cannot show that it has stopped."""
    half = shares[(len(shares) - 1) // 2 :]
    return len(half) < 2 or np.polyfit(np.linspace(0, 1, len(half)), half, 1)[0] > _MAX_LEVEL_RISE
