"""One interface over every kind of model, for `edge model eval` and `edge model label`.

A model's spec names its subclass as `adapter`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from edge.core.frames import Footage
from edge.core.settings import CommonSettings, DetectorSettings, option_name
from edge.engines.factory import read_metadata
from edge.errors import InputError
from edge.models import ALIASES, DETECTOR, MODELS, ModelSpec
from edge.sources.files.base import FileRecording
from edge.training.proposal import Proposal, ProposalSink, every_nth
from edge.vision.detector.boxes import Boxes
from edge.vision.detector.detector import DEFAULT_MIN_SCORE, Detector
from edge.vision.detector.metadata import UnusableModel, parse_metadata
from edge.vision.segmenter import Segmenter

if TYPE_CHECKING:  # Data sets need the train extra, and `edge model build` does not.
    from edge.training.datasets import Sample

# Average precision needs the low-scoring boxes too.
_EVALUATION_MIN_SCORE = 0.001
# In labelling, boxes down to this share of `min_score` are not written, but count as uncertainty.
_NEAR_MISS_SHARE = 0.4


class AnyModel(ABC):
    # The settings that apply to this kind of model.
    SETTINGS: ClassVar[type[CommonSettings]]

    def __init__(self, path: Path, options: dict[str, Any], threads: int) -> None:
        self.path, self.threads = path, threads
        self.settings: Any = self.SETTINGS.model_validate(options | {"model": path})

    @abstractmethod
    def propose(self, recording: FileRecording, every: int, sink: ProposalSink) -> None:
        """Gives `sink` the labels for one frame in `every`."""


class MaskModel(AnyModel):
    # Whether its proposals have boxes too, to be written in place of the masks.
    HAS_BOXES: ClassVar[bool] = False

    @abstractmethod
    def open_segmenter(self) -> Segmenter: ...

    def refuse_box_options(self, **options: object) -> None:
        for name, value in options.items():
            if value:
                raise InputError(f"{option_name(name)} is for boxes; {self.path.name} gives masks")


class BoxModel(AnyModel):
    @property
    def min_score(self) -> float:
        """The score from which a box counts."""
        return self.default_min_score() if self.settings.min_score is None else self.settings.min_score

    @abstractmethod
    def default_min_score(self) -> float: ...

    @abstractmethod
    def predict(self, samples: Sequence["Sample"]) -> tuple[list[Boxes], tuple[str, ...]]:
        """Each picture's boxes, and the model's class names."""


class DetectorModel(BoxModel):
    SETTINGS = DetectorSettings

    def default_min_score(self) -> float:
        try:
            return parse_metadata(read_metadata(self.path)).min_score or DEFAULT_MIN_SCORE
        except UnusableModel as error:
            raise InputError(f"{self.path}: {error}") from None

    def predict(self, samples: Sequence["Sample"]) -> tuple[list[Boxes], tuple[str, ...]]:
        # As stills, each 16-bit picture gets its own white level.
        with self._open(_EVALUATION_MIN_SCORE, Footage("labelled pictures", 0, 0, stills=True)) as detector:
            return [detector.detect(sample.picture()) for sample in samples], detector.labels

    def propose(self, recording: FileRecording, every: int, sink: ProposalSink) -> None:
        min_score = self.min_score
        with self._open(_NEAR_MISS_SHARE * min_score, recording.footage) as detector:
            for number, frame in every_nth(recording, every):
                boxes = detector.detect(frame)
                written = boxes.score >= min_score
                # Taking scores as probabilities, this is the expected number of boxes to delete or to draw.
                uncertainty = np.where(written, 1 - boxes.score, boxes.score).sum()
                sink(Proposal(number, frame, float(uncertainty), boxes.take(written), detector.labels))

    def _open(self, min_score: float, footage: Footage) -> "closing[Detector]":
        settings = self.settings.model_copy(update={"min_score": min_score})
        return closing(Detector(settings, self.threads, footage))


def identify(name: str, settings: DetectorSettings) -> tuple[ModelSpec, Path]:
    """The spec and the checked file of a model. `name` is a path, or the name of a shipped model."""
    shipped = (MODELS | ALIASES).get(name)
    path = shipped.path if shipped else Path(name)
    metadata = read_metadata(path)
    spec = next((spec for spec in MODELS.values() if spec.matches(metadata)), DETECTOR)
    spec.check(path, metadata)
    if spec is not DETECTOR and (settings.layout or settings.tiled):
        raise InputError(f"--layout and --tiled are for whole-frame detectors; {path.name} is a {spec.noun}")
    return spec, path


def open_model(name: str, settings: DetectorSettings, threads: int) -> AnyModel:
    """`settings` may be of any subclass. One that is set, but does not apply to the model, is refused."""
    spec, path = identify(name, settings)
    if spec.adapter is None:
        raise InputError(f"{path}: it is a {spec.noun}, which gives neither boxes nor masks")
    adapter: type[AnyModel] = spec.adapter.load()
    options = settings.model_dump(exclude_defaults=True)
    for option in options:
        if option not in adapter.SETTINGS.model_fields:
            raise InputError(f"{option_name(option)} does not apply to a {spec.noun}; leave it out")
    return adapter(path, options, threads)
