"""Raises and clears one pipeline's alarms, from its flow and its histograms."""

from collections.abc import Iterator

from edge.core.size_classes import KINDS, Kind
from edge.messages import Alarm
from edge.tasks.droplets.alarms.baseline import load_baselines
from edge.tasks.droplets.alarms.flow import FlowCheck
from edge.tasks.droplets.alarms.latch import AlarmLatch
from edge.tasks.droplets.alarms.leak import LeakCheck
from edge.tasks.droplets.alarms.pulses import PulseCheck
from edge.tasks.droplets.alarms.result import CheckResult
from edge.tasks.droplets.alarms.sizes import SpectrumEvidence, check_class, check_drift, check_fines
from edge.tasks.droplets.flow.sums import FlowSums
from edge.tasks.droplets.messages import Histogram
from edge.tasks.droplets.settings import AlarmConfig

# With more of its frames blind or clipped, an empty slice does not show that the nozzle has stopped.
_MAX_FAULTY_SHARE = 0.05
# A rig that clips for this long with drops in view does so all the time.
_MIN_ALWAYS_CLIPPED_S = 3
# With these reasons sizes are still bounded on one side, so they can be checked.
_ONE_SIDED = {"too_fine", "too_coarse"}


class AlarmMonitor:
    def __init__(self, config: AlarmConfig) -> None:
        self.latch = AlarmLatch()
        self._config = config
        self._baselines = load_baselines(config)
        self._flow, self._leak, self._pulses = FlowCheck(), LeakCheck(), PulseCheck()
        self._clipped_s = 0.0
        self._is_out_of_focus = self._was_open = False
        self._kind: Kind = config.spectrum or "spatial"
        self._judged: Histogram | None = None

    def reconfigure(self, config: AlarmConfig, is_same_view: bool) -> list[Alarm]:
        """Alarms stay raised, but for those no longer watched for. Gives the messages that follow."""
        self._baselines = load_baselines(config)
        self._config, self._kind = config, config.spectrum or "spatial"
        self.latch.interrupt()
        if not is_same_view:
            self._flow, self._leak, self._pulses = FlowCheck(), LeakCheck(), PulseCheck()
        limits = {
            "size_class": config.size_class,
            "fines": config.max_v100_pct,
            "flow_lost": config.flow_lost,
            "dv50_drift": self._baselines,
            "leak": config.leak,
            **dict.fromkeys(("pulse_rate", "pulse_duty", "valve_lag"), config.pulses),
        }
        changes = [self.latch.unwatch(name) for name, limit in limits.items() if not limit]
        if self._judged:
            changes += [self.latch.restate(*each) for each in self._check_sizes(self._judged)]
        return [change for change in changes if change]

    def interrupt(self) -> None:
        """Frames have stopped, so those before and after do not count as consecutive."""
        self._flow.interrupt()
        self._leak = LeakCheck()
        self.latch.interrupt()

    def observe_flow(self, flow: FlowSums) -> list[Alarm]:
        """The fields of the alarm messages that this slice gives rise to."""
        self._was_open |= flow.open_frames > 0
        if self._has_view_fault(flow):
            return []
        results = {"flow_lost": self._flow.check(flow), "leak": self._leak.check(flow, self._flow.usual)}
        changes = (
            self.latch.take(name, result)
            for name, result in results.items()
            if result and getattr(self._config, name)
        )
        return [change for change in changes if change]

    def observe(self, histogram: Histogram) -> list[Alarm]:
        """The fields of the alarm messages that this histogram gives rise to."""
        was_open, self._was_open = self._was_open, False
        self._is_out_of_focus = "lost_focus" in histogram["reasons"]
        results: list[tuple[str, CheckResult]] = []
        if was_open and set(histogram["reasons"]) <= _ONE_SIDED:
            self._judged = histogram
            results += self._check_sizes(histogram)
        if histogram["pulses"] and self._config.pulses:
            results += self._pulses.check(histogram["pulses"], self._config)
        # A watched recording gives one histogram, so no second can confirm it.
        hold = 1 if histogram["recording"] else self._config.hold_windows
        changes = (self.latch.take(name, result, hold, may_update=True) for name, result in results)
        return [change for change in changes if change]

    def _has_view_fault(self, flow: FlowSums) -> bool:
        """Clipping is a white-out when it is new, but some rigs clip all the time and still see drops."""
        is_clipped = flow.clipped_frames > _MAX_FAULTY_SHARE * flow.frames
        if flow.droplets:
            self._clipped_s = self._clipped_s + flow.seconds if is_clipped else 0
        is_whited_out = is_clipped and self._clipped_s < _MIN_ALWAYS_CLIPPED_S
        return is_whited_out or self._is_out_of_focus or flow.blind_frames > _MAX_FAULTY_SHARE * flow.frames

    def _check_sizes(self, histogram: Histogram) -> Iterator[tuple[str, CheckResult]]:
        config, reasons = self._config, histogram["reasons"]
        # It never goes back to spatial: the two kinds differ by more than some limits do.
        if histogram["flux"] and not config.spectrum:
            self._kind = "flux"
        evidence: dict[Kind, SpectrumEvidence] = {
            kind: SpectrumEvidence(kind, spectrum, "too_fine" in reasons, "too_coarse" in reasons)
            for kind in KINDS
            if (spectrum := histogram[kind])
        }
        if config.size_class and self._kind in evidence:
            yield "size_class", check_class(evidence[self._kind], config.size_class)
        if config.max_v100_pct and self._kind in evidence:
            yield "fines", check_fines(evidence[self._kind], config.max_v100_pct)
        kind: Kind = self._kind if self._kind in self._baselines else "spatial"
        if kind in self._baselines and kind in evidence:
            yield "dv50_drift", check_drift(evidence[kind], self._baselines[kind], config.max_drift_pct)
