"""The plants task: a row for each plant in each frame, the ground's cover, and a plan for the nozzles."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge.calibration import load_calibration
from edge.calibration.ground import GroundPlane
from edge.core.doubts import DOUBTS
from edge.core.frames import Array, Detections, Footage, Frame, FrameBatch
from edge.errors import InputError
from edge.messages import Message
from edge.sources.files.masks import Mask
from edge.tasks.base import Task
from edge.tasks.plants.crop_fit import CropFit, Evidence
from edge.tasks.plants.finder import Found, PlantFinder
from edge.tasks.plants.odometer import VisualOdometer
from edge.tasks.plants.planner import NozzlePlanner
from edge.tasks.plants.preprocess import NEEDS_COLOUR
from edge.tasks.plants.settings import PlantSettings, TargetSettings
from edge.tasks.plants.targeting import Targeting
from edge.tasks.plants.tracker import PlantTracker
from edge.tasks.plants.view import TopView
from edge.vision.detector.boxes import Boxes, join
from edge.vision.detector.detector import Detector

# How much of a frame is taken for new ground when its motion is unknown.
_UNFOLLOWED_NEW_SHARE = 0.1
_MAX_LEAF_SHARE = 0.15


@dataclass
class FrameFigures:
    """One for each frame, in `details["figures"]`."""

    # 255 on living plants, over the region; perhaps at half size. None if the frame is unreadable.
    mask: Array | None
    cover_pct: float
    # Why the plants could not be seen, as a key of REASONS.
    unreadable: str | None
    # How far the middle of the picture has moved since the frame before. NaN if that is unknown.
    shift_px: tuple[float, float] = (math.nan, math.nan)
    # Whether the motion is unknown while plants are in view, so that they may be counted again.
    is_lost: bool = False


class PlantTask(Task):
    def __init__(
        self, settings: PlantSettings, footage: Footage, threads: int = 1, detector: Detector | None = None
    ) -> None:
        """`detector` replaces the one that the settings name."""
        super().__init__()
        self._settings, self._footage = settings, footage
        self.warnings = [f"{footage.name}: {DOUBTS[doubt]}" for doubt in footage.doubts]
        self._mask = Mask(settings.mask) if settings.mask else None
        bounds = self.bounds(footage.width, footage.height)
        plane = None
        if settings.calibration:
            calibration = load_calibration(settings.calibration)
            calibration.check_sensor(footage.width, footage.height)
            plane = GroundPlane(calibration)
        if not footage.stills:
            self._view = TopView(bounds, ~self._mask.hidden if self._mask else None, plane)
            self._odometer, self._tracker = VisualOdometer(self._view), PlantTracker(self._view.size_px)
        self._position_px: Array | None = None
        self._finder = PlantFinder(settings, footage, threads, detector)
        self._targeting: Targeting | None = None
        self._fit: CropFit | None = None
        self._adopt_model()

    def enable_targets(
        self, targets: TargetSettings, now_ns: Callable[[], int] = time.monotonic_ns
    ) -> NozzlePlanner:
        """From now on each batch gives a `targets` message. The settings must name a calibration."""
        assert self._settings.calibration
        if not self._footage.frame_rate:
            raise InputError(f"targets need a frame rate, and {self._footage.name} has none; set fps")
        self._targeting = Targeting(targets, self._settings, self._finder, self._view, now_ns)
        self._adopt_model()
        return self._targeting.planner

    @property
    def fit(self) -> tuple[Evidence, Evidence]:
        """Of a detector to the field: over all frames, and over the last few views."""
        return (self._fit.total, self._fit.recent) if self._fit else (Evidence(), Evidence())

    def describe(self) -> dict[str, object]:
        detector = self._finder.detector
        return {
            "model": self._finder.path.name,
            "layout": detector.layout if detector else None,
            "backend": self.backend,
            "tiled": self._settings.tiled,
        }

    def prime(self, batch: FrameBatch) -> None:
        regions = [self._region(frame) for frame in batch.frames]
        # Only a mono camera is refused: a colour one that starts in the dark may recover.
        if regions and regions[0].ndim == 2:
            if self._targeting and self._targeting.needs_colour:
                raise InputError(f"{self._footage.name}: {NEEDS_COLOUR}")
            if self._finder.needs_colour:
                self.warnings.append(f"{self._footage.name}: {NEEDS_COLOUR}")
        self._finder.prime(regions)
        self.backend = self._finder.backend

    def push(self, batch: FrameBatch) -> Detections:
        self._start_timing()
        regions = [self._region(frame) for frame in batch.frames]
        hidden = self._region(self._mask.hidden) if self._mask else None
        listed, tracks, figures = [], [], np.empty(len(batch), object)
        for index, found in enumerate(self._finder.find_each(regions, hidden)):
            self._lap("detect")
            if self._settings.roi:
                found = found._replace(boxes=found.boxes.moved(*self._settings.roi[:2]))
            listed.append(found.boxes.take(self._is_listed(found.boxes)))
            mask, cover_pct = found.vegetation[:2] if found.vegetation else (None, math.nan)
            figures[index] = FrameFigures(
                mask, cover_pct, found.unreadable if self._finder.needs_colour else None
            )
            if self._footage.stills:
                tracks.append(np.full(len(listed[-1]), -1))
                self._weigh_fit(found, len(listed[-1]), 1)
            else:
                number, t_ns = int(batch.numbers[index]), int(batch.t_ns[index])
                tracks.append(self._follow(found, listed[-1], figures[index], number, t_ns))
        messages: tuple[Message, ...] = ()
        if self._targeting and len(batch):
            messages = (self._targeting.planner.plan(),)
            self._lap("targets")
        table = self._table(batch.numbers, listed, tracks)
        return Detections(batch.numbers, batch.t_ns, table, {"figures": figures}, messages)

    def close(self) -> None:
        self._finder.close()

    def bounds(self, width: int, height: int) -> tuple[int, int, int, int]:
        """The left, top, width and height of what is measured in a frame of this size."""
        name = self._footage.name
        if self._mask:
            self._mask.check_size(width, height, name)
        return self._settings.region(width, height, name)

    def _adopt_model(self) -> None:
        finder = self._finder
        self.backend, self.labels = finder.backend, finder.labels
        self._fit = CropFit(finder.detector.profile) if finder.detector else None

    def _follow(self, found: Found, listed: Boxes, figures: FrameFigures, number: int, t_ns: int) -> Array:
        """The track numbers of the listed boxes. Fainter boxes go only to the planner."""
        view, is_first = self._view, self._position_px is None
        found = found._replace(picture=view.reduced(found.picture))
        picture, in_view = view.picture(found.picture), view.boxes(listed.xyxy)
        green = view.picture(found.vegetation.mask) if found.vegetation else None
        by_mask = not self._finder.detector
        on_plants = (
            view.cell_means(green) > 64 if by_mask and green is not None else view.cells_under(in_view)
        )
        motion = self._odometer.update(picture, on_plants, number)
        new_share = 1.0 if is_first else _UNFOLLOWED_NEW_SHARE
        if motion and self._position_px is not None:
            step_px = motion.position_px - self._position_px
            figures.shift_px, new_share = (
                view.frame_shift(step_px),
                min(np.abs(step_px / view.size_px).max(), 1),
            )
        figures.is_lost = not (motion or is_first) and len(listed) > 0
        self._position_px = self._odometer.position_px
        self._lap("motion")
        evidence = listed.score
        if by_mask:
            # A plant comes into view as separate leaves, which must not each be counted.
            is_small = (in_view[:, 2:] - in_view[:, :2]).max(axis=1) < _MAX_LEAF_SHARE * view.size_px.max()
            evidence = evidence * ~(is_small & view.touched_borders(listed.xyxy).any(axis=1))
        tracks = self._tracker.link(in_view, evidence, motion.position_px if motion else None, number)
        self._weigh_fit(found, len(listed), new_share)
        self._lap("link")
        if self._targeting:
            self._targeting.update(found, picture, green, motion, self.fit[1], t_ns)
            self._lap("targets")
        return tracks

    def _weigh_fit(self, found: Found, listed: int, new_share: float) -> None:
        if self._fit and found.vegetation:
            self._fit.add(found.boxes.score, listed, found.vegetation.cover_pct, new_share)

    def _region(self, frame: Frame) -> Frame:
        left, top, width, height = self.bounds(frame.shape[1], frame.shape[0])
        return frame[top : top + height, left : left + width]

    def _is_listed(self, boxes: Boxes) -> Array:
        is_confident = boxes.score >= np.float32(self._finder.listed_score)
        if self._mask is None or not self._finder.detector:
            return is_confident
        centres = np.rint((boxes.xyxy[:, :2] + boxes.xyxy[:, 2:]) / 2).astype(int)
        x, y = np.minimum(centres, np.array(self._mask.hidden.shape[::-1]) - 1).T
        return is_confident & ~self._mask.hidden[y, x]

    def _table(self, numbers: Array, found: list[Boxes], tracks: list[Array]) -> dict[str, Array]:
        boxes = join(found)
        named = len(self.labels)
        labels = [self.labels[index] if index < named else str(index) for index in boxes.class_id.tolist()]
        return {
            "frame": np.repeat(numbers, [len(part) for part in found]),
            **dict(zip(("x1", "y1", "x2", "y2"), boxes.xyxy.T.copy(), strict=True)),
            "score": boxes.score,
            "class_id": boxes.class_id.astype(np.int64),
            "label": np.array(labels, str),
            "track": np.concatenate([np.empty(0, np.int64), *tracks]),
        }
