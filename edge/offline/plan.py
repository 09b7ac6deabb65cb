"""How a batch's recordings are cut into pieces."""

from collections.abc import Iterator
from itertools import pairwise

from edge.errors import InputError
from edge.sources.files.mapped import MappedRecording
from edge.tasks import TASKS
from edge.tasks.inputs import Input
from edge.tasks.results import Chunk
from edge.tasks.study import Study

# A chunk reads this many frames before and after its own, to learn the scene and to follow tracks.
LEAD_FRAMES, TAIL_FRAMES = 128, 8
MIN_CHUNK_FRAMES = 2 * LEAD_FRAMES
# An interruption loses at most about this much of a recording.
_MAX_CHUNK_FRAMES = 65536
# In a shorter chunk, starting up would take over a tenth of the time. Decoded frames take longer each.
_MIN_RAW_FRAMES, _MIN_DECODED_FRAMES = 4096, 2048
# One process keeps this many cores busy by its threads.
_THREADED_CORES = 2


def usual_chunk_frames(inputs: list[Input], cores: int, one_machine: bool) -> int:
    """Two chunks a core, so that all finish at about the same time."""
    if one_machine and cores <= _THREADED_CORES:
        return _MAX_CHUNK_FRAMES
    frames = sum(input.recording.estimated_frame_count() for input in inputs)
    raw = all(isinstance(input.recording, MappedRecording) for input in inputs)
    return min(max(frames // (2 * cores), _MIN_RAW_FRAMES if raw else _MIN_DECODED_FRAMES), _MAX_CHUNK_FRAMES)


def cut(input: Input, study: Study, video: bool, chunk_frames: int) -> Iterator[tuple[Input, Chunk | None]]:
    """The pieces of a recording, or none where it is to be measured whole."""
    recording = input.recording
    if recording.footage.stills and input.settings.frames_per_group == 1:
        share, count = study.RESULTS.STILLS_PER_PIECE, recording.estimated_frame_count()
        if share and count > share:
            for start in range(0, count, share):
                yield input.excerpt(start, min(start + share, count)), None
        return
    if (
        not TASKS[study.settings.task].stitcher
        or video
        or recording.estimated_frame_count() < 2 * chunk_frames
    ):
        return
    timeline = recording.timeline
    try:
        count = timeline.count_before_place(recording.build_index() or 0)
    except InputError:
        return
    chunks = count // chunk_frames
    # Even starts keep double frames, and frames that are lit by turns, in step.
    starts = [index * count // chunks // 2 * 2 for index in range(chunks)]
    for start, stop in pairwise([*starts, count] if chunks > 1 else []):
        read = max(start - LEAD_FRAMES, 0), min(stop + TAIL_FRAMES, count)
        # Chunks are compared on the frame just before their seam, so a gap belongs to the later one.
        own = range(timeline.number(start - 1) + 1 if start else 0, timeline.number(stop - 1) + 1)
        yield input.excerpt(*map(timeline.place, read)), Chunk(own)
