"""The droplet task: gate, look, link, count."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from edge._native.link import Tracker
from edge._native.patches import Column
from edge.calibration import load_calibration
from edge.errors import InputError
from edge.frames import Batch, Detections, Footage, Frame
from edge.settings import TaskSettings
from edge.sources.pictures import read_picture
from edge.tasks.droplets.finders import SequenceFinder, StillFinder, alternates
from edge.tasks.droplets.found import Found
from edge.tasks.droplets.measurement import Measurement
from edge.tasks.droplets.models import open_models
from edge.tasks.droplets.network import DEFAULT_MIN_SCORE
from edge.tasks.droplets.region import Crop, choose_crop, grey
from edge.tasks.droplets.rows import RowMaker
from edge.tasks.droplets.sight import FEWEST_FRAMES, Known, Sight
from edge.tasks.droplets.spectra import Scales, measure
from edge.tasks.droplets.survey import Survey, Surveyor
from edge.tasks.droplets.tally import Tallier, Tally

_NO_FRAMES = Batch([], np.empty(0, np.int64), np.empty(0, np.int64))


class DropletTask:
    def __init__(self, settings: TaskSettings, footage: Footage, threads: int = 1) -> None:
        self._settings, self._footage = settings, footage
        calibration = self._calibration = (
            load_calibration(settings.calibration) if settings.calibration else None
        )
        self.um_per_px = settings.um_per_px or (calibration.um_per_px if calibration else None)
        step_s = settings.pairs * 1e-6 if settings.pairs else 1 / footage.fps if footage.fps else None
        self._scales = Scales(self.um_per_px, step_s, calibration.class_boundaries if calibration else None)
        self._known = Known(
            bright=None if settings.polarity == "auto" else settings.polarity == "bright",
            gamma=settings.gamma or (calibration.gamma if calibration else None) or footage.gamma,
            mask=grey(read_picture(settings.mask)) < 16 if settings.mask else None,
        )
        self._check_size(footage.width, footage.height)
        engine, self._detector = open_models(settings, footage, threads)
        self.backend = (self._detector or engine).backend
        self.surveyor = Surveyor(
            engine, DEFAULT_MIN_SCORE if settings.min_score is None else settings.min_score
        )
        self._pool = ThreadPoolExecutor(threads, "droplets") if threads > 1 else None
        tracked = bool(settings.pairs) or not footage.stills
        self._tracker = Tracker(footage.width, footage.height, bool(settings.pairs)) if tracked else None
        self._rows = RowMaker(self._tracker, self._scales, calibration)
        self._tallier = Tallier(None if settings.pairs else (footage.width * footage.height) ** 0.5)
        self._finder: SequenceFinder | StillFinder | None = None
        self.stage_ns: dict[str, int] = {}

    def prime(self, batch: Batch) -> None:
        if not len(batch):
            return
        if self._detector:
            self._detector.prime(batch.frames)
        finder = self._finder = self._sequence_finder(batch) or StillFinder(
            self._survey_still, self._crop, self._known, self._map
        )
        if self._tracker and not self._detector:
            # A rehearsal teaches the tracker the flow, and whether its links beat chance.
            found = finder.find(batch)
            rehearsal = RowMaker(self._tracker, self._scales, self._calibration)
            for _ in range(4 if self._settings.pairs else 1):
                rehearsal.add(batch, found.drops.copy(), found.per_area, last=True)
                self._tracker.restart()

    def push(self, batch: Batch) -> Detections:
        if self._finder is None:
            self.prime(batch)
        if self._finder is None or not len(batch):
            return self._give(batch)
        found = self._finder.find(batch)
        self._tallier.note(found.seen, found.size_classes)
        start_ns = time.monotonic_ns()
        detections = self._give(batch, found)
        self.stage_ns = {**found.stage_ns, "link": time.monotonic_ns() - start_ns}
        return detections

    def flush(self) -> Detections:
        return self._give(_NO_FRAMES, last=True)

    def take_tally(self) -> Tally:
        """Everything given out since the last call."""
        return self._tallier.take()

    def measure(self, tally: Tally) -> Measurement:
        return measure(tally, self._scales)

    def describe(self) -> dict[str, Any]:
        """What was learned of the rig: for stills, from one of the last pictures."""
        description: dict[str, Any] = {
            "model": self._settings.model.name if self._settings.model else "shipped"
        }
        if self._finder and self._finder.sights:
            sight = self._finder.sights[0]
            shadows = [sight.learner.shadow for sight in self._finder.sights if sight.learner.learned]
            description |= {
                "background": "running" if isinstance(self._finder, SequenceFinder) else "each picture's own",
                "polarity": "bright" if sight.bright else "dark",
                "gamma": round(sight.learner.shadow.gamma, 2),
                "gamma_source": "estimated" if self._known.gamma is None else "given",
                "full_shadow_pct_of_background": [
                    round(100 * s.full_level / max(s.background, 1), 1) for s in shadows
                ],
            }
        return description

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._detector:
            self._detector.close()
        self.surveyor.engine.close()

    def _give(self, batch: Batch, found: Found | None = None, last: bool = False) -> Detections:
        drops, per_area = (
            (found.drops, found.per_area) if found else (np.empty((0, len(Column)), np.float32), np.empty(0))
        )
        detections = self._rows.add(batch, drops, per_area, last)
        self._tallier.add(detections.columns | detections.details, len(detections.numbers))
        return detections

    def _map(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        return (self._pool.map if self._pool and len(arguments[0]) > 1 else map)(function, *arguments)

    def _sequence_finder(self, batch: Batch) -> SequenceFinder | None:
        """None where the frames have no background in common, or too few to learn it from."""
        if (
            self._detector
            or not self._tracker
            or len({(frame.shape, frame.dtype) for frame in batch.frames}) > 1
        ):
            return None
        pictures = [grey(frame) for frame in batch.frames]
        phases = 2 if self._settings.pairs or alternates(pictures) else 1
        crop = self._crop(pictures[0])
        by_phase = [
            [
                crop.of(p)
                for p, number in zip(pictures, batch.numbers, strict=True)
                if number % phases == phase
            ]
            for phase in range(phases)
        ]
        if min(map(len, by_phase)) < FEWEST_FRAMES:
            return None
        sights = [Sight(frames, crop, self._known) for frames in by_phase]
        finder = SequenceFinder(self.surveyor, sights, self._footage.fps, self._map)
        return finder if finder.fits(batch) else None

    def _survey_still(self, frame: Frame, sight: Sight) -> Callable[[], Survey]:
        if self._detector:
            from edge.tasks.droplets.boxes import survey_boxes

            return survey_boxes(self._detector, self.surveyor, frame, sight)
        return partial(self.surveyor.survey, [grey(sight.crop.of(frame))], [sight])

    def _crop(self, picture: Frame) -> Crop:
        self._check_size(picture.shape[1], picture.shape[0])
        return choose_crop(picture, self._settings, self._footage.name)

    def _check_size(self, width: int, height: int) -> None:
        if self._calibration:
            self._calibration.check_sensor(width, height)
        mask = self._known.mask
        if mask is not None and mask.shape != (height, width):
            raise InputError(
                f"{self._settings.mask}: the mask is {mask.shape[1]}x{mask.shape[0]}, "
                f"but the frames of {self._footage.name} are {width}x{height}"
            )
        if mask is not None and mask.all():
            raise InputError(f"{self._settings.mask}: the mask is all black, which leaves nothing to measure")
