"""Gathers what the daemon plans and the controller reports into one `boom` record a second.

Each record holds the nozzles' geometry and the raised alarms too, so that it can be read without those that
the log's cap or `--since` has cut off. docs/reference/log.md lists its keys.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from edge.config import PipelineConfig
from edge.messages import VERSION, Fields, Origin, State
from edge.tasks import TASKS

# A controller repeats its report each second. What it did during a longer silence than this is unknown.
MAX_SILENCE_MS = 3000
# Of each quantity, the last value in each such slot is kept.
_SLOT_MS = 100
# A controller may repeat a fix until its receiver has the next, which would read as standing, then jumping.
_REPEATED_FIX_MS = 1500
# These stand until the next report.
_HELD = ("pressure_bar", "duty")
_NS_PER_MS = 1_000_000


class RecordedPipeline(Protocol):
    name: str
    config: PipelineConfig
    origin: Origin
    state: State
    alarms: dict[str, str]

    def notify(self, text: str) -> None: ...


class _Spans:
    """Stretches of time, as one flat list of starts and ends. Those that touch are joined."""

    def __init__(self) -> None:
        self._edges_ms: list[int] = []

    def add(self, from_ms: int, to_ms: int) -> None:
        if from_ms >= to_ms:
            return
        if self._edges_ms and from_ms <= self._edges_ms[-1]:
            self._edges_ms[-1] = max(self._edges_ms[-1], to_ms)
        else:
            self._edges_ms += from_ms, to_ms

    def take(self, start_ms: int) -> list[int]:
        edges_ms, self._edges_ms = self._edges_ms, []
        return [edge_ms - start_ms for edge_ms in edges_ms]


class BoomRecorder:
    """One pipeline under one config. Times are milliseconds on the daemon's clock."""

    def __init__(self, config: PipelineConfig, origin: Origin, now_ms: int) -> None:
        self.config, self.origin = config, origin
        self.nozzles = len(config.targets.nozzles) if config.targets else 0
        self._boom = _boom(config.targets) if config.targets else None
        self._start_ms = self._planned_to_ms = now_ms
        self._planned, self._reported = ([_Spans() for _ in range(self.nozzles)] for _ in range(2))
        self._planning, self._reporting = _Spans(), _Spans()
        self._samples: defaultdict[str, list[list[Any]]] = defaultdict(list)
        self._plan: Fields | None = None
        self._closed: str | None = None
        self._passed_m = self._unseen_m = 0.0
        self._valves: tuple[int, Sequence[bool]] | None = None
        self._fix: tuple[int, Any] | None = None
        self.held: dict[str, float] = {}

    def add_plan(self, plan: Fields, now_ms: int) -> None:
        self._settle_plan(now_ms)
        if self._plan:
            self._passed_m += plan["passed_m"] - self._plan["passed_m"]
            self._unseen_m += plan["unseen_m"] - self._plan["unseen_m"]
        self._plan, self._closed = plan, plan["closed"] or self._closed
        if plan["speed_m_s"] is not None:
            self._sample("plan_speed_m_s", now_ms, plan["speed_m_s"])

    def add_report(self, fields: Fields, now_ms: int) -> None:
        if self.nozzles and len(fields.get("valves", ())) == self.nozzles:
            self._add_valves(fields["valves"], now_ms)
        for name in ("speed_m_s", "heading_deg"):
            if name in fields:
                self._sample(name, now_ms, fields[name])
        for name in _HELD:
            if name in fields and fields[name] != self.held.get(name):
                self.held[name] = fields[name]
                self._sample(name, now_ms, fields[name])
        if "latitude_deg" in fields:
            place = fields["latitude_deg"], fields["longitude_deg"]
            if not self._fix or place != self._fix[1] or now_ms - self._fix[0] >= _REPEATED_FIX_MS:
                self._fix = now_ms, place
                self._sample("position", now_ms, *place)

    def has_fix(self, now_ms: int) -> bool:
        return self._fix is not None and now_ms - self._fix[0] <= MAX_SILENCE_MS

    def take(self, now_ms: int) -> Fields:
        """The record of the time since the last one."""
        self._settle_plan(now_ms)
        start_ms = self._start_ms
        record = {
            "start_ms": start_ms,
            "length_ms": now_ms - start_ms,
            "boom": self._boom,
            "planning": self._planning.take(start_ms),
            "planned": [spans.take(start_ms) for spans in self._planned],
            "closed": self._closed,
            "unseen_share": min(max(self._unseen_m / self._passed_m, 0.0), 1.0) if self._passed_m else 0.0,
            "reporting": self._reporting.take(start_ms),
            "reported": [spans.take(start_ms) for spans in self._reported],
            "samples": dict(self._samples),
        }
        self._start_ms, self._closed, self._passed_m, self._unseen_m = now_ms, None, 0.0, 0.0
        self._samples = defaultdict(list, {name: [[0, value]] for name, value in self.held.items()})
        return record

    def _settle_plan(self, now_ms: int) -> None:
        """Keeps the part of the latest plan that has been in force. The rest may yet be replaced."""
        from_ms, self._planned_to_ms = self._planned_to_ms, now_ms
        if not (plan := self._plan) or plan["closed"]:
            return
        to_ms = min(now_ms, plan["t_expires_ns"] // _NS_PER_MS)
        self._planning.add(from_ms, to_ms)
        for nozzle, open_ns, close_ns in sorted(
            zip(plan["nozzle"], plan["t_open_ns"], plan["t_close_ns"], strict=True)
        ):
            self._planned[nozzle].add(max(open_ns // _NS_PER_MS, from_ms), min(close_ns // _NS_PER_MS, to_ms))

    def _add_valves(self, valves: Sequence[bool], now_ms: int) -> None:
        """Only the next report shows that the last one held, so the time after the very last is unknown."""
        last, self._valves = self._valves, (now_ms, valves)
        if last and now_ms - last[0] <= MAX_SILENCE_MS:
            self._reporting.add(last[0], now_ms)
            for spans, was_open in zip(self._reported, last[1], strict=True):
                if was_open:
                    spans.add(last[0], now_ms)

    def _sample(self, name: str, now_ms: int, *values: float) -> None:
        samples, at_ms = self._samples[name], now_ms - self._start_ms
        if samples and samples[-1][0] // _SLOT_MS == at_ms // _SLOT_MS:
            samples.pop()
        samples.append([at_ms, *values])


def _boom(targets: Any) -> Fields:
    nozzles = targets.nozzles
    return {
        **targets.model_dump(
            include={"mode", "open_lag_s", "close_lag_s", "min_speed_m_s", "rated_bar", "antenna"}
        ),
        **{key: [getattr(each, key) for each in nozzles] for key in ("forward_m", "right_m", "width_m")},
        "rated_l_min": [each.rated_l_min or targets.rated_l_min for each in nozzles],
    }


class Recorder:
    """Records each pipeline that has nozzles; without any, the track of each pipeline that has alarms."""

    def __init__(
        self,
        pipelines: Sequence[RecordedPipeline],
        append: Callable[[str, Fields], None],
        epoch_ns: int,
        monotonic_ns: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        """`pipelines` is the daemon's own list, which a reload changes."""
        self._pipelines, self._append = pipelines, append
        self._epoch_ns, self._monotonic_ns = epoch_ns, monotonic_ns
        self._booms: dict[str, BoomRecorder] = {}
        self._histograms: dict[str, tuple[int, Fields]] = {}
        self._written: Counter[str] = Counter()

    def add_message(self, topic: str, message: Fields) -> None:
        """Takes what is published. A pipeline's `status`, which comes each second, ends its record."""
        if topic not in ("targets", "histogram", "status"):
            return
        now_ms = self._ms(self._monotonic_ns())
        if topic == "histogram":
            self._histograms[message["pipeline"]] = now_ms, message
        for pipeline in self._recorded(message["pipeline"]):
            boom = self._booms.get(pipeline.name)
            is_reloaded = boom is not None and boom.config is not pipeline.config
            if boom and (topic == "status" or is_reloaded):
                self._write(pipeline, boom, message, now_ms)
            if not boom or is_reloaded:
                self._booms[pipeline.name] = BoomRecorder(pipeline.config, pipeline.origin, now_ms)
                self._booms[pipeline.name].add_report(boom.held if boom else {}, now_ms)
            if topic == "targets":
                self._booms[pipeline.name].add_plan(message, now_ms)

    def add_report(self, t_ns: int, name: str | None, fields: Fields) -> None:
        """Takes a request on the control socket, with its monotonic time and its pipeline or None."""
        for pipeline in self._recorded(name):
            if boom := self._booms.get(pipeline.name):
                boom.add_report(fields, self._ms(t_ns))
                if boom.nozzles and (count := len(fields.get("valves", ()))) not in (0, boom.nozzles):
                    pipeline.notify(f"a report of {count} valves for {boom.nozzles} nozzles is not logged")

    def _ms(self, monotonic_ns: int) -> int:
        return (monotonic_ns + self._epoch_ns) // _NS_PER_MS

    def _recorded(self, name: str | None) -> list[RecordedPipeline]:
        booms = [each for each in self._pipelines if each.config.targets] or self._with_alarms()
        return [each for each in booms if name in (None, each.name)]

    def _with_alarms(self) -> list[RecordedPipeline]:
        return [each for each in self._pipelines if TASKS[each.config.task].alarms]

    def _write(self, pipeline: RecordedPipeline, boom: BoomRecorder, latest: Fields, now_ms: int) -> None:
        record = boom.take(now_ms)
        if not (boom.nozzles or boom.has_fix(now_ms)):
            return
        watchers = self._with_alarms() if boom.nozzles else [pipeline]
        # With two booms, a nozzle's number does not say which it is on.
        nozzles = boom.nozzles if len(self._recorded(None)) == 1 else 0
        envelope = {
            "v": VERSION,
            "pipeline": pipeline.name,
            "origin": boom.origin,
            "run_id": latest["run_id"],
            "seq": self._written[pipeline.name],
            "t_capture_ns": latest["t_publish_ns"] - record["length_ms"] * _NS_PER_MS,
            "t_publish_ns": latest["t_publish_ns"],
        }
        self._written[pipeline.name] += 1
        # A simulated or replayed spray says nothing of what a real boom did.
        sprays = [
            self._spray(each, nozzles, now_ms)
            for each in watchers
            if each.origin == "live" or boom.origin != "live"
        ]
        self._append("boom", envelope | record | {"sprays": sprays})

    def _spray(self, pipeline: RecordedPipeline, nozzles: int, now_ms: int) -> Fields:
        config = pipeline.config
        at_ms, histogram = self._histograms.get(pipeline.name, (0, {"valid": False}))
        spectrum: Mapping[str, Any] = {}
        if histogram["valid"] and now_ms - at_ms <= 1000 * (config.histogram.period_s + 2):
            spectrum = histogram[config.alarms.spectrum or ("flux" if histogram["flux"] else "spatial")] or {}
        watched_for = [name for name in ("size_class", "flow_lost") if getattr(config.alarms, name)]
        return {
            "pipeline": pipeline.name,
            "nozzle": config.nozzle if config.nozzle is not None and config.nozzle < nozzles else None,
            "watched_for": watched_for if pipeline.state == "running" else [],
            "alarms": list(pipeline.alarms),
            "dv50_um": spectrum.get("dv50_um"),
            "size_class": spectrum.get("size_class"),
        }
