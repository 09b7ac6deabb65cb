"""Corrects the networks' maps by the picture itself."""

import math

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.view import STAIN_LEVEL

# An outline has no edge where its contrast is under this share of the blob's stronger edges.
_MIN_EDGE_CONTRAST = 0.3
_MAX_EDGELESS_SHARE = 0.2
# On a fuller card the stains run together into one blob, which must not be lost for a flaw in it.
_MAX_COVERAGE = 0.35
# Colours are alike within this share of their contrast with the paper.
_MAX_ALIKE_CONTRAST = 0.3
_SURE_LEVEL = 230
_MIN_UNSURE_AREA_PX = 12
_MIN_INK_SHARE = 0.15
_MAX_INK_GAP_LEVELS = 35
_MAX_GREY_CHROMA_LEVELS = 3
_MIN_BLOCK_FILL = 0.83
_SQUARE = np.ones((3, 3), np.uint8)


def without_shadows(card_bgr: Array, soft: Array) -> Array:
    """The network sees only so far, and may take the tip or the corner of a shadow for a stain.

    A stain has an edge all round it, while such a piece ends within the shadow, where there is none.
    """
    stained = cv2.inRange(soft, STAIN_LEVEL, 255)
    if not 0 < cv2.countNonZero(stained) < _MAX_COVERAGE * soft.size:
        return soft
    count, blobs = _blobs(stained)
    # Without the holes, which a faint stain may have anywhere.
    contours = cv2.findContours(stained, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    x, y = np.concatenate(contours)[:, 0].T
    height, width = soft.shape
    outline = (y * width + x)[(x > 0) & (y > 0) & (x < width - 1) & (y < height - 1)]
    grey = cv2.blur(cv2.cvtColor(card_bgr, cv2.COLOR_BGR2GRAY), (3, 3))
    darkest, lightest = (
        each(grey, _SQUARE, iterations=2).ravel()[outline] for each in (cv2.erode, cv2.dilate)
    )
    contrast, owner = (lightest - darkest) / (lightest + 10.0), blobs.ravel()[outline]
    lengths = np.maximum(np.bincount(owner, minlength=count), 1)
    strong = np.bincount(owner, contrast**2, count) / (np.bincount(owner, contrast, count) + 1e-6)
    is_edgeless = contrast <= _MIN_EDGE_CONTRAST * strong[owner]
    is_shadow = np.bincount(owner, is_edgeless, count) > _MAX_EDGELESS_SHARE * lengths
    return soft * ~is_shadow[blobs] if is_shadow.any() else soft


def count_alike(bare: Array, ink: Array, paper_level: float) -> int:
    """How many of these colours of bare paper are the ink's. If many are, the ink may be one more shadow."""
    colour = np.median(ink, axis=0)
    gaps = np.abs(bare - colour).max(axis=1)
    return int(np.count_nonzero(gaps < _MAX_ALIKE_CONTRAST * (paper_level - colour.mean())))


def without_specks(soft: Array) -> Array:
    """For counting: without the blobs that are too small to size and that the network is nowhere sure of."""
    count, blobs = _blobs(cv2.inRange(soft, STAIN_LEVEL, 255))
    inside = np.flatnonzero(soft >= STAIN_LEVEL)
    owner = blobs.ravel()[inside]
    is_sure = np.bincount(owner, soft.ravel()[inside] >= _SURE_LEVEL, count) > 0
    is_speck = ~is_sure & (np.bincount(owner, minlength=count) < _MIN_UNSURE_AREA_PX)
    counted = soft.copy()
    counted.ravel()[inside[is_speck[owner]]] = 0
    return counted


def without_stains(hidden: Array, card_bgr: Array, soft: Array) -> Array | None:
    """Takes out of `hidden` what looks just like the card's stains: streaks and blots. None if that is all.

    A holder may have the stains' colour too, but is a broad rectangle. In grey, no thin thing can be told.
    """
    stained = soft >= STAIN_LEVEL
    others = card_bgr[(cv2.erode(stained.view(np.uint8), _SQUARE) > 0) & (hidden == 0)]
    if not len(others):
        return hidden
    ink, hidden = np.median(others[:: 1 + len(others) // 5000], axis=0), hidden.copy()
    is_grey = np.ptp(card_bgr[::8, ::8], axis=2).mean() < _MAX_GREY_CHROMA_LEVELS
    for contour in cv2.findContours(hidden, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        box = np.s_[top : top + height, left : left + width]
        patch = cv2.fillPoly(np.zeros_like(hidden[box]), [contour - (left, top)], (1,)) > 0
        is_ink = np.abs(card_bgr[box][patch] - ink).max(axis=1) < _MAX_INK_GAP_LEVELS
        sides_px = cv2.minAreaRect(contour)[1]
        is_broad = min(sides_px) > min(soft.shape) / 4
        is_block = is_broad and patch.sum() > _MIN_BLOCK_FILL * math.prod(sides_px)
        if (is_grey and not is_broad) or (is_ink.mean() > _MIN_INK_SHARE and not is_block):
            hidden[box][patch] = 0
    return hidden if hidden.any() else None


def _blobs(mask: Array) -> tuple[int, Array]:
    return cv2.connectedComponents(mask)
