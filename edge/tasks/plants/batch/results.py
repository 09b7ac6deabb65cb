"""The tables, masks, counts and gallery of one recording of plants."""

from collections import Counter
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array, Detections, Frame
from edge.reporting.display import Mark
from edge.reporting.gallery import ReservoirSample
from edge.reporting.output import Output
from edge.reporting.table import text_column
from edge.reporting.words import Entry
from edge.tasks.inputs import Input
from edge.tasks.plants.settings import PlantSettings
from edge.tasks.plants.task import FrameFigures, PlantTask
from edge.tasks.plants.validity import frame_sums
from edge.tasks.results import Results

# Magenta stands out against leaves.
_BOX_COLOUR = (255, 60, 255)


class PlantResults(Results):
    TABLES = ("detections.csv", "frames.csv")
    STILLS_PER_PIECE = 64
    ADDED = ("plants", "plants_by_label", "sightings", "pictures")

    def __init__(self, input: Input, settings: PlantSettings, output: Output) -> None:
        super().__init__(input, settings, output)
        self.galleries = [ReservoirSample("Detections", 32)]
        self._stills = input.recording.footage.stills
        self._plants_by_label: Counter[str] = Counter()
        # By track number: a byte a plant.
        self._counted = np.zeros(0, bool)
        # Of stills: each one's own figures.
        self._pictures: list[Entry] = []
        self._sums: Counter[str] = Counter()
        self._followed, self._travel_px = 0, np.zeros(2)

    def begin(self, task: PlantTask) -> None:
        self._bounds = task.bounds

    def mark(self, detections: Detections, row: int) -> Mark:
        x1, y1, x2, y2, score, label, track = (
            detections.columns[name][row].item()
            for name in ("x1", "y1", "x2", "y2", "score", "label", "track")
        )
        centre = (x1 + x2) / 2, (y1 + y2) / 2
        return Mark(*centre, x2 - x1, y2 - y1, False, _BOX_COLOUR, f"{label} {score:.2f}", track)

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        columns = detections.columns
        labels, index = np.unique(columns["label"], return_inverse=True)
        self._write("detections.csv", {**columns, "label": text_column(labels, index)}, columns["frame"])
        self._plants_by_label.update(columns["label"][self._first_sightings(columns["track"])].tolist())
        self._offer(self.galleries[0], np.arange(len(index)), np.ones(len(index)), detections, frames)
        self._add_frames(detections)
        if self.masks:
            for (number, frame), figures in zip(frames.items(), detections.details["figures"], strict=True):
                self.write_mask(number, self._whole_mask(figures, frame))

    def finish(self, task: Any, frames: int) -> None:
        super().finish(task, frames)
        motion = {
            "followed_frames": self._followed,
            "unfollowed_frames": max(frames - 1 - self._followed, 0),
            "travel_px": self._travel_px.round(1).tolist(),
        }
        self.summary |= {
            "plants": self._plants_by_label.total(),
            "plants_by_label": dict(self._plants_by_label.most_common()),
            "sightings": self.galleries[0].offered,
            "motion": None if self._stills else motion,
            "pictures": self._pictures,
        }
        self.kept = {"sums": dict(self._sums), "fit": np.array(task.fit[0])}

    def _add_frames(self, detections: Detections) -> None:
        numbers, figures = detections.numbers, detections.details["figures"]
        boxes = np.diff(detections.columns["frame"].searchsorted(numbers, "right"), prepend=0)
        cover_pct = np.array([each.cover_pct for each in figures], float)
        shifts_px = np.reshape([each.shift_px for each in figures], (-1, 2))
        table = {"frame": numbers, "boxes": boxes, "cover_pct": cover_pct}
        shift_x_px, shift_y_px = shifts_px.T.copy()
        self._write("frames.csv", table | {"shift_x_px": shift_x_px, "shift_y_px": shift_y_px}, numbers)
        self._sums.update(frame_sums(figures))
        self._followed += int(np.isfinite(shift_x_px).sum())
        self._travel_px += np.nansum(shifts_px, axis=0)
        if self._stills:
            for number, count, each in zip(numbers.tolist(), boxes.tolist(), figures, strict=True):
                own = {
                    "plants": count,
                    "cover_pct": each.cover_pct,
                    "reasons": [*filter(None, [each.unreadable])],
                }
                self._pictures.append({"source": self.input.source(number), **own})

    def _whole_mask(self, figures: FrameFigures, frame: Frame) -> Array:
        whole = np.zeros(frame.shape[:2], bool)
        if figures.mask is not None:
            left, top, width, height = self._bounds(frame.shape[1], frame.shape[0])
            whole[top : top + height, left : left + width] = cv2.resize(figures.mask, (width, height)) >= 128
        return whole

    def _first_sightings(self, track: Array) -> Array:
        """The rows that count as a plant: the first of each track, and in stills every row."""
        tracks, rows = np.unique(track, return_index=True)
        tracks, rows = tracks[tracks >= 0], rows[tracks >= 0]
        if len(tracks) and tracks[-1] >= len(self._counted):
            self._counted = np.pad(self._counted, (0, tracks[-1] + 1))
        first = (track < 0) & self._stills
        first[rows] = ~self._counted[tracks]
        self._counted[tracks] = True
        return first
