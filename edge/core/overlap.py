"""How evenly copies of one pattern add up: a sprayer's passes, or the nozzles along a boom."""

import numpy as np

from edge.core.frames import Array

_SAMPLES_PER_SWATH = 400


def cv_pct(x: Array, deposit: Array, width: float, is_mirrored: bool) -> float:
    """The coefficient of variation of the summed deposit of passes `width` apart, over the central swath.

    `x` rises, with the line of travel at 0. Beyond its ends there is no deposit.
    """
    across = ((np.arange(_SAMPLES_PER_SWATH) + 0.5) / _SAMPLES_PER_SWATH - 0.5) * width
    reach = int(np.abs(x).max() / width) + 1
    passes = np.arange(-reach, reach + 1)[:, None]
    facing = np.where(is_mirrored & (passes % 2 == 1), -1, 1)
    total = np.interp(facing * (across - passes * width), x, deposit, left=0, right=0).sum(axis=0)
    return float(100 * total.std() / total.mean()) if total.any() else np.nan
