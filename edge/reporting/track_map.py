"""Lays out a machine's track to scale, for a template to draw."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.reporting.plot import linear_ticks

_MIN_SPAN_M = 5.0
_MIN_LINE_PX, _MIN_MARK_PX = 1.5, 5.0
# A line may stray this far from the track, and a gap in it this short is not drawn.
_TOLERANCE_PX = 0.3


class Layer(NamedTuple):
    name: str
    # In CSS.
    colour: str
    # Which of the strips it has.
    strips: Array
    # Drawn along the middle, and large enough to find however short it is.
    is_mark: bool = False


class TrackMap:
    TEMPLATE: ClassVar = "track_map.svg.j2"
    WIDTH: ClassVar = 520
    MAX_HEIGHT: ClassVar = 460
    MARGIN: ClassVar = 18
    # Under the track, for the scale bar.
    FOOT: ClassVar = 24
    # Its colours are shades, which the style sheet lacks, so its template draws the legend.
    series: ClassVar = ()

    def __init__(
        self,
        title: str,
        ends_m: Array,
        width_m: float,
        layers: Sequence[Layer],
        labels: Sequence[tuple[Array, str]],
        note: str,
    ) -> None:
        """`ends_m` is, by strip and by end, metres east and north. Later layers lie on top."""
        self.title, self.note = title, note
        self.layers = [layer for layer in layers if layer.strips.any()]
        low_m, high_m = ends_m.min((0, 1)), ends_m.max((0, 1))
        span_m = np.maximum(high_m - low_m + width_m, _MIN_SPAN_M)
        px_per_m = ((np.array([self.WIDTH, self.MAX_HEIGHT]) - 2 * self.MARGIN) / span_m).min()
        self.height = round(span_m[1] * px_per_m) + 2 * self.MARGIN

        def in_px(places_m: Array) -> Array:
            return (places_m - (low_m + high_m) / 2) * [px_per_m, -px_per_m] + [
                self.WIDTH / 2,
                self.height / 2,
            ]

        self._ends_px, self._width_px = in_px(ends_m), width_m * px_per_m
        self.labels = [(*in_px(place_m).round(1).tolist(), text) for place_m, text in labels]
        self.bar_m = linear_ticks(self.WIDTH / px_per_m)[1]
        self.bar_px = round(self.bar_m * px_per_m, 1)

    def stroke_px(self, layer: Layer) -> float:
        least_px, share = (_MIN_MARK_PX, 0.4) if layer.is_mark else (_MIN_LINE_PX, 1)
        return round(max(share * self._width_px, least_px), 1)

    def path(self, layer: Layer) -> str:
        ends = self._ends_px[layer.strips]
        gaps = np.flatnonzero(np.hypot(*(ends[1:, 0] - ends[:-1, 1]).T) > _TOLERANCE_PX) + 1
        parts = []
        for line in np.split(ends, gaps):
            inner = cv2.approxPolyDP(line.reshape(-1, 2).astype(np.float32), _TOLERANCE_PX, False)[1:-1, 0]
            parts.append("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in (line[0, 0], *inner, line[-1, 1])))
        # A long shift comes back to the same places.
        return "".join(dict.fromkeys(parts))
