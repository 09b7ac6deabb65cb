"""The controller's side of the control socket."""

import contextlib
import math
import threading
import time
from queue import SimpleQueue
from typing import Any

from edge.client import Control
from edge.controller.config import ControllerConfig
from edge.errors import EdgeError
from edge.messages import Fields
from edge.valves import ClockOffset

_TIMEOUT_S = 0.25
_CLOCK_PERIOD_S = 0.5


def valve_fields(config: ControllerConfig, opened: set[int], nozzles: int) -> Fields:
    return {
        "valves": [nozzle in opened for nozzle in range(nozzles)] or None,
        # When all switch together, a droplets pipeline need not know which one it watches.
        "valve_open": bool(opened) if config.broadcast else None,
    }


class Reporter:
    """Sends reports and measures the daemon's clock, on a thread, since no valve may wait for an answer."""

    def __init__(self, config: ControllerConfig) -> None:
        self.clock: ClockOffset | None = None
        # When a report last reached every pipeline, and why the latest failure came.
        self.accepted_s, self.error = -math.inf, f"{config.control}: the daemon has not answered yet"
        self._pipelines = config.pipelines
        self._control = Control(config.control, _TIMEOUT_S, **config.keys)
        self._queue: SimpleQueue[tuple[float, Fields] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, **fields: Any) -> None:
        self._queue.put((time.monotonic(), fields))

    def finish(self, **fields: Any) -> None:
        """Sends a last report, and waits for its answer."""
        self._queue.put(None)
        self._thread.join()
        with self._control, contextlib.suppress(EdgeError):
            self._report(fields)

    def _run(self) -> None:
        while queued := self._queue.get():
            queued_s, fields = queued
            now_s = time.monotonic()
            # The daemon dates a report by its arrival, so a late one is worse than none.
            if now_s - queued_s > _TIMEOUT_S:
                continue
            try:
                self._report(fields)
                self.accepted_s = now_s
                if not self.clock or now_s - self.clock.measured_ns / 1e9 > _CLOCK_PERIOD_S:
                    self.clock = self._control.clock_offset()
            except EdgeError as error:
                self.error = str(error)

    def _report(self, fields: Fields) -> None:
        for pipeline in self._pipelines:
            self._control.report(pipeline, **fields)
