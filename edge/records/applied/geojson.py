"""Patches of ground as the features of a GeoJSON file (RFC 7946), written a batch at a time."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

import cv2
import numpy as np

from edge.core.frames import Array
from edge.records.applied.travel import Travel, metres_per_degree, wrapped_deg
from edge.reporting.table import DECIMALS, DEFAULT_DECIMALS

# Coordinates are rounded to about a millimetre.
_STEPS_PER_DEGREE = 1e8
# What a standing boom sprays is drawn this long, since a polygon must have an area.
_MIN_LENGTH_M = 0.02


def corners(travel: Travel, from_ms: Array, to_ms: Array, forward_m: Array, band_m: Array) -> Array:
    """The ground that bands sweep, by row, end, side and coordinate. NaN where it cannot be placed.

    `band_m` is their left and their right edges.
    """
    places = travel.fixes.ends(from_ms, to_ms)
    scale = metres_per_degree(places[0, :, 1])
    is_short = np.hypot(*((places[1] - places[0]) * scale).T) < _MIN_LENGTH_M
    ahead_m = forward_m + np.outer([0, _MIN_LENGTH_M], is_short)
    # As northward + 1j * eastward, by end, side and row.
    facing = np.exp(1j * travel.facing_at(np.stack([from_ms, to_ms])))
    offsets_m = (ahead_m[:, None] + 1j * band_m.reshape(2, -1)) * facing[:, None]
    return np.moveaxis(places[:, None] + np.stack([offsets_m.imag, offsets_m.real], axis=-1) / scale, 2, 0)


class FeatureWriter:
    def __init__(self, file: TextIO) -> None:
        self._file, self._separator = file, '{"type":"FeatureCollection","features":[\n'
        self._encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode

    def write(self, shapes: Array, columns: dict[str, Array]) -> None:
        """`shapes` holds each feature's points: two for a line, or four for the polygon around them."""
        cells = zip(*(_properties(name, column) for name, column in columns.items()), strict=True)
        for geometry, row in zip(_geometries(shapes), cells, strict=True):
            properties = dict(zip(columns, row, strict=True))
            feature = {"type": "Feature", "properties": properties, "geometry": geometry}
            self._file.write(self._separator + self._encode(feature))
            self._separator = ",\n"

    def finish(self) -> None:
        self._file.write("\n]}\n")
        self._file.close()


def _properties(name: str, column: Array) -> list[Any]:
    if column.dtype.kind == "f":
        rounded = column.round(DECIMALS.get(name, DEFAULT_DECIMALS)) + 0.0
        return np.where(np.isfinite(column), rounded, np.array(None)).tolist()
    return column.tolist()


def _geometries(shapes: Array) -> Iterator[dict[str, Any] | None]:
    # All the points of one feature stay on the same side of the 180th meridian.
    turns_deg = shapes[:, :1] * [1, 0] - wrapped_deg(shapes[:, :1]) * [1, 0]
    steps = np.rint((shapes - turns_deg) * _STEPS_PER_DEGREE).astype(np.int64)
    offsets = (steps - steps[:, :1]).astype(np.int32)
    for points, rounded in zip((steps / _STEPS_PER_DEGREE).tolist(), offsets, strict=True):
        if len(points) == 2:
            yield {"type": "LineString", "coordinates": points}
            continue
        # In a tight turn the inner end goes backward, and the four corners in order would cross.
        ring = [points[at] for at in cv2.convexHull(rounded, returnPoints=False).ravel().tolist()]
        yield {"type": "Polygon", "coordinates": [[*ring, ring[0]]]} if len(ring) > 2 else None
