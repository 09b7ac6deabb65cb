"""Where a card lies in a picture, and the front view of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.frames import Array


@dataclass(frozen=True)
class Outline:
    # 4 x 2: x and y of the outer corners, clockwise from the top left. Pixel centres are at whole numbers.
    corners: Array
    # Whether the top, right, bottom and left edge are in view. False where it ends first, or shows none.
    seen: tuple[bool, ...] = (True,) * 4

    @property
    def sides_px(self) -> Array:
        return side_lengths(self.corners)

    @property
    def size_px(self) -> tuple[float, float]:
        """Width and height, each the mean of two opposite sides."""
        top, right, bottom, left = self.sides_px.tolist()
        return (top + bottom) / 2, (left + right) / 2

    @property
    def area_px(self) -> float:
        return float(cv2.contourArea(self.corners.astype(np.float32)))

    @property
    def skew(self) -> float:
        """How far it is from a rectangle: the largest relative gap between opposite sides or diagonals."""
        diagonals = np.linalg.norm(self.corners[:2] - self.corners[2:], axis=1)
        pairs = np.array([self.sides_px[::2], self.sides_px[1::2], diagonals])
        return float((np.ptp(pairs, axis=1) / pairs.mean(axis=1)).max())

    def overlap_px(self, other: "Outline") -> float:
        return cv2.intersectConvexConvex(self.corners.astype(np.float32), other.corners.astype(np.float32))[0]

    def iou(self, other: "Outline") -> float:
        overlap_px = self.overlap_px(other)
        return overlap_px / (self.area_px + other.area_px - overlap_px)

    def to_picture(self, width: float, height: float) -> Array:
        """The homography from a front view of this size to the picture."""
        return cv2.getPerspectiveTransform(
            frame_corners(width, height).astype(np.float32), self.corners.astype(np.float32)
        )


def frame_corners(width: float, height: float) -> Array:
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def side_lengths(corners: Array) -> Array:
    return np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1)


def from_top_left(corners: Array) -> Array:
    """Clockwise, starting with the side that runs most nearly to the right."""
    if cv2.contourArea(corners.astype(np.float32), oriented=True) < 0:
        corners = corners[::-1]
    rightward = (np.roll(corners, -1, axis=0) - corners)[:, 0] / side_lengths(corners)
    return np.roll(corners, -int(rightward.argmax()), axis=0)


def corners_of(sides: Array, rough: Array) -> Array:
    """Where four lines meet, each given by two points. Lines that meet far from `rough` leave it as it is."""
    lines = np.cross(*np.pad(sides, ((0, 0), (0, 0), (0, 1)), constant_values=1).swapaxes(0, 1))
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    with np.errstate(divide="ignore", invalid="ignore"):
        corners = (crossings[:, :2] / crossings[:, 2:]).round(6)
    return corners if (np.abs(corners - rough) < side_lengths(rough).min()).all() else rough


def shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(zoom: float) -> Array:
    """The homography to the same picture at another size."""
    return shift(-0.5, -0.5) @ np.diag([zoom, zoom, 1]) @ shift(0.5, 0.5)


def warp(picture: Array, to_picture: Array, size: tuple[int, int], interpolation: int) -> Array:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, to_picture, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def transform(points: Array, homography: Array) -> Array:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def shrink(picture: Array, longest_px: int) -> Array:
    """Downscales at a cost that does not grow with the picture, by averaging four samples a pixel."""
    height, width = picture.shape[:2]
    zoom = longest_px / max(width, height)
    if zoom >= 1:
        return picture
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    if zoom < 0.5:
        picture = cv2.resize(picture, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)
