"""The table, counts and gallery of one recording of plants."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge.core.frames import Array, Detections, Frame
from edge.reporting import words
from edge.reporting.display import ACCEPTED_COLOUR, Mark
from edge.reporting.gallery import ReservoirSample
from edge.reporting.output import Output
from edge.reporting.page import Rows, Section, Wording
from edge.reporting.plot import MAX_BARS, BarChart, Bars
from edge.reporting.table import text_column
from edge.reporting.words import Entry
from edge.tasks.inputs import Input
from edge.tasks.plants.settings import PlantSettings
from edge.tasks.results import Results
from edge.tasks.study import Measured, Study
from edge.tasks.tidy import Figure, TidyTable


class PlantResults(Results):
    STILLS_PER_PIECE = 64
    ADDED = ("plants", "plants_by_label", "sightings", "pictures")

    def __init__(self, input: Input, settings: PlantSettings, output: Output) -> None:
        super().__init__(input, settings, output)
        self.galleries = [ReservoirSample("Detections", 32)]
        self._plants_by_label: Counter[str] = Counter()
        # By track number: a byte a plant.
        self._counted = np.zeros(0, bool)
        # Of stills: each one's own figures.
        self._pictures: list[Entry] = []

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
        self._offer(self.galleries[0], np.arange(len(index)), np.ones(len(index)), detections, frames)
        if self.input.recording.footage.stills:
            counts = Counter(columns["frame"].tolist())
            self._pictures += ({"source": self.input.source(each), "plants": counts[each]} for each in frames)

    def finish(self, task: Any, frames: int) -> None:
        super().finish(task, frames)
        self.summary |= {
            "plants": self._plants_by_label.total(),
            "plants_by_label": dict(self._plants_by_label.most_common()),
            "sightings": self.galleries[0].offered,
            "pictures": self._pictures,
        }

    def _first_sightings(self, track: Array) -> Array:
        """The rows that count as a plant: the first of each track, and in stills every row."""
        tracks, rows = np.unique(track, return_index=True)
        tracks, rows = tracks[tracks >= 0], rows[tracks >= 0]
        if len(tracks) and tracks[-1] >= len(self._counted):
            self._counted = np.pad(self._counted, (0, tracks[-1] + 1))
        first = (track < 0) & self.input.recording.footage.stills
        first[rows] = ~self._counted[tracks]
        self._counted[tracks] = True
        return first


class PlantStudy(Study):
    RESULTS = PlantResults
    WORDING = Wording("Plant report")
    TIDY = TidyTable(figures=(Figure("plants", "Plants", is_main=True),), has_rows_by_picture=True)

    def summarise(self, recordings: list[Measured], all_measured: bool, output: Output) -> Entry:
        return {key: sum(each.summary[key] for each in recordings) for key in ("frames", "plants")}

    def sections(self, summary: Entry, recordings: list[Measured]) -> Iterator[Section]:
        entries = summary["recordings"]
        if len(entries) > 1:
            rows = {each["source"]: words.labels(each) | _headline(each) for each in entries}
            chart = _counts("Plants by recording", {each["source"]: each["plants"] for each in entries})
            yield Section("Side by side", {"Figures": Rows.by_name("Recording", rows)}, [chart])
        note = "In a sequence each tracked plant counts once. In stills each box is a plant."
        for entry, recording in zip(entries, recordings, strict=True):
            counts = dict(Counter(entry["plants_by_label"]).most_common())
            chart = _counts("Plants by label", counts)
            tables = {
                "Plants by label": {"": {} if chart else {label: f"{n:,}" for label, n in counts.items()}},
                "Recording": {"": words.recording_figures(entry)},
            }
            galleries, headline = recording.galleries, _headline(entry)
            yield Section(entry["source"], tables, [chart], galleries=galleries, note=note, headline=headline)

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        for entry in summary["recordings"]:
            yield words.headline(entry, "plants")
            yield f"  Frame rate: {entry['fps_note']}"


def _headline(entry: Entry) -> dict[str, str]:
    return {key.title(): f"{entry[key]:,}" for key in ("plants", "sightings", "frames")}


def _counts(title: str, plants: dict[str, int]) -> BarChart | None:
    return BarChart(title, "Plants", [Bars("", plants)], form=",d") if 1 < len(plants) <= MAX_BARS else None
