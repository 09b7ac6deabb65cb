"""What /metrics shows. Values are read from the pipelines at each scrape, so none can outlive its source."""

from collections.abc import Iterator, Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily

from edge.messages import State
from edge.records.log import RecordLog
from edge.service.supervisor.latencies import Latencies
from edge.service.supervisor.pipeline import Pipeline
from edge.service.supervisor.sensors import SensorCollector
from edge.tasks import TASKS
from edge.tasks.monitor import Sample

# name: (type, help)
_FAMILIES = {
    "edge_frames_in": ("counter", "Frames that the source gave: processed and dropped."),
    "edge_frames_processed": ("counter", "Frames measured and published."),
    "edge_frames_dropped": ("counter", "Frames not taken in time, or lost."),
    "edge_restarts": ("counter", "Restarts of the pipeline's process."),
    "edge_errors": ("counter", "Recordings and pictures that could not be measured."),
    "edge_camera_reopens": ("counter", "Times that a lost camera came back."),
    "edge_state": ("gauge", "1 for the state that the pipeline is in."),
    "edge_up": ("gauge", "1 while the pipeline is running."),
    "edge_pipeline_info": ("gauge", "The pipeline's task, origin and back end."),
    "edge_alarm_active": ("gauge", "1 while the alarm is raised."),
    "edge_valve_open": ("gauge", "The valve's state, as the controller last reported it."),
    "edge_duty": ("gauge", "The PWM duty from 0 to 1, as the controller last reported it."),
    "edge_pressure_bar": ("gauge", "The spray pressure, as the controller last reported it."),
    **{name: family for spec in TASKS.values() for name, family in spec.monitor.load().METRICS.items()},
}


class _PipelineCollector:
    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._pipelines = pipelines

    def collect(self) -> Iterator[Metric]:
        families = {name: Metric(name, text, kind) for name, (kind, text) in _FAMILIES.items()}
        for pipeline in list(self._pipelines):
            own = pipeline.task_monitor.samples(pipeline.monitor_state)
            for name, labels, value in (*_state_samples(pipeline), *own):
                suffix = "_total" if families[name].type == "counter" else ""
                families[name].add_sample(name + suffix, {"pipeline": pipeline.name, **labels}, value)
        return (family for family in families.values() if family.samples)


def _state_samples(pipeline: Pipeline) -> Iterator[Sample]:
    processed, dropped = pipeline.frames_processed, pipeline.frames_dropped
    yield "edge_frames_in", {}, processed + dropped
    yield "edge_frames_processed", {}, processed
    yield "edge_frames_dropped", {}, dropped
    yield "edge_restarts", {}, pipeline.restarts
    yield "edge_errors", {}, pipeline.errors
    yield "edge_up", {}, pipeline.state == "running"
    for state in get_args(State):
        yield "edge_state", {"state": state}, pipeline.state == state
    if pipeline.origin == "live":
        yield "edge_camera_reopens", {}, pipeline.camera_reopens
    if pipeline.backend:
        labels = {"task": pipeline.config.task, "origin": pipeline.origin, "backend": pipeline.backend}
        yield "edge_pipeline_info", labels, 1
    for alarm in TASKS[pipeline.config.task].alarms:
        yield "edge_alarm_active", {"alarm": alarm}, alarm in pipeline.alarms
    for name in ("valve_open", "duty", "pressure_bar"):
        if (value := pipeline.latest(name)) is not None:
            yield f"edge_{name}", {}, value


class Health:
    """The metrics of the daemon as a whole."""

    def __init__(self) -> None:
        self.records: RecordLog | None = None
        # Why the latest reload was refused, if it was.
        self.refusal: str | None = None

    def collect(self) -> Iterator[Metric]:
        records = self.records
        yield GaugeMetricFamily(
            "edge_log_failing", "1 while the log cannot be written.", bool(records and records.failing)
        )
        yield GaugeMetricFamily(
            "edge_reload_refused", "1 when the latest reload was refused.", bool(self.refusal)
        )


def build_registry(pipelines: Sequence[Pipeline], latencies: Latencies, health: Health) -> CollectorRegistry:
    disable_created_metrics()
    registry = CollectorRegistry()
    for collector in (
        _PipelineCollector(pipelines),
        latencies.stage,
        latencies.publish,
        health,
        SensorCollector(),
    ):
        registry.register(collector)
    return registry
