"""Whether a card's coverage can be trusted, from the picture itself."""

import math

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.cleaning import count_alike
from edge.tasks.cards.reasons import MAX_HIDDEN_PCT
from edge.tasks.cards.view import STAIN_LEVEL

# Levels of the segmenter's map between these are neither paper nor stain.
_UNDECIDED_LEVELS = 60, 195
# The share of the card that may be undecided or unexplained: this, and a share of the coverage.
_MAX_DOUBTFUL_SHARE, _MAX_DOUBTFUL_OF_COVERAGE = 0.015, 0.1
# Darker patches that are wider than this are taken for shadows.
_WIDEST_SPOT = np.ones((25, 25), np.uint8)
# Yellow paper's blue is under this share of its red.
MAX_YELLOW_BLUE = 0.65
# A dye may be faint. On yellow paper, faint patches are haze.
_MIN_SPOT_CONTRAST, _MIN_CONTRAST_ON_YELLOW = 0.1, 0.25
_SAMPLES = 50_000
# A real spray leaves more of its coverage in stains that are narrower than this.
_BROAD, _MIN_BROAD_SHARE = np.ones((15, 15), np.uint8), 0.7
_MIN_DAPPLED_SHARE = 0.005


def coverage_doubts(card_bgr: Array, soft: Array, hidden: Array | None) -> list[str]:
    """Keys of COVERAGE_REASONS. `soft` is the segmenter's map, with 0 where the card is hidden."""
    visible = np.full_like(soft, 255) if hidden is None else ~hidden
    visible_px = max(cv2.countNonZero(visible), 1)
    stained = cv2.inRange(soft, STAIN_LEVEL, 255)
    limit_px = _MAX_DOUBTFUL_SHARE * visible_px + _MAX_DOUBTFUL_OF_COVERAGE * cv2.countNonZero(stained)
    # Every stain has an undecided rim, which the opening removes.
    undecided = cv2.morphologyEx(
        cv2.inRange(soft, *_UNDECIDED_LEVELS), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)
    )
    is_bare = cv2.subtract(visible, cv2.dilate(stained, np.ones((5, 5), np.uint8))) > 0
    faults = {
        "unclear_stains": cv2.countNonZero(undecided) > limit_px,
        "poor_fit": _unexplained_share(card_bgr, stained, is_bare) * soft.size > limit_px
        or _may_be_dappled_shade(card_bgr, stained, is_bare),
        "mostly_hidden": 100 * (1 - visible_px / soft.size) > MAX_HIDDEN_PCT,
    }
    return [reason for reason, applies in faults.items() if applies]


def _may_be_dappled_shade(card_bgr: Array, stained: Array, is_bare: Array) -> bool:
    """Whether the stains are all broad, and have the very colour of much that was taken for shadow."""
    stained_px = cv2.countNonZero(stained)
    if stained_px < _MIN_DAPPLED_SHARE * stained.size or not is_bare[::4, ::4].any():
        return False
    if cv2.countNonZero(cv2.morphologyEx(stained, cv2.MORPH_OPEN, _BROAD)) < _MIN_BROAD_SHARE * stained_px:
        return False
    ink, bare = (card_bgr[::4, ::4][each[::4, ::4]] for each in (stained > 0, is_bare))
    return count_alike(bare, ink, float(np.quantile(bare.mean(axis=1), 0.9))) > len(ink) / 2


def _unexplained_share(card_bgr: Array, stained: Array, is_bare: Array) -> float:
    """Without the network: the share of spots on the bare paper that are about as dark as the stains."""
    grey = cv2.blur(cv2.cvtColor(card_bgr, cv2.COLOR_BGR2GRAY), (3, 3))
    around = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _WIDEST_SPOT)
    step = math.ceil(math.sqrt(grey.size / _SAMPLES))
    grey, around = grey[::step, ::step], around[::step, ::step]
    bare, stained = is_bare[::step, ::step], stained[::step, ::step] > 0
    if not bare.any():
        return 0
    contrast = (around - grey) / (around + np.float32(5))
    grain = float(np.median(contrast[bare]))
    ink = float(np.quantile(contrast[stained], 0.75)) - grain if stained.any() else 0
    blue, _, red = card_bgr[::step, ::step][bare].mean(axis=0)
    faintest = _MIN_CONTRAST_ON_YELLOW if blue < MAX_YELLOW_BLUE * red else _MIN_SPOT_CONTRAST
    return float((bare & (contrast - grain > max(0.6 * ink, 3 * grain, faintest))).mean())
