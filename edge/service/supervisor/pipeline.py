"""One named pipeline through all its restarts: its frame counts, its alarms and its messages."""

import contextlib
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edge.config import PipelineConfig
from edge.core.camera_settings import redact
from edge.core.pipeline_settings import SIMULATOR
from edge.errors import InputError
from edge.messages import ALARM_TEXTS_TOPIC, Fields, Message, Origin, State, Status, alarm_event
from edge.service import ipc
from edge.service.supervisor.latencies import Latencies
from edge.service.supervisor.publisher import Publisher
from edge.tasks import TASKS
from edge.tasks.monitor import Monitor, PipelineState, unwatched_alarm

log = logging.getLogger("edge")

# A watched recording that has crashed this many workers is skipped.
_MAX_TRIES_PER_RECORDING = 2
_NOTICES_KEPT = 10
# A fault that comes again and again is logged this often.
_REPEAT_S = 60.0
# The shortest time between previews, however many pages are open.
_PREVIEW_PERIOD_S = 0.2
# Control values wait for the worker's next report. Past what its socket holds, the latest of each do.
_MAX_WAITING_CONTROLS = 200


def file_stamps(config: PipelineConfig) -> dict[Path, int]:
    """When the files that a config names were saved, so that a reload takes up a new calibration."""
    stamps = {}
    for path in config.input_files():
        with contextlib.suppress(OSError):
            stamps[path] = path.stat().st_mtime_ns
    return stamps


def open_monitor(config: PipelineConfig) -> Monitor:
    return TASKS[config.task].monitor.load()(config)


