"""Runs the task's models: the vegetation model, and beside it any detector."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edge.core.frames import Array, Footage, Frame
from edge.core.levels import WhiteLevel, to_8_bits
from edge.engines.factory import read_metadata
from edge.errors import InputError
from edge.models import DETECTOR, VEGETATION
from edge.tasks.plants.preprocess import is_usable, stretch_contrast, unreadable
from edge.tasks.plants.settings import PlantSettings
from edge.tasks.plants.vegetation import LABEL, Vegetation, VegetationFinder
from edge.vision.detector.boxes import NO_BOXES, Boxes
from edge.vision.detector.detector import Detector


class Found(NamedTuple):
    # The region in 8 bits, as the detector saw it; perhaps halved.
    picture: Array
    # The detector's, down to its faintest candidates; or without one, the vegetation's.
    boxes: Boxes
    # None where the picture cannot show it, for the reason that follows.
    vegetation: Vegetation | None
    unreadable: str | None
    # False where stretching has not made it fit for the strawberry detector.
    is_usable: bool


class PlantFinder:
    def __init__(
        self, settings: PlantSettings, footage: Footage, threads: int, detector: Detector | None = None
    ) -> None:
        """`detector` replaces the one that the settings name."""
        self._settings, self._footage, self._threads = settings, footage, threads
        self._white = WhiteLevel(footage.bit_depth, footage.stills)
        self.path = _shipped_or_file(settings.model)
        self.detector: Detector | None = None
        self.listed_score = 0.0
        own: dict[str, object] = {"model": self.path}
        if detector or not VEGETATION.matches(read_metadata(self.path)):
            self.use_detector(self.path, detector)
            # These are the detector's.
            own = {"model": None, "min_score": None, "precision": "fp32"}
        elif settings.layout:
            raise InputError("--layout is for a detector; name one with --model, or leave it out")
        self._vegetation = VegetationFinder(settings.model_copy(update=own), threads)

    def use_detector(self, path: Path, given: Detector | None = None) -> None:
        settings = self._settings.model_copy(update={"model": path})
        self.path, self.detector = path, given or Detector(settings, self._threads, self._footage)
        self.listed_score = self.detector.min_score
        self.detector.min_score = min(self.listed_score, self.detector.profile.candidate_score)
        self._is_strawberry = path.resolve() == DETECTOR.path.resolve()

    @property
    def stretches_contrast(self) -> bool:
        """The strawberry detector was trained on stretched pictures."""
        return bool(self.detector) and self._is_strawberry

    @property
    def needs_colour(self) -> bool:
        return not self.detector or self._is_strawberry

    @property
    def backend(self) -> str:
        return (self.detector or self._vegetation).backend

    @property
    def labels(self) -> tuple[str, ...]:
        return self.detector.labels if self.detector else (LABEL,)

    def prime(self, regions: Sequence[Frame]) -> None:
        if self.detector:
            self.detector.prime(list(map(self._for_detector, regions)))

    def find_each(self, regions: Sequence[Frame], hidden: Array | None) -> Iterator[Found]:
        """`hidden` marks the pixels of a region that are not ground."""
        shown = list(map(self._for_detector, regions))
        detected = iter(self.detector.detect_each(shown)) if self.detector else None
        for region, picture in zip(regions, shown, strict=True):
            white = self._white.of(region)
            plain = to_8_bits(region, white)
            reason = unreadable(plain)
            vegetation = None if reason else self._vegetation.find(plain, hidden)
            boxes = next(detected) if detected else vegetation.boxes if vegetation else NO_BOXES
            is_fit = not self.stretches_contrast or is_usable(picture)
            if picture is region:
                picture = vegetation.picture if vegetation else plain
            yield Found(picture, boxes, vegetation, reason, is_fit)

    def close(self) -> None:
        self._vegetation.close()
        if self.detector:
            self.detector.close()

    def _for_detector(self, region: Frame) -> Frame:
        return stretch_contrast(region, self._white.of(region)) if self.stretches_contrast else region


def _shipped_or_file(model: Path | None) -> Path:
    """A config's folder has been put before a name, so only the last part is compared."""
    for spec in (VEGETATION, DETECTOR):
        if model is None or (model.name == spec.name and not model.is_file()):
            return spec.path
    assert model
    return model
