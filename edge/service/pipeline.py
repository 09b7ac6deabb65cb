"""One named pipeline through all its restarts: its frame accounts, its alarms and its messages."""

import logging
import time
from collections import Counter, deque
from pathlib import Path

from edge.config import SIMULATOR, PipelineConfig
from edge.messages import Fields
from edge.service import link
from edge.service.alarms.monitor import AlarmMonitor
from edge.service.metrics import Latencies
from edge.service.publisher import Publisher

log = logging.getLogger("edge")

# A recording that has ended this many processes is given up.
_TRIES_A_RECORDING = 2
_NOTICES_KEPT = 10


class Pipeline:
    def __init__(self, name: str, config: PipelineConfig, publisher: Publisher, latencies: Latencies) -> None:
        self.name, self.config = name, config
        self.origin = "simulated" if config.source == SIMULATOR else "replay"
        self.state = "starting"
        self.backend: str | None = None
        self.pid: int | None = None
        self.frames_processed = self.frames_dropped = self.restarts = self.errors = 0
        self.alarms = AlarmMonitor(config.alarms, time.monotonic())
        # The latest histogram, with the time at which it came.
        self.histogram: tuple[float, Fields] | None = None
        self.ready: link.Ready | None = None
        self._publisher, self._latencies = publisher, latencies
        self._clock: link.FrameClock | None = None
        self._next_frame = 0
        self._t_capture_ns: int | None = None
        self._recording: link.Opening | None = None
        self._tries: Counter[link.Opening] = Counter()
        self._finished: set[link.Opening] = set()
        self._notices: deque[str] = deque(maxlen=_NOTICES_KEPT)

    def job(self, duration_s: float | None) -> link.Job:
        start_ns = self.ready.start_ns if self.ready else None
        finished = frozenset(self._finished)
        return link.Job(self.config, duration_s, start_ns, self._next_frame, self.restarts, finished)

    def handle(self, report: link.Report) -> None:
        match report:
            case link.Rows():
                self._publish_rows(report)
            case link.Progress(stage_ns):
                self._latencies.observe_stages(self.name, stage_ns)
            case link.Histogram(t_capture_ns, fields):
                self._publish_histogram(t_capture_ns, fields)
            case link.Ready():
                self._become_ready(report)
            case link.Opening():
                self._recording, self._next_frame = report, 0
            case link.Closed() if self._recording:
                self._finished.add(self._recording)
                self._recording = None
            case link.Notice(text, is_error):
                self.notify(text, is_error)
            case link.Ended(frames_in):
                self._drop_up_to(frames_in)

    def lose_process(self) -> None:
        """Accounts for the frames that went by while no process was measuring them."""
        if self._clock:
            self._drop_up_to(self._clock.captured(time.monotonic_ns()))
        if recording := self._recording:
            self._recording = None
            self._tries[recording] += 1
            if self._tries[recording] >= _TRIES_A_RECORDING:
                self._finished.add(recording)
                self.notify(
                    f"{recording.path}: skipped, since measuring it stops the pipeline", is_error=True
                )

    def notify(self, text: str, is_error: bool = False) -> None:
        self.errors += is_error
        self._notices.append(text)
        log.warning("%s: %s: %s", "error" if is_error else "warning", self.name, text)

    def publish_status(self) -> None:
        fields = {
            "state": self.state,
            "backend": self.backend,
            "alarms": self.alarms.active,
            "frames_in": self.frames_processed + self.frames_dropped,
            "frames_processed": self.frames_processed,
            "frames_dropped": self.frames_dropped,
            "task": self.config.task,
            "pid": self.pid,
            "restarts": self.restarts,
            "valve_open": self.alarms.valve.is_open,
            "errors": self.errors,
            "notices": list(self._notices),
        }
        self._publisher.send(
            "status", self.name, self.origin, self._t_capture_ns or time.monotonic_ns(), fields
        )

    def _become_ready(self, ready: link.Ready) -> None:
        if self.ready is None:
            log.info("%s: %s", self.name, ready.description)
        self.ready, self.backend, self.state = ready, ready.backend, "running"
        self._clock = link.FrameClock(ready.start_ns, ready.fps, ready.limit) if ready.fps else None

    def _drop_up_to(self, frame: int) -> None:
        if frame > self._next_frame:
            self.frames_dropped += frame - self._next_frame
            self._next_frame = frame

    def _publish_rows(self, rows: link.Rows) -> None:
        fields: Fields = {"first_frame": rows.first_frame, "frames": rows.frames}
        if self._recording:
            fields["recording"] = Path(self._recording.path).name
        self._publisher.send(
            "detections", self.name, self.origin, rows.t_capture_ns, fields, rows.packed, rows.columns
        )
        self._latencies.observe_publish(self.name, time.monotonic_ns() - rows.t_capture_ns)
        self._drop_up_to(rows.first_frame)
        self._next_frame += rows.frames
        self.frames_processed += rows.frames
        self._t_capture_ns = rows.t_capture_ns

    def _publish_histogram(self, t_capture_ns: int, fields: Fields) -> None:
        now_s = time.monotonic()
        self.histogram = (now_s, fields)
        self._publisher.send("histogram", self.name, self.origin, t_capture_ns, fields)
        for alarm in self.alarms.observe(fields, now_s):
            self._publisher.send("alarm", self.name, self.origin, t_capture_ns, alarm)
            change = "raised" if alarm["active"] else "cleared"
            log.warning("%s: alarm %s %s. %s", self.name, alarm["alarm"], change, alarm["text"])
