"""Joins the chunks of a recording of droplets into the rows that a single pass gives."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from edge.errors import InputError
from edge.frames import Array, Detections
from edge.offline.droplets import SPOOLED_DETAILS
from edge.offline.inputs import Input
from edge.offline.output import Output
from edge.offline.packing import unpack_file
from edge.tasks.droplets.ledger import DropletLedger
from edge.tasks.droplets.sequence import Certainty
from edge.tasks.droplets.tally import Sum, size_bins

# Two chunks have slightly different backgrounds, and so place one sighting slightly apart.
_SAME_PLACE_PX = 1.5


class DropletStitcher:
    def __init__(self, given: Input, output: Output) -> None:
        self._given, self._output = given, output
        self._ledger = DropletLedger()
        # How a single pass would be reading the frames by now, once it has seen drops.
        self.lesson: list[Any] | None = None
        self._settled = False
        self._before: dict[str, Any] | None = None
        # By a track's number within the latest chunk: its number overall, and whether it has counted.
        self._numbers, self._counted = np.empty(0, np.int64), np.empty(0, bool)
        self._tracks = 0

    def fits(self, kept: dict[str, Any]) -> bool:
        return not self._settled or all(reading == self.lesson for reading in kept["seams"]["readings"])

    def add(self, kept: dict[str, Any], folder: Path) -> None:
        self._check(kept)
        seams = kept.pop("seams")
        crossing = self._carry_over(seams)
        for columns in unpack_file(folder / "detections.csv"):
            details = {name: columns.pop(name) for name in SPOOLED_DETAILS}
            if len(details["counts"]):
                self._recount(columns["track"], details, crossing, kept["sums"])
                columns["track"] = self._renumber(columns["track"])
            self._write("detections.csv", columns, columns["frame"])
            droplets = self._ledger.add(Detections(columns["frame"], columns["frame"], columns, details))
            self._write("droplets.csv", droplets, droplets["first_frame"])
        self._before = seams

    def finish(self) -> None:
        droplets = self._ledger.finish()
        self._write("droplets.csv", droplets, droplets["first_frame"])

    def _write(self, table: str, columns: dict[str, Array], frame: Array) -> None:
        self._output.table(table).write({"source": self._given.source_column(frame), **columns})

    def _check(self, kept: dict[str, Any]) -> None:
        seams, before = kept["seams"], self._before
        has_drops = kept["seen"].get("sightings", 0) > 0
        # A single pass pools its evidence, where chunks with few drops would each go by too little.
        unsure = seams["certainty"] == Certainty.GUESSED or seams["readings"] != [self.lesson]
        if (
            not self.fits(kept)
            or (self.lesson and has_drops and unsure and not self._settled)
            or (before and (before["last_crc"] is None or before["last_crc"] != seams["crc_before"]))
            # A large splash is known from scenery only by the view before it.
            or (before and before["fouled"][-1] and not any(seams["fouled"][:2]))
        ):
            raise InputError(f"{self._given.name}: its chunks do not agree")
        if has_drops and not self._settled:
            self.lesson, self._settled = seams["reading"], seams["certainty"] == Certainty.FINAL

    def _carry_over(self, seams: dict[str, Any]) -> Array:
        """Starts a chunk's numbering. Returns which of its tracks the chunk before has begun."""
        # One more than there are tracks, so that -1, for a sighting without one, finds -1.
        numbers, counted = np.full(seams["tracks"] + 1, -1), np.zeros(seams["tracks"] + 1, bool)
        for earlier, later in _same_tracks(self._before["end"], seams["start"]) if self._before else ():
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


def _same_tracks(earlier: Array, later: Array) -> list[tuple[int, int]]:
    """Pairs of tracks, one to one, from two chunks' rows of (frame, track, x, y) about their seam."""
    votes: Counter[tuple[int, int]] = Counter()
    for frame in np.intersect1d(earlier[:, 0], later[:, 0]):
        ours, theirs = earlier[earlier[:, 0] == frame], later[later[:, 0] == frame]
        gaps_px = np.hypot(ours[:, 2, None] - theirs[:, 2], ours[:, 3, None] - theirs[:, 3])
        near = gaps_px.min(axis=1) < _SAME_PLACE_PX
        tracks = ours[near, 1], theirs[gaps_px.argmin(axis=1)[near], 1]
        votes.update(zip(*(each.astype(int).tolist() for each in tracks), strict=True))
    pairs: dict[int, int] = {}
    taken = set()
    for (first, second), _ in votes.most_common():
        if first not in pairs and second not in taken:
            pairs[first] = second
            taken.add(second)
    return list(pairs.items())
