"""The plants task in the supervisor: the clock and the totals of `targets` messages, and their metrics."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from edge.messages import Message
from edge.tasks.monitor import Monitor, PipelineState, Sample
from edge.tasks.plants.messages import Targets
from edge.tasks.plants.reasons import CLOSED_REASONS
from edge.tasks.plants.settings import PlantLiveSettings

_STALE_S = 1.0


class PlantMonitor(Monitor):
    METRICS: ClassVar = {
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

    def receive(self, message: Message, epoch_ns: int) -> Sequence[Message]:
        """A worker's plan has monotonic times, and counts only since its last plan."""
        plan = dict(message.fields)
        self._totals = {name: total + plan[name] for name, total in self._totals.items()}
        plan |= self._totals | {"t_expires_ns": plan["t_expires_ns"] + epoch_ns}
        plan |= {name: [t_ns + epoch_ns for t_ns in plan[name]] for name in ("t_open_ns", "t_close_ns")}
        return super().receive(message._replace(fields=plan), epoch_ns)

    def samples(self, state: PipelineState) -> Iterator[Sample]:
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
