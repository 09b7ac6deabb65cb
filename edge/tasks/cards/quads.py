"""Fits quadrilaterals to a region's contour."""

from collections.abc import Iterator

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.outline import corners_of, from_top_left, side_lengths

# Left out at each end of a side, since corners are often bent or rounded.
_END_SHARE = 0.08


def candidate_quads(contour: Array) -> Iterator[Array]:
    """Corners, clockwise from the top left. One fit starts from the hull, and one from its rectangle."""
    hull = cv2.approxPolyDP(cv2.convexHull(contour), 1, True).reshape(-1, 2).astype(float)
    while len(hull) > 4:
        hull = _remove_side(hull)
    for rough in (hull, cv2.boxPoints(cv2.minAreaRect(contour)).astype(float)):
        # The second fit takes its points by the sides of the first.
        for _ in range(2):
            rough = _fit_sides(contour, from_top_left(rough)) if _has_four_sides(rough) else rough
        if _has_four_sides(rough):
            yield rough


def _has_four_sides(corners: Array) -> bool:
    return len(corners) == 4 and side_lengths(corners).min() > 2


def grown(corners: Array, by_px: float) -> Array:
    """With each side moved outward."""
    sides = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
    outward = (sides[:, 1] - corners)[:, ::-1] * (1, -1) / side_lengths(corners)[:, None]
    return corners_of(sides + by_px * outward[:, None], corners)


def _fit_sides(contour: Array, rough: Array) -> Array:
    """Fits a line to the points nearest each side, by least absolute deviation, which ignores spurs."""
    starts = rough @ np.array([1, 1j])
    sides = np.roll(starts, -1) - starts
    # For each side, where each point lies along it from 0 to 1, and across it.
    places = (contour.reshape(-1, 2) @ np.array([1, 1j]) - starts[:, None]) / sides[:, None]
    nearest = np.abs(places.imag * side_lengths(rough)[:, None]).argmin(axis=0)
    lines = []
    for index, (start, side, place) in enumerate(zip(starts, sides, places, strict=True)):
        own = place[(nearest == index) & (np.abs(place.real - 0.5) < 0.5 - _END_SHARE)]
        if len(own) < 3:
            return rough
        points = (own * abs(side)).astype(np.complex64).view(np.float32).reshape(-1, 2)
        run, rise, x, y = cv2.fitLine(points, cv2.DIST_L1, 0, 0.01, 0.01).ravel()
        ends = complex(x, y) + np.array([0, complex(run, rise)])
        lines.append((start + ends * side / abs(side)).view(float).reshape(2, 2))
    return corners_of(np.array(lines), rough)


def _remove_side(points: Array) -> Array:
    """Removes the side whose neighbours, extended, add the least area. This restores a clipped corner."""
    sides = (np.roll(points, -1, axis=0) - points) @ np.array([1, 1j])
    before, after = np.roll(sides, 1), np.roll(sides, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = (sides.conj() * after).imag / (before.conj() * after).imag
        added = np.where(reach >= 0, np.abs(reach * (before.conj() * sides).imag), np.inf)
    index = int(added.argmin())
    if not np.isfinite(added[index]):
        return points[:0]
    points = points.copy()
    points[index] += reach[index] * np.array([before[index].real, before[index].imag])
    return np.delete(points, (index + 1) % len(points), axis=0)
