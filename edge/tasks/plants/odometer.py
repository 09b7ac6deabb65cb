"""Visual odometry: the camera's travel over the ground, by block matching. Lengths are view pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from edge._native.plants.cells import CELL_PX, MAX_REACH_PX, match_cells
from edge.core.frames import Array
from edge.tasks.plants.registration import register
from edge.tasks.plants.view import TopView

HIGH_PASS_GAIN = 2
# The distance between keyframes. Matching consecutive frames would add up their errors, and could not tell
# slow ground from dirt on the lens.
_KEYFRAME_PX = 8
_SEARCH_PX = 3
# The search range allowed for the height of weeds and clods, as a share of the distance moved.
_MIN_PARALLAX = 0.1
# In a wider search many cells match by chance, and only those that agree with a neighbour are believed.
_MAX_PLAIN_REACH_PX, _NEIGHBOUR_PX = 6, 1.5
_MIN_CORRELATION = 0.4
_MIN_GAIN_OVER_STILL = 0.2
_MIN_CELLS = 10
_INLIER_PX = 0.75


class CameraMotion(NamedTuple):
    # The camera's x and y since the start, without the travel while tracking was lost.
    position_px: Array
    heading_rad: float
    # The cells whose texture moved with the ground, unlike noise, dirt, a shadow or the machine.
    is_ground: Array
    on_plants: Array


class _Keyframe(NamedTuple):
    picture: Array
    detail: Array
    position_px: Array
    heading_rad: float


def high_pass(picture: Array, across_px: int = 5) -> Array:
    """The picture less a blurred copy, offset to 128."""
    return cv2.addWeighted(picture, HIGH_PASS_GAIN, cv2.blur(picture, (across_px, 5)), -HIGH_PASS_GAIN, 128)


class VisualOdometer:
    def __init__(self, view: TopView) -> None:
        self._view = view
        rows, columns = np.indices(view.usable.shape)
        self._centres_px = np.stack([columns, rows]) * CELL_PX
        self._older: _Keyframe | None = None
        self._newer: _Keyframe | None = None
        self._last = _Keyframe(np.empty(0), np.empty(0), np.zeros(2), 0.0)
        self._number = 0
        self._step_px = np.zeros(2)

    @property
    def position_px(self) -> Array:
        return self._last.position_px

    def update(self, picture: Array, on_plants: Array, number: int) -> CameraMotion | None:
        """`on_plants` marks the cells at the canopy's height. Returns None when tracking is lost."""
        detail = high_pass(picture)
        last, frames, motion = self._last, max(number - self._number, 1), None
        # A frozen camera would pass for a machine that has stopped dead.
        is_frozen = np.abs(self._step_px).max() > 0.5 and np.array_equal(detail, last.detail)
        if self._newer and not is_frozen:
            motion = self._estimate(picture, detail, on_plants, frames)
        self._number = number
        if motion is None:
            self._older, self._newer = None, last._replace(picture=picture, detail=detail)
            self._last = self._newer
            return None
        self._step_px = (motion.position_px - last.position_px) / frames
        self._last = _Keyframe(picture, detail, motion.position_px, motion.heading_rad)
        if self._is_beyond_newer(motion.position_px):
            self._older, self._newer = self._newer, self._last
        return motion

    def _estimate(self, picture: Array, detail: Array, on_plants: Array, frames: int) -> CameraMotion | None:
        """Tries three priors for the step. A moving match beats a still one, which may be lens dirt."""
        last, expected_px = self._last, self._last.position_px + self._step_px * frames
        stationary = self._match_keyframe(detail, on_plants, expected_px)
        if stationary and stationary.is_ground.any():
            return stationary
        keyframe = self._keyframe_for(expected_px)
        has_changed = match_cells(detail, keyframe.detail, 0, 0, 1, 1)[3] < _MIN_CORRELATION
        shift_px, is_sure = register(keyframe.picture, picture, has_changed & self._view.usable)
        registered_px = keyframe.position_px + shift_px / self._view.soil_ratio
        for prior_px in (registered_px, last.position_px):
            motion = self._match_keyframe(detail, on_plants, prior_px)
            if motion and motion.is_ground.any():
                return motion
            stationary = stationary or motion
        if is_sure and np.abs(shift_px).max() >= _INLIER_PX:
            # Cells are too small for smooth soil, and too rigid for a long step, but the whole picture fits.
            return CameraMotion(registered_px, last.heading_rad, np.zeros_like(has_changed), on_plants)
        return stationary

    def _is_beyond_newer(self, position_px: Array) -> bool:
        assert self._newer
        return bool(np.abs(position_px - self._newer.position_px).max() >= _KEYFRAME_PX)

    def _keyframe_for(self, expected_px: Array) -> _Keyframe:
        assert self._newer
        return self._older if self._older and not self._is_beyond_newer(expected_px) else self._newer

    def _match_keyframe(self, detail: Array, on_plants: Array, expected_px: Array) -> CameraMotion | None:
        keyframe = self._keyframe_for(expected_px)
        soil_ratio, moved_px = self._view.soil_ratio, expected_px - keyframe.position_px
        parallax = max((1 - soil_ratio) / 2, _MIN_PARALLAX)
        middle = np.rint(moved_px * (1 + soil_ratio) / 2).astype(int)
        reach = np.minimum(_SEARCH_PX + np.abs(moved_px) * parallax, MAX_REACH_PX).astype(int)
        matches = match_cells(detail, keyframe.detail, *middle.tolist(), *reach.tolist())
        is_matched = self._view.usable & (matches[2] > _MIN_CORRELATION)
        if reach.max() > _MAX_PLAIN_REACH_PX:
            is_matched &= _agrees_with_a_neighbour(np.where(is_matched, matches[:2], np.nan))
        is_ground = is_matched & (matches[2] > matches[3] + _MIN_GAIN_OVER_STILL)
        is_moving = np.count_nonzero(is_ground) >= max(_MIN_CELLS, np.count_nonzero(is_matched) / 4)
        # Still cells mean a stopped machine only if they fill much of the view, unlike a bracket.
        if not is_moving and np.count_nonzero(is_matched) < np.count_nonzero(self._view.usable) / 3:
            return None
        matched_cells = is_ground if is_moving else is_matched
        # A cell with both leaf and soil matches nowhere. Amid ground cells, it counts if it has changed.
        neighbours = cv2.boxFilter(is_ground.view(np.uint8), -1, (3, 3), normalize=False)
        is_ground = is_ground | (self._view.usable & (neighbours >= 6) & (matches[3] < _MIN_GAIN_OVER_STILL))
        for cells, ratio in ((matched_cells & ~on_plants, soil_ratio), (matched_cells & on_plants, 1.0)):
            if found := _consensus_motion(matches[:2, cells], self._centres_px[:, cells]):
                position_px, heading_rad = (
                    keyframe.position_px + found[0] / ratio,
                    keyframe.heading_rad + found[1],
                )
                return CameraMotion(position_px, heading_rad, is_ground & is_moving, on_plants)
        return None


