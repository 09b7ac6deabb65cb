"""Moves the sides of a rough outline onto the straight edges nearest to them."""

import cv2
import numpy as np

from edge.frames import Array
from edge.tasks.cards.outline import side_lengths

# A side is cut into stretches, along each of which the stains average out.
_STRETCHES = 16
_SAMPLES_A_STRETCH = 24
# Lines are tried this many steps to either side.
_STEPS = 12
_ACROSS = 2 * _STEPS + 1
# Corners are often bent or rounded.
_END_SHARE = 0.04
# The faintest edge, in grey levels: white paper on a scanner's lid.
_FAINTEST = 3.0

_ALONG = (np.arange(_STRETCHES) + 0.5) / _STRETCHES
_STRETCH = np.arange(_STRETCHES)
# For every pair of offsets at the two ends, the offset in each stretch.
_LINES = np.rint(np.linspace(*np.indices((_ACROSS, _ACROSS)).reshape(2, -1), _STRETCHES).T).astype(np.intp)


def snap(picture: Array, corners: Array, reach_px: float) -> tuple[Array, Array]:
    """The new corners, and for each side the share of its length that has an edge under it.

    A side with no edge under most of it stays where it was.
    """
    step_px = max(reach_px / _STEPS, 0.5)
    lines, support = [], np.zeros(4)
    for index, (start, end) in enumerate(zip(corners, np.roll(corners, -1, axis=0), strict=True)):
        start, end = start + _END_SHARE * (end - start), end - _END_SHARE * (end - start)
        outward = np.array([end[1] - start[1], start[0] - end[0]]) * step_px / np.linalg.norm(end - start)
        first, last, support[index] = _best_line(_contrast(picture, start, end, outward))
        lines.append(np.cross([*start + first * outward, 1], [*end + last * outward, 1]))
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    with np.errstate(divide="ignore", invalid="ignore"):
        snapped = crossings[:, :2] / crossings[:, 2:]
    is_near = (np.abs(snapped - corners) < side_lengths(corners).min() / 2).all()
    return (snapped, support) if is_near else (corners, np.zeros(4))


def _contrast(picture: Array, start: Array, end: Array, outward: Array) -> Array:
    """The change of colour across the side, by offset and stretch."""
    samples = _STRETCHES * _SAMPLES_A_STRETCH
    along = (end - start) / samples
    to_picture = np.stack([along, outward, start + along / 2 - (_STEPS + 1) * outward], axis=1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = samples, _ACROSS + 2
    strip = cv2.warpAffine(picture, to_picture, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    colours = cv2.resize(strip.astype(np.float32), (_STRETCHES, size[1]), interpolation=cv2.INTER_AREA)
    return np.linalg.norm(colours[2:] - colours[:-2], axis=2) / 3**0.5


def _best_line(contrast: Array) -> tuple[float, float, float]:
    """Its offsets at both ends in steps, and its support."""
    # The root lets a faint edge along the whole side beat a strong one along a part.
    line = _LINES[np.sqrt(contrast)[_LINES, _STRETCH].sum(axis=1).argmax()]
    # A card is seldom quite flat, so each stretch may lie a little off the line.
    near = np.clip(line + np.arange(-2, 3)[:, None], 0, _ACROSS - 1)
    peak = near[contrast[near, _STRETCH].argmax(axis=0), _STRETCH]
    height = contrast[peak, _STRETCH]
    clutter = np.quantile(contrast, 0.35, axis=0)
    has_edge = (height > np.maximum(3 * clutter, _FAINTEST)) & (height > 0.6 * contrast.max(axis=0))
    if has_edge.mean() < 0.5:
        return 0, 0, float(has_edge.mean())
    around = peak + np.arange(-2, 3)[:, None]
    weight = np.maximum(contrast[around.clip(0, _ACROSS - 1), _STRETCH] - height / 3, 0)[:, has_edge]
    offset = (weight * around[:, has_edge]).sum(axis=0) / weight.sum(axis=0) - _STEPS
    slope, first = np.polyfit(_ALONG[has_edge], offset, 1)
    return first, first + slope, float(has_edge.mean())
