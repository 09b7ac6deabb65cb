"""The wetting task in the supervisor: its latest message, as metrics and on the live page."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from edge.messages import Message
from edge.tasks.monitor import Monitor, PipelineState, Sample
from edge.tasks.panel import Panel, Trend, figure, verdict
from edge.tasks.wetting.reasons import REASONS

_STALE_S = 3.0
# Without a frame rate, as in a watched folder, there is no telling when the next message is due.
_SLOW_STALE_S = 300.0

# By the message's field: the metric, and its help.
_GAUGES = {
    "area_px": ("edge_wet_area_px", "The wet area now, in pixels."),
    "area_mm2": ("edge_wet_area_mm2", "The wet area now."),
    "max_area_mm2": ("edge_wet_max_area_mm2", "The latest drop's largest area so far."),
    "spreading_rate_mm2_s": ("edge_wet_spreading_rate_mm2_s", "How fast the latest drop spread."),
    "lifetime_s": ("edge_wet_lifetime_seconds", "How long the latest drop has been wet, or was."),
    "valid": ("edge_wet_valid", "1 when the latest drop's figures are whole and can be trusted."),
}


class WettingMonitor(Monitor):
    METRICS: ClassVar = {name: ("gauge", text) for name, text in _GAUGES.values()}

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self._trends = {"px": Trend(), "mm2": Trend()}

    def receive(self, message: Message, epoch_ns: int) -> Sequence[Message]:
        for unit, trend in self._trends.items():
            if (area := message.fields[f"area_{unit}"]) is not None:
                trend.add(area, is_valid=True)
        return super().receive(message, epoch_ns)

    def samples(self, state: PipelineState) -> Iterator[Sample]:
        if fields := self._fresh(state):
            yield from (
                (name, {}, fields[key]) for key, (name, _) in _GAUGES.items() if fields[key] is not None
            )

    def panel(self, state: PipelineState) -> Panel:
        if not (fields := self._fresh(state) or self.final("wetting", state)):
            return {"verdict": "No result"}
        key, unit, digits = ("px", "px", 0) if "no_scale" in fields["reasons"] else ("mm2", "mm²", 2)
        form = f"{{:.{digits}f}}"
        reasons = [reason for reason in fields["reasons"] if reason != "never_wet"]
        return verdict(reasons, REASONS, "No drop yet" if "never_wet" in fields["reasons"] else "Valid") | {
            "figures": {
                f"Wet {unit}": figure(fields[f"area_{key}"], form),
                f"Largest {unit}": figure(fields[f"max_area_{key}"], form),
                "Lifetime s": figure(
                    fields["lifetime_s"], "≥" * bool(fields["lifetime_lower_bound"]) + "{:.1f}"
                ),
                "Leaf": fields["state"],
            },
            "charts": [self._trends[key].chart(f"Wet area, {unit}", state.is_finished)],
        }

    def _fresh(self, state: PipelineState) -> Any:
        stale_s = _STALE_S * max(1 / state.fps, 1) if state.fps else _SLOW_STALE_S
        return self.latest("wetting", stale_s) if state.is_running else None