def _agrees_with_a_neighbour(offsets_px: Array) -> Array:
    around = np.pad(offsets_px, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    neighbours = np.stack(
        [around[:, :-2, 1:-1], around[:, 2:, 1:-1], around[:, 1:-1, :-2], around[:, 1:-1, 2:]]
    )
    return (np.abs(neighbours - offsets_px).max(axis=1) <= _NEIGHBOUR_PX).any(axis=0)


def _consensus_motion(offsets_px: Array, centres_px: Array) -> tuple[Array, float] | None:
    """The shift and rotation of the cells near the median offset, or None if too few are."""
    count = offsets_px.shape[1]
    if count < _MIN_CELLS:
        return None
    median = np.partition(offsets_px, count // 2, axis=1)[:, count // 2, None]
    errors = np.abs(offsets_px - median).max(axis=0)
    if np.count_nonzero(errors < 2 * _INLIER_PX + 0.05 * np.abs(median).max()) < max(_MIN_CELLS, count / 2):
        return None
    is_inlier = errors <= max(_INLIER_PX, np.partition(errors, _MIN_CELLS - 1)[_MIN_CELLS - 1])
    offsets_px, centres_px = offsets_px[:, is_inlier], centres_px[:, is_inlier]
    x, y = centres_px - centres_px.mean(axis=1, keepdims=True)
    return offsets_px.mean(axis=1), float((x @ offsets_px[1] - y @ offsets_px[0]) / (x @ x + y @ y))
