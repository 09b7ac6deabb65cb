"""The wetting task: one row for each frame, with its wet area."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from edge.calibration import load_calibration
from edge.core.frames import Array, Detections, Footage, Frame, FrameBatch
from edge.core.levels import WhiteLevel, to_bgr8
from edge.errors import InputError
from edge.tasks.base import Task
from edge.tasks.wetting.first_frame import dry_reference
from edge.tasks.wetting.publisher import WettingPublisher
from edge.tasks.wetting.reference import Box, Reference, overview_of
from edge.tasks.wetting.segment import Patch, WetSegmenter, painted
from edge.tasks.wetting.series import WettingSeries
from edge.tasks.wetting.settings import WettingSettings
from edge.tasks.wetting.shadows import ShadowFilter

_MIN_SIDE_PX = 16
# About how many pixels of a large, deep frame set its white level.
_WHITE_SAMPLE_PX = 100_000
# After this many frames in a row that match no reference, a new one is taken.
_MAX_UNMATCHED_FRAMES = 15
# Of the frames looked ahead at, the last so many show what was wet in the first.
_REFERENCE_FRAMES = 3
# Live, there are no later frames to show whether the first was wet. So its reference is rebuilt, up to this
# many times, whenever the wet area has grown by this factor.
_MAX_REBUILDS, _REBUILD_GROWTH = 4, 1.5


class WettingTask(Task):
    def __init__(self, settings: WettingSettings, footage: Footage, threads: int = 1) -> None:
        super().__init__()
        self._settings, self._footage = settings, footage
        self._calibration = load_calibration(settings.calibration) if settings.calibration else None
        self.um_per_px = settings.um_per_px or (self._calibration.um_per_px if self._calibration else None)
        self._view(footage.width, footage.height)
        self._segmenter = WetSegmenter(settings, threads)
        self.backend = self._segmenter.backend
        self._units = WettingSeries(footage, self.um_per_px)
        self._publisher = WettingPublisher(footage, self.um_per_px)
        self._white_level, self._white = WhiteLevel(stills=footage.stills), 255
        self._later: Sequence[Frame] = ()
        # The first reference, and the latest one if the view has changed since.
        self._references: list[Reference] = []
        self._unmatched = 0
        self._wet: Array | None = None
        self._shadows: ShadowFilter | None = None
        self._first: Array | None = None
        self._rebuilds = 0
        self._rebuilt_at_px = math.nan

    def describe(self) -> dict[str, object]:
        seen = self._references[0].is_whole if self._references else None
        return {
            "model": self._settings.model.name if self._settings.model else "shipped",
            "backend": self.backend,
            "reference": {None: "none", True: "dry leaf", False: "partly hidden by the drop"}[seen],
        }

    def look_ahead(self, frames: Sequence[Frame]) -> None:
        """Before priming: frames from across a recording, in order, which show what is wet in the first."""
        self._later = frames

    def prime(self, batch: FrameBatch) -> None:
        if self._segmenter.uses_reference and not self._footage.stills:
            frames = [batch.frames[0], *(self._later or batch.frames[-1:])]
            # The brightest frame sets white first, so that all are on one scale.
            for frame in frames:
                self._white_of(self._view(*frame.shape[1::-1]).of(frame))
            first, *later = map(self._picture, frames)
            self._references = [dry_reference(self._segmenter, first, later[-_REFERENCE_FRAMES:])]
            self._first = None if self._later else first.copy()
            self._shadows = self._shadow_filter(first, later)
        self._later = ()

    def push(self, batch: FrameBatch) -> Detections:
        self._start_timing()
        count, times = len(batch), batch.times
        area_px, doubtful_px, patches = np.full(count, math.nan), np.zeros(count), np.empty(count, object)
        at_border, view_changed = np.zeros((2, count), bool)
        messages = []
        for row, frame in enumerate(batch.frames):
            picture = self._picture(frame)
            found, view_changed[row] = self._find(picture)
            if (
                found is not None
                and not view_changed[row]
                and self._rebuild_reference(picture, found, times[row])
            ):
                found, view_changed[row] = self._find(picture)
            if found is not None:
                if self._shadows:
                    found, doubtful_px[row] = self._shadows.apply(found)
                view = self._view(*frame.shape[1::-1])
                patches[row] = [patch.moved(view.left, view.top) for patch in found]
                area_px[row] = sum(map(self._area_px, patches[row]))
                if self._footage.stills and any(patch.plain.any() for patch in found):
                    doubtful_px[row] = area_px[row]
                at_border[row] = any(patch.touches(view) for patch in patches[row])
            values = (
                batch.numbers[row],
                times[row],
                batch.t_ns[row],
                area_px[row],
                at_border[row],
                view_changed[row],
                doubtful_px[row],
            )
            messages += self._publisher.add(*(value.item() for value in values))
        columns = {
            "frame": batch.numbers,
            "t_s": times * self._units.s_per_frame,
            "area_px": area_px,
            "area_mm2": area_px * self._units.mm2_per_px,
        }
        details = {
            "time": times,
            "patches": patches,
            "at_border": at_border,
            "view_changed": view_changed,
            "doubtful_px": doubtful_px,
        }
        return Detections(batch.numbers, batch.t_ns, columns, details, tuple(messages))

    def flush(self) -> Detections:
        return replace(super().flush(), messages=tuple(self._publisher.flush()))

    def close(self) -> None:
        self._segmenter.close()

    def _find(self, picture: Array) -> tuple[list[Patch] | None, bool]:
        """The wet patches, or None while the leaf is hidden; and whether the view has changed."""
        if self._footage.stills:
            return self._find_in_still(picture), False
        overview = overview_of(picture)
        reference = next((each for each in self._references if each.match(overview, self._wet)), None)
        if self._references and not reference:
            self._unmatched += 1
            if self._unmatched < _MAX_UNMATCHED_FRAMES:
                self._lap("align")
                return None, False
            reference = dry_reference(self._segmenter, picture, ())
            self._references[1:] = [reference]
        self._unmatched = 0
        self._lap("align")
        patches = self._segmenter.find(picture, reference, overview)
        self._wet = painted(patches, picture.shape[:2], overview.shape[:2])
        self._lap("segment")
        return patches, reference in self._references[1:]

    def _find_in_still(self, picture: Array) -> list[Patch]:
        segmenter = self._segmenter
        if segmenter.uses_reference and not segmenter.searches_stills:
            # A model of version 1 outlines a drop best against the leaf filled in under it.
            patches = segmenter.find(picture, dry_reference(segmenter, picture, ()))
        else:
            patches = segmenter.find_in_still(picture)
        self._lap("segment")
        return patches

    def _shadow_filter(self, first: Array, later: list[Array]) -> ShadowFilter:
        shadows, reference = ShadowFilter(first), Reference(self._references[0].picture)
        if self._later:
            matched = (each for each in (first, *later) if reference.match(overview_of(each)))
            shadows.foresee([self._segmenter.find(each, reference) for each in matched])
        elif not reference.is_whole:
            shadows.start_with(self._segmenter.find(first, reference))
        return shadows

    def _rebuild_reference(self, picture: Array, found: list[Patch], time: float) -> bool:
        """Rebuilds the first frame's reference if the wet area has grown enough. True if it did."""
        area_px = sum(map(self._area_px, found))
        if math.isnan(self._rebuilt_at_px):
            self._rebuilt_at_px = area_px
        if self._first is None or area_px <= _REBUILD_GROWTH * self._rebuilt_at_px:
            return False
        old = self._references[0]
        self._references[0] = dry_reference(self._segmenter, self._first, [picture], old).take_motion_of(old)
        if self._references[0].is_whole and not old.is_whole:
            self._publisher.was_dry_until(float(time))
        self._rebuilds, self._rebuilt_at_px = self._rebuilds + 1, area_px
        if self._rebuilds == _MAX_REBUILDS:
            self._first = None
        return True

    def _view(self, width: int, height: int) -> Box:
        name = self._footage.name
        if self._calibration:
            self._calibration.check_sensor(width, height)
        if min(width, height) < _MIN_SIDE_PX:
            raise InputError(
                f"{name}: frames of {width}x{height} are too small; each side needs {_MIN_SIDE_PX} px"
            )
        left, top, roi_width, roi_height = self._settings.region(width, height, name)
        return Box(left, top, left + roi_width, top + roi_height)

    def _picture(self, frame: Frame) -> Array:
        picture = self._view(*frame.shape[1::-1]).of(frame)
        white = self._white_of(picture)
        if self._references and white != self._white:
            # Otherwise the new scale would look like a change of scene.
            for reference in self._references:
                reference.rescale(self._white / white)
            if self._first is not None:
                self._first = cv2.convertScaleAbs(self._first, alpha=self._white / white)
        self._white = white
        return to_bgr8(picture, white)

    def _white_of(self, picture: Frame) -> int:
        """Glints are left to clip: making room for them would leave a dim leaf too few levels."""
        if picture.dtype != np.uint8:
            step = max(math.isqrt(picture.shape[0] * picture.shape[1] // _WHITE_SAMPLE_PX), 4)
            sample = picture[::step, ::step]
            picture = sample.clip(max=min(2 * int(np.quantile(sample, 0.99)), int(sample.max())))
        return self._white_level.of(picture)

    def _area_px(self, patch: Patch) -> float:
        cover = patch.cover
        if self._calibration and self._calibration.lens:
            x, y = patch.in_frame(np.indices(cover.shape[::-1]).T).T
            cover = cover * self._calibration.undistort(x, y)[2].T ** 2
        return float(cover.sum() * patch.cell_px.prod())
