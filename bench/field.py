"""A strip of ground with known plants, and a camera that is carried over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.calibration.model import update_calibration
from edge.core.frames import Array, Frame
from edge.sources.imaging import upsample

WIDTH_PX, HEIGHT_PX = 640, 480
# The tiles have no scale. This one makes a young strawberry plant about 15 cm across.
M_PER_PX = 1.5 / 640


@dataclass(frozen=True)
class Field:
    """Pictures from above, with forward at the top. The origin is the middle of the bottom edge."""

    soil: Frame
    # Rows of left, rear, right and front.
    plants_m: Array
    canopy_m: float = 0.0
    # The plants at the canopy's height, black between them. Without it they lie in the soil's picture.
    leaves: Frame | None = None

    @property
    def length_m(self) -> float:
        return len(self.soil) * M_PER_PX


def drawn_field(seed: int, plants_m: Array, length_m: float, canopy_m: float = 0.15) -> Field:
    """Grey. Round plants, and nothing else, are brighter than 70%."""
    random = np.random.default_rng(seed)
    shape = (round(length_m / M_PER_PX), 800)
    soil, leaves = _texture(random, shape, 90, 22).clip(30, 150), np.zeros(shape, np.uint8)
    for left, rear, right, front in plants_m / M_PER_PX:
        centre = (shape[1] - 1 + left + right) / 2, shape[0] - 0.5 - (rear + front) / 2
        cv2.ellipse(leaves, (centre, (right - left, front - rear), 0), (1,), -1)
    return Field(soil, plants_m, canopy_m, leaves * _texture(random, shape, 215, 16).clip(190, 242))


def scattered_plants(seed: int, length_m: float) -> Array:
    """About two a square metre, 8 to 35 cm across, none touching."""
    random, plants = np.random.default_rng(seed), np.empty((0, 4))
    for _ in range(round(3 * length_m)):
        centre, half = random.uniform((-0.5, 0.2), (0.5, length_m - 0.2)), random.uniform(0.04, 0.175, 2)
        low, high = centre - half, centre + half
        if not ((plants[:, :2] < high + 0.02) & (plants[:, 2:] > low - 0.02)).all(axis=1).any():
            plants = np.vstack([plants, [*low, *high]])
    return plants


def tiled_field(pictures: Sequence[Path]) -> Field:
    """Real overhead tiles of one size, end to end, each with YOLO labels in ../labels. It is flat."""
    tiles = [np.asarray(cv2.imread(str(path))) for path in pictures]
    length_m, width_m = np.multiply(tiles[0].shape[:2], M_PER_PX)
    plants = []
    for index, path in enumerate(pictures):
        for line in (path.parents[1] / "labels" / f"{path.stem}.txt").read_text().splitlines():
            x, y, width, height = map(float, line.split()[1:5])
            centre = np.array([(x - 0.5) * width_m, (index + 1 - y) * length_m])
            half = np.array([width * width_m, height * length_m]) / 2
            plants.append([*(centre - half), *(centre + half)])
    return Field(np.vstack(tiles[::-1]), np.reshape(plants, (-1, 4)))


def _texture(random: np.random.Generator, shape: tuple[int, int], level: float, spread: float) -> Array:
    grains = (
        upsample(random.standard_normal(np.add(shape, size) // size, np.float32), shape, cv2.INTER_LINEAR)
        for size in (3, 8, 30)
    )
    return cv2.convertScaleAbs(np.asarray(sum(grains)), alpha=0.85 * spread, beta=level)


@dataclass(frozen=True)
class Pose:
    """The position and heading of the machine in the field."""

    forward_m: float
    right_m: float = 0.0
    heading_rad: float = 0.0


@dataclass(frozen=True)
class PinholeCamera:
    """A pinhole, whose view of the soil from straight above is 1.5 m wide."""

    forward_m: float = 1.2
    height_m: float = 1.5
    tilt_deg: float = 0.0

    def render(self, field: Field, pose: Pose) -> Frame:
        rows, columns = field.soil.shape[:2]
        from_picture = np.array([[0, -1, rows - 0.5], [1, 0, (1 - columns) / 2], [0, 0, 1 / M_PER_PX]])

        def layer(picture: Frame, level_m: float, border: int) -> Frame:
            # OpenCV addresses at most 32,767 rows, so it is given those near the camera.
            top = int(np.clip(rows - (pose.forward_m + self.forward_m) / M_PER_PX - 1000, 0, rows - 1))
            from_part = from_picture @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]
            homography = self._to_pixels(level_m, pose) @ from_part
            part, size = picture[top : top + 2000], (WIDTH_PX, HEIGHT_PX)
            return cv2.warpPerspective(part, homography, size, borderMode=border)

        frame = layer(field.soil, 0, cv2.BORDER_REFLECT)
        if field.leaves is None:
            return frame
        return cv2.max(frame, layer(field.leaves, field.canopy_m, cv2.BORDER_CONSTANT))

    def boxes(self, field: Field, pose: Pose) -> Array:
        """What a faultless detector gives: the boxes round the plants' ellipses, cut to the frame."""
        plants = field.plants_m[np.abs(field.plants_m[:, 1] - pose.forward_m - self.forward_m) < 2]
        centres, halves = (plants[:, :2] + plants[:, 2:]) / 2, (plants[:, 2:] - plants[:, :2]) / 2
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        outlines = centres[:, None] + halves[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        pixels = self._project(outlines[..., ::-1], field.canopy_m, pose)
        boxes = np.hstack([pixels.min(axis=1), pixels.max(axis=1)])
        boxes = boxes.clip(-0.5, np.tile([WIDTH_PX - 0.5, HEIGHT_PX - 0.5], 2))
        return boxes[(boxes[:, 2:] - boxes[:, :2] > 0.5).all(axis=1)].astype(np.float32)

    def marks(self) -> Array:
        """Rows of x, y, forward and right, as a user would give them to `edge calibrate ground`."""
        ahead_m = self.forward_m + self.height_m * math.tan(math.radians(self.tilt_deg))
        metres = np.add([(-0.45, -0.6), (-0.45, 0.6), (0.45, 0.6), (0.45, -0.6), (0, 0)], (ahead_m, 0))
        return np.hstack([self._project(metres, 0, Pose(0)), metres])

    def save_calibration(
        self, path: Path, canopy_m: float, size: tuple[int, int] = (WIDTH_PX, HEIGHT_PX)
    ) -> Path:
        """`size` is that to which the frames are resized."""
        marks = self.marks()
        marks[:, :2] = (marks[:, :2] + 0.5) * size / (WIDTH_PX, HEIGHT_PX) - 0.5
        ground = {"marks": marks.tolist(), "camera_m": (self.forward_m, 0, self.height_m)}
        update_calibration(path, *size, ground=ground | {"canopy_m": canopy_m})
        return path

    def _project(self, metres: Array, level_m: float, pose: Pose) -> Array:
        homography = self._to_pixels(level_m, pose)
        projected = metres @ homography[:, :2].T + homography[:, 2]
        return projected[..., :2] / projected[..., 2:]

    def _to_pixels(self, level_m: float, pose: Pose) -> Array:
        """The homography from field coordinates (forward, right) at this height to pixels."""
        cos, sin = math.cos(pose.heading_rad), math.sin(pose.heading_rad)
        to_machine = np.linalg.inv(
            np.array([[cos, -sin, pose.forward_m], [sin, cos, pose.right_m], [0, 0, 1]])
        )
        from_lens = np.array([[1, 0, -self.forward_m], [0, 1, 0], [0, 0, self.height_m - level_m]])
        cos, sin = math.cos(math.radians(self.tilt_deg)), math.sin(math.radians(self.tilt_deg))
        turned = np.array([[0, 1, 0], [-cos, 0, sin], [sin, 0, cos]])
        focal_px = self.height_m / M_PER_PX
        lens = np.array([[focal_px, 0, (WIDTH_PX - 1) / 2], [0, focal_px, (HEIGHT_PX - 1) / 2], [0, 0, 1]])
        return lens @ turned @ from_lens @ to_machine
