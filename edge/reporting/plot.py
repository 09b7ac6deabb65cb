"""Lays out a chart, for a template to draw."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from edge.core.frames import Array

Numbers = Sequence[float]
# In the style sheet.
MAX_COLOURS = 8
# More would push what follows far down the page.
MAX_BARS = 24
_MAX_LOG_TICKS = 10


@dataclass(frozen=True)
class Series:
    name: str
    x: Numbers
    # NaN leaves a gap.
    y: Numbers
    # An area's x are the edges of its bins. Dots are joined, and points are not. A guide is drawn faintly.
    shape: Literal["area", "line", "dots", "points", "guide"]
    # Which of the style sheet's colours.
    colour: int = 0
    # Drawn above and below each dot or point.
    spread: Numbers = ()

    @property
    def reach(self) -> Array:
        """The bottom and the top of each value's whisker."""
        spread = np.nan_to_num(np.array(self.spread, float)) if len(self.spread) else 0
        return np.array(self.y, float) + np.array([[-1], [1]]) * spread


@dataclass(frozen=True)
class Chart:
    """The x axis is logarithmic, and the y axis starts at or just under `y_from`."""

    TEMPLATE: ClassVar = "chart.svg.j2"
    WIDTH: ClassVar = 520
    HEIGHT: ClassVar = 320
    LEFT: ClassVar = 64
    RIGHT: ClassVar = 500
    TOP: ClassVar = 12
    BOTTOM: ClassVar = 274

    title: str
    x_title: str
    y_title: str
    series: list[Series]
    note: str = ""
    # Text at (x, y).
    labels: list[tuple[float, float, str]] = field(default_factory=list)
    y_from: float = 0.0
    x_ticks: list[float] = field(init=False, default_factory=list)
    y_ticks: list[float] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        x = [value for series in self.series for value in series.x] + [label[0] for label in self.labels]
        self.x_ticks.extend(self._x_ticks(min(x), max(x)))
        top = max(np.fmax.reduce(series.reach[1], initial=self.y_from) for series in self.series)
        self.y_ticks.extend(linear_ticks(top, self.y_from))

    def _x_ticks(self, low: float, high: float) -> list[float]:
        numbers = _round_numbers(low, high)
        first, last = max(n for n in numbers if n <= low), min(n for n in numbers if n >= high and n > low)
        ticks = [number for number in numbers if first <= number <= last]
        if len(ticks) <= _MAX_LOG_TICKS:
            return ticks
        return [10.0**power for power in range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)]

    def _x_share(self, x: Any) -> Any:
        return np.log(np.divide(x, self.x_ticks[0])) / math.log(self.x_ticks[-1] / self.x_ticks[0])

    def left_of(self, x: Any) -> Any:
        return np.round(self.LEFT + self._x_share(x) * (self.RIGHT - self.LEFT), 1)

    def top_of(self, y: Any) -> Any:
        share = np.maximum(np.subtract(y, self.y_ticks[0]), 0) / (self.y_ticks[-1] - self.y_ticks[0])
        return np.round(self.BOTTOM - share * (self.BOTTOM - self.TOP), 1)

    def lines(self, series: Series) -> Iterator[str]:
        """The points of each unbroken stretch."""
        x, y = np.array(series.x, float), np.array(series.y, float)
        if series.shape == "area":
            x, y = np.repeat(x, 2), np.pad(np.repeat(y, 2), 1)
        points = np.stack([self.left_of(x), self.top_of(y)], axis=1)
        for stretch in np.split(points, np.flatnonzero(np.isnan(y))):
            if text := " ".join(f"{a:g},{b:g}" for a, b in stretch.tolist() if not math.isnan(b)):
                yield text

    def strokes(self, x: Numbers, y_from: Numbers, y_to: Numbers) -> str:
        """A path of upright strokes. With round caps, those of no length are dots."""
        ends = self.left_of(x), *(self.top_of(np.array(y, float)) for y in (y_from, y_to))
        return "".join(
            f"M{a:g} {b:g}v{c - b:.4g}" for a, b, c in zip(*ends, strict=True) if not math.isnan(b)
        )


@dataclass(frozen=True)
class LineChart(Chart):
    """The x axis is linear. It takes in `start` and `end`, unless `start` is None."""

    end: float = 0.0
    start: float | None = 0.0

    def _x_ticks(self, low: float, high: float) -> list[float]:
        if self.start is None:
            return linear_ticks(high, low)
        return linear_ticks(max(high, self.end), min(low, self.start))

    def _x_share(self, x: Any) -> Any:
        return np.subtract(x, self.x_ticks[0]) / (self.x_ticks[-1] - self.x_ticks[0])


@dataclass(frozen=True)
class Bars:
    name: str
    # By category, from zero up.
    values: Mapping[str, float]
    colour: int = 0
    # By category; drawn either way from the bar's end.
    spread: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class BarChart:
    """Level bars, so that any number of categories fit, with names of any length."""

    TEMPLATE: ClassVar = "bars.html.j2"

    title: str
    value_title: str
    series: list[Bars]
    note: str = ""
    # How the value beside each bar is written.
    form: str = ".3g"

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(name for bars in self.series for name in bars.values))

    @property
    def ticks(self) -> list[float]:
        ends = (
            value + bars.spread.get(name, 0) for bars in self.series for name, value in bars.values.items()
        )
        return linear_ticks(max(ends, default=0))


def _round_numbers(low: float, high: float) -> list[float]:
    """The series 1, 2, 5, 10, ... from well under `low` to well over `high`."""
    decades = range(math.floor(math.log10(low)) - 1, math.floor(math.log10(high)) + 2)
    return [float(f"{digit}e{decade}") for decade in decades for digit in (1, 2, 5)]


def linear_ticks(top: float, bottom: float = 0) -> list[float]:
    span = top - bottom or 1
    step = min(number for number in _round_numbers(span, span) if number * 6 >= span)
    last = math.ceil((bottom + span) / step - 1e-6)
    return [step * index for index in range(math.floor(bottom / step + 1e-6), last + 1)]
