"""Sums over sightings, from which spectra are worked out. Accumulators merge by addition."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from edge.core.frames import Array, Detections
from edge.tasks.droplets import focus
from edge.tasks.droplets.located import LocatedDrops

# Droplets are split into this many groups, for a jackknife confidence interval on Dv50.
GROUPS = 16
# Taken in turn, the groups of a looped recording would each come to hold every drop, and so agree too well.
_RANDOM_GROUPS = np.random.default_rng(0).integers(GROUPS, size=65521)
BINS_PER_CLASS = 8
BIN_OCTAVES = 1 / (focus.CLASSES_PER_OCTAVE * BINS_PER_CLASS)
BINS = focus.CLASSES * BINS_PER_CLASS


class Sum(IntEnum):
    """All but DROPLETS are weighted by 1 over the area in which the sighting would have been accepted."""

    DROPLETS = 0
    NUMBER = 1
    VOLUME = 2
    # Over the sightings that have a speed, in pixels a frame, each weighted by its volume.
    TRACKED_VOLUME = 3
    SPEED = 4
    SPEED_SQUARED = 5


def size_bins(diameter_px: Array) -> Array:
    octaves = np.log2(diameter_px / focus.MIN_DIAMETER_PX)
    return (octaves / BIN_OCTAVES).astype(np.intp).clip(0, BINS - 1)


@dataclass(frozen=True)
class SpectrumAccumulator:
    sums: Array = field(default_factory=lambda: np.zeros((len(Sum), GROUPS, BINS)))
    # Droplets by group, size class and blur class.
    blurs: Array = field(default_factory=lambda: np.zeros((GROUPS, focus.CLASSES, focus.CLASSES)))
    # frames, and those lost, crowded, clipped, blotted and fouled; covered_ppm summed over frames; spots, the
    # streaks among them, and the px2 of each; sightings, and those in_focus and oversized.
    seen: Counter[str] = field(default_factory=Counter)
    # How many size classes fit in the view.
    size_classes: int = focus.CLASSES
    # How many times each drop was summed, on the laps of a looped recording.
    laps: float = 1

    def __add__(self, other: "SpectrumAccumulator") -> "SpectrumAccumulator":
        size_classes = min(self.size_classes, other.size_classes)
        return SpectrumAccumulator(
            self.sums + other.sums, self.blurs + other.blurs, self.seen + other.seen, size_classes
        )

    def counted_once(self, laps: float) -> "SpectrumAccumulator":
        """The same spectrum, with the count and the uncertainty of one of its `laps`."""
        sums = self.sums.copy()
        sums[Sum.DROPLETS] /= laps
        return replace(self, sums=sums, blurs=self.blurs / laps, laps=laps)

    @property
    def frames(self) -> int:
        return self.seen["frames"]

    @property
    def sightings(self) -> int:
        return self.seen["sightings"]

    @property
    def droplets(self) -> int:
        return round(self.sums[Sum.DROPLETS].sum())


class BufferedAccumulator:
    """Buffers rows and sums them many at a time, which costs far less than batch by batch."""

    _MAX_BUFFERED_ROWS = 4096

    def __init__(self, crossing_px: float | None, is_looped: bool = False, past_limit: bool = False) -> None:
        """`crossing_px` is about how far a drop travels in view; None where each is seen once or twice.

        With `past_limit`, drops a little too blurred to size count toward the spray's depth too.
        """
        self._crossing_px, self._past_limit = crossing_px, past_limit
        self._groups = _RANDOM_GROUPS if is_looped else np.arange(GROUPS)
        self._total = SpectrumAccumulator()
        self._buffer: list[dict[str, Array]] = []
        self._rows = 0

    def add(self, located: LocatedDrops, detections: Detections) -> None:
        self._total.seen.update(located.seen, frames=len(detections.numbers))
        if located.size_classes < self._total.size_classes:
            self._total = replace(self._total, size_classes=located.size_classes)
        self._buffer.append(detections.columns | detections.details)
        # An empty batch counts too, so that the buffer is bounded without drops.
        self._rows += len(detections.columns["track"]) + 16
        if self._rows >= self._MAX_BUFFERED_ROWS:
            self._flush()

    def take(self) -> SpectrumAccumulator:
        self._flush()
        accumulator, self._total = self._total, SpectrumAccumulator()
        return accumulator

    def _flush(self) -> None:
        if not self._buffer:
            return
        names = (
            "true_px",
            "blur_px",
            "step_px",
            "per_area",
            "track",
            "counts",
            "accepted",
            "score",
            "in_focus",
        )
        *columns, score, in_focus = (np.concatenate([rows[name] for rows in self._buffer]) for name in names)
        diameter, _, _, per_area, _, _, kept = columns
        self._buffer, self._rows = [], 0
        accumulator = self._total
        oversized = diameter[diameter >= focus.CLASS_EDGES_PX[accumulator.size_classes]]
        accumulator.seen.update(
            sightings=len(diameter), in_focus=int(in_focus.sum()), oversized=len(oversized)
        )
        if self._past_limit:
            accumulator.seen["past_limit"] += 1
            kept = kept | (
                (per_area > 0) & (score >= focus.MIN_SIZED_SCORE) & (diameter >= focus.MIN_DIAMETER_PX)
            )
        keep = np.flatnonzero(kept)
        diameter, blur, step, per_area, track, counts, accepted = (column.take(keep) for column in columns)
        group = self._groups[np.where(track < 0, accumulator.sightings + keep, track) % len(self._groups)]
        size_bin = size_bins(diameter)
        tracked = ~np.isnan(step)
        step, per_area = np.where(tracked, step, 0), per_area * accepted
        volume = per_area * diameter * diameter * diameter
        amounts = (counts, per_area, volume, volume * tracked, volume * step, volume * step * step)
        cell = group * BINS + size_bin
        for total, amount in zip(accumulator.sums, amounts, strict=True):
            total += np.bincount(cell, amount, total.size).reshape(total.shape)
        size_class, blur_class = size_bin // BINS_PER_CLASS, focus.blur_class(blur)
        share = self._shares(step, tracked & (track >= 0), counts)
        share = share * (blur_class <= np.minimum(size_class + focus.CLASSES_PAST_LIMIT, focus.CLASSES - 1))
        cell = (group * focus.CLASSES + size_class) * focus.CLASSES + blur_class.clip(max=focus.CLASSES - 1)
        accumulator.blurs[...] += np.bincount(cell, share, accumulator.blurs.size).reshape(
            accumulator.blurs.shape
        )

    def _shares(self, step: Array, linked: Array, counts: Array) -> Array:
        """A slow drop is seen many times, so each sighting weighs its share of one crossing of the view."""
        if self._crossing_px is None:
            return np.full(len(step), 0.5) if self._past_limit else counts
        shares = np.minimum(step / self._crossing_px, 1)
        if not self._past_limit:
            return np.where(linked, shares, counts)
        # `counts` is 0 for a drop past its limit. Among tracks, a stray sighting weighs little.
        return np.where(linked, shares, 0.2 if 2 * linked.sum() > len(step) else 1)
