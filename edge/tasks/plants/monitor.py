"""The plants task in the supervisor: the clock and totals of its messages, with metrics and panel."""

import time
from collections.abc import Iterator, Sequence
from typing import ClassVar

from edge.messages import Message
from edge.tasks.monitor import Monitor, PipelineState, Sample
from edge.tasks.panel import Panel, figure, verdict
from edge.tasks.plants.messages import Cover, Targets
from edge.tasks.plants.reasons import CLOSED_REASONS, REASONS
from edge.tasks.plants.settings import PlantLiveSettings

_STALE_S, _COVER_STALE_S = 1.0, 3.0


class PlantMonitor(Monitor):
    METRICS: ClassVar = {
        "edge_plant_cover_pct": (
            "gauge",
            "The share of the ground under living plants, over the last second.",
        ),
        "edge_plants_valid": ("gauge", "1 when plants can be counted, and any crop model fits the field."),
        "edge_targets_late": ("counter", "Stretches of ground that were found too late to be sprayed."),
        "edge_ground_passed_meters": ("counter", "Ground that has passed the nozzles, added up over them."),
        "edge_ground_unseen_meters": (
            "counter",
            "The part of that which was not seen well, and not sprayed.",
        ),
        "edge_ground_speed_m_s": ("gauge", "The speed that the nozzles are timed by."),
        "edge_view_seen_pct": ("gauge", "The share of the camera's view that is seen well."),
        "edge_targets_closed": ("gauge", "1 for the reason for which every valve is kept closed."),
    }

    def __init__(self, config: PlantLiveSettings) -> None:
        super().__init__(config)
        self._totals = {"late": 0, "passed_m": 0.0, "unseen_m": 0.0}
        self._epoch_ns = 0

    def receive(self, message: Message, epoch_ns: int) -> Sequence[Message]:
        """A worker's plan has monotonic times, and counts only since its last plan."""
        if message.topic != "targets":
            return super().receive(message, epoch_ns)
        plan, self._epoch_ns = dict(message.fields), epoch_ns
        self._totals = {name: total + plan[name] for name, total in self._totals.items()}
        plan |= self._totals | {"t_expires_ns": plan["t_expires_ns"] + epoch_ns}
        plan |= {name: [t_ns + epoch_ns for t_ns in plan[name]] for name in ("t_open_ns", "t_close_ns")}
        return super().receive(message._replace(fields=plan), epoch_ns)

    def samples(self, state: PipelineState) -> Iterator[Sample]:
        if cover := self.latest("cover", _COVER_STALE_S):
            yield "edge_plants_valid", {}, cover["valid"]
            if cover["cover_pct"] is not None:
                yield "edge_plant_cover_pct", {}, cover["cover_pct"]
        if not self.config.targets:
            return
        totals = self._totals
        yield "edge_targets_late", {}, totals["late"]
        yield "edge_ground_passed_meters", {}, totals["passed_m"]
        yield "edge_ground_unseen_meters", {}, totals["unseen_m"]
        plan: Targets | None = self.latest("targets", _STALE_S)
        for reason in CLOSED_REASONS:
            yield "edge_targets_closed", {"reason": reason}, reason == (plan["closed"] if plan else "no_plan")
        if plan:
            yield "edge_view_seen_pct", {}, plan["seen_pct"]
            if plan["speed_m_s"] is not None:
                yield "edge_ground_speed_m_s", {"source": plan["speed_source"]}, plan["speed_m_s"]

    def panel(self, state: PipelineState) -> Panel:
        cover: Cover | None = self.latest("cover", _COVER_STALE_S) or self.final("cover", state)
        covered = {"Cover %": figure(cover["cover_pct"] if cover else None, "{:.1f}")}
        if not self.config.targets:
            counted: Panel = {
                "figures": covered | {"Plants": figure(cover["plants"] if cover else None, "{:,}")}
            }
            return counted | verdict(cover["reasons"], REASONS) if cover else counted
        plan: Targets | None = self.latest("targets", _STALE_S)
        closed = plan["closed"] if plan else "no_plan"
        now_ns = time.monotonic_ns() + self._epoch_ns
        windows = zip(plan["nozzle"], plan["t_open_ns"], plan["t_close_ns"], strict=True) if plan else ()
        opened = {nozzle for nozzle, open_ns, close_ns in windows if open_ns <= now_ns < close_ns}
        panel: Panel = {
            "figures": {
                "Speed m/s": figure(plan["speed_m_s"] if plan else None, "{:.2f}"),
                "Seen well %": figure(plan["seen_pct"] if plan else None, "{:.0f}"),
                "Late": f"{self._totals['late']:,}",
                **covered,
            },
            "planned_open": [nozzle in opened for nozzle in range(len(self.config.targets.nozzles))],
        }
        if state.is_finished:
            return panel
        return panel | verdict([closed] if closed else [], CLOSED_REASONS, "Planning", "All valves closed")
