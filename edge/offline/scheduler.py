"""Hands a batch's pieces to the workers, unless an earlier run finished them, and joins the results."""

import shutil
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from edge.core.packing import unpack_file
from edge.errors import EdgeError, InputError
from edge.offline.journal import Journal
from edge.offline.piece import Drawings, Piece, Stamp, is_finished, read_record, stamp
from edge.offline.plan import cut
from edge.offline.workers import Workers
from edge.reporting.gallery import ReservoirSample
from edge.reporting.output import Output
from edge.sources.files.repeats import RepeatedFrames
from edge.tasks import TASKS
from edge.tasks.inputs import Input
from edge.tasks.results import Chunk
from edge.tasks.study import Measured, Study

# Takes the recording's name, its frames done, and its frames in all where that is known.
Progress = Callable[[str, int, int | None], None]
Record = dict[str, Any]

_FRAME_COLUMNS = ("frame", "first_frame")


@dataclass
class RecordingJob:
    """One recording of the batch."""

    input: Input
    place: int
    # How many earlier recordings have the same name, as when a folder and its own pictures are both given.
    repeat: int
    chunk_frames: int
    pieces: list[Piece] = field(default_factory=list)
    # By each piece's rank.
    frames_done: Counter[int] = field(default_factory=Counter)


class Scheduler:
    def __init__(
        self,
        study: Study,
        drawings: Drawings,
        journal: Journal,
        workers: Workers,
        output: Output,
        progress: Progress | None,
    ) -> None:
        self._study, self._drawings = study, drawings
        self._journal, self._workers, self._output = journal, workers, output
        self._progress, self._reporting = progress, threading.Lock()
        self._stitcher = TASKS[study.settings.task].stitcher
        self._places = count()
        self._names: Counter[str] = Counter()
        self._started: set[Path] = set()
        # Frames that an earlier run measured.
        self.resumed_frames = 0

    def add(self, input: Input, chunk_frames: int) -> RecordingJob:
        job = RecordingJob(input, next(self._places), self._names[input.name], chunk_frames)
        self._names[input.name] += 1
        return job

    def key(self, job: RecordingJob, also: Any) -> str:
        """A hash of all that the recording's result depends on. Take it before the job is started."""
        return self._journal.key([self._describe(job, job.input), also])

    def start(self, job: RecordingJob) -> None:
        job.frames_done = Counter()
        parts = cut(job.input, self._study, self._drawings.video, job.chunk_frames)
        job.pieces = [self._start(job, *part) for part in parts] or [self._start(job, job.input)]

    def join(self, job: RecordingJob, errors: list[str]) -> Measured:
        """Writes the recording's rows and files, and adds to `errors` its pictures that were left out."""
        for name in self._study.RESULTS.SPOOLS:
            self._output.open_scratch(name)
        with suppress(RepeatedFrames), self._output.rolled_back_on_bad_input():
            return self._join(job, errors)
        self._cancel(job.pieces)
        job.input.recording.leave_out_repeats()
        self.start(job)
        return self._join(job, errors)

    def abandon(self, job: RecordingJob) -> None:
        self._cancel(job.pieces)
        for piece in job.pieces:
            shutil.rmtree(piece.folder, ignore_errors=True)

    def _join(self, job: RecordingJob, errors: list[str]) -> Measured:
        if job.pieces[0].chunk:
            try:
                with self._output.rolled_back_on_bad_input():
                    return self._add_up(job.input, self._stitched(job), errors)
            except RepeatedFrames:
                raise
            except InputError:
                # The file is damaged, or its chunks disagree, so it is measured again in a single pass.
                self._cancel(job.pieces)
                job.frames_done, job.pieces = Counter(), [self._start(job, job.input)]
        elif len(job.pieces) > 1:
            kept = (record["kept"] for piece in job.pieces if (record := self._record(job, piece))["kept"])
            if not self._study.pieces_are_independent(kept):
                self._cancel(job.pieces)
                job.frames_done, job.pieces = Counter(), [self._start(job, job.input)]
        return self._add_up(job.input, self._appended(job), errors)

    def _describe(self, job: RecordingJob, input: Input) -> tuple[dict[str, Stamp], list[Any]]:
        """The files that it reads, and all else that its result depends on."""
        recording = input.recording
        options = {name: each.absolute() if isinstance(each, Path) else each for name, each in input.settings}
        read = [*input.files(), *(value for value in options.values() if isinstance(value, Path))]
        names = [input.name, job.repeat, list(input.picture_names.values())]
        about = [asdict(recording.footage), recording.errors, recording.may_repeat]
        span = [input is job.input, input.first_frame, recording.frame_count]
        # Frames in memory may be other ones next time, so they never resume.
        nonce = None if input.files() else uuid.uuid4()
        stamps = {str(path.absolute()): stamp(path) for path in read}
        return stamps, [nonce, options, self._drawings, names, about, span]

    def _start(self, job: RecordingJob, input: Input, chunk: Chunk | None = None) -> Piece:
        stamps, description = self._describe(job, input)
        folder = self._journal.folder_for([stamps, description, chunk])
        rank, whole = (job.place << 32) + input.first_frame, input is job.input
        piece = Piece(self._study.RESULTS, input, self._drawings, whole, chunk, rank, stamps, folder)
        if record := folder.is_dir() and read_record(folder):
            self.resumed_frames += record["summary"].get("frames", 0)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            self._started.add(folder)
            self._workers.start(piece, partial(self._on_frames, job))
        return piece

    def _cancel(self, pieces: list[Piece]) -> None:
        self._workers.cancel(pieces)
        for piece in pieces:
            if not is_finished(piece.folder):
                shutil.rmtree(piece.folder, ignore_errors=True)

    def _record(self, job: RecordingJob, piece: Piece) -> Record:
        if piece.folder in self._started:
            self._workers.wait_for(piece)
        if not (record := read_record(piece.folder)):
            raise EdgeError(f"{piece.folder}: a finished part of {piece.input.name} cannot be read back")
        self._on_frames(job, piece, record["summary"].get("frames", 0))
        return record

    def _on_frames(self, job: RecordingJob, piece: Piece, frames: int) -> None:
        if self._progress:
            with self._reporting:
                job.frames_done[piece.rank] = frames
                self._progress(job.input.name, job.frames_done.total(), job.input.recording.frame_count)

    def _appended(self, job: RecordingJob) -> Iterator[Record]:
        frames, tables = 0, self._study.RESULTS.TABLES
        for piece in job.pieces:
            record = self._record(job, piece)
            for name in record["files"]:
                if name not in (*tables, *self._study.RESULTS.SPOOLS):
                    self._output.stage_copy(name, piece.folder / name)
                elif piece.whole and name in tables:
                    self._output.table(name).append(piece.folder / name, record["kinds"][name])
                else:
                    for columns in unpack_file(piece.folder / name):
                        # Frames are renumbered, since unreadable stills get no number.
                        for column in columns.keys() & _FRAME_COLUMNS:
                            columns[column] += frames - piece.input.first_frame
                        self._output.table(name).write(columns)
            frames += record["summary"].get("frames", 0)
            yield record

    def _stitched(self, job: RecordingJob) -> Iterator[Record]:
        assert self._stitcher
        stitcher, pieces, is_repeated = self._stitcher.load()(job.input, self._output), job.pieces, False
        for index in range(len(pieces)):
            record = self._record(job, pieces[index])
            if not (is_repeated or stitcher.fits(record["kept"])):
                # This chunk learned the scene differently. It and the rest are measured again.
                later, is_repeated = pieces[index:], True
                self._cancel(later)
                pieces[index:] = [
                    self._start(job, each.input, Chunk(each.chunk.own, stitcher.learned))
                    for each in later
                    if each.chunk
                ]
                record = self._record(job, pieces[index])
            stitcher.add(record["kept"], pieces[index].folder)
            yield record
        stitcher.finish()

    def _add_up(self, input: Input, records: Iterator[Record], errors: list[str]) -> Measured:
        summary: Record = {}
        kept: Record = {}
        galleries: list[ReservoirSample] = []
        for record in records:
            errors += record["errors"]
            if not (new := record["summary"]):
                continue
            added = ("frames", "warnings", *self._study.RESULTS.ADDED)
            summary = new | {key: _added(summary[key], new[key]) for key in added if key in summary}
            kept = _added(kept, record["kept"])
            fresh = list(map(ReservoirSample.from_plain, record["shelves"]))
            for gallery, other in zip(galleries, fresh, strict=False):
                gallery.merge(other)
            galleries = galleries or fresh
        if not summary:
            raise InputError(f"{input.recording.path}: it holds no frames that can be read")
        summary["warnings"] = list(dict.fromkeys(summary["warnings"]))
        if self._progress:
            with self._reporting:
                self._progress(input.name, summary["frames"], summary["frames"])
        return Measured(input, summary, kept, galleries)


def _added(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | {
            key: _added(first[key], value) if key in first else value for key, value in second.items()
        }
    return first + second
