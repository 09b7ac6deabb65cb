"""Sets each slice of frames against the commands, and learns the delay from the valve to the view."""

import math
from collections import deque
from typing import Any

import numpy as np

from edge.core.frames import Array, Footage
from edge.core.history import History
from edge.tasks.droplets.flow.commands import Commands
from edge.tasks.droplets.flow.sums import FlowSums
from edge.tasks.droplets.flow.timing import (
    MAX_DELAY_S,
    MIN_DELAY_S,
    Pulses,
    Response,
    Trace,
    find_pulses,
    find_response,
    max_duty,
)
from edge.tasks.droplets.messages import PulseFields
from edge.tasks.droplets.slices import Slice

_TYPICAL_DELAY_S = 0.05
# The delay and the lags come from this many of the valve's edges, within this time.
_EDGES, _KEPT_S = 40, 20.0
_LEARN_PERIOD_S = 1.2
_MIN_DROPLETS = 100
# Drops may come this long before their opening is due, and after its end; slow ones trail for much longer.
_EARLY_S, _LATE_S, _TRAILING_S = 0.04, 0.1, 0.5
_PULSE_WINDOW_S = 2.0
# The first shows a new rhythm as soon as the flow is judged, and the second shows that of a thinner spray.
_RHYTHM_WINDOWS_S = 1.5, 4.0
_MIN_PULSE_FPS = 100
# Under overload, frames are dropped in a rhythm of their own.
_MIN_SHARE_OF_FRAMES = 0.6
_MAX_COMMAND_SPREAD = 0.05
# Edges are pulses if there are this many openings, and nearly all of their periods are as near the median.
_MIN_OPENINGS, _MAX_PERIOD_ERROR, _MIN_REGULAR_SHARE = 6, 0.25, 0.8
# Above this duty, or with pulses more blurred than this, a pulsed spray may pass for a steady one.
_MAX_PLAIN_DUTY, _MAX_SHARP_MARGIN = 0.6, 0.1


