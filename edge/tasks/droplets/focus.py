"""The depth-of-field correction: which drops are in focus, and the depth over which each size is sampled.

Blur grows with distance from the focal plane, and a large drop can be sized through more of it. So each
size class has its own blur limit, and sees its own share of the spray's depth.
"""

import numpy as np

from edge.core.frames import Array

MIN_DIAMETER_PX = 3.0
CLASSES_PER_OCTAVE = 4
CLASSES = 26
CLASS_EDGES_PX = MIN_DIAMETER_PX * 2 ** (np.arange(CLASSES + 1) / CLASSES_PER_OCTAVE)
_CLASS_PX = np.sqrt(CLASS_EDGES_PX[:-1] * CLASS_EDGES_PX[1:])

# Up to half its diameter of blur, a drop keeps a core of full shadow. The rest allows for the lens.
BLUR_LIMITS_PX = np.hypot(0.5 * _CLASS_PX, 1.6)
# Drops in focus nearly always score above this. A lower score is often a piece of a larger drop's blur.
MIN_SIZED_SCORE = 0.95
# How far a drop's centre must be from the border and the mask.
CLEARANCES_PX = np.ceil(0.55 * CLASS_EDGES_PX[1:] + 1.5).astype(int)

# Depths are relative to that of drops of about 12 px.
_REFERENCE_CLASS = 8
# Each size class's weight in each depth ratio. Blur is read with a bias that changes with size, which cancels
# best when a class's depth comes from its own drops and its neighbours'. So drops are counted up to
# `CLASSES_PAST_LIMIT` beyond their blur limit. Version 1 is unreliable there, and uses larger ones.
CLASSES_PAST_LIMIT = 2
_STEPS_UP = np.arange(CLASSES) - np.arange(CLASSES - 1)[:, None]
_WEIGHTS = np.interp(_STEPS_UP, (-2, -1, 0, 1, 2, 3, 5), (0, 1, 0.6, 0.6, 0.6, 0.3, 0.03))
_WEIGHTS_V1 = np.select([_STEPS_UP < 1, _STEPS_UP <= 2, _STEPS_UP <= 8], [0, 0.3, 1], 0.02)
# The ratio of successive depths in an unbounded, uniform spray.
_UNIFORM_RATIO = 2 ** (-1 / CLASSES_PER_OCTAVE)
# The focal plane is in the spray if the first few ratios multiply to more than this: some drops are sharp.
_SHARP_STEPS, _SHARP_RATIO = 3, 0.55
# The weight of the prior on each ratio, in drops.
_PRIOR_DROPS = 10
# A class that samples less of the next one's depth than this cannot be measured.
_MIN_RATIO = 0.45
# It takes this many drops to show what a class's limit adds in depth. If that is under this share, the spray
# has ended.
_MIN_DEPTH_DROPS, _MAX_LAST_SHARE = 25, 0.04


def size_class(diameter_px: Array) -> Array:
    return CLASS_EDGES_PX[1:-1].searchsorted(diameter_px, side="right")


def blur_class(blur_px: Array) -> Array:
    """The smallest size class that is in focus with this blur."""
    return BLUR_LIMITS_PX.searchsorted(blur_px)


def nothing_is_sharp(counts: Array) -> bool:
    """Whether the large drops all lie near their blur limits, as when the focal plane is beside the spray."""
    large = slice(_REFERENCE_CLASS + CLASSES_PER_OCTAVE, None)
    return bool(np.tril(counts, -CLASSES_PER_OCTAVE)[large].sum() < 0.05 * counts[large].sum() - 1)


def _within_limits(counts: Array, past_limit: bool) -> tuple[Array, Array]:
    """For each class and the next: the drops under the smaller's limit, and under the larger's."""
    within = np.einsum("jc,...cb->...jb", _WEIGHTS if past_limit else _WEIGHTS_V1, counts).cumsum(axis=-1)
    steps = np.arange(CLASSES - 1)
    return within[..., steps, steps], within[..., steps, steps + 1]


def deepest_class(counts: Array, past_limit: bool) -> tuple[int, bool]:
    """The largest size class whose depth rests on enough drops, and whether it sees all the spray."""
    inner, outer = _within_limits(counts, past_limit)
    step = int(np.flatnonzero(outer >= min(_MIN_DEPTH_DROPS, outer.max()))[-1])
    return step + 1, bool(inner[step] > (1 - _MAX_LAST_SHARE) * outer[step])


def sampled_depths(counts: Array, past_limit: bool) -> tuple[Array, Array]:
    """The relative depth that each size class sees, and whether it sees enough to be measured.

    `counts` is (..., size class, blur class), and goes beyond each class's limit if `past_limit`. How much
    more depth one limit takes in than the one below is read from the drops that are counted under both
    (Lynden-Bell's estimator for truncated samples). That holds for a thin sheet, a deep cloud or anything
    between, with no depth calibration.
    """
    inner, outer = _within_limits(counts, past_limit)
    ratios = np.ones((*counts.shape[:-2], CLASSES))
    expected = np.full(counts.shape[:-2], 0.9)
    for step in range(CLASSES - 1):
        # Where drops are few, the trend of the smaller classes carries on.
        ratios[..., step] = (inner[..., step] + _PRIOR_DROPS * expected) / (outer[..., step] + _PRIOR_DROPS)
        # Around a focal plane in the spray, depth grows no faster than the limit. A little more than that
        # is an odd aperture misleading version 1, and would compound from class to class.
        if step >= _SHARP_STEPS and not past_limit:
            in_spray = ratios[..., :_SHARP_STEPS].prod(axis=-1) > _SHARP_RATIO
            misread = (
                in_spray & (ratios[..., step] > 0.85 * _UNIFORM_RATIO) & (ratios[..., step] < _UNIFORM_RATIO)
            )
            ratios[..., step] = np.where(misread, _UNIFORM_RATIO, ratios[..., step])
        expected = np.maximum(ratios[..., step], _UNIFORM_RATIO)
    downward = ratios[..., ::-1]
    depths = np.maximum(downward, _MIN_RATIO).cumprod(axis=-1)[..., ::-1]
    measurable = np.minimum.accumulate(downward, axis=-1)[..., ::-1] > _MIN_RATIO
    return depths / depths[..., _REFERENCE_CLASS, None], measurable
