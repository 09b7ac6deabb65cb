"""Joins again the parts of a ragged stain, which the splitter took for drops of their own.

Two overlapping drops leave a notch on either side of their neck. A part whose notches are no deeper than the
outlines of that card wander anyway is a lobe of its neighbour.
"""

import numpy as np

from edge.core.frames import Array

X, Y, AREA, MAJOR, MINOR = range(5)
# A notch counts from this many times the outlines' rms misfit, both as shares of the radius.
_MIN_NOTCH_MISFITS = 7
# Stains that touch are apart, however ragged.
_MAX_LOBE_NOTCH = 0.45
# Fewer fitted stains say too little of a card's outlines.
_MIN_FITTED_STAINS = 12
# A larger heap is beyond counting, and its pairs would take long.
_MAX_PARTS = 400


def min_notch(misfits: Array, counts: Array) -> float:
    """From each fitted blob's rms misfit as a share of its stains' radius, and its number of stains."""
    if counts.sum() < _MIN_FITTED_STAINS:
        return 0
    return min(_MIN_NOTCH_MISFITS * float(np.median(np.repeat(misfits, counts))), _MAX_LOBE_NOTCH)


def join_lobes(stains: Array, blobs: Array, notch: float) -> Array:
    """Grows each stain by its lobes, and returns which rows are left. `blobs` gives each row's, in order."""
    centres, radii = stains[:, X] + 1j * stains[:, Y], np.sqrt(stains[:, AREA] / np.pi)
    one, other = _pairs(blobs)
    large, small = np.where(radii[one] >= radii[other], (one, other), (other, one))
    apart = np.abs(centres[large] - centres[small]) + 1e-9
    notches = _notch_px(radii[large], radii[small], apart) / radii[small]
    is_kept = np.ones(len(stains), bool)
    lobes = np.flatnonzero(notches.clip(0) < notch)
    for pair in lobes[np.argsort(notches[lobes])]:
        host, lobe = large[pair], small[pair]
        if is_kept[host] and is_kept[lobe]:
            is_kept[lobe] = False
            exposed = np.clip((apart[pair] + radii[lobe] - radii[host]) / (2 * radii[lobe]), 0, 1)
            growth = 1 + exposed * stains[lobe, AREA] / stains[host, AREA]
            stains[host, :2] += (1 - 1 / growth) * (stains[lobe, :2] - stains[host, :2])
            stains[host, [AREA, MAJOR, MINOR]] *= growth, growth**0.5, growth**0.5
    return is_kept


def _pairs(blobs: Array) -> tuple[Array, Array]:
    """Every two rows of one blob."""
    counts = np.bincount(blobs)
    later = (np.cumsum(counts)[blobs] - np.arange(len(blobs)) - 1) * (counts[blobs] <= _MAX_PARTS)
    one = np.repeat(np.arange(len(blobs)), later)
    return one, one + 1 + np.arange(len(one)) - np.repeat(np.cumsum(later) - later, later)


def _notch_px(large: Array, small: Array, apart: Array) -> Array:
    """How far the crossing of two circles lies inside their common tangent. Infinite if they do not meet."""
    along = (apart**2 + large**2 - small**2) / (2 * apart)
    across = np.sqrt(np.maximum(large**2 - along**2, 0))
    lean = np.minimum((large - small) / apart, 1)
    return np.where(apart < large + small, large - along * lean - across * np.sqrt(1 - lean**2), np.inf)
