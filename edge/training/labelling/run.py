"""`edge model label`: from pictures and footage to a data set."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from edge.errors import InputError
from edge.reporting.output import GuardedOutput
from edge.sources.files.discovery import FolderSearch, SearchRules, open_recordings
from edge.training.any_model import AnyModel, MaskModel
from edge.training.datasets.writers import LABEL_FORMATS
from edge.training.labelling.folder import DatasetWriter, safe_name


@dataclass(frozen=True)
class LabellingResult:
    pictures: int
    boxes: int
    warnings: list[str]
    # Inputs that were left out, or given up part of the way through.
    errors: list[str]


def label(
    model: AnyModel, inputs: Sequence[Path], out: Path, label_format: str | None, every: int
) -> LabellingResult:
    """Writes nothing if no picture gets a label; the result's errors then say why."""
    if not isinstance(model, MaskModel):
        label_format = label_format or "yolo"
    elif not model.HAS_BOXES:
        model.refuse_box_options(format=label_format)
    if label_format and label_format not in LABEL_FORMATS:
        raise InputError(f"--format {label_format}: it must be one of {', '.join(LABEL_FORMATS)}")
    search = FolderSearch(SearchRules(bool(model.settings.fps) or model.settings.frames_per_group > 1))
    recordings, errors = open_recordings(inputs, model.settings.fps, search)
    # Any other file in a data set's folder would be read as part of it, and may be a corrected label.
    with GuardedOutput(out, "model label", ["[!.]*", "[!.]*/**/[!.]*"], inputs) as output:
        folder = DatasetWriter(output, label_format)
        for recording in recordings:
            with closing(recording):
                try:
                    model.propose(recording, every, partial(folder.add, recording))
                except InputError as error:
                    errors.append(error)
            errors += recording.errors
        if not folder.entries:
            causes = list(dict.fromkeys(map(str, errors)))
            return LabellingResult(
                0, 0, [], causes or [f"{inputs[0]}: {model.path.name} finds nothing to label"]
            )
        folder.finish(f"model-labelled by {safe_name(model.path.name)} with edge {version('edge')}")
        output.commit()
    boxes = sum(len(entry.sample.boxes) for entry in folder.entries)
    return LabellingResult(
        len(folder.entries),
        boxes,
        [*(text for each in recordings for text in each.warnings), *search.passed_over.lines()],
        list(map(str, errors)),
    )
