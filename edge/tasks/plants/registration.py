"""The shift between two whole pictures of the ground, by cross-correlation."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.plants.preprocess import halved

_BAND_SIGMA_PX = 2.0
# The longest shift, as a share of the picture.
_REACH = 0.65
_MIN_CORRELATION = 0.2
# How far the best match must stand above any other, such as the next plant of a row.
_MIN_LEAD, _PEAK_RADIUS_PX = 1.5, 5


def register(before: Array, after: Array, is_used: Array) -> tuple[Array, bool]:
    """The camera's step in x and y, and whether it is beyond doubt. `is_used` marks cells of the pictures."""
    old, new = (_band_pass(halved(picture), is_used) for picture in (before, after))
    size = np.array(old.shape)
    reach = (size * _REACH).astype(int)
    padded = [cv2.getOptimalDFTSize(int(side)) for side in size + reach]
    spectra = [
        cv2.dft(cv2.copyMakeBorder(each, 0, padded[0] - size[0], 0, padded[1] - size[1], cv2.BORDER_CONSTANT))
        for each in (old, new)
    ]
    products = cv2.idft(cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    down, right = (np.arange(-each, each + 1) for each in reach)
    # Chance matches grow with the square root of the overlap.
    scores = products[down][:, right] / np.sqrt(np.outer(size[0] - np.abs(down), size[1] - np.abs(right)))
    row, column = divmod(int(scores.argmax()), len(right))
    if not (0 < row < len(down) - 1 and 0 < column < len(right) - 1):
        return np.zeros(2), False
    best, y, x = scores[row, column], down[row], right[column]
    shift = x + _vertex(scores[row, column - 1 : column + 2]), y + _vertex(scores[row - 1 : row + 2, column])
    scores[tuple(slice(max(at - _PEAK_RADIUS_PX, 0), at + _PEAK_RADIUS_PX + 1) for at in (row, column))] = 0
    one, other = _overlap(old, x, y), _overlap(new, -x, -y)
    correlation = (one * other).sum() / (cv2.norm(one) * cv2.norm(other) + 1e-6)
    return 2 * np.array(shift), bool(best > _MIN_LEAD * scores.max() and correlation > _MIN_CORRELATION)


def _band_pass(picture: Array, is_used: Array) -> Array:
    levels = picture.astype(np.float32)
    weights = cv2.resize(is_used.astype(np.float32), picture.shape[::-1])
    return (levels - cv2.GaussianBlur(levels, (0, 0), _BAND_SIGMA_PX)) * weights


def _vertex(three: Array) -> float:
    """Of the parabola through a peak and its neighbours."""
    before, at, after = three.tolist()
    return (after - before) / max(4 * at - 2 * before - 2 * after, 1e-9)


def _overlap(picture: Array, x: int, y: int) -> Array:
    height, width = picture.shape
    return picture[max(y, 0) : height + min(y, 0), max(x, 0) : width + min(x, 0)]
