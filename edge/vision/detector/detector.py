"""A YOLO export of any supported family, from frames to boxes."""

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice

import cv2
import numpy as np

from edge.core.frames import Array, Footage, Frame
from edge.core.levels import WhiteLevel
from edge.core.settings import DetectorSettings
from edge.engines.base import Engine
from edge.engines.factory import choose_backend, is_timed, open_built_plan, open_engine
from edge.engines.faster import backend_times
from edge.engines.plan_file import is_plan
from edge.engines.tensorrt.plans import PlanConfig, open_cached_plan
from edge.errors import InputError
from edge.models import DETECTOR
from edge.sources.base import Recording
from edge.vision.detector.boxes import Boxes
from edge.vision.detector.layouts import LAYOUTS
from edge.vision.detector.letterbox import Letterbox, model_input
from edge.vision.detector.metadata import ScoreProfile, UnusableModel, parse_metadata
from edge.vision.detector.plan_check import box_metric
from edge.vision.detector.recognise import recognise
from edge.vision.detector.tiles import stitch, tile_windows

DEFAULT_MIN_SCORE = 0.25
CHECK_SAMPLES = 16
MAX_BUILD_FRAMES = 128
# INT8 is calibrated on 128 tensors of 640×640, which with their outputs still fit a small Jetson's memory.
CALIBRATION_PX = 128 * 640 * 640


