"""Chooses the size at which a card is segmented, from how sharp its stains are.

The stain model knows edges up to a few pixels wide. An enlarged, soft or finely scanned card is shrunk until
its edges are that narrow, and one whose stains are single pixels is enlarged.
"""

import cv2
import numpy as np

from edge.core.frames import Array

# Softness is the factor by which halving a picture raises the mean fourth power of its gradient. It is 16
# where all is smooth, 2 to 5 at sharp edges, and under 1 for single pixels.
# The fourth power lets edges outweigh noise.
_MAX_SOFTNESS = 7.5
# From here on, a card can be halved without losing detail.
_HALVED_SOFTNESS = 10
# By the softness under which it applies.
_ENLARGEMENTS = {0.5: 3, 1.3: 2}
_MAX_ENLARGED_PX = 1_200_000
# Noise and dither are single pixels too, but as often bright as dark.
_MIN_DARK_SKEW = 0.5
_MIN_SHRUNK_SIDE_PX = 96
# Beyond this, large stains outgrow what the network sees at once.
_MAX_DPI = 1300
# Anything wider is left out, or a soft shadow would be shrunk until it looked like a stain.
_WIDEST_SPOT = np.ones((41, 41), np.uint8)
# A card with no spots at all is not soft.
_MIN_ENERGY = 100


def working_zoom(card_bgr: Array, dpi: float | None = None) -> float:
    grey, zoom = cv2.cvtColor(card_bgr, cv2.COLOR_BGR2GRAY), 1.0
    if min(grey.shape) < 2:
        return zoom
    while True:
        spots = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _WIDEST_SPOT)
        softness = _edge_energy(resized(spots, 0.5)) / _edge_energy(spots)
        is_too_fine = softness > _MAX_SOFTNESS or zoom * (dpi or 0) > _MAX_DPI
        if not is_too_fine or min(grey.shape) < 2 * _MIN_SHRUNK_SIDE_PX:
            break
        step = 0.7 if _MAX_SOFTNESS < softness < _HALVED_SOFTNESS else 0.5
        grey, zoom = resized(grey, step), zoom * step
    for limit, enlargement in _ENLARGEMENTS.items():
        if zoom == 1 and softness < limit and grey.size * enlargement**2 < _MAX_ENLARGED_PX:
            return enlargement if _dark_skew(grey) > _MIN_DARK_SKEW else 1
    return zoom


def resized(pixels: Array, zoom: float) -> Array:
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return pixels if zoom == 1 else cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=interpolation)


def _edge_energy(grey: Array) -> float:
    across, down = (each.astype(np.float32) for each in cv2.spatialGradient(grey))
    return cv2.norm(across * across + down * down, cv2.NORM_L2SQR) / grey.size + _MIN_ENERGY


def _dark_skew(grey: Array) -> float:
    dips = cv2.medianBlur(grey, 5).astype(np.float32) - grey
    return float((dips**3).mean() / ((dips**2).mean() + 1) ** 1.5)
