"""Which cells of the view are clear enough that a plant in them would have been detected."""

from collections import deque

import cv2
import numpy as np

from edge._native.plants.cells import describe_cells, match_cells
from edge.core.frames import Array
from edge.tasks.plants.odometer import HIGH_PASS_GAIN, CameraMotion, high_pass
from edge.tasks.plants.view import TopView

# Contrast is high-pass amplitude over mean level. Haze and a film of mud lower it.
MIN_CONTRAST, MIN_STRETCHED_CONTRAST = 0.02, 0.09
# Of the soil's upper-quartile contrast. This finds a film on one part of the lens.
_MIN_RELATIVE_CONTRAST = 0.25
# Sharpness is high-pass amplitude over standard deviation. Defocus and motion blur lower it.
_MIN_SHARPNESS = 0.22
# Levels are out of 255.
_MIN_LEVEL = 30
_WHITE_LEVEL = 245
_MAX_WHITE_SHARE = 0.25
_NEIGHBOURS = np.ones((3, 3), np.uint8)
# From B, G and R to green less red, offset to 128. A leaf may be just as bright as the soil.
_GREENNESS = np.array([[0, 1, -1, 128]], np.float32)
_MIN_GREENNESS_CONTRAST = 0.006
# What still matches the picture of this many frames ago so well is on the lens or the machine.
_COMPARED_FRAMES, _MAX_STILL_CORRELATION = 4, 0.6


def visible_cells(picture: Array, motion: CameraMotion, min_contrast: float) -> Array:
    level, variation, white_share = describe_cells(picture, _WHITE_LEVEL)
    detail = _detail_along(picture)
    # One cell may hold a flat stone or the edge of a shadow, however clean the lens is.
    contrast, sharpness = (cv2.medianBlur(detail / (whole + 1e-3), 3) for whole in (level, variation))
    if len(soil := np.sort(contrast[motion.is_ground & ~motion.on_plants])):
        min_contrast = max(min_contrast, _MIN_RELATIVE_CONTRAST * soil[len(soil) * 3 // 4])
    is_sharp = (contrast >= min_contrast) & (sharpness >= _MIN_SHARPNESS)
    # A smooth leaf has no contrast, but its detection shows that it is visible.
    return erode_cells(motion.is_ground & _is_lit(level, white_share) & (is_sharp | motion.on_plants))


class PlantVisibility:
    """Smooth soil looks like a dirty lens, but a plant on it that is sharp and moves has been seen well."""

    def __init__(self, view: TopView) -> None:
        self._view, self._servable = view, erode_cells(view.usable)
        self._earlier: deque[Array] = deque(maxlen=_COMPARED_FRAMES)

    def clear_cells(self, colour: Array, picture: Array, targets: Array, is_seen: Array) -> Array | None:
        """The cells that hold such a plant; None where all is seen, or nothing is to be sprayed."""
        if is_seen[self._servable].all() or not targets.any():
            self._earlier.clear()
            return None
        greenness = self._view.picture(cv2.transform(colour, _GREENNESS))
        self._earlier.append(high_pass(greenness))
        is_moving = match_cells(self._earlier[-1], self._earlier[0], 0, 0, 1, 1)[3] < _MAX_STILL_CORRELATION
        level, _, white_share = describe_cells(picture, _WHITE_LEVEL)
        detail, variation = _detail_along(greenness), describe_cells(greenness, _WHITE_LEVEL)[1]
        # Most cells are bare, and show the noise, which would pass for sharp detail.
        detail, variation = (
            np.sqrt((each**2 - np.sort(each, axis=None)[each.size // 2] ** 2).clip(0))
            for each in (detail, variation)
        )
        is_sharp = (detail >= _MIN_GREENNESS_CONTRAST * level) & (detail >= _MIN_SHARPNESS * variation)
        is_clear = is_moving & is_sharp & _is_lit(level, white_share) & (len(self._earlier) > 1)
        is_clear &= ~_dilate_cells(is_sharp & ~is_moving)
        # The sharp outline of a leaf vouches for the cells beside it.
        return _dilate_cells(is_clear) & self._servable


def _dilate_cells(marked: Array) -> Array:
    return cv2.dilate(marked.view(np.uint8), _NEIGHBOURS).view(bool)


def _detail_along(picture: Array) -> Array:
    """Filtered only along the direction of travel, in which a long exposure blurs."""
    return describe_cells(high_pass(picture, across_px=1), _WHITE_LEVEL)[1] / HIGH_PASS_GAIN


def _is_lit(level: Array, white_share: Array) -> Array:
    return (level >= _MIN_LEVEL) & (white_share <= _MAX_WHITE_SHARE)


def erode_cells(is_good: Array) -> Array:
    """Keeps the cells whose neighbours are all good too, since a mostly hidden plant is missed."""
    return cv2.erode(is_good.view(np.uint8), _NEIGHBOURS, borderValue=(0,)).view(bool)
