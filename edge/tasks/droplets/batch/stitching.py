"""Joins the chunks of a recording of droplets into the rows that a single pass gives."""

from pathlib import Path
from typing import Any

import numpy as np

from edge.core.frames import Array, Detections
from edge.core.packing import unpack_file
from edge.errors import InputError
from edge.reporting.output import Output
from edge.tasks.droplets.accumulator import Sum, size_bins
from edge.tasks.droplets.batch.results import DROPLET_SPOOL
from edge.tasks.droplets.batch.seams import chunks_agree, match_tracks
from edge.tasks.droplets.gamma import Certainty
from edge.tasks.droplets.tracks import DETAILS, TrackAggregator
from edge.tasks.inputs import Input

# After losing the view, a single pass waits up to this long before it resets its background.
_RECOVERY_FRAMES = 512


class DropletStitcher:
    def __init__(self, input: Input, output: Output) -> None:
        self._input, self._output = input, output
        self._aggregator = TrackAggregator()
        # The `SceneMode` that a single pass would have by now; None until there are drops.
        self.learned: list[Any] | None = None
        self._mode_final = False
        self._before: dict[str, Any] | None = None
        # By a track's number within the latest chunk: its number overall, and whether it has counted.
        self._numbers, self._counted = np.empty(0, np.int64), np.empty(0, bool)
        self._tracks = 0

    def fits(self, kept: dict[str, Any]) -> bool:
        return not self._mode_final or all(mode == self.learned for mode in kept["seams"]["readings"])

    def add(self, kept: dict[str, Any], folder: Path) -> None:
        if self._before and not self._is_consistent(self._before, kept):
            raise InputError(f"{self._input.name}: its chunks do not agree")
        seams = kept.pop("seams")
        if kept["seen"].get("sightings") and not self._mode_final:
            self.learned, self._mode_final = seams["reading"], seams["certainty"] == Certainty.FINAL
        crossing = self._continue_tracks(seams)
        for columns in unpack_file(folder / "detections.csv"):
            details = {name: columns.pop(name) for name in DETAILS}
            if len(details["counts"]):
                self._recount(columns["track"], details, crossing, kept["sums"])
                columns["track"] = self._renumber(columns["track"])
            self._write("detections.csv", columns, columns["frame"])
            droplets = self._aggregator.add(Detections(columns["frame"], columns["frame"], columns, details))
            self._write(DROPLET_SPOOL, droplets, droplets["first_frame"])
        self._before = seams

    def finish(self) -> None:
        droplets = self._aggregator.finish()
        self._write(DROPLET_SPOOL, droplets, droplets["first_frame"])

    def _write(self, table: str, columns: dict[str, Array], frame: Array) -> None:
        self._output.table(table).write({"source": self._input.source_column(frame), **columns})

    def _is_consistent(self, before: dict[str, Any], kept: dict[str, Any]) -> bool:
        """Whether a single pass would have found the same in this chunk."""
        seams = kept["seams"]
        if not (self.fits(kept) and chunks_agree(before["end"], seams["start"])):
            return False
        # A chunk that starts after a large splash takes it for a fixed obstacle, and misses the fouling.
        if before["fouled"][-1] and not any(seams["fouled"][:2]):
            return False
        if not (self.learned and kept["seen"].get("sightings")):
            return True
        if before["lost_until"] > before["end"]["frame"] - _RECOVERY_FRAMES:
            return False
        # A sparse chunk has too few drops to estimate the mode that a single pass would reach.
        sure = seams["certainty"] > Certainty.GUESSED and seams["readings"] == [self.learned]
        return self._mode_final or sure

    def _continue_tracks(self, seams: dict[str, Any]) -> Array:
        """Starts a chunk's numbering. Returns which of its tracks the chunk before has begun."""
        # One more than there are tracks, so that -1, for a sighting without one, finds -1.
        numbers, counted = np.full(seams["tracks"] + 1, -1), np.zeros(seams["tracks"] + 1, bool)
        for earlier, later in (
            match_tracks(self._before["end"], seams["start"]).items() if self._before else ()
        ):
            numbers[later], counted[later] = self._numbers[earlier], self._counted[earlier]
        self._numbers, self._counted = numbers, counted
        return numbers >= 0

    def _recount(self, track: Array, details: dict[str, Array], crossing: Array, sums: Array) -> None:
        """A drop that crosses into a chunk counts at its first accepted sighting in either chunk."""
        counts = details["counts"]
        for row in np.flatnonzero(crossing[track] & (details["accepted"] > 0)).tolist():
            first = int(not self._counted[track[row]])
            if change := first - int(counts[row]):
                sums[Sum.DROPLETS, 0, size_bins(details["true_px"][row : row + 1])] += change
            counts[row], self._counted[track[row]] = first, True
        self._counted[track[counts > 0]] = True

    def _renumber(self, track: Array) -> Array:
        new = np.unique(track[(track >= 0) & (self._numbers[track] < 0)])
        self._numbers[new] = np.arange(self._tracks, self._tracks + len(new))
        self._tracks += len(new)
        return self._numbers[track]
