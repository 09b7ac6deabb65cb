"""What /metrics shows. Values are read from the pipelines at each scrape, so none can outlive its source."""

import functools
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Histogram, Metric, disable_created_metrics

from edge.service.alarms.monitor import ALARMS

if TYPE_CHECKING:
    from edge.service.pipeline import Pipeline

_BUCKETS_S = (50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

# name: (type, help)
_FAMILIES = {
    "edge_frames_in": ("counter", "Frames that the source gave: processed and dropped."),
    "edge_frames_processed": ("counter", "Frames measured and published."),
    "edge_frames_dropped": ("counter", "Frames not taken in time."),
    "edge_restarts": ("counter", "Restarts of the pipeline's process."),
    "edge_errors": ("counter", "Recordings and pictures that could not be measured."),
    "edge_up": ("gauge", "1 while the pipeline is running."),
    "edge_pipeline_info": ("gauge", "The pipeline's task, origin and back end."),
    "edge_alarm_active": ("gauge", "1 while the alarm is raised."),
    "edge_valve_open": ("gauge", "The valve's state, as the controller last reported it."),
    "edge_spectrum_valid": ("gauge", "1 when the latest window can be trusted."),
    "edge_spectrum_invalid_reason": ("gauge", "Why the latest window cannot be trusted."),
    "edge_window_seconds": ("gauge", "The length of the latest window."),
    "edge_window_droplets": ("gauge", "Droplets in the latest window."),
    "edge_dv10_um": ("gauge", "The diameter under which 10% of the volume lies."),
    "edge_dv50_um": ("gauge", "The diameter under which 50% of the volume lies."),
    "edge_dv90_um": ("gauge", "The diameter under which 90% of the volume lies."),
    "edge_v100_pct": ("gauge", "The share of the volume under 100 micrometres."),
    "edge_size_class_info": ("gauge", "The spray's size class."),
}
# A histogram that is this many periods old has no successor coming.
_STALE_PERIODS = 3
_WATCHED_STALE_S = 300

_Sample = tuple[str, dict[str, str], float]


class Latencies:
    def __init__(self) -> None:
        histogram = functools.partial(Histogram, buckets=_BUCKETS_S, registry=None)
        self.stage = histogram(
            "edge_stage_seconds", "Time that a stage took for a batch.", ["pipeline", "stage"]
        )
        self.publish = histogram(
            "edge_latency_seconds",
            "From capture of a message's oldest frame to its publishing.",
            ["pipeline"],
        )
        # Looking up labels costs more than observing.
        self._stage = functools.cache(self.stage.labels)
        self._publish = functools.cache(self.publish.labels)

    def observe_stages(self, pipeline: str, stage_ns: dict[str, int]) -> None:
        for stage, elapsed_ns in stage_ns.items():
            self._stage(pipeline, stage).observe(elapsed_ns / 1e9)

    def observe_publish(self, pipeline: str, elapsed_ns: int) -> None:
        self._publish(pipeline).observe(elapsed_ns / 1e9)


class _PipelineCollector:
    def __init__(self, pipelines: Sequence["Pipeline"]) -> None:
        self._pipelines = pipelines

    def collect(self) -> Iterator[Metric]:
        families = {name: Metric(name, text, kind) for name, (kind, text) in _FAMILIES.items()}
        for pipeline in self._pipelines:
            for name, labels, value in (*_state_samples(pipeline), *_spectrum_samples(pipeline)):
                suffix = "_total" if families[name].type == "counter" else ""
                families[name].add_sample(name + suffix, {"pipeline": pipeline.name, **labels}, value)
        return (family for family in families.values() if family.samples)


def _state_samples(pipeline: "Pipeline") -> Iterator[_Sample]:
    processed, dropped = pipeline.frames_processed, pipeline.frames_dropped
    yield "edge_frames_in", {}, processed + dropped
    yield "edge_frames_processed", {}, processed
    yield "edge_frames_dropped", {}, dropped
    yield "edge_restarts", {}, pipeline.restarts
    yield "edge_errors", {}, pipeline.errors
    yield "edge_up", {}, pipeline.state == "running"
    if pipeline.backend:
        labels = {"task": pipeline.config.task, "origin": pipeline.origin, "backend": pipeline.backend}
        yield "edge_pipeline_info", labels, 1
    if pipeline.config.task == "droplets":
        for alarm in ALARMS:
            yield "edge_alarm_active", {"alarm": alarm}, alarm in pipeline.alarms.active
    if (is_open := pipeline.alarms.valve.is_open) is not None:
        yield "edge_valve_open", {}, is_open


def _spectrum_samples(pipeline: "Pipeline") -> Iterator[_Sample]:
    if pipeline.histogram is None or pipeline.state != "running":
        return
    received_s, histogram = pipeline.histogram
    config = pipeline.config
    stale_s = _WATCHED_STALE_S if config.watch else _STALE_PERIODS * max(config.histogram.period_s, 1)
    if time.monotonic() - received_s > stale_s:
        return
    yield "edge_spectrum_valid", {}, histogram["valid"]
    yield "edge_window_seconds", {}, histogram["window_s"]
    for reason in histogram["reasons"]:
        yield "edge_spectrum_invalid_reason", {"reason": reason}, 1
    for kind in ("flux", "spatial"):
        if spectrum := histogram[kind]:
            labels = {"spectrum": kind}
            yield "edge_window_droplets", labels, spectrum["droplets"]
            for figure in ("dv10_um", "dv50_um", "dv90_um", "v100_pct"):
                yield f"edge_{figure}", labels, spectrum[figure]
            yield "edge_size_class_info", {**labels, "size_class": spectrum["size_class"]}, 1


def build_registry(pipelines: Sequence["Pipeline"], latencies: Latencies) -> CollectorRegistry:
    disable_created_metrics()
    registry = CollectorRegistry()
    for collector in (_PipelineCollector(pipelines), latencies.stage, latencies.publish):
        registry.register(collector)
    return registry
