"""The plants task: one row for each box that the detector finds."""

import time

import numpy as np

from edge.errors import InputError
from edge.frames import Array, Batch, Detections, Footage, Frame
from edge.settings import TaskSettings
from edge.sources.pictures import read_picture
from edge.tasks.detector.boxes import Boxes, join
from edge.tasks.detector.detector import Detector


class PlantTask:
    def __init__(self, settings: TaskSettings, footage: Footage, threads: int = 1) -> None:
        if settings.model is None:
            raise InputError("the plants task ships no model yet: give --model FILE, a YOLO detector in ONNX")
        self._settings, self._footage = settings, footage
        self._mask = None if settings.mask is None else np.atleast_3d(read_picture(settings.mask)).max(axis=2)
        self._check_size(footage.width, footage.height)
        self._detector = Detector(settings, threads, footage)
        self.backend = self._detector.backend
        self.labels = self._detector.labels
        self.stage_ns: dict[str, int] = {}

    def describe(self) -> dict[str, object]:
        return {
            "model": self._settings.model and self._settings.model.name,
            "layout": self._detector.layout,
            "backend": self.backend,
            "tiled": self._settings.tiled,
        }

    def prime(self, batch: Batch) -> None:
        self._detector.prime([self._crop(frame) for frame in batch.frames])

    def push(self, batch: Batch) -> Detections:
        start_ns = time.perf_counter_ns()
        found = self._detector.detect_all([self._crop(frame) for frame in batch.frames])
        self.stage_ns = {"detect": time.perf_counter_ns() - start_ns}
        return self._table(batch.numbers, batch.t_ns, [self._in_frame(boxes) for boxes in found])

    def flush(self) -> Detections:
        nothing = np.empty(0, np.int64)
        return self._table(nothing, nothing, [])

    def close(self) -> None:
        self._detector.close()

    def _check_size(self, width: int, height: int) -> None:
        frame = f"the {width}×{height} frame of {self._footage.name}"
        if self._mask is not None and self._mask.shape != (height, width):
            raise InputError(f"--mask {self._settings.mask}: it is not the size of {frame}")
        if self._settings.roi:
            left, top, roi_width, roi_height = self._settings.roi
            if left + roi_width > width or top + roi_height > height:
                raise InputError(f"--roi {left},{top},{roi_width},{roi_height} reaches outside {frame}")

    def _crop(self, frame: Frame) -> Frame:
        self._check_size(frame.shape[1], frame.shape[0])
        if self._settings.roi is None:
            return frame
        left, top, width, height = self._settings.roi
        return frame[top : top + height, left : left + width]

    def _in_frame(self, boxes: Boxes) -> Boxes:
        if self._settings.roi:
            boxes = boxes.moved(*self._settings.roi[:2])
        if self._mask is None:
            return boxes
        centres = np.rint((boxes.xyxy[:, :2] + boxes.xyxy[:, 2:]) / 2).astype(int)
        x, y = np.minimum(centres, np.array(self._mask.shape[::-1]) - 1).T
        return boxes.take(self._mask[y, x] > 0)

    def _table(self, numbers: Array, t_ns: Array, found: list[Boxes]) -> Detections:
        boxes = join(found)
        named = len(self.labels)
        labels = [self.labels[index] if index < named else str(index) for index in boxes.class_id.tolist()]
        columns = {
            "frame": np.repeat(numbers, [len(part) for part in found]),
            **dict(zip(("x1", "y1", "x2", "y2"), boxes.xyxy.T.copy(), strict=True)),
            "score": boxes.score,
            "class_id": boxes.class_id.astype(np.int64),
            "label": np.array(labels, str),
            "track": np.full(len(boxes), -1, np.int64),
        }
        return Detections(numbers, t_ns, columns)
