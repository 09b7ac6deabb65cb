"""What a worker does whatever its source: it opens the task, measures, and obeys the supervisor."""

import gc
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from edge.core.frames import Footage
from edge.errors import within_memory
from edge.service import cores, ipc
from edge.service.worker.capture import Capture
from edge.service.worker.clips import ClipSaver
from edge.service.worker.frame_reader import FrameReader
from edge.service.worker.loop import MeasuringLoop
from edge.service.worker.preview import Preview
from edge.sources.base import LiveSource, Recording
from edge.sources.files.base import FileRecording
from edge.sources.files.pictures import PictureRecording
from edge.tasks import TASKS, create_task
from edge.tasks.live import Live

# Keeps the track numbers of a restarted worker clear of those already published.
_TRACKS_PER_WORKER = 10**12


class Worker:
    def __init__(self, job: ipc.WorkerJob, reporter: ipc.ReportWriter) -> None:
        self.job, self.config, self.reporter = job, job.config, reporter
        self._live_class = TASKS[self.config.task].live.load()
        self.step, self.burst = self.config.frames_per_group, self._live_class.MIN_BURST_FRAMES
        self.interrupted = False
        self.notified: set[str] = set()
        # Tells the supervisor that a recording is still being opened.
        self.keep_alive: Callable[[], None] = lambda: None
        self._capture: Capture | None = None
        self._controlled: list[Live | LiveSource] = []
        # The lock keeps an old value from overtaking a new one.
        self._reported = {each.name: each for each in job.reported}
        self._control_lock = threading.Lock()
        self._file: FileRecording | None = None
        self._preview = Preview(reporter)
        self._clips = ClipSaver(self.config.clips, self.step, reporter) if self.config.clips else None
        threading.Thread(target=self._serve_requests, name="requests", daemon=True).start()

    @contextmanager
    def open_task(self, footage: Footage) -> Iterator[Live]:
        with closing(create_task(self.config, footage, self.job.threads)) as task:
            live = self._live_class(task, self.config, footage)
            with self.controlling(live):
                yield live

    @contextmanager
    def controlling(self, part: Live | LiveSource) -> Iterator[None]:
        """Meanwhile it is told of control requests, starting with the latest of each field."""
        with self._control_lock:
            for each in sorted(self._reported.values(), key=lambda each: each.t_ns):
                part.control(*each)
            self._controlled.append(part)
        try:
            yield
        finally:
            with self._control_lock:
                self._controlled.remove(part)

    @contextmanager
    def primed(self, recording: Recording, loop: bool, may_hold: bool) -> Iterator[tuple[FrameReader, Live]]:
        self._file = recording if isinstance(recording, FileRecording) else None
        with (
            within_memory(recording.footage.name),
            closing(self._open_reader(recording, loop, may_hold)) as reader,
        ):
            timeline, indices = reader.timeline, np.arange(len(reader.first_frames))
            footage = replace(recording.footage, lap_frames=timeline.lap and timeline.number(timeline.lap))
            with self.open_task(footage) as live:
                if isinstance(recording, PictureRecording) and footage.stills:
                    live.task.picture_of = lambda number: recording.paths[number % len(recording.paths)]
                live.task.prime(
                    timeline.batch(reader.first_frames, indices, time.monotonic_ns(), footage.frame_rate)
                )
                reader.first_frames = []
                yield reader, live

    def _open_reader(self, recording: Recording, loop: bool, may_hold: bool) -> FrameReader:
        reader = FrameReader(recording, loop, self.step, may_hold)
        if not (reader.found_repeats and self._file):
            return reader
        reader.close()
        self._file.leave_out_repeats(self.keep_alive)
        return FrameReader(recording, loop, self.step, may_hold)

    def measure(self, live: Live, capture: Capture, recording: str | None = None) -> MeasuringLoop:
        """Runs until the capture ends. `recording` names one in a watched folder, measured as one period."""
        self.notify_all(live.task.warnings)
        live.start(recording)
        first_track = self.job.earlier_workers * _TRACKS_PER_WORKER
        loop = MeasuringLoop(live, self.reporter, first_track, self._preview, self._clips)
        if self._clips:
            self._clips.begin(live.footage)
        self._capture = capture
        if self.interrupted:
            capture.stop()
        if recording:
            loop.run(capture, math.inf, file=self._file)
        else:
            loop.run(
                capture, live.period_s, cores.own_core(self.job.index, live.footage.frame_rate), self._file
            )
        self.notify_all(live.task.warnings)
        return loop

    def begin_playing(self) -> int:
        """Gives the time at which playing starts, or started before a restart."""
        signal.signal(signal.SIGTERM, self._interrupt)
        # A full collection would walk every object that the imports made, for tens of milliseconds.
        gc.collect()
        gc.freeze()
        return self.job.start_ns or time.monotonic_ns()

    def end_ns(self, start_ns: int) -> float:
        return start_ns + (self.job.duration_s or math.inf) * 1e9

    def notify_faults(self, recording: Recording) -> None:
        self.notify_all(recording.warnings)
        for error in recording.errors:
            self.notify(str(error), is_error=True)

    def notify_all(self, warnings: list[str]) -> None:
        for warning in warnings:
            self.notify(warning)

    def notify(self, text: str, is_error: bool = False) -> None:
        if text not in self.notified:
            self.notified.add(text)
            self.reporter.send(ipc.Notice(text, is_error))

    def close(self) -> None:
        if self._clips:
            self._clips.close()

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        if self._capture:
            self._capture.stop()

    def _serve_requests(self) -> None:
        for request in self.reporter.requests():
            match request:
                case ipc.SendPreview():
                    self._preview.wanted = True
                case ipc.ControlValue(name):
                    with self._control_lock:
                        self._reported[name] = request
                        for part in self._controlled:
                            part.control(*request)
                case ipc.SaveClip(alarm) if self._clips:
                    self._clips.trigger(alarm)
