"""Where drops land on a card, and the outlines that they leave."""

import math

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import log_uniform

_SUBPIXELS = 4
_FRACTION_BITS = 4
_OUTLINE_ANGLES_RAD = np.linspace(0, 2 * np.pi, 40, endpoint=False, dtype=np.float32)
# 3 to 200 px at 600 dpi.
_MIN_DIAMETER_UM, _MAX_DIAMETER_UM = 127, 8500
_MIN_DIAMETER_PX = 1.5
_STAIN = np.dtype([("x_px", float), ("y_px", float), ("area_px", float)])


def scatter_stains(
    rng: np.random.Generator, shape: tuple[int, int], coverage: float, um_per_px: float
) -> tuple[Array, np.recarray]:
    """The stained share of each pixel, from 0 to 255, and the stains whose centres are on the card."""
    height, width = shape
    # Heavy deposits come of coarse sprays, and their drops run together.
    median_px = max(log_uniform(rng, 200, 1300) * (1 + coverage) / um_per_px, 3)
    sigma, satellites = rng.uniform(0.3, 0.85), rng.uniform(-0.4, 0.6)
    streaks = rng.choice([0, 0.02, 0.15, 0.7], p=[0.45, 0.3, 0.15, 0.1])
    wind_rad, roughness = rng.uniform(0, 2 * np.pi), rng.uniform(0.005, 0.05)
    canvas = np.zeros((height * _SUBPIXELS, width * _SUBPIXELS), np.uint8)
    stains = [np.empty((0, 3))]
    # Overlaps and the card's edge hide an unknown area, so approach the coverage in passes.
    for _ in range(6):
        bare = 1 - cv2.countNonZero(canvas) / canvas.size
        wanted_px = height * width * math.log(max(bare, 1e-4) / max(1 - coverage, 1e-4))
        if wanted_px <= 0:
            break
        sizes = rng.lognormal(math.log(median_px), sigma, int(3 * wanted_px / median_px**2) + 8)
        sizes[rng.random(len(sizes)) < satellites] *= 0.35
        sizes = sizes[
            (sizes >= max(_MIN_DIAMETER_UM / um_per_px, _MIN_DIAMETER_PX))
            & (sizes <= _MAX_DIAMETER_UM / um_per_px)
        ]
        areas = np.pi / 4 * sizes**2
        areas = areas[np.cumsum(areas) - areas / 2 <= wanted_px]
        centres = rng.uniform(0, (width, height), (len(areas), 2))
        outlines = _outlines(rng, areas, streaks, wind_rad, roughness) + centres[:, None]
        for outline in np.rint((outlines * _SUBPIXELS - 0.5) * 2**_FRACTION_BITS).astype(np.int32):
            cv2.fillPoly(canvas, [outline], (255,), cv2.LINE_8, _FRACTION_BITS)
        stains.append(np.column_stack([centres - 0.5, areas]))
    share = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    return share, np.rec.fromarrays(list(np.concatenate(stains).T), _STAIN)


def packed_stains(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """The stained share of each pixel, for stains of one size that touch or are a hairline apart."""
    pitch_px = log_uniform(rng, 10, 100)
    rows, columns = np.indices((int(shape[0] / pitch_px / 0.87) + 2, int(shape[1] / pitch_px) + 2))
    centres = np.stack([columns + rows % 2 / 2, 0.87 * rows], axis=2).reshape(-1, 2) - rng.random(2)
    centres = pitch_px * (centres + rng.normal(0, rng.uniform(0.02, 0.15), centres.shape))
    centres = centres[rng.random(len(centres)) < rng.uniform(0.25, 0.95)]
    areas = np.pi / 4 * (pitch_px * rng.uniform(0.85, 1.15) * rng.uniform(0.9, 1.1, len(centres))) ** 2
    canvas = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)
    for outline in np.rint(2 * (_outlines(rng, areas, 0, 0, 0.03) + centres[:, None])).astype(np.int32):
        if rng.random() < 0.7:
            cv2.polylines(canvas, [outline + rng.integers(-1, 2, 2)], True, (0,), int(rng.integers(1, 5)))
        cv2.fillPoly(canvas, [outline], (255,))
    # Without smoothing, a hairline breaks up into pinholes.
    return cv2.resize(canvas, shape[::-1], interpolation=int(rng.choice([cv2.INTER_AREA, cv2.INTER_NEAREST])))


def _outlines(
    rng: np.random.Generator, areas_px: Array, streaks: float, wind_rad: float, roughness: float
) -> Array:
    """Polygons of these areas, centred on the origin, with shape (stains, points, 2)."""

    def each(low: float, high: float) -> Array:
        return rng.uniform(low, high, (len(areas_px), 1)).astype(np.float32)

    streak = (each(0, 1) < streaks) & (areas_px[:, None] > 30)
    radius = 1 + sum(
        each(0, roughness) * np.cos(lobes * _OUTLINE_ANGLES_RAD + each(0, 7)) for lobes in (3, 4, 5, 7)
    )
    along, across = radius * np.cos(_OUTLINE_ANGLES_RAD), radius * np.sin(_OUTLINE_ANGLES_RAD)
    # A drop that skids leaves a head, a neck and a tail.
    across *= 1 + streak * (each(0, 0.45) * along + each(0, 0.35) * np.sin(each(3, 6) * along + each(0, 7)))
    along *= np.where(streak, each(1.8, 8), 1 + each(0, 0.65) ** 2)
    angle = np.where(streak, wind_rad + each(-0.15, 0.15), each(0, 2 * np.pi))
    points = (along + 1j * across) * np.exp(1j * angle)
    following = np.roll(points, -1, axis=1)
    crossed = (points.conj() * following).imag
    area = crossed.sum(axis=1, keepdims=True) / 2
    points -= ((points + following) * crossed).sum(axis=1, keepdims=True) / (6 * area)
    # fillPoly includes the outline, which would add nearly half a subpixel to each radius.
    points *= (np.sqrt(areas_px[:, None] / np.pi) - 0.45 / _SUBPIXELS) / np.sqrt(area / np.pi)
    return np.stack([points.real, points.imag], axis=-1)
