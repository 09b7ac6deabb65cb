"""The table, counts and gallery of one recording of plants."""

from collections import Counter
from typing import Any

import numpy as np

from edge.frames import Array, Detections, Frame
from edge.offline.display import ACCEPTED_COLOUR, Mark
from edge.offline.gallery import Shelf
from edge.offline.inputs import Input
from edge.offline.output import Output
from edge.offline.results import Results
from edge.offline.table import text_column
from edge.settings import TaskSettings


class PlantResults(Results):
    def __init__(self, given: Input, settings: TaskSettings, output: Output) -> None:
        super().__init__(given, settings, output)
        self.shelves = [Shelf("Detections", 32)]
        self._plants_by_label: Counter[str] = Counter()
        # By track number: a byte a plant.
        self._counted = np.zeros(0, bool)

    def mark(self, detections: Detections, row: int) -> Mark:
        x1, y1, x2, y2, score, label, track = (
            detections.columns[name][row].item()
            for name in ("x1", "y1", "x2", "y2", "score", "label", "track")
        )
        centre = (x1 + x2) / 2, (y1 + y2) / 2
        return Mark(*centre, x2 - x1, y2 - y1, False, ACCEPTED_COLOUR, f"{label} {score:.2f}", track)

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        columns = detections.columns
        labels, index = np.unique(columns["label"], return_inverse=True)
        self._write("detections.csv", {**columns, "label": text_column(labels, index)}, columns["frame"])
        self._plants_by_label.update(columns["label"][self._first_sightings(columns["track"])].tolist())
        self._offer(self.shelves[0], np.arange(len(index)), np.ones(len(index)), detections, frames)

    def finish(self, task: Any, frames: int) -> None:
        super().finish(task, frames)
        self.summary |= {
            "plants": self._plants_by_label.total(),
            "plants_by_label": dict(self._plants_by_label.most_common()),
            "sightings": self.shelves[0].offered,
        }

    def _first_sightings(self, track: Array) -> Array:
        """The rows that count as a plant: the first of each track, and every row without one."""
        tracks, rows = np.unique(track, return_index=True)
        tracks, rows = tracks[tracks >= 0], rows[tracks >= 0]
        if len(tracks) and tracks[-1] >= len(self._counted):
            self._counted = np.pad(self._counted, (0, tracks[-1] + 1))
        first = track < 0
        first[rows] = ~self._counted[tracks]
        self._counted[tracks] = True
        return first
