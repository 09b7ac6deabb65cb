"""Makes the live page's picture in the worker, when asked and off the measuring thread."""

import contextlib
import math
from concurrent.futures import ThreadPoolExecutor

import cv2

from edge.core.frames import Detections, Frame, FrameBatch
from edge.core.levels import to_8_bits
from edge.service import cores, ipc
from edge.service.worker.focus import focus_score
from edge.tasks.live import Live, Overlay

_MAX_SIDE_PX = 800


class Preview:
    def __init__(self, reporter: ipc.ReportWriter) -> None:
        self.wanted = False
        self._reporter = reporter
        # The frame whose detections are awaited: a tracker holds them back for a few frames.
        self._chosen: tuple[int, Frame] | None = None
        self._thread = ThreadPoolExecutor(1, "preview", cores.use_any)
        self._is_busy = False

    def offer(self, batch: FrameBatch, detections: Detections, live: Live) -> None:
        if self._is_busy or not live.shows_frames:
            return
        if self._chosen is None or self._chosen[0] > batch.numbers[-1]:
            self._chosen = (int(batch.numbers[0]), batch.frames[0])
        number, frame = self._chosen
        if len(detections.numbers) and detections.numbers[-1] >= number:
            self._chosen = None
            if detections.numbers[0] <= number:
                self.wanted, self._is_busy = False, True
                self._thread.submit(self._render, number, frame, detections, live)

    def send_result(self, batch: FrameBatch, detections: Detections, live: Live) -> None:
        """Sent whether or not a page is open, since one may be opened after the frame has gone."""
        if result := live.result(detections):
            number, overlay = result
            self._send(number, batch.frames[batch.numbers.tolist().index(number)], overlay)

    def _render(self, number: int, frame: Frame, detections: Detections, live: Live) -> None:
        try:
            self._send(number, frame, live.overlay(detections, number))
        finally:
            self._is_busy = False

    def _send(self, number: int, frame: Frame, overlay: Overlay) -> None:
        height, width = frame.shape[:2]
        shrink = math.ceil(max(width, height) / _MAX_SIDE_PX)
        size = (max(width // shrink, 1), max(height // shrink, 1))
        # Averaging every pixel of a large frame would take five times as long.
        samples = cv2.resize(frame, (2 * size[0], 2 * size[1])) if shrink > 2 else frame
        thumbnail = to_8_bits(cv2.resize(samples, size, interpolation=cv2.INTER_AREA))
        jpeg = cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
        fields = {"frame": number, "width": width, "height": height, "focus": focus_score(frame, thumbnail)}
        with contextlib.suppress(ConnectionError):
            self._reporter.send(ipc.PreviewFrame(jpeg, {**fields, **overlay}))
