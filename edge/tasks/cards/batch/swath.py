"""How evenly passes would overlap, from the pattern that one pass leaves."""

import numpy as np

from edge.core.frames import Array
from edge.core.overlap import cv_pct

MAX_CV_PCT = 25
# Racetrack flies every pass the same way; back-and-forth turns every other one round.
ROUTES = {"racetrack": False, "back_and_forth": True}
_WIDTHS = 100
# A pilot must be able to fly this much closer than the effective swath, and still be within the limit.
_MIN_DIP_SHARE = 0.15


def overlap_passes(x: Array, deposit: Array) -> tuple[Array, dict[str, Array], dict[str, float | None]]:
    """The swath widths tried; and by route, the CV at each and the widest within MAX_CV_PCT."""
    # Even a flat pattern exceeds MAX_CV_PCT once the swath is 6% wider than it.
    widest = 1.1 * np.ptp(x)
    step = 10 ** np.floor(np.log10(widest / _WIDTHS))
    step *= max(factor for factor in (1, 2, 5) if factor * step * _WIDTHS <= 1.001 * widest)
    widths = (step * np.arange(5, widest / step + 1)).round(9)
    cvs = {
        route: np.array([cv_pct(x, deposit, width, is_mirrored) for width in widths])
        for route, is_mirrored in ROUTES.items()
    }
    effective = {route: max(widths[cvs[route] <= MAX_CV_PCT].tolist(), default=None) for route in ROUTES}
    return widths, cvs, effective


def narrow_dip(widths: Array, cvs: Array) -> tuple[float, float | None] | None:
    """None unless the widest swath within MAX_CV_PCT lies in a narrow dip of the curve.

    If it does, gives the width at which the dip begins, and the widest swath that is in no such dip.
    """
    starts, stops = np.flatnonzero(np.diff(cvs <= MAX_CV_PCT, prepend=False, append=False)).reshape(-1, 2).T
    is_broad = (starts == 0) | (widths[starts] <= (1 - _MIN_DIP_SHARE) * widths[stops - 1])
    if not len(starts) or is_broad[-1]:
        return None
    return float(widths[starts[-1]]), max(widths[stops[is_broad] - 1].tolist(), default=None)
