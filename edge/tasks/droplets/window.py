"""The sliding window behind `histogram` messages."""

import math
import operator
from collections import deque
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from edge.core.frames import Array, Footage
from edge.core.size_classes import KINDS, SIZE_CLASSES, Boundaries, Kind, reference_boundaries
from edge.messages import Message
from edge.tasks.droplets.held_class import HeldClass
from edge.tasks.droplets.measurement import Measurement
from edge.tasks.droplets.messages import Histogram, PulseFields, SpeedBySize
from edge.tasks.droplets.settings import HistogramConfig
from edge.tasks.droplets.slices import Slice
from edge.tasks.droplets.steps import find_step

# The spray counts as stopped when recent periods hold under this share of the expected droplets, provided
# that enough were expected to rule out chance.
_STOPPED_SHARE = 0.1
_MIN_EXPECTED_DROPLETS = 7
# A smaller change of pressure moves Dv50 by under 2%, and may be the gauge's noise.
_MIN_PRESSURE_CHANGE = 0.05
_PRESSURE_MEAN_SLICES = 50
# After a change, the pressure takes about this long to settle and the old drops to pass.
_SETTLE_NS = 200_000_000
# A window can start afresh at about this many places within the latest period.
_PARTS_PER_PERIOD = 12
_MAX_SLICES = 3000


class Sizer(Protocol):
    """A task that gives spectra."""

    um_per_px: float | None

    def take_accumulator(self) -> Any: ...

    def measure(self, accumulator: Any) -> Measurement: ...


@dataclass(frozen=True)
class _Span:
    """A period, or a part of one."""

    accumulator: Any
    frames: int
    droplets: int
    shadow_px2: float
    t_first_ns: int
    t_end_ns: int
    # For a looped recording: which frames of a lap it holds.
    in_lap: Array

    def __add__(self, later: "_Span") -> "_Span":
        return _Span(
            self.accumulator + later.accumulator,
            self.frames + later.frames,
            self.droplets + later.droplets,
            self.shadow_px2 + later.shadow_px2,
            self.t_first_ns,
            later.t_end_ns,
            self.in_lap | later.in_lap,
        )


class _SliceSummary(NamedTuple):
    t_first_ns: int
    size_sums: Array
    pressure_bar: float


