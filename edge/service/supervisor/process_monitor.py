"""Keeps a worker running for one pipeline, and restarts it when it dies or stops making progress."""

import math
import time

from edge.config import PipelineConfig
from edge.errors import EdgeError, InputError
from edge.messages import State
from edge.service import ipc
from edge.service.supervisor.pipeline import Pipeline
from edge.service.supervisor.worker_process import WorkerProcess

# The first start on a Jetson may have to build a TensorRT plan.
START_S = 3600.0
# Later starts, and opening a watched recording, find the plan cached.
_OPEN_S = 60.0
_STOP_S = 5.0
_FIRST_PAUSE_S = 0.1
_MAX_PAUSE_S = 1.0
_BAD_INPUT_PAUSE_S = 10.0
_MAX_STARTS_WITHOUT_RESULT = 5
_PROGRESS_LASTS_S = 1.0


class ProcessMonitor:
    def __init__(self, pipeline: Pipeline, duration_s: float | None) -> None:
        self.pipeline = pipeline
        self.worker: WorkerProcess | None = None
        self._duration_s = duration_s
        self._ended: ipc.Ended | None = None
        self._next_config: tuple[PipelineConfig, bool] | None = None
        self._begin()

    def _begin(self) -> None:
        self.exit_status = 0
        # Why a new config could not start. The supervisor then exits, or rolls a reload back.
        self.refusal: EdgeError | None = None
        # With no worker, when to start one. With one, when to give up on it.
        self.deadline_s = 0.0
        self._progress_until_s = time.monotonic() + START_S
        self._stop_by_s = math.inf
        self._starts_without_result = 0
        self._is_playing = False

    @property
    def done(self) -> bool:
        return self.worker is None and self.deadline_s == math.inf

    @property
    def is_settled(self) -> bool:
        """Whether it is known by now if its config works."""
        return self._next_config is None and (self.pipeline.has_run or self.done)

    @property
    def makes_progress(self) -> bool:
        return not self.done and time.monotonic() < self._progress_until_s

    def read(self) -> None:
        assert self.worker
        report = None
        for report in self.worker.reports.read():
            self.pipeline.handle(report)
            if isinstance(report, ipc.Rows | ipc.RecordingOpened | ipc.Idle):
                self._starts_without_result = 0
                self._progress_until_s = time.monotonic() + _PROGRESS_LASTS_S + self._grace_s(report)
            elif isinstance(report, ipc.Ready):
                self._is_playing = True
                self._progress_until_s = min(self._progress_until_s, time.monotonic() + _PROGRESS_LASTS_S)
            elif isinstance(report, ipc.Ended):
                self._ended = report
        if report is not None:
            self._wait(self.pipeline.config.stall_s + self._grace_s(report))
        if self.worker.reports.at_end:
            self._replace(self.worker.close())
        else:
            for request in self.pipeline.take_requests():
                self.worker.send(request)

    def check_deadline(self) -> None:
        if time.monotonic() < self.deadline_s:
            return
        if self.worker:
            self._replace("made no progress")
            return
        self._starts_without_result += 1
        self._is_playing = False
        try:
            self.worker = WorkerProcess(self.pipeline.name, self.pipeline.job(self._duration_s))
        except OSError as error:
            self._replace(f"could not be started ({error.strerror})")
        else:
            self.pipeline.pid = self.worker.process.pid
            self._wait(self._grace_s(None))

    def switch(self, config: PipelineConfig, has_run: bool = False) -> None:
        """Ends the process in good order, and starts one with this config."""
        self._next_config = (config, has_run)
        if self.done:
            self._adopt_next_config()
        else:
            self._end_process()

    def stop(self) -> None:
        self._next_config = None
        self._end_process()

    def abandon(self) -> None:
        """Stops at once, with whatever the process still holds counted as dropped."""
        self._next_config = None
        if not self.done:
            self._stop_by_s = time.monotonic()
            self._replace("was stopped")

    def _end_process(self) -> None:
        if self.done or self._stop_by_s < math.inf:
            return
        self._stop_by_s = time.monotonic() + _STOP_S
        if self.worker:
            self.worker.process.terminate()
            self.deadline_s = min(self.deadline_s, self._stop_by_s)
        else:
            self._replace("was stopped")

    def _adopt_next_config(self) -> None:
        assert self._next_config
        self.pipeline.adopt(*self._next_config)
        self._next_config = None
        self._begin()

    def _wait(self, seconds: float) -> None:
        self.deadline_s = min(time.monotonic() + seconds, self._stop_by_s)

    def _grace_s(self, report: ipc.Report | None) -> float:
        """How long the process may rightly be silent after this report."""
        ready = self.pipeline.ready
        if ready is None:
            return START_S
        if not self._is_playing or isinstance(report, ipc.RecordingOpened):
            return _OPEN_S
        # A batch may wait for both frames of a pair.
        return 2 / ready.fps if ready.fps else 0

    def _replace(self, cause: str) -> None:
        pipeline, ended = self.pipeline, self._ended
        if self.worker:
            self.worker.close()
        self.worker = self._ended = pipeline.pid = None
        is_bad_input = bool(ended and ended.exit_status == InputError.exit_status)
        # A camera is retried for ever, since someone may plug it in again.
        retries_for_ever = pipeline.has_run and pipeline.origin == "live"
        if ended and ended.error and pipeline.has_run and (retries_for_ever or not is_bad_input):
            cause, ended = f"failed ({ended.error})", None
        if ended is None:
            pipeline.lose_worker()
        if self._next_config:
            self._adopt_next_config()
        elif self._stop_by_s < math.inf:
            self._finish("stopped")
        elif ended and ended.error:
            self._fail(ended.error, ended.exit_status)
        elif ended and not ended.interrupted:
            self._finish("finished", ended.exit_status)
        elif self._starts_without_result >= _MAX_STARTS_WITHOUT_RESULT and not retries_for_ever:
            self._fail(
                f"pipeline {pipeline.name} {cause}, {_MAX_STARTS_WITHOUT_RESULT} times without a result", 1
            )
        else:
            pipeline.note_restart(cause)
            pause_s = min(
                _FIRST_PAUSE_S * 2 ** min(self._starts_without_result, _MAX_STARTS_WITHOUT_RESULT),
                _MAX_PAUSE_S,
            )
            if is_bad_input:
                # Restarting the daemon would not help, so its watchdog is kept fed.
                pause_s = _BAD_INPUT_PAUSE_S
                self._progress_until_s = time.monotonic() + pause_s + _OPEN_S
            self._wait(pause_s)

    def _fail(self, error: str, exit_status: int) -> None:
        self.pipeline.stop_cause = self.pipeline.redact(error)
        self._finish("failed", exit_status)
        if self.pipeline.has_run:
            self.pipeline.notify(error, is_error=True)
        else:
            kind = InputError if exit_status == InputError.exit_status else EdgeError
            self.refusal = kind(self.pipeline.redact(error))

    def _finish(self, state: State, exit_status: int = 0) -> None:
        self.pipeline.state, self.exit_status, self.deadline_s = state, exit_status, math.inf
