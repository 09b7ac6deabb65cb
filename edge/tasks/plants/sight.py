"""Which cells of the view are seen so well that a plant in them would have been found."""

import cv2
import numpy as np

from edge._native.cells import describe_cells
from edge.frames import Array
from edge.tasks.plants.odometer import DETAIL_GAIN, Motion

# Levels are out of 255.
_DARKEST = 25
_WHITE = 245
_MOST_WHITE_SHARE = 0.25
# Of fine detail against the mean level, which haze and a film of mud lower.
_LEAST_CONTRAST = 0.02
# Of fine detail against all variation, which defocus lowers.
_LEAST_SHARPNESS = 0.3
_AROUND = np.ones((3, 3), np.uint8)


def seen_well(picture: Array, motion: Motion) -> Array:
    """A cell needs good neighbours too, since a plant that is mostly hidden or out of view is missed."""
    level, variation, white_share = describe_cells(picture, _WHITE)
    detail = describe_cells(motion.detail, _WHITE)[1] / DETAIL_GAIN
    # One cell with a shadow's edge in it has more variation than detail, however sharp it is.
    sharpness = cv2.medianBlur(detail / (variation + 1e-3), 3)
    is_crisp = (detail >= _LEAST_CONTRAST * level) & (sharpness >= _LEAST_SHARPNESS)
    is_lit = (level >= _DARKEST) & (white_share <= _MOST_WHITE_SHARE)
    # A leaf may be smooth. That the detector knows it for one shows that it is seen.
    return clear_of_faults(motion.is_ground & is_lit & (is_crisp | motion.on_plants))


def clear_of_faults(is_good: Array) -> Array:
    return cv2.erode(is_good.view(np.uint8), _AROUND, borderValue=(0,)).view(bool)
