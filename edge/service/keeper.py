"""Keeps a process running for one pipeline: restarts it on death or on lost progress."""

import math
import signal
import time

from edge.errors import EdgeError, InputError
from edge.service import link
from edge.service.child import Child
from edge.service.pipeline import Pipeline

# The first start on a Jetson may have to build a TensorRT plan.
_START_S = 1800.0
# Later starts, and opening a watched recording, find the plan cached.
_OPEN_S = 60.0
_STOP_S = 5.0
_FIRST_PAUSE_S = 0.1
_FRUITLESS_STARTS = 5


class Keeper:
    def __init__(self, pipeline: Pipeline, duration_s: float | None) -> None:
        self.pipeline = pipeline
        self.child: Child | None = None
        self.exit_status = 0
        # When to start a process if there is none, or else to give up on the one there is.
        self.deadline_s = 0.0
        self._duration_s = duration_s
        self._stop_by_s = math.inf
        self._fruitless_starts = 0
        self._ended: link.Ended | None = None

    @property
    def done(self) -> bool:
        return self.child is None and self.deadline_s == math.inf

    def read(self) -> None:
        assert self.child
        for report in self.child.inbox.read():
            self.pipeline.handle(report)
            if isinstance(report, link.Rows | link.Opening | link.Idle):
                self._fruitless_starts = 0
            elif isinstance(report, link.Ended):
                self._ended = report
            self._wait(self._patience_s(report))
        if self.child.inbox.at_end:
            code = self.child.close() or 0
            self._replace(f"died ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}")

    def check_deadline(self) -> None:
        if time.monotonic() < self.deadline_s:
            return
        if self.child:
            self._replace("made no progress")
        else:
            self.child = Child(self.pipeline.name, self.pipeline.job(self._duration_s))
            self.pipeline.pid = self.child.process.pid
            self._fruitless_starts += 1
            self._wait(_OPEN_S if self.pipeline.ready else _START_S)

    def stop(self) -> None:
        if self.done or self._stop_by_s < math.inf:
            return
        self._stop_by_s = time.monotonic() + _STOP_S
        if self.child:
            self.child.process.terminate()
            self.deadline_s = min(self.deadline_s, self._stop_by_s)
        else:
            self.abandon()

    def abandon(self) -> None:
        """Stops at once, with whatever the process still holds counted as dropped."""
        if not self.done:
            self._stop_by_s = time.monotonic()
            self._replace("was stopped")

    def _wait(self, seconds: float) -> None:
        self.deadline_s = min(time.monotonic() + seconds, self._stop_by_s)

    def _patience_s(self, report: link.Report) -> float:
        ready, stall_s = self.pipeline.ready, self.pipeline.config.stall_s
        if ready is None:
            return _START_S
        if isinstance(report, link.Opening):
            return max(stall_s, _OPEN_S)
        # A batch may wait for both frames of a pair.
        return stall_s + (2 / ready.fps if ready.fps else 0)

    def _replace(self, cause: str) -> None:
        pipeline, ended = self.pipeline, self._ended
        if self.child:
            self.child.close()
        self.child = self._ended = pipeline.pid = None
        if ended and ended.error and ended.exit_status != InputError.exit_status and pipeline.ready:
            # Not the input's fault, so another process may do better.
            cause, ended = f"failed ({ended.error})", None
        if ended is None:
            pipeline.lose_process()
        if self._stop_by_s < math.inf:
            self._finish("stopped")
        elif ended and ended.error:
            self._fail(ended.error, ended.exit_status)
        elif ended and not ended.interrupted:
            self._finish("finished", ended.exit_status)
        elif self._fruitless_starts >= _FRUITLESS_STARTS:
            self._fail(f"pipeline {pipeline.name} {cause}, {_FRUITLESS_STARTS} times without a result", 1)
        else:
            pipeline.state = "restarting"
            pipeline.restarts += 1
            pipeline.notify(f"the pipeline {cause}; restarting it")
            self._wait(_FIRST_PAUSE_S * 2**self._fruitless_starts)

    def _fail(self, error: str, exit_status: int) -> None:
        self._finish("failed", exit_status)
        if self.pipeline.ready is None:
            # It never ran, so the configuration is at fault, and the daemon does not carry on without it.
            raise (InputError if exit_status == InputError.exit_status else EdgeError)(error)
        self.pipeline.notify(error, is_error=True)

    def _finish(self, state: str, exit_status: int = 0) -> None:
        self.pipeline.state, self.exit_status, self.deadline_s = state, exit_status, math.inf