class Detector:
    """`detect` is safe from many threads. `footage` gives the bit depth of 16-bit frames."""

    def __init__(self, settings: DetectorSettings, threads: int = 1, footage: Footage | None = None) -> None:
        if settings.model is None:
            raise InputError("--model is needed: give a YOLO detector exported to ONNX")
        self._path, self._settings = settings.model, settings
        self._white = WhiteLevel(footage.bit_depth, footage.stills) if footage else WhiteLevel()
        self._per_thread, self._priming = threading.local(), threading.Lock()
        self.backend = choose_backend(self._path, settings.backend, settings.precision)
        # An ONNX file with no plan yet starts on the CPU, because a build needs its layout and some frames.
        self._engine = open_built_plan(self._path, settings.backend, settings.precision) or open_engine(
            self._path, "auto" if is_plan(self._path) else "onnxruntime", threads=threads
        )
        try:
            self._inspect(self._engine)
        except BaseException:
            self._engine.close()
            raise
        self._threads = threads
        self._pool = self._new_pool()

    def prime(self, frames: Sequence[Frame] | Array) -> None:
        """Moves an ONNX model to TensorRT, unless `auto` finds the CPU faster. `frames` calibrate a plan."""
        with self._priming:
            if self._engine.backend == self.backend:
                return
            config, on_cpu = self.plan_config(frames), self._engine
            may_stay = is_timed(self._path, self._settings.backend, self._settings.precision)
            if may_stay and not backend_times(config, on_cpu).gpu_is_faster:
                self.backend = on_cpu.backend
                self._pool = self._new_pool()
            else:
                self._engine = open_cached_plan(config)
                on_cpu.close()

    def plan_config(self, frames: Sequence[Frame] | Array) -> PlanConfig:
        """How to build and check this model's plan."""
        samples = partial(self._samples, frames)
        return DETECTOR.plan_config(self._path, self._settings.precision, samples, box_metric(self._head))

    def detect(self, frame: Frame) -> Boxes:
        """Boxes by descending score."""
        return next(self.detect_each([frame]))

    def detect_each(self, frames: Sequence[Frame] | Array) -> Iterator[Boxes]:
        """Each frame's boxes in turn. Later frames are detected while the caller works on earlier ones."""
        if self._engine.backend != self.backend and len(frames):
            self.prime(frames)
        views = [self._views(frame) for frame in frames]
        every_view = [view for parts in views for view in parts]
        found = (self._pool.map if self._pool and len(every_view) > 1 else map)(
            self._detect_in_view, every_view
        )
        for frame, own in zip(frames, views, strict=True):
            parts = [next(found) for _ in own]
            yield stitch(self._windows(frame), parts) if len(parts) > 1 else parts[0]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._engine.close()

    def _new_pool(self) -> ThreadPoolExecutor | None:
        # With two frames under way, one is prepared and copied while the GPU works on the other. On the CPU,
        # a small network gains more from a core for each frame than from sharing out its layers.
        workers = 2 if self.backend == "tensorrt" else self._threads
        return ThreadPoolExecutor(workers, "detector") if workers > 1 else None

    def _inspect(self, engine: Engine) -> None:
        DETECTOR.check(self._path, engine.metadata)
        try:
            metadata = parse_metadata(engine.metadata)
            self._input = model_input(engine.inputs, metadata.size)
            probe = Letterbox(self._input, LAYOUTS[self._settings.layout or "yolov8"]).fill(_test_pattern())
            self._head = recognise(engine.run(*probe), self._input.size, metadata, self._settings.layout)
        except UnusableModel as error:
            raise InputError(f"{self._path}: {error}") from None
        if metadata.nms_iou and self._head.layout.iou:
            self._head = replace(self._head, layout=replace(self._head.layout, iou=metadata.nms_iou))
        scores = (self._settings.min_score, metadata.min_score, DEFAULT_MIN_SCORE)
        self.min_score = next(score for score in scores if score is not None)
        self.profile = metadata.profile or ScoreProfile.of(metadata.min_score or DEFAULT_MIN_SCORE)
        self.layout = self._head.layout.name
        # Empty for an end-to-end model without names, which does not show how many classes it has.
        self.labels = metadata.labels or tuple(map(str, range(self._head.classes or 0)))

    def _windows(self, frame: Frame) -> Array:
        return tile_windows(frame.shape[:2], self._input.size)

    def _views(self, frame: Frame) -> list[tuple[Frame, int]]:
        """The whole frame or its tiles, each with the white level."""
        full_scale = self.full_scale(frame)
        if not self._settings.tiled:
            return [(frame, full_scale)]
        return [
            (frame[top:bottom, left:right], full_scale) for left, top, right, bottom in self._windows(frame)
        ]

    def full_scale(self, frame: Frame) -> int:
        """The value of white."""
        return self._white.of(frame)

    def _new_letterbox(self) -> Letterbox:
        return Letterbox(self._input, self._head.layout, enlarge=not self._settings.tiled)

    def _detect_in_view(self, view: tuple[Frame, int]) -> Boxes:
        if not hasattr(self._per_thread, "letterbox"):
            self._per_thread.letterbox = self._new_letterbox()
        letterbox: Letterbox = self._per_thread.letterbox
        outputs = self._engine.run(*letterbox.fill(*view))
        return letterbox.to_frame(self._head.boxes(outputs, self.min_score))

    def _samples(self, frames: Sequence[Frame] | Array) -> list[tuple[Array, ...]]:
        views = [
            view for frame in (frames if len(frames) else [_test_pattern()]) for view in self._views(frame)
        ]
        count = CHECK_SAMPLES
        if self._settings.precision == "int8":
            count = max(count, CALIBRATION_PX // math.prod(self._input.size))
        chosen = np.random.default_rng(0).permutation(len(views))[:count]
        letterbox = self._new_letterbox()
        return [tuple(tensor.copy() for tensor in letterbox.fill(*views[index])) for index in chosen]


def plan_from_footage(settings: DetectorSettings, recordings: Sequence[Recording]) -> PlanConfig:
    """Frames are sampled from end to end of each recording, so that changes of light are covered too."""
    detector = Detector(settings, footage=recordings[0].footage if len(recordings) == 1 else None)
    detector.close()
    frames: list[Frame] = []
    for recording in recordings:
        count = max(1, MAX_BUILD_FRAMES // len(recordings))
        step = max(1, math.ceil((recording.frame_count or 0) / count))
        frames += islice(recording.frames(), 0, step * count, step)
        if recording.errors:
            raise recording.errors[0]
    return detector.plan_config(frames)


def _test_pattern() -> Frame:
    """Patches of colour, to run the model on when there is no frame."""
    patches = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    return cv2.resize(patches, (640, 640), interpolation=cv2.INTER_CUBIC)
