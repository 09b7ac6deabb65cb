"""A recording's droplets against time: Dv50 and flow, the pauses, and whether the spray was steady."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from edge.core.frames import Array
from edge.core.spectrum import Cumulative
from edge.sources.files.timeline import Timeline
from edge.tasks.droplets import focus
from edge.tasks.droplets.accumulator import BINS, size_bins
from edge.tasks.droplets.batch.weights import Rows
from edge.tasks.droplets.steps import find_step, size_sums

# The slowest PWM valves pulse at 10 Hz. Whatever is over sooner is part of a pulse, and no change.
MAX_PULSE_PERIOD_S = 0.1
# Without a frame rate, a pulse is allowed this many frames.
_MAX_PULSE_FRAMES = 200
# Time is kept in ticks of whole frames, and size in bins of an eighth of an octave.
_MAX_TICKS, _MERGED_BINS = 1024, 4
_SIZES = BINS // _MERGED_BINS
_SIZE_PX = np.geomspace(focus.CLASS_EDGES_PX[0], focus.CLASS_EDGES_PX[-1], 2 * _SIZES + 1)[1::2]
# A pause has under this share of the usual droplets, where enough are usual to rule out chance.
_PAUSED_SHARE, _MIN_USUAL_DROPLETS = 0.02, 20
# With more slices, a few pulses could pass for a step, since neighbouring slices are not independent.
_SLICES = 64
# A step in the rate of droplets is clear when it is this large a ratio, and this many standard errors.
_MIN_RATE_RATIO, _MIN_Z = 1.2, 5.0
_MAX_INTERVALS, _DROPLETS_PER_INTERVAL, _MIN_DROPLETS_FOR_DV50 = 50, 200, 30


class Totals(NamedTuple):
    """Of the weighted droplets of some ticks."""

    frames: int
    number: float
    volume_px3: float
    dv50_px: float


class TimeSeries:
    """Its memory does not grow with the recording."""

    def __init__(self, timeline: Timeline, frames: int, fps: float | None, weight: str) -> None:
        """`weight` names the column that the figures are weighted by."""
        self._weight, self._frame_s = weight, 1 / fps if fps else math.nan
        ticks = min(frames, _MAX_TICKS)
        starts = np.arange(ticks + 1) * frames // ticks
        self._edges, self._frames = timeline.rows(starts), np.diff(starts)
        pulse_frames = MAX_PULSE_PERIOD_S * fps if fps else _MAX_PULSE_FRAMES
        self._pulse_ticks = math.ceil(pulse_frames * ticks / frames)
        self._arrivals, self._volume = np.zeros((2, ticks, _SIZES))
        self._number, self._droplets = np.zeros((2, ticks))

    def add(self, rows: Rows) -> None:
        frame, weight = rows["first_frame"], rows[self._weight]
        size = size_bins(rows["true_px"]) // _MERGED_BINS
        # Drops that are in view at the start did not arrive then.
        is_new = frame > self._edges.numbers[0] + 1
        np.add.at(self._arrivals.ravel(), self._tick(frame) * _SIZES + size, is_new.astype(float))
        tick = self._tick(frame + (rows["sightings"] - 1) // 2)
        np.add.at(self._volume.ravel(), tick * _SIZES + size, weight * np.pi / 6 * rows["true_px"] ** 3)
        self._number += np.bincount(tick, weight, len(self._number))
        self._droplets += np.bincount(tick, minlength=len(self._droplets))

    def spraying(self) -> Array:
        """The ticks outside pauses, which are longer than any gap between pulses."""
        window = np.ones(self._pulse_ticks + 1)
        ticks = np.arange(len(self._droplets))
        if len(window) >= len(ticks) or not self._droplets.any():
            return ticks
        counts = np.convolve(self._droplets, window, "valid")
        usual = np.average(counts, weights=counts)
        is_idle = (counts < _PAUSED_SHARE * usual) & (usual >= _MIN_USUAL_DROPLETS)
        return ticks[np.convolve(is_idle, window) == 0] if is_idle.any() else ticks

    def totals(self, ticks: Array | slice = slice(None)) -> Totals:
        volume = self._volume[ticks].sum(axis=0)
        dv50_px = Cumulative(_SIZE_PX, volume).diameter_at(0.5) if volume.any() else math.nan
        return Totals(int(self._frames[ticks].sum()), self._number[ticks].sum(), volume.sum(), dv50_px)

    def intervals(self) -> dict[str, Array]:
        """Columns: each interval's ends and the droplets measured in it, and its `Totals`."""
        count = np.clip(
            self._droplets.sum() // _DROPLETS_PER_INTERVAL, 1, min(_MAX_INTERVALS, len(self._frames))
        )
        edges = np.linspace(0, len(self._frames), int(count) + 1).astype(int)
        totals = np.array([self.totals(slice(*ends)) for ends in pairwise(edges)])
        columns = dict(zip(Totals._fields, totals.T, strict=True))
        droplets = np.add.reduceat(self._droplets, edges[:-1]).astype(np.int64)
        columns["dv50_px"][droplets < _MIN_DROPLETS_FOR_DV50] = np.nan
        times_s = self._edges.times[edges] * self._frame_s
        return {"start_s": times_s[:-1], "end_s": times_s[1:], "droplets": droplets, **columns}

    def change(self, um_per_px: float) -> dict[str, Any] | None:
        """A clear step in size or in rate. Halves are tested too, for a change that is later undone."""
        ticks = self.spraying()
        filled = np.flatnonzero(self._arrivals[ticks].any(axis=1))
        ticks = ticks[filled[0] : filled[-1] + 1] if len(filled) else ticks[:0]
        half = len(ticks) // 2
        halves = [ticks[start : start + half] for start in (0, half // 2, half)]
        for span in [ticks, *(halves if half >= 4 * self._pulse_ticks else ())]:
            if split := self._step_in(span):
                before, after = self.totals(span[:split]), self.totals(span[split:])
                flow_ratio = after.volume_px3 / after.frames / (before.volume_px3 / before.frames or math.nan)
                return {
                    "frame": self._edges.numbers[span[split]],
                    "t_s": self._edges.times[span[split]] * self._frame_s,
                    "dv50_before_um": before.dv50_px * um_per_px,
                    "dv50_after_um": after.dv50_px * um_per_px,
                    "flow_change_pct": 100 * (flow_ratio - 1),
                }
        return None

    def _tick(self, frame: Array) -> Array:
        return self._edges.numbers[1:-1].searchsorted(frame, "right")

    def _step_in(self, ticks: Array) -> int | None:
        """How many of these ticks come before their step."""
        if (count := min(_SLICES, len(ticks))) < 4:
            return None
        starts = np.arange(count) * len(ticks) // count
        arrivals = np.add.reduceat(self._arrivals[ticks], starts)
        # Each side holds a tenth of the time and a whole pulse; for sizes, a quarter of a short clip does.
        side = max(math.ceil(self._pulse_ticks * count / len(ticks)), count // 10)
        size_side = min(side, count // 4)
        firsts = np.append(0, np.arange(size_side, count - size_side + 1))
        slices = [size_sums(_SIZE_PX, droplets) for droplets in np.add.reduceat(arrivals, firsts)]
        if step := find_step(np.array(slices)):
            return int(starts[firsts[step.slice]])
        first = _step_in_rate(arrivals.sum(axis=1), np.add.reduceat(self._frames[ticks], starts), side)
        return first and int(starts[first])


def _step_in_rate(droplets: Array, frames: Array, side: int) -> int | None:
    """The first slice after a clear step, with at least `side` slices either way."""
    firsts = np.arange(side, len(droplets) - side + 1)
    if not (len(firsts) and droplets.any()):
        return None
    counted, timed = droplets.cumsum()[firsts - 1], frames.cumsum()[firsts - 1]
    before, after = counted / timed, (droplets.sum() - counted) / (frames.sum() - timed)
    scores = (after - before) ** 2 / (1 / timed + 1 / (frames.sum() - timed))
    best = scores.argmax()
    rates = before[best], after[best]
    # Pulses make slices differ by more than counting does, and then their own scatter is the noise.
    residuals = droplets / frames - np.where(np.arange(len(droplets)) < firsts[best], *rates)
    variance = max(frames @ residuals**2 / (len(droplets) - 2), droplets.sum() / frames.sum())
    is_clear = max(rates) > _MIN_RATE_RATIO * min(rates) and scores[best] > _MIN_Z**2 * variance
    return int(firsts[best]) if is_clear else None
