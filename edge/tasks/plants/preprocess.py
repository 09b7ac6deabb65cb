"""Prepares and checks frames for the shipped models."""

import cv2
import numpy as np

from edge.core.frames import Array, Frame

NEEDS_COLOUR = "the shipped models miss plants in grey frames; film in colour, or give a detector"

_SAMPLE_SIDE_PX = 40
_CLIPPED_SHARE = 0.01
# A lower gain is not worth its cost, and a higher one makes noise look like ground.
_MIN_GAIN, _MAX_GAIN = 1.2, 5.0
_MIN_RANGE = 190
# The mean difference between a pixel's channels, out of 255.
_MIN_CHROMA = 8
# The greatest such difference that compression leaves in a grey picture, and the darkest mean level.
_MAX_GREY_CHROMA, _MIN_LEVEL = 2, 10


def halved(picture: Array) -> Array:
    """An odd row or column is dropped, since OpenCV averages exact pairs many times faster."""
    height, width = picture.shape[0] // 2, picture.shape[1] // 2
    return cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def unreadable(picture: Array) -> str | None:
    """Why the vegetation model cannot see plants in an 8-bit picture, as a key of REASONS."""
    if picture.ndim == 2:
        return "no_colour"
    sample = _sample(picture)
    if sample.mean() < _MIN_LEVEL:
        return "too_dark"
    # Grey soil with one seedling is rare, so only then is every pixel looked at.
    is_grey = all(_greatest_chroma(each) <= _MAX_GREY_CHROMA for each in (sample, picture))
    return "no_colour" if is_grey else None


def stretch_contrast(frame: Frame, full_scale: int) -> Frame:
    """Stretches to the full 8-bit range. Without this a dusty lens or a dull day hides plants."""
    low, high = _range(frame)
    gain = 255 / max(high - low, full_scale / _MAX_GAIN)
    if gain < _MIN_GAIN and frame.dtype == np.uint8:
        return frame
    # Where the gain is limited, the black level is chosen so that a dark frame stays dark.
    black = low * (full_scale - 255 / gain) / max(full_scale - (high - low), 1)
    return cv2.addWeighted(frame, gain, frame, 0, -black * gain, dtype=cv2.CV_8U)


def is_usable(frame: Frame) -> bool:
    """Whether a stretched frame has enough colour and range. Dusk and thick haze take them away."""
    low, high = _range(frame)
    if frame.ndim == 2 or high - low < _MIN_RANGE:
        return False
    blue, green, red = _sample(frame).reshape(-1, 3).T.astype(np.int16)
    return bool((np.abs(green - blue) + np.abs(green - red)).mean() >= _MIN_CHROMA)


def _greatest_chroma(picture: Array) -> float:
    blue, green, red = cv2.split(picture)
    return max(cv2.norm(green, other, cv2.NORM_INF) for other in (blue, red))


def _range(frame: Frame) -> list[int]:
    levels = np.sort(_sample(frame), axis=None, kind="stable")
    return levels[
        [round(share * (len(levels) - 1)) for share in (_CLIPPED_SHARE, 1 - _CLIPPED_SHARE)]
    ].tolist()


def _sample(frame: Frame) -> Array:
    return cv2.resize(frame, (_SAMPLE_SIDE_PX, _SAMPLE_SIDE_PX), interpolation=cv2.INTER_NEAREST)
