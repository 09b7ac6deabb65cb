"""Snaps the sides of an outline to the card's edges, at the picture's full resolution."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.outline import Outline, corners_of

# A side is averaged in segments, so that stains cancel out.
_SEGMENTS = 16
_SAMPLES = 12 * _SEGMENTS
# The search range on either side of a side, in steps.
_STEPS = 12
_OFFSETS = 2 * _STEPS + 1
# Left out at each end of a side, since corners are often bent or rounded.
_END_SHARE = 0.04
# In grey levels. White paper on a scanner's lid has little more.
_MIN_CONTRAST = 2.0
# The mean step across a side over its scatter along the side. Stains alone give under 1.
_MIN_STEP_CONSISTENCY = 1.5

_ALONG = (np.arange(_SEGMENTS) + 0.5) / _SEGMENTS
_SEGMENT_INDEX = np.arange(_SEGMENTS)
# Every line to try: for each pair of offsets at the two ends, the offset in each segment.
_ENDS = np.indices((_OFFSETS, _OFFSETS)).reshape(2, -1)
_LINES = np.rint(np.linspace(_ENDS[0], _ENDS[1], _SEGMENTS).T).astype(np.intp)
# Of two edges, such as those of neighbouring cards, the nearer one wins.
_PRIORS = 1 - 0.35 * np.abs(_LINES / _STEPS - 1).mean(axis=1)


def snap_sides(picture: Array, corners: Array, reach_px: float, slack_px: float) -> Outline:
    """Moves each side by up to `reach_px`. One within `slack_px` of the border, with no edge, is that."""
    lines, seen = [], []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        along = end - start
        ends = np.array([start + _END_SHARE * along, end - _END_SHARE * along])
        on_border = _on_border(picture, ends, slack_px)
        within_px = reach_px if on_border is None else min(reach_px, slack_px)
        outward = np.array([along[1], -along[0]]) * max(within_px / _STEPS, 0.5) / np.hypot(*along)
        offsets, is_consistent = _strongest_edge(_strip(picture, ends, outward))
        seen.append(bool(offsets.any()) if on_border is None else is_consistent)
        lines.append(
            on_border if on_border is not None and not seen[-1] else ends + offsets[:, None] * outward
        )
    return Outline(corners_of(np.array(lines), corners), tuple(seen))


def _on_border(picture: Array, ends: Array, slack_px: float) -> Array | None:
    """A side's two ends moved onto the picture's border, if it runs along one."""
    for axis, length_px in enumerate(picture.shape[1::-1]):
        for border in (-0.5, length_px - 0.5):
            if np.abs(ends[:, axis] - border).max() < slack_px:
                return np.where(np.arange(2) == axis, border, ends)
    return None


def _strongest_edge(strip: Array) -> tuple[Array, bool]:
    """The strongest colour gradient's offset in steps at both ends, and whether it is alike all along."""
    colours = cv2.resize(strip.astype(np.float32), (_SEGMENTS, len(strip)), interpolation=cv2.INTER_AREA)
    steps = (colours[2:] - colours[:-2]) / 3**0.5
    contrast = np.linalg.norm(steps, axis=2)
    # The cube root favours a faint edge along the whole side over a strong one along a part.
    best = _LINES[(np.cbrt(contrast)[_LINES, _SEGMENT_INDEX].sum(axis=1) * _PRIORS).argmax()]
    around = best + np.arange(-2, 3)[:, None]
    profile = contrast[around.clip(0, _OFFSETS - 1), _SEGMENT_INDEX]
    has_edge = profile.max(axis=0) > _MIN_CONTRAST
    if has_edge.mean() < 0.5:
        return np.zeros(2), False
    weight = np.maximum(profile - profile.max(axis=0) / 3, 0)[:, has_edge]
    rows = (weight * around[:, has_edge]).sum(axis=0) / weight.sum(axis=0)
    offsets = np.polyval(np.polyfit(_ALONG[has_edge], rows, 1), [0, 1]) - _STEPS
    across = steps[best, _SEGMENT_INDEX]
    consistency = np.linalg.norm(across.mean(axis=0)) / (np.linalg.norm(across.std(axis=0)) + 1e-6)
    return offsets, bool(consistency > _MIN_STEP_CONSISTENCY)


def _strip(picture: Array, ends: Array, outward: Array) -> Array:
    """Resamples rows parallel to a side, from one step beyond the search range inside it to one outside."""
    along = (ends[1] - ends[0]) / _SAMPLES
    to_picture = np.stack([along, outward, ends[0] + along / 2 - (_STEPS + 1) * outward], axis=1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        picture, to_picture, (_SAMPLES, _OFFSETS + 2), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
