"""Plant finders that need no training, written from their published rules. Each gives a mask and boxes."""

import cv2
import numpy as np

from edge.core.frames import Array

# OpenWeedLocator's defaults for `exhsv`, on OpenCV's scales.
_EXG_RANGE, _MIN_HSV, _MAX_HSV = (25, 200), (39, 50, 60), (83, 220, 190)
_MIN_AREA_PX = 10
_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


def open_weed_locator(picture: Array) -> tuple[Array, Array]:
    """Its adaptive threshold marks a rim round each plant, so the mask is taken from before that step."""
    in_range = cv2.inRange(cv2.cvtColor(picture, cv2.COLOR_BGR2HSV), np.array(_MIN_HSV), np.array(_MAX_HSV))
    index = (_excess_green(picture) & in_range).clip(*_EXG_RANGE)
    rims = cv2.adaptiveThreshold(index, 255, cv2.ADAPTIVE_THRESH_GAUSSIAN_C, cv2.THRESH_BINARY_INV, 31, 2)
    return index > _EXG_RANGE[0], _boxes(cv2.morphologyEx(rims, cv2.MORPH_CLOSE, _CLOSING))


def excess_green_otsu(picture: Array) -> tuple[Array, Array]:
    _, mask = cv2.threshold(_excess_green(picture), 0, 255, cv2.THRESH_OTSU)
    return mask > 0, _boxes(mask)


def _excess_green(picture: Array) -> Array:
    blue, green, red = (plane.astype(np.float32) for plane in cv2.split(picture))
    return (255 * (2 * green - red - blue) / np.maximum(blue + green + red, 1)).clip(0, 255).astype(np.uint8)


def _boxes(mask: Array) -> Array:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.reshape(
        [cv2.boundingRect(each) for each in outlines if cv2.contourArea(each) > _MIN_AREA_PX], (-1, 4)
    )
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) - 0.5
