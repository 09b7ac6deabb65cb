"""The dry reference picture, registered to each frame as the leaf drifts and the camera's gain changes."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.wetting.features import with_gain

OVERVIEW_PX = 256
# Averaging every pixel of a larger frame costs more than the network does, so such a frame is sampled.
_MAX_AVERAGED_FRAME_PX = 1920 * 1200
# Bilinear samples along each side of an output pixel: 16 in all, which read up to 64 pixels.
_SAMPLES_PER_SIDE = 4
_MIN_POINTS = 8
# A larger change in brightness means that the light is off or the lens is covered.
_MAX_GAIN = 4
_MIN_DRY_PIXELS = 30
# Outside these levels a pixel says little of the gain.
_USABLE_LEVELS = (16, 245)
# In log ratio: the spread of dry pixels about the gain, and how near to it 30% must be in the same scene.
_GAIN_SPREAD, _MAX_MISFIT = 0.05, 0.1


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, picture: Array) -> "Box":
        return cls(0, 0, picture.shape[1], picture.shape[0])

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    def of(self, picture: Array) -> Array:
        return picture[self.top : self.bottom, self.left : self.right]

    def grown(self, margin_px: int, shape: tuple[int, ...]) -> "Box":
        """As far as a picture of `shape` allows."""
        grown = np.add(self, np.multiply(margin_px, (-1, -1, 1, 1)))
        return Box(*grown.clip(0, shape[1::-1] * 2).tolist())

    def scaled(self, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> "Box":
        """The same place, once a picture of `shape` is resized."""
        zoom = np.tile(np.divide(new_shape[1::-1], shape[1::-1]), 2)
        return Box(*np.rint(zoom * self).astype(int).tolist())


def resized(picture: Array, size: tuple[int, ...]) -> Array:
    shrinks = size[0] < picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def samples_of(picture: Array, box: Box, size: tuple[int, ...]) -> Array:
    """As much of a box of the picture as is needed to shrink it to `size`."""
    grid = _sample_grid(picture, box, size)
    return box.of(picture) if grid == box.size else cv2.resize(box.of(picture), grid)


def _sample_grid(picture: Array, box: Box, size: tuple[int, ...]) -> tuple[int, ...]:
    grid = tuple(_SAMPLES_PER_SIDE * side for side in size)
    is_large = picture.shape[0] * picture.shape[1] > _MAX_AVERAGED_FRAME_PX
    return grid if is_large and max(grid) < max(box.size) else box.size


def overview_size(shape: tuple[int, ...], side_px: int = OVERVIEW_PX) -> tuple[int, int]:
    height, width = shape[:2]
    zoom = min(side_px / max(width, height), 1)
    return max(round(width * zoom), 1), max(round(height * zoom), 1)


def overview_of(picture: Array, side_px: int = OVERVIEW_PX) -> Array:
    """With a longer side of at most `side_px`."""
    size = overview_size(picture.shape, side_px)
    return resized(samples_of(picture, Box.around(picture), size), size)


class Reference:
    def __init__(self, picture: Array) -> None:
        """`picture` comes from `as_reference`."""
        self.picture = picture
        self.is_whole = bool(picture[..., 3].all())
        self._overview = overview_of(picture)
        self._detail = _detail(self._overview)
        real = cv2.erode(self._overview[..., 3], np.ones((9, 9), np.uint8))
        corners = cv2.goodFeaturesToTrack(self._detail, 80, 0.02, max(real.shape) / 16, mask=real // 255)
        self._points = np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        # From the reference's overview to the latest frame's.
        self._motion = np.eye(2, 3)
        self._gain = np.ones(3)

    def rescale(self, factor: float) -> None:
        """Scales its levels as the frames' have been, and keeps its registration."""
        self.picture = with_gain(self.picture, np.full(3, factor))
        self._overview = overview_of(self.picture)
        self._detail = _detail(self._overview)

    def take_motion_of(self, other: "Reference | None") -> "Reference":
        """Registration follows only small steps, so a rebuilt reference starts from the old one's motion."""
        if other:
            self._motion = other._motion
        return self

    def match(self, overview: Array, wet: Array | None = None) -> bool:
        """Estimates a frame's motion and gain outside the mask `wet`. False if it shows another scene."""
        dry = np.ones(overview.shape[:2], bool) if wet is None else cv2.blur(wet, (7, 7)) == 0
        motion = self._track_points(overview, dry)
        current, expected_dry = (
            cv2.blur(each, (5, 5))[2::4, 2::4]
            for each in (overview, _warp(self._overview, motion, dry.shape[::-1]))
        )
        if not 1 / _MAX_GAIN < (current.mean() + 1) / (expected_dry[..., :3].mean() + 1) < _MAX_GAIN:
            return False
        min_level, max_level = _USABLE_LEVELS
        usable = dry[2::4, 2::4] & (expected_dry[..., 3] == 255) & (expected_dry[..., 1] > min_level)
        usable &= np.maximum(current, expected_dry[..., :3]).max(axis=2) < max_level
        if np.count_nonzero(usable) >= _MIN_DRY_PIXELS:
            ratios = np.log(
                (current[usable] + np.float32(0.5)) / (expected_dry[usable][:, :3] + np.float32(0.5))
            )
            # Liquid darkens, so the search starts among the brighter ratios.
            green = ratios[:, 1]
            level = np.sort(green)[len(green) * 7 // 10]
            for _ in range(2):
                inliers = np.abs(green - level) <= _GAIN_SPREAD
                level = green[inliers].mean()
            if np.mean(np.abs(green - level) < _MAX_MISFIT) < 0.3:
                return False
            self._gain = np.exp(ratios[inliers].mean(axis=0))
        self._motion = motion
        return True

    def warp_to_overview(self, overview: Array) -> Array:
        """The reference as the latest frame's overview would be if it were dry."""
        return self._at_current_gain(_warp(self._overview, self._motion, overview.shape[1::-1]), overview)

    def warp_to_window(self, window: Array, box: Box) -> Array:
        """The same for a box of that frame, resized to `window`."""
        size = window.shape[1::-1]
        grid = _sample_grid(self.picture, box, size)
        motion = self._full_motion()
        motion[:, 2] -= box.left, box.top
        to_grid = _scaling(box.size, grid)[:2] @ np.vstack([motion, (0, 0, 1)])
        return self._at_current_gain(resized(_warp(self.picture, to_grid, grid), size), window)

    def warp_back(self, picture: Array) -> Array:
        """The latest frame at the reference's position and gain. The reference fills what is out of view."""
        return cv2.warpAffine(
            cv2.transform(picture, np.diag(1 / self._gain)),
            cv2.invertAffineTransform(self._full_motion()),
            picture.shape[1::-1],
            cv2.cvtColor(self.picture, cv2.COLOR_BGRA2BGR),
            borderMode=cv2.BORDER_TRANSPARENT,
        )

    def _at_current_gain(self, reference: Array, current: Array) -> Array:
        """Applies the gain. A clipped reference pixel is only a lower bound, so the frame may raise it."""
        scaled = with_gain(reference, self._gain)
        is_clipped = cv2.threshold(reference, _USABLE_LEVELS[1], 255, cv2.THRESH_BINARY)[1]
        return cv2.max(scaled, cv2.min(cv2.cvtColor(current, cv2.COLOR_BGR2BGRA), is_clipped))

    def _full_motion(self) -> Array:
        to_full = _scaling(self._overview.shape[1::-1], self.picture.shape[1::-1])
        return to_full[:2] @ np.vstack([self._motion, (0, 0, 1)]) @ np.linalg.inv(to_full)

    def _track_points(self, overview: Array, dry: Array) -> Array:
        """Lucas-Kanade flow with RANSAC. Keeps the last motion if too few points agree."""
        expected = (self._points @ self._motion[:, :2].T + self._motion[:, 2]).astype(np.float32)
        x, y = np.clip(expected, 0, np.array(dry.shape[::-1]) - 1).astype(int).T
        # Texture shows through the liquid, so wet points are better than none.
        chosen = dry[y, x] | (np.count_nonzero(dry[y, x]) < 2 * _MIN_POINTS)
        if np.count_nonzero(chosen) < _MIN_POINTS:
            return self._motion
        points = self._points[chosen]
        found = cv2.calcOpticalFlowPyrLK(
            self._detail,
            _detail(overview),
            points,
            expected[chosen],
            winSize=(15, 15),
            maxLevel=2,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )[0]
        motion, inliers = cv2.estimateAffinePartial2D(points, found, ransacReprojThreshold=0.5, maxIters=200)
        is_reliable = motion is not None and inliers.sum() >= max(_MIN_POINTS, 0.3 * len(points))
        return motion if is_reliable else self._motion


def _detail(overview: Array) -> Array:
    """A band-pass of the log level, which gain does not change."""
    level = cv2.log(overview[..., 1].astype(np.float32) + 24)
    return np.clip(128 + 400 * (cv2.blur(level, (3, 3)) - cv2.blur(level, (11, 11))), 0, 255).astype(np.uint8)


def _scaling(size: tuple[int, ...], new_size: tuple[int, ...]) -> Array:
    """The 3×3 matrix that moves pixel centres as `cv2.resize` does."""
    zoom = np.divide(new_size, size)
    matrix = np.diag([*zoom, 1])
    matrix[:2, 2] = (zoom - 1) / 2
    return matrix


def _warp(picture: Array, motion: Array, size: tuple[int, ...]) -> Array:
    return cv2.warpAffine(picture, motion, size, borderMode=cv2.BORDER_REPLICATE)
