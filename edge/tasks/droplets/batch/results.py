"""The tables, figures and gallery of one recording of droplets."""

import math
from collections import Counter
from typing import Any

import numpy as np

from edge.core.frames import Array, Detections, Frame, join_detections
from edge.core.spectrum import BINS_PER_OCTAVE
from edge.reporting.display import ACCEPTED_COLOUR, REJECTED_COLOUR, Mark
from edge.reporting.gallery import HeaviestSample, ReservoirSample
from edge.reporting.output import Output
from edge.tasks.droplets.accumulator import SpectrumAccumulator
from edge.tasks.droplets.batch.hardware_log import HardwareLog
from edge.tasks.droplets.batch.rejections import CAUSES, count_rejections
from edge.tasks.droplets.batch.seams import Seams
from edge.tasks.droplets.chunks import ChunkObserver
from edge.tasks.droplets.detections import rows_within
from edge.tasks.droplets.finder import SceneMode
from edge.tasks.droplets.focus import MIN_DIAMETER_PX
from edge.tasks.droplets.repeats import StillLinker
from edge.tasks.droplets.settings import DropletSettings
from edge.tasks.droplets.task import DropletTask
from edge.tasks.droplets.tracks import DETAILS, TrackAggregator
from edge.tasks.inputs import Input
from edge.tasks.results import Results

# From 1 to 1024 px.
PIXEL_EDGES = 2 ** (np.arange(10 * BINS_PER_OCTAVE + 1) / BINS_PER_OCTAVE)
# The rows of a `TrackAggregator`, which wait for their weights.
DROPLET_SPOOL = "droplets.spool"
# Sightings are aggregated this many at a time, which costs less than batch by batch.
_MAX_HELD_ROWS = 25_000


class DropletResults(Results):
    TABLES = ("detections.csv", "droplets.csv", "bins.csv", "over_time.csv")
    SPOOLS = (DROPLET_SPOOL,)
    BATCH_FRAMES = 128
    STILLS_PER_PIECE = 64

    def __init__(self, input: Input, settings: DropletSettings, output: Output) -> None:
        super().__init__(input, settings, output)
        self._largest = HeaviestSample("Accepted: the largest drops", 8)
        self.galleries = [
            self._largest,
            ReservoirSample("Accepted: in the spectrum", 24),
            ReservoirSample("Rejected: too blurred to size", 8),
            ReservoirSample("Rejected: too small to size", 8),
            ReservoirSample("Rejected: too near the border or the mask, or too large for the view", 8),
        ]
        self._aggregator = TrackAggregator()
        self._held: list[Detections] = []
        self._pixel_count = np.zeros(len(PIXEL_EDGES) - 1, np.int64)
        self._hardware = HardwareLog()
        self._rejected = Counter(dict.fromkeys(CAUSES, 0))

    def begin(self, task: DropletTask) -> None:
        task.hardware = self._hardware.pending
        if self.chunk:
            mode = self.chunk.learned and SceneMode(*self.chunk.learned)
            task.chunk = ChunkObserver(task.finder, self.chunk.own, mode)
            self._seams = Seams(task.chunk)

    def mark(self, detections: Detections, row: int) -> Mark:
        x, y, diameter_px, diameter_um = (
            float(detections.columns[name][row]) for name in ("x_px", "y_px", "diameter_px", "diameter_um")
        )
        label = f"{diameter_px:.1f} px" if math.isnan(diameter_um) else f"{diameter_um:.0f} µm"
        colour = ACCEPTED_COLOUR if detections.details["accepted"][row] else REJECTED_COLOUR
        return Mark(
            x, y, diameter_px, diameter_px, True, colour, label, int(detections.columns["track"][row])
        )

    def overlay(self, picture: Array, zoom: float, number: int, detections: Detections) -> None:
        self._hardware.tint(picture, zoom, number)

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        self._hardware.add(frames, self.chunk.own if self.chunk else frames.keys(), self.input)
        if self.chunk:
            self._seams.add(detections, frames)
            detections = rows_within(detections, self.chunk.own)
            # Its droplets are listed once its tracks are joined to those of the chunk before.
            details = {name: detections.details[name] for name in DETAILS}
            self.output.table("detections.csv").write(detections.columns | details)
        else:
            self._write("detections.csv", detections.columns, detections.columns["frame"])
            self._held.append(detections)
            if sum(len(each.columns["frame"]) + len(each.numbers) for each in self._held) > _MAX_HELD_ROWS:
                self._aggregate()
        self._rejected.update(count_rejections(detections))
        diameter_px = detections.columns["diameter_px"]
        accepted = detections.details["accepted"] != 0
        blurred = detections.columns["in_focus"] == 0
        small = ~blurred & (detections.details["true_px"] < MIN_DIAMETER_PX)
        groups = accepted, blurred, small, ~(accepted | blurred | small)
        # The sample is weighted by diameter, or the few large drops that hold the volume would not show.
        for gallery, belongs in zip(self.galleries[1:], groups, strict=True):
            self._offer(gallery, np.flatnonzero(belongs), diameter_px, detections, frames)
        large = np.flatnonzero(accepted & (diameter_px > self._largest.min_weight))
        self._offer(self._largest, _largest_of_each_track(large, detections), diameter_px, detections, frames)
        if len(diameter_px) and math.isnan(detections.columns["diameter_um"][0]):
            self._pixel_count += np.histogram(diameter_px[accepted], PIXEL_EDGES)[0]

    def finish(self, task: Any, frames: int) -> None:
        super().finish(task, frames)
        self._aggregate()
        self._write_droplets(self._aggregator.finish())
        accumulator = task.take_accumulator()
        self.kept = {
            "sums": accumulator.sums,
            "blurs": accumulator.blurs,
            "seen": dict(accumulator.seen),
            "size_classes": [accumulator.size_classes],
            "rejected": dict(self._rejected),
            "pixel_count": self._pixel_count,
            "hardware_share": self._hardware.share_sum,
            "hardware_pictures": self._hardware.pictures,
        }
        if isinstance(linker := task.tracker, StillLinker):
            self.kept["digests"] = sorted(linker.digests)
            self.kept["copies"] = linker.copies
            self.kept["repeats"] = [linker.repeats / max(linker.sightings, 1)]
        if self.chunk:
            self.kept["seams"] = self._seams.to_plain()

    def _aggregate(self) -> None:
        if self._held:
            self._write_droplets(self._aggregator.add(join_detections(self._held)))
            self._held = []

    def _write_droplets(self, columns: dict[str, Array]) -> None:
        self._write(DROPLET_SPOOL, columns, columns["first_frame"])


def _largest_of_each_track(rows: Array, detections: Detections) -> Array:
    """Of these rows. One without a track stands alone."""
    rows = rows[np.argsort(-detections.columns["diameter_px"][rows], kind="stable")]
    track = detections.columns["track"][rows]
    return rows[np.unique(np.where(track < 0, -1 - rows, track), return_index=True)[1]]


def kept_accumulator(kept: dict[str, Any]) -> SpectrumAccumulator:
    return SpectrumAccumulator(kept["sums"], kept["blurs"], Counter(kept["seen"]), min(kept["size_classes"]))