class FlowMeter:
    def __init__(self, commands: Commands, footage: Footage) -> None:
        self._commands, self._footage = commands, footage
        # By slice: the sightings weighted by their size, and merely counted.
        self._traces: deque[Trace] = deque()
        self._counts: deque[Trace] = deque()
        self._response: Response | None = None
        self._learned_s = self._end_s = -math.inf
        # Running sums of the diameters' squares and cubes.
        self._size_moments = np.zeros(2)
        # The rate at which pulses last showed sharply.
        self._sharp_at_hz = 0.0

    @property
    def _delay_s(self) -> float:
        return self._response.delay_s if self._response else _TYPICAL_DELAY_S

    def add(self, frames: Slice) -> FlowSums:
        t_s, area, commands = frames.t_ns / 1e9, frames.by_frame(frames.shadows_px2), self._commands
        self._traces.append(Trace(t_s, frames.by_frame(self._weights(frames.diameter_px)), frames.droplets))
        self._counts.append(Trace(t_s, sightings := frames.by_frame(), frames.droplets))
        for traces, kept_s in ((self._traces, _KEPT_S), (self._counts, max(_RHYTHM_WINDOWS_S))):
            while traces[0].t_s[-1] < t_s[-1] - kept_s:
                traces.popleft()
        if t_s[-1] > self._learned_s + _LEARN_PERIOD_S:
            self._learn()

        delay_s = self._delay_s
        is_open, duty = commands.is_open.at(t_s - delay_s), commands.duty.at(t_s - delay_s)
        start_s, self._end_s = self._end_s if len(self._traces) > 1 else t_s[0], t_s[-1]
        _, opens = commands.is_open.between(start_s - delay_s, self._end_s - delay_s)
        closed_s = self._closed_s(t_s)
        seconds, seen = (self._end_s - start_s), frames.accumulator.seen
        counts = (self._since(self._counts, t_s[-1] - window_s) for window_s in _RHYTHM_WINDOWS_S)
        sums: dict[str, Any] = {
            "seconds": seconds,
            "frames": len(t_s),
            "droplets": frames.droplets,
            "sightings": sightings.sum(),
            "pairs": sightings @ (sightings - 1),
            "pulse_frames": len(t_s) * min(max_duty(each, self._footage.frame_rate or 0) for each in counts),
            "shadow_px2": area.sum(),
            "open_frames": is_open.sum(),
            "open_s": seconds * is_open.mean(),
            "bursts": np.count_nonzero(opens == 0),
            "reported_frames": is_open.sum() * commands.is_valve_reported,
            "duty_frames": is_open @ np.nan_to_num(duty),
            "unknown_duty_frames": is_open @ np.isnan(duty),
            "closed_frames": np.sum(closed_s > 0),
            "long_closed_frames": np.sum(closed_s > _TRAILING_S),
            "closed_droplets": frames.droplets * sightings[closed_s > 0].sum() / max(sightings.sum(), 1),
            "closed_shadow_px2": area[closed_s > 0].sum(),
            "blind_frames": max(seen["lost"] - seen["crowded"], 0) + seen["fouled"],
            "clipped_frames": seen["clipped"],
        }
        return FlowSums(**{name: float(value) for name, value in sums.items()})

    def pulses(self) -> PulseFields | None:
        """Of the latest frames. None if nothing is known."""
        latest = self._learn()
        measured = commanded = Pulses(None, None)
        fps, trace = self._footage.frame_rate or 0, self._since(self._traces, self._end_s - _PULSE_WINDOW_S)
        if fps >= _MIN_PULSE_FPS and len(trace.t_s) >= _MIN_SHARE_OF_FRAMES * fps * _PULSE_WINDOW_S:
            commanded = self._commanded(trace.t_s)
            found = find_pulses(trace, fps)
            if found and found.rate_hz and (found.duty_margin or 0) <= _MAX_SHARP_MARGIN:
                self._sharp_at_hz = found.rate_hz
            if found and (found.rate_hz or commanded.duty == 1 or self._would_show(commanded)):
                measured = found
        learned = self._response if self._response and self._response.is_clear else None
        if not (learned or any(measured)):
            return None
        return {
            "rate_hz": measured.rate_hz,
            "duty": measured.duty,
            "duty_margin": measured.duty_margin,
            "commanded_rate_hz": commanded.rate_hz,
            "commanded_duty": commanded.duty,
            "delay_s": learned.delay_s if learned else None,
            "open_lag_s": latest.open_lag_s if latest else None,
            "close_lag_s": latest.close_lag_s if latest else None,
        }

    def _weights(self, diameter_px: Array) -> Array:
        """Small drops arrive late, which blurs a pulse. So those over D32 count most, and all alike."""
        if not len(diameter_px):
            return diameter_px
        squares = diameter_px**2
        self._size_moments = 0.9 * self._size_moments + (squares.sum(), squares @ diameter_px)
        return np.minimum(diameter_px * self._size_moments[0] / self._size_moments[1], 1) ** 8

    def _would_show(self, commanded: Pulses) -> bool:
        """Far from the nozzle pulses merge, so their absence says nothing unless they have shown here."""
        is_plain = commanded.duty is not None and commanded.duty <= _MAX_PLAIN_DUTY
        return is_plain and (commanded.rate_hz or 0) < 1.1 * self._sharp_at_hz

    def _learn(self) -> Response | None:
        """Gives the response to the latest edges. A clear delay is kept until the next that is clear."""
        self._learned_s = end_s = self._traces[-1].t_s[-1]
        valve = self._commands.is_open
        recent_s, _ = valve.between(end_s - _KEPT_S, end_s)
        if not (len(recent_s) and self._footage.frame_rate):
            return None
        trace = self._since(self._traces, min(recent_s[-_EDGES:][0] - MAX_DELAY_S, end_s - _PULSE_WINDOW_S))
        edges_s, opens = valve.between(trace.t_s[0] - MAX_DELAY_S, end_s - MIN_DELAY_S)
        if trace.droplets < _MIN_DROPLETS or not len(edges_s):
            return None
        learned = self._response if self._response and self._response.is_clear else None
        response = find_response(trace, edges_s, opens > 0, learned.delay_s if learned else _TYPICAL_DELAY_S)
        if response.is_clear or not learned:
            self._response = response
        # Within a pulsed burst, the pulses decide when the spray starts and stops.
        return None if np.any(self._commands.duty.at(edges_s[opens > 0]) < 1) else response

    def _closed_s(self, t_s: Array) -> Array:
        """For how long no opening can have accounted for drops in view; 0 or less while one can."""
        earliest_s, latest_s = MIN_DELAY_S, MAX_DELAY_S
        if self._response:
            # The longer the flight, the more it spreads a burst.
            earliest_s, latest_s = 0.8 * self._response.delay_s - _EARLY_S, 1.3 * self._response.delay_s
        valve = self._commands.is_open
        age_s = valve.age_s(t_s - earliest_s) + earliest_s
        return np.where(valve.at(t_s - earliest_s), 0, age_s - latest_s - _LATE_S)

    def _commanded(self, t_s: Array) -> Pulses:
        """By the reported duty while the valve stays open, and else by the valve's own edges."""
        commands, t_s = self._commands, t_s - self._delay_s
        is_open = commands.is_open.at(t_s)
        if is_open.all():
            rate_hz, duty = _if_steady(commands.pwm_hz, t_s), _if_steady(commands.duty, t_s)
            return Pulses(None if duty == 1 else rate_hz, duty)
        edges_s, opens = commands.is_open.between(t_s[0], t_s[-1])
        starts = np.flatnonzero(opens)
        if len(starts) < _MIN_OPENINGS or np.any(commands.duty.at(t_s) < 1):
            return Pulses(None, None)
        periods_s, open_s = np.diff(edges_s[starts]), np.diff(edges_s)[starts[:-1]]
        is_regular = abs(periods_s / np.median(periods_s) - 1) < _MAX_PERIOD_ERROR
        if is_regular.mean() < _MIN_REGULAR_SHARE:
            return Pulses(None, None)
        return Pulses(float(1 / periods_s[is_regular].mean()), float(open_s.sum() / periods_s.sum()))

    def _since(self, traces: deque[Trace], start_s: float) -> Trace:
        t_s, levels, droplets = zip(*(each for each in traces if each.t_s[-1] > start_s), strict=True)
        frames = sum(map(len, t_s))
        laps = max(frames / (self._footage.lap_frames or frames), 1)
        return Trace(np.concatenate(t_s), np.concatenate(levels), sum(droplets) / laps)


def _if_steady(command: History, t_s: Array) -> float | None:
    values = command.at(t_s)
    mean = round(float(values.mean()), 4)
    return mean if np.ptp(values) <= _MAX_COMMAND_SPREAD * max(mean, 1) else None