class Pipeline:
    def __init__(self, name: str, config: PipelineConfig, publisher: Publisher, latencies: Latencies) -> None:
        self.name = name
        self.pid: int | None = None
        self.index, self.threads = 0, 1
        self.published_state: str | None = None
        self.frames_processed = self.frames_dropped = self.restarts = self.errors = self.camera_reopens = 0
        self.task_monitor = open_monitor(config)
        # The text of each raised alarm, by its name. Other threads read it, so it is replaced, never changed.
        self.alarms: dict[str, str] = {}
        # The latest of each field of the control socket, by its name. It too is replaced, never changed.
        self.reported: dict[str, ipc.ControlValue] = {}
        self.notices: deque[str] = deque(maxlen=_NOTICES_KEPT)
        self.preview_wanted = False
        self._publisher, self._latencies = publisher, latencies
        self._workers = 0
        self._t_capture_ns: int | None = None
        self._tries: Counter[ipc.RecordingOpened] = Counter()
        self._finished: set[ipc.RecordingOpened] = set()
        self._logged: deque[tuple[str, float]] = deque(maxlen=_NOTICES_KEPT)
        # Only the latest of each name is sent.
        self._requests: dict[str, ipc.Request] = {}
        self._controls: list[ipc.ControlValue] = []
        self._preview_asked_s = -math.inf
        self._begin(config, has_run=False)

    def _begin(self, config: PipelineConfig, has_run: bool) -> None:
        self.config, self.file_stamps = config, file_stamps(config)
        self.origin: Origin = (
            "live" if config.has_camera else "simulated" if config.source == SIMULATOR else "replay"
        )
        self.state: State = "starting"
        # It has run with this config, or got as far as waiting for its camera.
        self.has_run = has_run
        self.backend: str | None = None
        self.camera_fault: str | None = None
        self.ready: ipc.Ready | None = None
        # The latest, with the time at which it came.
        self.preview: tuple[float, ipc.PreviewFrame] | None = None
        # The latest that carries its own figures.
        self.result: tuple[float, ipc.PreviewFrame] | None = None
        # Why it failed, or last had to restart.
        self.stop_cause = ""
        self._clock: ipc.FrameClock | None = None
        self._next_frame = 0
        self._latest_frame: tuple[int, int] | None = None
        self._recording: ipc.RecordingOpened | None = None

    def adopt(self, config: PipelineConfig, has_run: bool) -> None:
        """Totals, `seq`, the valve and the alarms carry on. Frames are numbered from 0 again."""
        try:
            if config.task == self.config.task:
                self._publish(self.task_monitor.reconfigure(config))
            else:
                self._replace_monitor(open_monitor(config))
        except InputError as error:
            self.notify(f"{error}; the alarms keep their limits", is_error=True)
        self._begin(config, has_run)

    def _replace_monitor(self, monitor: Monitor) -> None:
        self._publish([Message("alarm", time.monotonic_ns(), unwatched_alarm(name)) for name in self.alarms])
        self.task_monitor = monitor

    @property
    def monitor_state(self) -> PipelineState:
        ready = self.ready
        fps = (ready.fps or ready.camera_fps) if ready else None
        is_closed = self.latest("valve_open") is False or self.latest("duty") == 0
        return PipelineState(self.state == "running", fps, self.state == "finished", is_closed)

    def latest(self, name: str) -> Any:
        """A field of the control socket as it was last reported, or None."""
        return report.value if (report := self.reported.get(name)) else None

    def control(self, fields: Fields, t_ns: int) -> None:
        """Takes a request on the control socket."""
        if (valves := fields.get("valves")) and (nozzle := self.config.watched_nozzle) is not None:
            if nozzle < len(valves):
                fields = {"valve_open": valves[nozzle]} | fields
            else:
                self.notify(
                    f"a report of {len(valves)} valves has none for nozzle {nozzle}; they count from 0"
                )
        values = {name: ipc.ControlValue(name, value, t_ns) for name, value in fields.items()}
        self.reported = self.reported | values
        self._controls += values.values()
        if len(self._controls) > _MAX_WAITING_CONTROLS:
            self._controls = list(self.reported.values())

    def job(self, duration_s: float | None) -> ipc.WorkerJob:
        self._workers += 1
        self._controls.clear()
        return ipc.WorkerJob(
            self.config,
            duration_s,
            self.ready.start_ns if self.ready else None,
            self._next_frame,
            self._workers - 1,
            frozenset(self._finished),
            self._latest_frame,
            self.ready.camera_fps if self.ready else None,
            self.has_run,
            index=self.index,
            threads=self.threads,
            reported=tuple(self.reported.values()),
        )

    def take_requests(self) -> list[ipc.Request]:
        """What its worker is to be sent."""
        requests, self._requests = [*self._controls, *self._requests.values()], {}
        self._controls.clear()
        if self.preview_wanted and (now_s := time.monotonic()) > self._preview_asked_s + _PREVIEW_PERIOD_S:
            self.preview_wanted, self._preview_asked_s = False, now_s
            requests.append(ipc.SendPreview())
        return requests

    def handle(self, report: ipc.Report) -> None:
        match report:
            case ipc.Rows():
                self._publish_rows(report)
            case ipc.StageTimes(stage_ns):
                self._latencies.observe_stages(self.name, stage_ns)
            case Message():
                self._publish(self.task_monitor.receive(report, self._publisher.epoch_ns))
            case ipc.Ready():
                self._become_ready(report)
            case ipc.CameraLost(fault):
                self._lose_camera(fault)
            case ipc.PreviewFrame(fields={"panel": _}):
                self.result = (time.monotonic(), report)
            case ipc.PreviewFrame():
                self.preview = (time.monotonic(), report)
            case ipc.RecordingOpened():
                self._recording, self._next_frame, self.preview = report, 0, None
            case ipc.RecordingClosed() if self._recording:
                self._finished.add(self._recording)
                self._recording = None
            case ipc.Notice(text, is_error):
                self.notify(text, is_error)
            case ipc.Ended(frames_in) | ipc.Idle(frames_in):
                self._drop_up_to(frames_in)

    def lose_worker(self) -> None:
        """Accounts for the frames that went by while no worker was measuring them."""
        if self._clock:
            self._drop_up_to(self._clock.captured(time.monotonic_ns()))
        if recording := self._recording:
            self._recording = None
            self._tries[recording] += 1
            if self._tries[recording] >= _MAX_TRIES_PER_RECORDING:
                self._finished.add(recording)
                self.notify(
                    f"{recording.path}: skipped, since measuring it stops the pipeline", is_error=True
                )

    def note_restart(self, cause: str) -> None:
        self.state, self.stop_cause = "restarting", self.redact(f"The pipeline {cause}.")
        self.restarts += 1
        self.task_monitor.interrupt()
        self.notify(f"the pipeline {cause}; restarting it")
        self.publish_status()

    def redact(self, text: str) -> str:
        return redact(text, self.config.source or "")

    def notify(self, text: str, is_error: bool = False) -> None:
        text, now_s = self.redact(text), time.monotonic()
        self.errors += is_error
        if not any(text == logged and now_s - at_s < _REPEAT_S for logged, at_s in self._logged):
            self._logged.append((text, now_s))
            self.notices.append(text)
            log.warning("%s: %s: %s", "error" if is_error else "warning", self.name, text)

    def status(self) -> Status:
        processed, dropped, alarms = self.frames_processed, self.frames_dropped, self.alarms
        return {
            "state": self.state,
            "backend": self.backend,
            "alarms": list(alarms),
            "alarm_texts": list(alarms.values()),
            "frames_in": processed + dropped,
            "frames_processed": processed,
            "frames_dropped": dropped,
            "task": self.config.task,
            "pid": self.pid,
            "restarts": self.restarts,
            "camera_fault": self.camera_fault,
            "camera_reopens": self.camera_reopens,
            "valve_open": self.latest("valve_open"),
            "valves": self.latest("valves"),
            "duty": self.latest("duty"),
            "pressure_bar": self.latest("pressure_bar"),
            "errors": self.errors,
            "notices": list(self.notices),
        }

    def publish_status(self) -> None:
        self.published_state = self.state
        t_capture_ns = self._t_capture_ns or time.monotonic_ns()
        self._publisher.send("status", self.name, self.origin, t_capture_ns, self.status())

    def _become_ready(self, ready: ipc.Ready) -> None:
        was_lost, self.camera_fault = self.camera_fault is not None, None
        if self.ready is None:
            log.info("%s: %s, on %s", self.name, self.redact(ready.description), ready.backend)
        elif was_lost:
            self.camera_reopens += 1
            self.notify("the camera is back")
        self.ready, self.backend, self.state, self.has_run = ready, ready.backend, "running", True
        self._clock = ipc.FrameClock(ready.start_ns, ready.fps, ready.limit) if ready.fps else None
        if was_lost:
            self.publish_status()

    def _lose_camera(self, fault: str) -> None:
        self.state, self.camera_fault, self.has_run = "waiting", self.redact(fault), True
        self.preview = None
        self.task_monitor.interrupt()
        self.notify(f"{fault}; waiting for the camera")
        self.publish_status()

    def _drop_up_to(self, frame: int) -> None:
        if frame > self._next_frame:
            self.frames_dropped += frame - self._next_frame
            self._next_frame = frame

    def _publish_rows(self, rows: ipc.Rows) -> None:
        fields: Fields = {"first_frame": rows.first_frame, "frames": rows.frames}
        if self._recording:
            fields["recording"] = self._recording.path
        self._publisher.send(
            "detections", self.name, self.origin, rows.t_capture_ns, fields, rows.packed, rows.columns
        )
        self._latencies.observe_publish(self.name, time.monotonic_ns() - rows.t_capture_ns)
        self._drop_up_to(rows.first_frame)
        self._next_frame += rows.frames
        self.frames_processed += rows.frames
        self._t_capture_ns = rows.t_capture_ns
        self._latest_frame = (rows.first_frame, rows.t_capture_ns)

    def _publish(self, messages: Sequence[Message]) -> None:
        for topic, t_capture_ns, fields in messages:
            if topic == ALARM_TEXTS_TOPIC:
                self.alarms = dict(fields)
                continue
            self._publisher.send(topic, self.name, self.origin, t_capture_ns, fields)
            if topic == "alarm":
                self._note_alarm(fields)

    def _note_alarm(self, alarm: Mapping[str, Any]) -> None:
        name, text, event = alarm["alarm"], alarm["text"], alarm_event(alarm)
        others = {other: its_text for other, its_text in self.alarms.items() if other != name}
        self.alarms = self.alarms | {name: text} if alarm["active"] else others
        if event == "raised" and self.config.clips:
            self._requests[name] = ipc.SaveClip(name)
        log.warning("%s: alarm %s %s. %s", self.name, name, event, text)
