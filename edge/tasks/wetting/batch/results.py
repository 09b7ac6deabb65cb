"""The table, figures and pictures of one clip."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge.core.frames import Array, Detections, Frame
from edge.reporting.display import Mark
from edge.sources.files.base import FileRecording
from edge.tasks.results import Results
from edge.tasks.wetting.batch.moments import (
    OUTLINE_COLOUR,
    Moment,
    Moments,
    draw_outlines,
    frames_at,
    outlined,
    telling_points,
)
from edge.tasks.wetting.segment import outlines, painted
from edge.tasks.wetting.series import WettingSeries
from edge.tasks.wetting.task import WettingTask

_CHART_POINTS = 400
# The frames that the task is shown beforehand, as shares of the clip.
_LOOK_AHEAD = (0.05, 0.15, 0.3, 0.6, 1)


class WettingResults(Results):
    TABLES = ("area.csv",)
    BATCH_FRAMES = 4
    PRIME_FRAMES = 1

    def begin(self, task: WettingTask) -> None:
        recording = self.input.recording
        self._run = WettingSeries(recording.footage, task.um_per_px)
        self._moments, self._frames = Moments(), 0
        # Frames are read again for the report, so those that an iterator gives must be kept.
        if not recording.can_reread:
            recording.build_index()
        if not recording.footage.stills:
            task.look_ahead(list(frames_across(recording)))

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        columns, details = detections.columns, detections.details
        self._write("area.csv", columns, columns["frame"])
        for row, (number, area_px) in enumerate(
            zip(columns["frame"].tolist(), columns["area_px"].tolist(), strict=True)
        ):
            if not math.isnan(area_px):
                self._moments.add(Moment(self._frames, number, outlines(details["patches"][row])))
            self._frames += 1
            time, *flags = (
                details[name][row] for name in ("time", "at_border", "view_changed", "doubtful_px")
            )
            self._run.add(time, area_px, *flags)
            # While the leaf is hidden there is no mask: an empty one would say that it is dry.
            if self.masks and (patches := details["patches"][row]) is not None:
                shape = frames[number].shape[:2]
                self.write_mask(number, painted(patches, shape, shape) >= 128)

    def marks(self, detections: Detections, rows: range) -> list[Mark]:
        area_px, area_mm2 = (detections.columns[name][rows[0]] for name in ("area_px", "area_mm2"))
        label = (
            "obscured"
            if np.isnan(area_px)
            else f"{area_px:.0f} px"
            if np.isnan(area_mm2)
            else f"{area_mm2:.2f} mm2"
        )
        return [Mark(0, 0, 0, 0, False, OUTLINE_COLOUR, label, -1)]

    def overlay(self, picture: Array, zoom: float, number: int, detections: Detections) -> None:
        patches = detections.details["patches"][np.searchsorted(detections.numbers, number)]
        draw_outlines(picture, zoom, outlines(patches))

    def finish(self, task: Any, frames: int) -> None:
        super().finish(task, frames)
        self.summary |= {"um_per_px": task.um_per_px, **self._run.summary()}
        numbers, area_px = self._run.points()
        pictured = telling_points(area_px)
        spaced = np.linspace(0, len(numbers) - 1, min(_CHART_POINTS, len(numbers))).round()
        shown = np.union1d(spaced, pictured).astype(int)
        moments = [self._moments.by_point[point] for point in pictured]
        pictured_frames = frames_at(self.input.recording, [moment.place for moment in moments])
        source = self.input.source
        self.kept = {
            "frame": numbers[shown],
            "t_s": numbers[shown] * self._run.s_per_frame,
            "area_px": area_px[shown],
            "area_mm2": area_px[shown] * self._run.mm2_per_px,
            # Each with its point of that curve, its frame's number, and its source.
            "moments": [
                (outlined(frame, each), int(np.searchsorted(shown, point)), each.number, source(each.number))
                for frame, each, point in zip(pictured_frames, moments, pictured, strict=True)
            ],
        }


def look_ahead_numbers(frames: int) -> list[int]:
    return sorted({round(share * (frames - 1)) for share in _LOOK_AHEAD})


def frames_across(recording: FileRecording) -> Iterator[Frame]:
    count = recording.build_index() or recording.frame_count or sum(1 for _ in recording.frames())
    return frames_at(recording, look_ahead_numbers(count))
