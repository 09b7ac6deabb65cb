"""A piece is one unit of a batch's work. Any process may measure it, and leaves the results in its folder."""

import gc
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edge.core.frames import Detections, Frame
from edge.core.packing import pack, unpack_file
from edge.errors import EdgeError, InputError, OutOfMemory, within_memory
from edge.reporting.output import Output
from edge.reporting.table import Spool, Table
from edge.sources.files.pictures import PictureRecording
from edge.tasks import create_task
from edge.tasks.inputs import Input
from edge.tasks.results import Chunk, Results
from edge.tasks.runner import run_recording

PIECE_VERSION = 1
# This file is written last, and so marks a piece as finished.
_RECORD = "piece.msgpack"

# A file's size, and when its content and its entry last changed, in ns. None if it is missing.
Stamp = tuple[int, int, int] | None


class Drawings(NamedTuple):
    """The pictures that are made from the frames only on request."""

    video: bool
    masks: bool

    def patterns(self) -> list[str]:
        annotated = ["annotated/**/[!.]*.jpg", "annotated/**/[!.]*.mp4"]
        return annotated * self.video + ["masks/**/[!.]*.png"] * self.masks


@dataclass(frozen=True)
class Piece:
    """A whole recording, some of a folder's stills, or a chunk of a sequence."""

    results: type[Results]
    input: Input
    drawings: Drawings
    whole: bool
    chunk: Chunk | None
    # Pieces are measured from the lowest rank up.
    rank: int
    # Every file that it reads, by absolute path.
    stamps: dict[str, Stamp]
    # Removing this folder cancels the piece, wherever it is running.
    folder: Path


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_record(folder: Path) -> dict[str, Any] | None:
    """None unless the piece is finished and its files are whole, which after a power cut they may not be."""
    with suppress(OSError, ValueError, LookupError, TypeError, StopIteration):
        record: dict[str, Any] = next(unpack_file(folder / _RECORD))
        sizes = record["files"].items()
        if record["v"] == PIECE_VERSION and all((folder / name).stat().st_size == n for name, n in sizes):
            return record
    return None


def is_finished(folder: Path) -> bool:
    return (folder / _RECORD).exists()


def measure_piece(piece: Piece, threads: int, on_frames: Callable[[int], None]) -> None:
    """`on_frames` is told, from another thread, how many frames are done."""
    recording = piece.input.recording
    while True:
        try:
            return _write_piece(piece, threads, on_frames)
        except OutOfMemory:
            if not (isinstance(recording, PictureRecording) and recording.footage.stills):
                raise
            if len(recording.paths) <= (1 if piece.whole else 0):
                raise
        # The other stills are measured again, once the failed attempt's arrays are freed.
        recording.drop_largest()
        gc.collect()


def _write_piece(piece: Piece, threads: int, on_frames: Callable[[int], None]) -> None:
    _check_not_cancelled(piece.folder)
    recording = piece.input.recording
    with within_memory(recording.path), Output(piece.folder) as output, closing(recording):
        for name in piece.results.TABLES:
            output.open_table(name, Table if piece.whole else Spool)
        for name in piece.results.SPOOLS:
            output.open_table(name, Spool)
        results = piece.results(piece.input, piece.input.settings, output)
        results.chunk, results.masks = piece.chunk, piece.drawings.masks
        try:
            _measure(results, piece.drawings.video, threads, on_frames)
        except InputError:
            # A piece whose stills are all unreadable must not fail the rest of the folder.
            if piece.whole or recording.frame_count != 0:
                raise
        finally:
            recording.check_unchanged()
        if piece.input.settings.frames_per_group > 1 and recording.errors:
            raise InputError(f"{recording.errors[0]}, so the others in {recording.path} cannot be paired")
        output.close_tables()
        record = {
            "v": PIECE_VERSION,
            "files": {name: (output.staging / name).stat().st_size for name in output.names},
            "kinds": output.column_kinds(),
            "summary": results.summary,
            "kept": results.kept,
            "shelves": [gallery.to_plain() for gallery in results.galleries],
            "errors": [*map(str, recording.errors), *results.errors],
        }
        output.stage(_RECORD).write_bytes(pack(record))
        output.commit()


def _measure(results: Results, video: bool, threads: int, on_frames: Callable[[int], None]) -> None:
    input, chunk = results.input, results.chunk
    with ExitStack() as stack:
        task = stack.enter_context(closing(create_task(results.settings, input.recording.footage, threads)))
        task.picture_of = input.file_of if input.picture_names else None
        results.begin(task)
        sinks = [results.add]
        if video:
            from edge.offline.annotate import Annotator

            sinks.append(stack.enter_context(closing(Annotator(results))).add)

        done = 0

        def consume(detections: Detections, frames: dict[int, Frame]) -> None:
            nonlocal done
            _check_not_cancelled(results.output.staging)
            for sink in sinks:
                sink(detections, frames)
            if frames:
                done += sum(number in chunk.own for number in frames) if chunk else len(frames)
                on_frames(done)

        breaks = (chunk.own.start, chunk.own.stop) if chunk else ()
        run_recording(input.recording, task, results.BATCH_FRAMES, consume, results.PRIME_FRAMES, breaks)
        results.finish(task, done)


def _check_not_cancelled(folder: Path) -> None:
    if not folder.is_dir():
        raise EdgeError(f"{folder}: it was removed while the batch was running")
