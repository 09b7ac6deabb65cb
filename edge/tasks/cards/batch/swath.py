"""How evenly passes would overlap, from the pattern that one pass leaves."""

import numpy as np

from edge.core.frames import Array
from edge.core.overlap import cv_pct

MAX_CV_PCT = 25
# Racetrack flies every pass the same way; back-and-forth turns every other one round.
ROUTES = {"racetrack": False, "back_and_forth": True}
_WIDTHS = 100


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
