"""Gathers proposals into a new data set, with a list of what to correct first."""

import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.core.frames import Array
from edge.reporting.output import Output
from edge.reporting.table import text_column
from edge.sources.files.base import FileRecording
from edge.sources.files.decoding import HEIF_SUFFIXES, PDF_SUFFIX, decode_stored
from edge.sources.files.pictures import PictureRecording
from edge.training.datasets import Sample
from edge.training.datasets.dataset import MODEL_LABELLED_FILE
from edge.training.datasets.writers import LABEL_FORMATS
from edge.training.proposal import Proposal

REVIEW_FILE = "review.csv"
# What a label file, or a tool on another system, could not hold in a picture's name.
_UNSAFE = re.compile(r"[\x00-\x1f\udc80-\udcff\\:]|^[.\s]|\s$")
_NOTICE = """# Model-labelled

{credit}

Expect missed, false and loose labels until someone has been through them.
`review.csv` lists the pictures in the order to correct them: least certain first.
"""


@dataclass(frozen=True)
class _ReviewRow:
    sample: Sample
    source: str
    frame_number: int
    uncertainty: float


class DatasetWriter:
    def __init__(self, output: Output, label_format: str | None) -> None:
        """With no format, the labels are masks."""
        self._output = output
        self._format = LABEL_FORMATS[label_format] if label_format else None
        self._names: tuple[str, ...] = ()
        self.entries: list[_ReviewRow] = []
        # Label files are named by stem alone, and classes.txt lies among them.
        self._stems = Counter({"classes": 1})

    def add(self, recording: FileRecording, proposal: Proposal) -> None:
        number, self._names = proposal.frame_number, proposal.class_names
        file = recording.paths[number] if isinstance(recording, PictureRecording) else None
        stem = file.stem if file else f"{Path(recording.footage.name).stem}_{number:06}"
        stem = self._unique_stem(stem + proposal.crop_suffix)
        folder = self._format.picture_folder if self._format else "images"
        if file and not proposal.crop_suffix and _is_portable(file):
            name = f"{folder}/{stem}{file.suffix}"
            shutil.copyfile(file, self._output.stage(name))
        else:
            name = f"{folder}/{stem}.png"
            self._write_png(name, proposal.picture)
        if proposal.mask is not None and not self._format:
            self._write_png(f"masks/{stem}.png", proposal.mask)
        height, width = proposal.picture.shape[:2]
        corners = proposal.boxes.moved(0.5, 0.5).xyxy.clip(0, [width, height] * 2)
        has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
        sample = Sample(Path(name), width, height, corners[has_area], proposal.boxes.class_id[has_area])
        self.entries.append(_ReviewRow(sample, recording.frame_name(number), number, proposal.uncertainty))

    def finish(self, credit: str) -> None:
        self.entries.sort(key=lambda entry: -entry.uncertainty)
        samples = [entry.sample for entry in self.entries]
        # An end-to-end model may name none of its classes.
        classes = max(len(self._names), *(int(sample.class_ids.max(initial=0)) + 1 for sample in samples))
        given = dict(enumerate(" ".join(name.split()) for name in self._names))
        names = [given.get(class_id) or str(class_id) for class_id in range(classes)]
        files = [(MODEL_LABELLED_FILE, _NOTICE.format(credit=credit))]
        for name, text in [*files, *(self._format.files(samples, names, credit) if self._format else ())]:
            self._output.stage(name).write_text(text, encoding="utf-8")
        rows = np.arange(len(samples))
        self._output.open_table(REVIEW_FILE)
        self._output.table(REVIEW_FILE).write(
            {
                "picture": text_column((str(sample.path) for sample in samples), rows),
                "doubt": np.array([entry.uncertainty for entry in self.entries]),
                "source": text_column((safe_name(entry.source) for entry in self.entries), rows),
                "frame": np.array([entry.frame_number for entry in self.entries]),
            }
        )

    def _unique_stem(self, stem: str) -> str:
        stem = wanted = safe_name(stem)
        while self._stems[stem.casefold()]:
            self._stems[wanted.casefold()] += 1
            stem = f"{wanted}-{self._stems[wanted.casefold()]}"
        self._stems[stem.casefold()] = 1
        return stem

    def _write_png(self, name: str, pixels: Array) -> None:
        self._output.stage(name).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())


def safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name)


def _is_portable(file: Path) -> bool:
    """Whether a labelling tool would show it as it was measured. A page is no file of its own."""
    is_plain = file.is_file() and file.suffix.lower() not in (*HEIF_SUFFIXES, PDF_SUFFIX)
    return is_plain and decode_stored(file).pixel_aspect == 1
