"""The droplets task in the supervisor: alarms, metrics and the live page's panel."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, cast

from edge.core.size_classes import KINDS
from edge.messages import ALARM_TEXTS_TOPIC, Message, SpectrumFields
from edge.tasks.droplets.alarms.monitor import AlarmMonitor
from edge.tasks.droplets.flow.sums import FLOW_TOPIC, FlowSums
from edge.tasks.droplets.messages import Histogram
from edge.tasks.droplets.panel import DropletPanel
from edge.tasks.droplets.settings import DropletLiveSettings
from edge.tasks.monitor import Monitor, PipelineState, Sample
from edge.tasks.panel import Panel

# A histogram that is this many periods old is no longer shown.
_STALE_PERIODS = 3
_WATCHED_STALE_S = 300
# While these settings stay the same, so does the usual flow.
_VIEW = ("source", "camera", "roi", "mask", "model", "min_score")
# Each figure of the pulses: its metric and labels.
_PULSE_METRICS: dict[str, tuple[str, dict[str, str]]] = {
    "rate_hz": ("edge_pulse_rate_hz", {"source": "measured"}),
    "commanded_rate_hz": ("edge_pulse_rate_hz", {"source": "commanded"}),
    "duty": ("edge_pulse_duty", {"source": "measured"}),
    "commanded_duty": ("edge_pulse_duty", {"source": "commanded"}),
    "delay_s": ("edge_valve_delay_seconds", {}),
    "open_lag_s": ("edge_valve_lag_seconds", {"switch": "open"}),
    "close_lag_s": ("edge_valve_lag_seconds", {"switch": "close"}),
}


class DropletMonitor(Monitor):
    METRICS: ClassVar = {
        "edge_spectrum_valid": ("gauge", "1 when the latest window can be trusted."),
        "edge_spectrum_invalid_reason": ("gauge", "Why the latest window cannot be trusted."),
        "edge_window_seconds": ("gauge", "The length of the latest window."),
        "edge_window_droplets": ("gauge", "Droplets in the latest window."),
        "edge_dv10_um": ("gauge", "The diameter under which 10% of the volume lies."),
        "edge_dv50_um": ("gauge", "The diameter under which 50% of the volume lies."),
        "edge_dv90_um": ("gauge", "The diameter under which 90% of the volume lies."),
        "edge_v100_pct": ("gauge", "The share of the volume under 100 micrometres."),
        "edge_size_class_info": ("gauge", "The spray's size class."),
        "edge_size_class": ("gauge", "The size class, from 0 for very fine to 6 for ultra coarse."),
        "edge_volume_fraction": ("gauge", "The share of the volume in the half octave up to this diameter."),
        "edge_pulse_rate_hz": ("gauge", "The rate of the spray's pulses, as measured and as commanded."),
        "edge_pulse_duty": ("gauge", "Their duty from 0 to 1, as measured and as commanded."),
        "edge_valve_delay_seconds": ("gauge", "The learned delay from the valve's command to the view."),
        "edge_valve_lag_seconds": ("gauge", "From a command until the spray in view starts, or stops."),
    }

    def __init__(self, config: DropletLiveSettings) -> None:
        super().__init__(config)
        self._panel = DropletPanel()
        self._alarms = AlarmMonitor(config.alarms)

    def reconfigure(self, config: DropletLiveSettings) -> Sequence[Message]:
        is_same_view = all(getattr(config, key) == getattr(self.config, key) for key in _VIEW)
        super().reconfigure(config)
        changes = self._alarms.reconfigure(config.alarms, is_same_view)
        return [Message("alarm", time.monotonic_ns(), alarm) for alarm in changes]

    def interrupt(self) -> None:
        self._latest.clear()
        self._alarms.interrupt()

    def receive(self, message: Message, epoch_ns: int) -> Sequence[Message]:
        messages: list[Message] = []
        if message.topic == FLOW_TOPIC:
            changes = self._alarms.observe_flow(FlowSums(**message.fields))
        else:
            histogram = cast(Histogram, message.fields)
            self._panel.add(histogram)
            changes = self._alarms.observe(histogram)
            messages += super().receive(message, epoch_ns)
        messages += (Message("alarm", message.t_capture_ns, alarm) for alarm in changes)
        return [*messages, Message(ALARM_TEXTS_TOPIC, message.t_capture_ns, self._alarms.latch.texts)]

    def samples(self, state: PipelineState) -> Iterator[Sample]:
        if not (histogram := self._fresh(state)):
            return
        yield "edge_spectrum_valid", {}, histogram["valid"]
        yield "edge_window_seconds", {}, histogram["window_s"]
        for reason in histogram["reasons"]:
            yield "edge_spectrum_invalid_reason", {"reason": reason}, 1
        pulses: Mapping[str, Any] = histogram["pulses"] or {}
        for key, metric in _PULSE_METRICS.items():
            if pulses.get(key) is not None:
                yield *metric, pulses[key]
        for kind in KINDS:
            if spectrum := histogram[kind]:
                labels: dict[str, str] = {"spectrum": kind}
                yield "edge_window_droplets", labels, spectrum["droplets"]
                for figure in ("dv10_um", "dv50_um", "dv90_um", "v100_pct"):
                    yield f"edge_{figure}", labels, spectrum[figure]
                yield "edge_size_class_info", {**labels, "size_class": str(spectrum["size_class"])}, 1
                yield "edge_size_class", labels, spectrum["size_class_number"]
                for upper_um, share in _half_octaves(spectrum).items():
                    yield "edge_volume_fraction", {**labels, "diameter_um": upper_um}, share

    def panel(self, state: PipelineState) -> Panel:
        histogram = self._fresh(state) or self.final("histogram", state)
        return self._panel.of(histogram, state) | {"watched_nozzle": self.config.nozzle}

    def _fresh(self, state: PipelineState) -> Histogram | None:
        config = self.config
        stale_s = _WATCHED_STALE_S if config.watch else _STALE_PERIODS * max(config.histogram.period_s, 1)
        return self.latest("histogram", stale_s) if state.is_running else None


def _half_octaves(spectrum: SpectrumFields) -> dict[str, float]:
    """The share of the volume by upper edge. The edges pass through 100 µm, as those of the bins do."""
    shares: dict[str, float] = defaultdict(float)
    for (low_um, high_um), share in zip(
        pairwise(spectrum["edges_um"]), spectrum["volume_fraction"], strict=True
    ):
        upper_um = 100 * 2 ** (math.ceil(2 * math.log2((low_um + high_um) / 200)) / 2)
        shares[f"{upper_um:.0f}" if upper_um >= 10 else f"{upper_um:.2g}"] += share
    return shares
