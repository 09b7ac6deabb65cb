"""A map of a trial's coverage, in which each point takes the colour of its nearest card."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from edge.core.frames import Array
from edge.reporting.display import to_jpeg
from edge.reporting.plot import LineChart
from edge.reporting.words import Entry

_WIDTH_PX = 560
_LEFT_PX, _RIGHT_PX, _TOP_PX, _BOTTOM_PX = 90, 100, 20, 70
_TEXT_COLOUR = (40, 36, 28)


class HeatMap:
    """Cards at one position are averaged. A single line of cards makes a band."""

    def __init__(self, x: Array, y: Array, coverage_pct: Array) -> None:
        self.places, index = np.unique(np.stack([x, y], axis=1), axis=0, return_inverse=True)
        self.means_pct = np.bincount(index.ravel(), coverage_pct) / np.bincount(index.ravel())
        self.top_pct = float(self.means_pct.max()) or 1.0
        self.is_line = not np.ptp(y)
        self.across, self.along = (_extent(self.places[:, axis]) for axis in (0, 1))

    @classmethod
    def of(cls, trial: Entry) -> "HeatMap":
        """In the sheet's own unit."""
        x, y = (np.divide(trial["placed"][key], trial["metres_a_unit"]) for key in ("x_m", "y_m"))
        return cls(x, y, np.array(trial["placed"]["coverage_pct"]))

    def paint(self, height: int) -> tuple[Array, Array, Array]:
        """The picture, and the column and the row of each place in it."""
        columns = np.interp(self.places[:, 0], self.across, (0, _WIDTH_PX - 1)).astype(int)
        rows = np.interp(self.places[:, 1], self.along, (height - 1, 0)).astype(int)
        levels = np.zeros((height, _WIDTH_PX), np.uint8)
        levels[rows, columns] = np.rint(255 * self.means_pct / self.top_pct)
        return _coloured(_nearest_fill(levels, rows, columns)), columns, rows


@dataclass(frozen=True, kw_only=True)
class SwathChart(LineChart):
    """A line chart under a heat map, on one x axis."""

    TEMPLATE: ClassVar = "swath.svg.j2"

    heat_map: HeatMap
    unit: str

    def _x_ticks(self, low: float, high: float) -> list[float]:
        return super()._x_ticks(*self.heat_map.across)

    @property
    def drawn_map(self) -> dict[str, object]:
        heat_map = self.heat_map
        height = 40 if heat_map.is_line else 150
        picture, _, rows = heat_map.paint(height)
        x, y = heat_map.places.T
        ends = () if heat_map.is_line else (y.argmin(), y.argmax())
        return {
            "jpeg": to_jpeg(picture),
            "height": height,
            "places": list(zip(x, rows, strict=True)),
            "labels": [(f"{y[end]:.4g} {self.unit}", rows[end]) for end in ends],
            "ramp": to_jpeg(_coloured(np.arange(256, dtype=np.uint8)[None])),
        }


def _coloured(levels: Array) -> Array:
    return cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)


def draw_heat_map(heat_map: HeatMap, unit: str) -> Array:
    """With its labels, for a file of its own."""
    top_pct, shape = heat_map.top_pct, np.ptp(heat_map.along) / np.ptp(heat_map.across)
    height = 140 if heat_map.is_line else int(np.clip(_WIDTH_PX * shape, 200, 640))
    picture, columns, rows = heat_map.paint(height)
    margins = _TOP_PX, _BOTTOM_PX, _LEFT_PX, _RIGHT_PX
    canvas = cv2.copyMakeBorder(picture, *margins, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    occupied = np.zeros(canvas.shape[:2], bool)

    def label(text: str, column: int, row: int, colour: tuple[int, int, int] = _TEXT_COLOUR) -> None:
        """Draws centred text, unless it would overlap another label."""
        (width, text_height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
        footprint = occupied[
            max(row - text_height, 0) : row + text_height,
            max(column - width // 2 - 4, 0) : column + width // 2 + 4,
        ]
        if not footprint.any():
            footprint[:] = True
            at = column - width // 2, row + text_height // 2
            cv2.putText(canvas, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)

    for (across, along), mean, column, row in zip(
        heat_map.places, heat_map.means_pct, columns + _LEFT_PX, rows + _TOP_PX, strict=True
    ):
        colour = _TEXT_COLOUR if mean > 0.6 * top_pct else (255, 255, 255)
        cv2.circle(canvas, (int(column), int(row)), 3, colour, cv2.FILLED, cv2.LINE_AA)
        label(f"{mean:.1f}", int(column), int(row) - 16, colour)
        label(f"{round(across, 2):.9g}", int(column), _TOP_PX + height + 16)
        if not heat_map.is_line:
            label(f"{round(along, 2):.9g} {unit}", _LEFT_PX // 2, int(row))
    label(f"Across the swath, {unit}", _LEFT_PX + _WIDTH_PX // 2, _TOP_PX + height + 50)
    bar = _LEFT_PX + _WIDTH_PX + 16
    ramp = np.linspace(255, 0, height).astype(np.uint8)[:, None]
    canvas[_TOP_PX : _TOP_PX + height, bar : bar + 18] = _coloured(ramp)
    label(f"{top_pct:.1f}%", bar + 56, _TOP_PX + 8)
    label("0%", bar + 56, _TOP_PX + height - 8)
    return canvas


def _extent(values: Array) -> tuple[float, float]:
    """An axis's limits: half the median spacing beyond the outermost cards."""
    gaps = np.diff(np.unique(values))
    margin = max(float(np.median(gaps)) / 2, np.ptp(values) / 30) if len(gaps) else 1.0
    return values.min() - margin, values.max() + margin


def _nearest_fill(levels: Array, rows: Array, columns: Array) -> Array:
    """Gives every pixel the level of the nearest of the pixels at `rows` and `columns`."""
    elsewhere = np.ones(levels.shape, np.uint8)
    elsewhere[rows, columns] = 0
    nearest: Array = cv2.distanceTransformWithLabels(
        elsewhere, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    by_label = np.zeros(nearest.max() + 1, np.uint8)
    by_label[nearest[rows, columns]] = levels[rows, columns]
    return by_label[nearest]
