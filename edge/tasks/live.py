"""A task's part of a pipeline's worker process."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, TypedDict

import numpy as np

from edge.core.frames import Array, Detections, Footage
from edge.messages import Message
from edge.tasks.panel import Panel

MAX_OVERLAY_SHAPES = 500


class Overlay(TypedDict, total=False):
    """What the live page draws over a frame, in that frame's pixels."""

    # x, y, diameter, and 0 for one that was rejected.
    circles: list[list[float]]
    # Left, top, right, bottom.
    boxes: list[list[float]]
    polygons: list[list[list[float]]]
    # For each box or, without boxes, each polygon.
    labels: list[str]
    # Of boxes and polygons, in CSS; magenta by default.
    colour: str
    caption: str
    # Of a result only. It takes the place of the monitor's.
    panel: Panel


class Live:
    """Made before its task is primed. Messages that follow from one batch belong in `Detections.messages`."""

    # Under overload, the task gets at least this many consecutive frames between runs of dropped ones.
    MIN_BURST_FRAMES: ClassVar[int] = 1
    # How often `end_period` is called, and `end_slice`, which also comes just before it.
    period_s = slice_s = math.inf

    def __init__(self, task: Any, config: Any, footage: Footage) -> None:
        self.task, self.config, self.footage = task, config, footage

    @staticmethod
    def trial_footage(config: Any) -> Footage | None:
        """Where the config tells the size of the frames, more can be checked before the first one comes."""
        return None

    @property
    def shows_frames(self) -> bool:
        """Whether the live page shows frames as they come, besides any `result`."""
        return True

    def start(self, recording: str | None) -> None:
        """An unbroken run of frames begins. `recording` is its path within a watched folder."""

    def add(self, detections: Detections) -> None:
        """Called with every result of the task."""

    def end_period(self) -> Callable[[], Message] | None:
        """Gives a function that makes the period's message. It runs on another thread, so no frame waits."""
        return None

    def end_slice(self) -> Callable[[], Message] | None:
        """The same, for what the monitor must know sooner."""
        return None

    def control(self, name: str, value: Any, t_ns: int) -> None:
        """Takes one field of a control request. Called from another thread."""

    def overlay(self, detections: Detections, number: int) -> Overlay:
        """Of the frame with this number. Called from another thread, and only while a page is open."""
        return {"caption": f"{len(rows_of(detections, number))} detections"}

    def result(self, detections: Detections) -> tuple[int, Overlay] | None:
        """Of detections with messages: a frame of this batch, which the page keeps along with its figures."""
        return None


def rows_of(detections: Detections, number: int) -> Array:
    return np.flatnonzero(detections.columns["frame"] == number)[:MAX_OVERLAY_SHAPES]


def shapes_of(detections: Detections, number: int, *columns: str) -> list[list[float]]:
    """These columns of one frame's rows, for an overlay."""
    rows = rows_of(detections, number)
    table = np.stack([detections.columns[name][rows] for name in columns], axis=1).astype(float)
    return np.nan_to_num(table).round(1).tolist()
