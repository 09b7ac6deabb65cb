"""Coordinate grids, signed distances and spots for drawing leaves. Arrays are float32."""

import math

import cv2
import numpy as np

from edge.core.frames import Array

Shape = tuple[int, int]


def turned_axes(shape: Shape, centre: tuple[float, float], angle_rad: float) -> tuple[Array, Array]:
    """Each pixel's coordinates along and across an axis through `centre`, which is (x, y)."""
    x = np.arange(shape[1], dtype=np.float32)[None] - np.float32(centre[0])
    y = np.arange(shape[0], dtype=np.float32)[:, None] - np.float32(centre[1])
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return x * cos + y * sin, y * cos - x * sin


def slope(field: Array) -> Array:
    """Gradient magnitude. A field divided by it approximates the signed distance to its zero contour."""
    dx, dy = (cv2.Sobel(field, -1, x, 1 - x, ksize=1, borderType=cv2.BORDER_REPLICATE) for x in (1, 0))
    return cv2.magnitude(dx, dy) / 2 + 1e-6


def inside(distance_px: Array) -> Array:
    """Antialiased coverage, 0 to 1, of the region where a signed distance is positive."""
    return np.clip(distance_px + 0.5, 0, 1)


def spots(rng: np.random.Generator, shape: Shape, count: int, radius_px: float, longest: float = 2) -> Array:
    """Random ellipses of 1 on 0. `radius_px` bounds the short half-axis, and `longest` the aspect ratio."""
    canvas = np.zeros(shape, np.uint8)
    for x, y, size, length, angle in rng.random((count, 5)).tolist():
        width = 2 * radius_px * (0.3 + 0.7 * size)
        box = (x * shape[1], y * shape[0]), (width * (1 + (longest - 1) * length), width), 180 * angle
        cv2.ellipse(canvas, box, (255,), cv2.FILLED, cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def polygon(
    rng: np.random.Generator, shape: Shape, centre: Array, radius_px: float, corners: int | None = None
) -> Array:
    """1 on 0, with its corners scattered round a circle about `centre`, which is (x, y)."""
    corners = corners or int(rng.choice([4, 4, 5, 6, 16]))
    angles = (np.arange(corners) + rng.uniform(-0.25, 0.25, corners)) * 2 * math.pi / corners + rng.uniform(
        0, 7
    )
    points = centre + radius_px * np.column_stack([np.cos(angles), np.sin(angles)])
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [np.rint(16 * points).astype(np.int32)], (255,), cv2.LINE_AA, 4)
    return canvas.astype(np.float32) / 255


def colour(*blue_green_red: float) -> Array:
    return np.array(blue_green_red, np.float32)
