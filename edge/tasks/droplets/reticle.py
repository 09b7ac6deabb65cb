"""Finds the dots of a calibration target, as the task finds drops."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from edge.core.frames import Array, FrameBatch, join_detections
from edge.sources.files.base import FileRecording
from edge.sources.files.pictures import PictureRecording
from edge.tasks.droplets.settings import DropletSettings
from edge.tasks.droplets.task import DropletTask

MAX_FRAMES = 200


class Dots(NamedTuple):
    # The columns and details of every sighting.
    rows: dict[str, Array]
    frames: int
    gamma: float


def find_dots(recording: FileRecording, settings: DropletSettings, max_frames: int = MAX_FRAMES) -> Dots:
    """In frames spread over the clip. Each is a still, since a running background would absorb the target."""
    step = -(-max(recording.estimated_frame_count(), 1) // max_frames)
    with closing(DropletTask(settings, replace(recording.footage, stills=True))) as task:
        if isinstance(recording, PictureRecording):
            task.picture_of = lambda number: recording.paths[number * step]
        frames = enumerate(islice(recording.frames(), 0, None, step))
        found = join_detections(
            [*(task.push(FrameBatch.of([frame], n)) for n, frame in frames), task.flush()]
        )
    if recording.errors:
        raise recording.errors[0]
    return Dots(found.columns | found.details, len(found.numbers), task.describe().get("gamma", 1))
