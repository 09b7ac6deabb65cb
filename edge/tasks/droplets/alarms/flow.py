"""Notices a nozzle that has stopped spraying.

Flow is gauged by the area that drops cover, blurred ones included: unlike their number, it changes
little when the same flow breaks into larger drops.
"""

import math
from collections import deque
from statistics import median
from typing import NamedTuple

from edge.tasks.droplets.alarms.result import CheckResult, verdict
from edge.tasks.droplets.flow.sums import FlowSums, total

_LOST_SHARE = 0.15
_RESTORED_SHARE = 0.3
# Flow is judged over this long an open valve, or over this many bursts that take this long with their gaps.
_MIN_OPEN_S, _MIN_BURSTS, _MIN_BURSTS_S = 1.5, 5, 0.5
# Where this many droplets are due, chance alone cannot make the flow look lost.
_MIN_DUE_DROPLETS = 50
_MAX_SLICES = 1200
# Flow that comes back for no longer than this is no recovery.
_MAX_SPURT_S = 0.3
# With nothing to compare with, an open valve is given this long to show its first drops, or this many bursts.
_FIRST_DROPS_S, _FIRST_DROPS_BURSTS = 4.5, 8
# A duty that nobody reports is taken to be at least this.
_MIN_DUTY = 0.1
# The usual flow is the median of this many samples, each of so many droplets and seconds.
_SAMPLES, _MIN_SAMPLE_DROPLETS, _MIN_SAMPLE_S = 600, 100, 0.5
# A flow this far above the usual is not being cut by its duty.
_MAX_PULSED_SHARE = 3


class UsualFlow(NamedTuple):
    """In a frame, while the nozzle sprays."""

    shadow_px2: float
    droplets: float


class FlowCheck:
    def __init__(self) -> None:
        self.usual: UsualFlow | None = None
        self._samples: deque[UsualFlow] = deque(maxlen=_SAMPLES)
        self._now_s, self._lost_s = 0.0, -math.inf
        self.interrupt()

    def interrupt(self) -> None:
        # The slices with an open valve or with drops, each with the time at which it began.
        self._slices: deque[tuple[float, FlowSums]] = deque(maxlen=_MAX_SLICES)
        self._sample, self._sample_from_s = FlowSums(), self._now_s

    def check(self, flow: FlowSums) -> CheckResult | None:
        self._now_s += flow.seconds
        if flow.open_frames or flow.sightings:
            self._slices.append((self._now_s - flow.seconds, flow))
            self._learn(flow)
        if not flow.open_frames:
            return None
        if self.usual is None:
            return self._check_first_drops()
        if not (stretch := self._latest_stretch(self.usual)):
            return None
        start_s, sums = stretch
        share = sums.shadow_px2 / _spraying_frames(sums, flow, _due(sums)) / self.usual.shadow_px2
        if share < _LOST_SHARE:
            self._lost_s = self._now_s
        lost = verdict(share < _LOST_SHARE, share > _RESTORED_SHARE and start_s > self._lost_s + _MAX_SPURT_S)
        return CheckResult(lost, f"Flow is {share:.0%} of the usual.", 100 * share, 100 * _LOST_SHARE)

    def _latest_stretch(self, usual: UsualFlow) -> tuple[float, FlowSums] | None:
        """The shortest that is long enough to judge: when it began, and its sums."""
        parts: list[FlowSums] = []
        open_s = bursts = due_frames = 0.0
        for start_s, flow in reversed(self._slices):
            parts.append(flow)
            open_s, bursts, due_frames = open_s + flow.open_s, bursts + flow.bursts, due_frames + _due(flow)
            has_bursts = bursts >= _MIN_BURSTS and self._now_s - start_s >= _MIN_BURSTS_S
            if (open_s >= _MIN_OPEN_S or has_bursts) and due_frames * usual.droplets >= _MIN_DUE_DROPLETS:
                return start_s, total(parts)
        return None

    def _check_first_drops(self) -> CheckResult | None:
        open_s = bursts = 0.0
        for start_s, flow in reversed(self._slices):
            if flow.droplets or flow.reported_frames < flow.open_frames:
                break
            open_s, bursts, age_s = open_s + flow.open_s, bursts + flow.bursts, self._now_s - start_s
            # A thin spray leaves a few bursts empty by chance, but then it has shown drops before.
            has_bursts = bursts >= _FIRST_DROPS_BURSTS and age_s >= _MIN_OPEN_S and not self._sample.droplets
            if has_bursts or (open_s >= _MIN_OPEN_S and age_s >= _FIRST_DROPS_S):
                text = "The valve is open, but no spray has been seen."
                return CheckResult(True, text, 0.0, 100 * _LOST_SHARE)
        return None

    def _learn(self, flow: FlowSums) -> None:
        if not self._sample.droplets:
            self._sample, self._sample_from_s = FlowSums(), self._now_s - flow.seconds
        sample = self._sample = total([self._sample, flow])
        is_whole = (
            sample.droplets >= _MIN_SAMPLE_DROPLETS and self._now_s - self._sample_from_s >= _MIN_SAMPLE_S
        )
        if not (is_whole and flow.open_frames):
            return
        self._sample = FlowSums()
        # Drops may be coming through a closed valve too, and must not make the usual flow look larger.
        frames = _spraying_frames(sample, flow, _due(sample) + sample.frames - sample.open_frames)
        share = sample.shadow_px2 / frames / self.usual.shadow_px2 if self.usual else 1
        if share > _MAX_PULSED_SHARE:
            frames = _spraying_frames(sample, flow, sample.frames)
        if share > _RESTORED_SHARE:
            self._samples.append(UsualFlow(sample.shadow_px2 / frames, sample.droplets / frames))
            self.usual = UsualFlow(*map(median, zip(*self._samples, strict=True)))


def _due(flow: FlowSums) -> float:
    """The frames of full spray that the commands ask for."""
    return flow.duty_frames + flow.unknown_duty_frames


def _spraying_frames(flow: FlowSums, latest: FlowSums, max_frames: float) -> float:
    """In how many frames the nozzle sprayed, as far as the commands leave that open.

    Pulses leave a drop as many others in its frame as a full spray does, where a blockage thins them out.
    In a thin spray drops seldom meet, but the latest slice tells of their rhythm.
    """
    others = flow.pairs / max(flow.sightings, 1)
    # Less two standard errors, or a chance meeting of two drops would pass for a pulse.
    others -= 2 * math.sqrt(2 * others / max(flow.droplets, 1))
    frames = flow.sightings / others if others > 0 else math.inf
    frames = min(frames, flow.frames * latest.pulse_frames / latest.frames)
    return min(max(frames, flow.duty_frames + _MIN_DUTY * flow.unknown_duty_frames), max_frames)
