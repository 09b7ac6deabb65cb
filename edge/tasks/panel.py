"""What a task shows on the live page. It needs no OpenCV, so the supervisor can make it."""

import re
import time
from collections import deque
from collections.abc import Iterable, Mapping
from typing import TypedDict

UNKNOWN = "–"
# A trend is drawn over the shortest of these that holds it.
_TREND_MINUTES = (1, 2, 5)
_TREND_S = 60 * _TREND_MINUTES[-1]
_MIN_TREND_STEP_S = 0.9


class LiveChart(TypedDict):
    # It names the y axis.
    title: str
    x_title: str
    # From left to right.
    x_range: tuple[float, float]
    # A histogram's x are the edges of its bins, on a logarithmic axis. Any other is drawn as dots.
    is_histogram: bool
    x: list[float]
    y: list[float]
    # For each y. The others are grey.
    valid: list[bool]


class Panel(TypedDict, total=False):
    """The figures and the verdict are on the first screen. Keys that come and go make the page jump."""

    # By label; at most four.
    figures: dict[str, str]
    # The label of a figure that needs room for words.
    long_figure: str
    # A word or two, then whether all is well, or sentences that say what is not.
    verdict: str
    is_good: bool
    reasons: list[str]
    # Lesser figures, by label.
    facts: dict[str, str]
    charts: list[LiveChart]
    # The headings, then the rows.
    table: list[list[str]]
    # For each nozzle.
    planned_open: list[bool]
    watched_nozzle: int | None
    note: str


def verdict(
    reasons: Iterable[str], sentences: Mapping[str, str], good: str = "Valid", bad: str = "Not valid"
) -> Panel:
    """`sentences` is the task's table of reasons. Its options are given as a config file's keys."""
    texts = [
        re.sub(r"--([a-z-]+)", lambda option: option[1].replace("-", "_"), sentences.get(reason, reason))
        for reason in reasons
    ]
    return {"verdict": bad if texts else good, "is_good": not texts, "reasons": texts}


def figure(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else form.format(value)


class Trend:
    """A figure over the last minutes, about once a second."""

    def __init__(self) -> None:
        self._points: deque[tuple[float, float, bool]] = deque(maxlen=round(_TREND_S / _MIN_TREND_STEP_S))

    def add(self, value: float, is_valid: bool) -> None:
        now_s = time.monotonic()
        if not self._points or now_s - self._points[-1][0] >= _MIN_TREND_STEP_S:
            self._points.append((now_s, value, is_valid))

    def chart(self, title: str, has_ended: bool = False) -> LiveChart:
        """Any thread may call it. A trend that has ended stands still."""
        points = self._points.copy()
        now_s = points[-1][0] if points and has_ended else time.monotonic()
        shown = [point for point in points if now_s - point[0] <= _TREND_S]
        span_s = now_s - shown[0][0] if shown else 0
        return {
            "title": title,
            "x_title": "Minutes before the end" if has_ended else "Minutes ago",
            "x_range": (next(minutes for minutes in _TREND_MINUTES if 60 * minutes >= span_s), 0),
            "is_histogram": False,
            "x": [round((now_s - at_s) / 60, 3) for at_s, _, _ in shown],
            "y": [float(f"{value:.4g}") for _, value, _ in shown],
            "valid": [is_valid for _, _, is_valid in shown],
        }
