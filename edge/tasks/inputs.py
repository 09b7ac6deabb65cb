"""The recordings of one batch, under names that tell them apart."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.reporting.summary import printable
from edge.reporting.table import text_column
from edge.sources.arrays import ArrayRecording
from edge.sources.files.base import FileRecording
from edge.sources.files.discovery import SearchRules, header_beside
from edge.sources.files.pages import split_page
from edge.sources.files.pictures import PictureRecording
from edge.tasks import TASKS


@dataclass(frozen=True)
class Input:
    recording: FileRecording
    # Absolute, and by the links and headers that the user named.
    path: Path
    # The batch's, under any that a sheet gives it.
    settings: Any
    conditions: dict[str, Any]
    name: str = ""
    # The `source` of each picture, where the frames are files of their own.
    picture_names: dict[Path, str] = field(default_factory=dict)
    # Where `recording` is an excerpt, the number of its first frame.
    first_frame: int = 0

    def excerpt(self, start: int, stop: int) -> "Input":
        recording = self.recording.excerpt(start, stop)
        names = {path: self.picture_names[path] for path in _pictures_of(recording)}
        return replace(
            self, recording=recording, picture_names=names, first_frame=recording.timeline.number(0)
        )

    def files(self) -> list[Path]:
        """Those that its pixels depend on. Frames in memory have none."""
        if isinstance(self.recording, ArrayRecording):
            return []
        path = self.recording.path
        pictures = [split_page(picture)[0] for picture in _pictures_of(self.recording)]
        return pictures or list(filter(None, (path, header_beside(path))))

    def file_of(self, frame: int) -> Path:
        recording = self.recording
        return recording.path_of(frame) if isinstance(recording, PictureRecording) else recording.path

    def source(self, frame: int) -> str:
        if self.picture_names:
            return self.picture_names[self.file_of(frame)]
        return f"{self.name}/{frame}" if self._has_unnamed_stills else self.name

    @property
    def _has_unnamed_stills(self) -> bool:
        return self.recording.footage.stills and isinstance(self.recording, ArrayRecording)

    @property
    def names_each_frame(self) -> bool:
        return bool(self.picture_names) or self._has_unnamed_stills

    def source_column(self, frames: Array) -> Array:
        if not self.names_each_frame:
            return text_column([self.name], np.zeros(len(frames), np.intp))
        numbers, index = np.unique(frames, return_inverse=True)
        return text_column(map(self.source, numbers.tolist()), index)


def search_rules(settings: Any, options: Any = ()) -> SearchRules:
    """`options` is an instance of the spec's `batch_settings`."""
    return SearchRules(
        bool(settings.fps) or settings.frames_per_group > 1,
        TASKS[settings.task].frames_are_consecutive,
        [value for _, value in (*settings, *options) if isinstance(value, Path)],
        TASKS[settings.task].pages_are_stills,
    )


def name_inputs(inputs: list[Input]) -> list[Input]:
    recordings = [each.recording for each in inputs]
    own_names = _distinct_names([{each.path: each.footage.name} for each in recordings])
    picture_names = _distinct_names([{path: path.name for path in _pictures_of(each)} for each in recordings])
    names = [name for own in own_names for name in own.values()]
    return [
        replace(input, name=name, picture_names=pictures)
        for input, name, pictures in zip(inputs, names, picture_names, strict=True)
    ]


def _pictures_of(recording: FileRecording) -> list[Path]:
    return recording.paths if isinstance(recording, PictureRecording) else []


def _distinct_names(groups: list[dict[Path, str]]) -> list[dict[Path, str]]:
    """Where a name is used twice, every name in its group is prefixed with the folders that differ."""
    uses = Counter(name for group in groups for name in group.values())
    unclear = [any(uses[name] > 1 for name in group.values()) for group in groups]
    folders = {_folder(path) for group, flag in zip(groups, unclear, strict=True) if flag for path in group}
    root = os.path.commonpath(list(folders) or ["/"])
    return [
        {
            path: printable(str(Path(_folder(path), name).relative_to(root)) if flag else name)
            for path, name in group.items()
        }
        for group, flag in zip(groups, unclear, strict=True)
    ]


def _folder(path: Path) -> str:
    # Links are not followed, so that the name is the one the user knows.
    return os.path.normpath(path.absolute().parent)
