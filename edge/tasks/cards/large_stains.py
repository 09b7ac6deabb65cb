"""Fills in stains that are wider than the network sees at once, which in grey it takes for shadows."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.cleaning import count_alike, without_shadows
from edge.tasks.cards.view import STAIN_LEVEL

# They are found on the card shrunk by this factor.
COARSENESS = 4
_MIN_DIAMETER_PX = 60
# An ellipse, whole or cut by the card's edge, fills about π/4 of its rectangle.
_OVAL_FILLS = 0.68, 0.88
_MAX_ASPECT = 2.5
# A heap of small stains has a deeply notched outline.
_MIN_SOLIDITY = 0.9
# A shadow that reaches in from an edge may be oval too, so such a blob counts only on a sprayed card.
_MIN_SPRAYED_SHARE = 0.005
_MAX_MISSED_SHARE = 0.005
_BAND_PX = 2 * COARSENESS
_BAND = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _BAND_PX + 1,) * 2)


def with_large_stains(card_bgr: Array, soft: Array, coarse_soft: Array) -> Array:
    """`soft` and the large ovals of `coarse_soft` that it lacks, with their boundary at half contrast."""
    is_sprayed = np.count_nonzero(soft >= STAIN_LEVEL) > _MIN_SPRAYED_SHARE * soft.size
    coarse = cv2.inRange(coarse_soft, STAIN_LEVEL, 255)
    ovals = []
    for contour in cv2.findContours(coarse, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        outline = COARSENESS * contour + COARSENESS // 2
        short_px, long_px = sorted(cv2.minAreaRect(outline)[1])
        if short_px < _MIN_DIAMETER_PX or long_px > _MAX_ASPECT * short_px:
            continue
        is_oval = _OVAL_FILLS[0] < cv2.contourArea(outline) / (short_px * long_px) < _OVAL_FILLS[1]
        is_whole = (contour > 0).all() and (contour < np.subtract(coarse.shape[::-1], 1)).all()
        is_oval &= cv2.contourArea(outline) > _MIN_SOLIDITY * cv2.contourArea(cv2.convexHull(outline))
        if is_oval and (is_whole or is_sprayed):
            ovals.append(outline)
    if not ovals:
        return soft
    samples = np.s_[::COARSENESS, ::COARSENESS]
    stained = cv2.drawContours(soft.copy(), ovals, -1, (255,), cv2.FILLED)[samples]
    if is_sprayed:
        # A heap of stains that only the coarse map has is not bare paper.
        stained = np.maximum(stained, cv2.resize(coarse, stained.shape[::-1]))
    bare = card_bgr[samples][stained < STAIN_LEVEL]
    filled = soft.copy()
    for outline in ovals:
        _fill(card_bgr, filled, outline, bare)
    return soft if np.array_equal(filled, soft) else without_shadows(card_bgr, filled)


def _fill(card_bgr: Array, soft: Array, outline: Array, bare: Array) -> None:
    """`bare` holds the colours of the unstained paper, one for each coarse pixel."""
    left, top = np.maximum(outline.min(axis=(0, 1)) - 2 * _BAND_PX, 0).tolist()
    right, bottom = outline.max(axis=(0, 1)) + 2 * _BAND_PX
    part, colours = soft[top:bottom, left:right], card_bgr[top:bottom, left:right]
    grey = cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY)
    blob = cv2.drawContours(np.zeros_like(part), [outline], -1, (1,), cv2.FILLED, offset=(-left, -top))
    core, reach = cv2.erode(blob, _BAND) > 0, cv2.dilate(blob, _BAND) > 0
    if not core.any() or reach.all():
        return
    paper, ink = np.median(grey[~reach]), np.median(grey[core])
    share = (255 * (paper - grey) / max(paper - ink, 1)).clip(0, 255).astype(np.uint8)
    is_missed = (share >= STAIN_LEVEL) & (cv2.dilate(part, np.ones((5, 5), np.uint8)) < STAIN_LEVEL)
    if ink >= paper or is_missed[core].mean() <= _MAX_MISSED_SHARE:
        return
    if count_alike(bare, colours[core], colours[~reach].mean()) * COARSENESS**2 < blob.sum():
        part[reach] = share[reach]