class SprayWindow:
    def __init__(
        self,
        task: Sizer,
        footage: Footage,
        config: HistogramConfig,
        boundaries: Boundaries | None = None,
        recording: str | None = None,
    ) -> None:
        """`recording` names one in a watched folder, whose window is all of it."""
        self._task, self._footage, self._config, self._recording = task, footage, config, recording
        self._boundaries = {kind: reference_boundaries(kind, boundaries) for kind in KINDS}
        self._periods: deque[_Span] = deque()
        self._parts: list[_Span] = []
        self._slices: deque[_SliceSummary] = deque(maxlen=_MAX_SLICES)
        # The mean of the pressure since it last changed, and the slices in that mean.
        self._pressure_bar, self._pressure_slices = math.nan, 0
        self._start_afresh(-math.inf)

    def add(self, frames: Slice, pressure_bar: float = math.nan) -> None:
        fps, accumulator, t_first_ns = self._footage.frame_rate, frames.accumulator, int(frames.t_ns[0])
        in_lap = np.zeros(self._footage.lap_frames or 0, bool)
        if len(in_lap):
            in_lap[frames.numbers % len(in_lap)] = True
        t_end_ns = int(frames.t_ns[-1]) + round(1e9 / fps if fps else 0)
        shadow_px2 = float(frames.shadows_px2.sum())
        part = _Span(
            accumulator, len(frames.numbers), frames.droplets, shadow_px2, t_first_ns, t_end_ns, in_lap
        )
        min_part_ns = math.inf if self._recording else self._config.period_s * 1e9 / _PARTS_PER_PERIOD
        if self._parts and t_first_ns - self._parts[-1].t_first_ns < min_part_ns:
            part = self._parts.pop() + part
        self._parts.append(part)
        self._follow_pressure(pressure_bar, t_first_ns)
        self._slices.append(_SliceSummary(t_first_ns, frames.size_sums, pressure_bar))

    def histogram(self, pulses: PulseFields | None = None) -> Message:
        """Ends the period, which must hold a slice, and gives the window that ends with it."""
        parts, self._parts = self._parts, []
        if not self._recording:
            self._follow_steps()
        fresh = [part for part in parts if part.t_first_ns >= self._fresh_from_ns]
        self._periods = deque(each for each in self._periods if each.t_first_ns >= self._fresh_from_ns)
        periods = self._slide(reduce(operator.add, fresh or parts[-1:]))
        window = reduce(operator.add, periods)
        self._forget_slices(window.t_first_ns)
        accumulator = window.accumulator
        if distinct := np.count_nonzero(window.in_lap):
            accumulator = accumulator.counted_once(max(window.frames / distinct, 1))
        measurement = self._task.measure(accumulator)
        reasons = measurement.reasons + ["not_steady"] * bool(window.droplets and not fresh)
        pressures_bar = [each.pressure_bar for each in self._slices if not math.isnan(each.pressure_bar)]
        mean_bar = float(np.mean(pressures_bar or self._pressure_bar))
        flux, spatial = (
            self._classed(measurement, kind, not reasons, window.frames, periods[-1].frames) for kind in KINDS
        )
        fields: Histogram = {
            "window_s": (window.t_end_ns - window.t_first_ns) / 1e9,
            "frames": window.frames,
            "flux": flux,
            "spatial": spatial,
            "valid": not reasons,
            "reasons": reasons,
            "speed_by_size": cast(SpeedBySize | None, measurement.speed_by_size),
            "fps": self._footage.frame_rate,
            "fps_source": self._footage.fps_source,
            "um_per_px": self._task.um_per_px,
            "recording": self._recording,
            "pressure_bar": None if math.isnan(mean_bar) else round(mean_bar, 3),
            "pulses": pulses,
            "period": {
                "seconds": (parts[-1].t_end_ns - parts[0].t_first_ns) / 1e9,
                "frames": sum(part.frames for part in parts),
                "droplets": sum(part.droplets for part in parts),
                "shadow_px2": sum(part.shadow_px2 for part in parts),
            },
        }
        return Message("histogram", window.t_first_ns, fields)

    def _start_afresh(self, t_change_ns: float) -> None:
        self._fresh_from_ns = t_change_ns + _SETTLE_NS
        self._classes = {kind: HeldClass(self._boundaries[kind]) for kind in KINDS}

    def _forget_slices(self, before_ns: float) -> None:
        while self._slices and self._slices[0].t_first_ns < before_ns:
            self._slices.popleft()

    def _follow_pressure(self, pressure_bar: float, t_ns: int) -> None:
        if math.isnan(pressure_bar):
            return
        if abs(pressure_bar - self._pressure_bar) <= _MIN_PRESSURE_CHANGE * self._pressure_bar:
            self._pressure_slices = min(self._pressure_slices + 1, _PRESSURE_MEAN_SLICES)
            self._pressure_bar += (pressure_bar - self._pressure_bar) / self._pressure_slices
            return
        self._pressure_bar, self._pressure_slices = pressure_bar, 1
        if self._slices and not self._recording:
            self._start_afresh(t_ns)

    def _follow_steps(self) -> None:
        while fresh := [each for each in self._slices if each.t_first_ns >= self._fresh_from_ns]:
            if not (step := find_step(np.array([each.size_sums for each in fresh]))):
                return
            self._start_afresh(fresh[step.slice].t_first_ns)

    def _slide(self, newest: _Span) -> deque[_Span]:
        """The periods of the window that ends with this one."""
        config, kept = self._config, deque([newest])
        frames, droplets, stopped = newest.frames, newest.droplets, False
        for period in reversed(self._periods):
            # Half a period's grace, since periods are never exactly as long as configured.
            too_old = newest.t_end_ns - period.t_first_ns > (config.max_window_s + config.period_s / 2) * 1e9
            if droplets >= config.droplets or too_old:
                break
            expected = period.droplets / period.frames * frames
            # The last period of a source may be a few frames long, too short to show anything.
            is_significant = (
                expected >= _MIN_EXPECTED_DROPLETS
                and newest.t_end_ns - period.t_end_ns > config.period_s * 5e8
            )
            if stopped := is_significant and droplets < _STOPPED_SHARE * expected:
                break
            kept.appendleft(period)
            frames, droplets = frames + period.frames, droplets + period.droplets
        # Empty periods at the start add no droplets, only their faults, such as a lost view.
        while len(kept) > 1 and not kept[0].droplets:
            kept.popleft()
        # The last few drops of a spray that has stopped must not linger as if they were a thin one.
        self._periods = deque() if stopped else kept
        return kept

    def _classed(
        self, measurement: Measurement, kind: Kind, is_valid: bool, frames: int, new_frames: int
    ) -> Any:
        if not (spectrum := getattr(measurement, kind)):
            return None
        number = self._classes[kind].update(spectrum, is_valid, frames, new_frames)
        return spectrum.to_dict() | {
            "size_class": SIZE_CLASSES[number],
            "size_class_number": number,
            "class_boundaries_um": self._boundaries[kind],
        }
