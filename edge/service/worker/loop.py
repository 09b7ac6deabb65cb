"""The measuring loop: batches in, reports out."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from edge.core.frames import Detections
from edge.messages import Message
from edge.service import cores
from edge.service.ipc import ReportWriter, StageTimes
from edge.service.worker.capture import Capture
from edge.service.worker.clips import ClipSaver
from edge.service.worker.preview import Preview
from edge.service.worker.rows import pack_rows
from edge.sources.files.base import FileRecording
from edge.tasks.live import Live

# A period's message may take as long as several frames, which must not wait for it.
_PERIOD_THREAD = ThreadPoolExecutor(1, "period", cores.use_any)
# On a network share, asking about a file may take longer than a frame.
_FILE_CHECK_S = 0.1
# Measuring waits once that thread is this many messages behind.
_MAX_PENDING = 20


class MeasuringLoop:
    def __init__(
        self, live: Live, reporter: ReportWriter, first_track: int, preview: Preview, clips: ClipSaver | None
    ) -> None:
        self._live, self._reporter, self._first_track = live, reporter, first_track
        self._preview, self._clips = preview, clips
        self._pending: deque[Future[None]] = deque()

    def run(
        self, capture: Capture, period_s: float, core: int | None = None, file: FileRecording | None = None
    ) -> None:
        """Measures until the capture ends. The last period is left for the caller to report or discard."""
        task = self._live.task
        period_due_s, slice_due_s = time.monotonic() + period_s, time.monotonic() + self._live.slice_s
        next_number = None
        cores.use_only(core)
        while (batch := capture.take()) is not None:
            if core is not None and next_number not in (None, batch.numbers[0]):
                # Frames were dropped, perhaps because something else wants this core.
                core = None
                cores.use_any()
            next_number = batch.numbers[-1] + 1
            taken_ns = time.monotonic_ns()
            detections = task.push(batch)
            if file:
                file.check_unchanged(_FILE_CHECK_S)
            self._report(detections, {"buffer": taken_ns - int(batch.t_ns[-1]), **task.stage_ns})
            if detections.messages:
                self._preview.send_result(batch, detections, self._live)
            if self._preview.wanted:
                self._preview.offer(batch, detections, self._live)
            if self._clips:
                self._clips.add(batch)
            if (now_s := time.monotonic()) >= period_due_s:
                self._end_period()
                period_due_s = max(period_due_s + period_s, now_s + period_s / 2)
                slice_due_s = now_s + self._live.slice_s
            elif now_s >= slice_due_s:
                self._submit(self._live.end_slice())
                slice_due_s = now_s + self._live.slice_s
        cores.use_any()
        self._wait_for_pending()
        if file:
            file.check_unchanged()
        self._report(task.flush(), {})
        if self._clips:
            self._clips.save_pending()

    def discard_period(self) -> None:
        self._live.end_slice()
        self._live.end_period()

    def report_period(self) -> None:
        self._end_period()
        self._wait_for_pending()

    def _end_period(self) -> None:
        self._submit(self._live.end_slice())
        self._submit(self._live.end_period())

    def _submit(self, make_message: Callable[[], Message] | None) -> None:
        while self._pending and (self._pending[0].done() or len(self._pending) >= _MAX_PENDING):
            self._pending.popleft().result()
        if make_message:
            self._pending.append(_PERIOD_THREAD.submit(self._send, make_message))

    def _wait_for_pending(self) -> None:
        while self._pending:
            self._pending.popleft().result()

    def _send(self, make_message: Callable[[], Message]) -> None:
        start_ns = time.monotonic_ns()
        message = make_message()
        self._reporter.send(message, StageTimes({message.topic: time.monotonic_ns() - start_ns}))

    def _report(self, detections: Detections, stage_ns: dict[str, int]) -> None:
        start_ns = time.monotonic_ns()
        rows = pack_rows(detections, self._first_track)
        times = StageTimes({**stage_ns, "pack": time.monotonic_ns() - start_ns})
        self._reporter.send(*detections.messages, *rows, times)
        self._live.add(detections)
