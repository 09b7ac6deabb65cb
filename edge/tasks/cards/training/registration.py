"""Registers a card's scan to its photo, by the enhanced correlation coefficient (ECC) of their stains."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.outline import frame_corners, scaling, transform, warp

# The long side at each level, coarse to fine. The first is coarse enough to converge from a poor crop.
_PYRAMID_PX = (150, 300, 600, 1200)
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


class RegisteredScan(NamedTuple):
    scan: Array
    # The rows and columns of the photo that the scan covers.
    inside: tuple[slice, slice]
    # The correlation of their stains, up to 1.
    correlation: float


def register(scan: Array, photo: Array) -> RegisteredScan:
    """Both are cropped to about the card, and may be turned any way. Channels after BGR are carried along."""
    height, width = photo.shape[:2]
    turned = [np.ascontiguousarray(np.rot90(scan, turns)) for turns in range(4)]
    likely = [each for each in turned if 0.7 < each.shape[1] / each.shape[0] * height / width < 1.4] or turned
    scans = [cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA) for each in likely]
    correlation, to_scan, best = max(((*_align(each, photo), each) for each in scans), key=lambda fit: fit[0])
    x, y = np.sort(transform(frame_corners(width, height), np.linalg.inv(to_scan)), axis=0).T
    rows, columns = (slice(max(int(ends[1]) + 1, 0), max(int(ends[2]), 0)) for ends in (y, x))
    return RegisteredScan(
        warp(best, to_scan, (width, height), cv2.INTER_LINEAR), (rows, columns), correlation
    )


def _align(scan: Array, photo: Array) -> tuple[float, Array]:
    """The correlation, and the homography from the photo to the scan."""
    correlation, to_scan = 0.0, np.eye(3)
    for long_side_px in _PYRAMID_PX:
        zoom = min(long_side_px / max(photo.shape[:2]), 1)
        to_small = scaling(zoom)
        guess = (to_small @ to_scan @ np.linalg.inv(to_small)).astype(np.float32)
        patterns = _local_contrast(photo, zoom), _local_contrast(scan, zoom)
        try:
            correlation, found = cv2.findTransformECC(*patterns, guess, cv2.MOTION_HOMOGRAPHY, _ECC_CRITERIA)
        except cv2.error:  # ECC did not converge.
            return 0.0, np.eye(3)
        to_scan = np.linalg.inv(to_small) @ found @ to_small
    return correlation, to_scan


def _local_contrast(picture: Array, zoom: float) -> Array:
    """Grey levels relative to their surroundings, which a shadow does not change."""
    grey = cv2.cvtColor(picture[..., :3], cv2.COLOR_BGR2GRAY)
    small = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA).astype(np.float32) + 10
    return small / cv2.GaussianBlur(small, (0, 0), 5) - 1
