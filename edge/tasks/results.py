"""The base of what a task writes and keeps for one recording of a batch."""

import zlib
from pathlib import PurePath
from typing import Any, ClassVar, NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array, Detections, Frame
from edge.reporting.display import Mark
from edge.reporting.gallery import ReservoirSample, Tile, close_up
from edge.reporting.output import Output
from edge.reporting.summary import printable
from edge.reporting.words import describe_rate
from edge.tasks.base import PRIME_FRAMES
from edge.tasks.inputs import Input

# File systems allow 255, and a suffix is still to come.
_MAX_NAME_BYTES = 240


class Chunk(NamedTuple):
    """The frames of a sequence that one piece reports on. It also reads some on either side."""

    own: range
    # What earlier chunks learned of the scene, if this one must use it too.
    learned: Any = None


class Results:
    """Takes one recording's detections as they come, and keeps only what does not grow with it.

    It may run in another process. Only its files, `summary`, `kept`, `galleries` and `errors` outlive it.
    """

    TABLES: ClassVar[tuple[str, ...]] = ("detections.csv",)
    # Tables of rows that cannot be finished until the whole recording is known: see `Study.write_tables`.
    SPOOLS: ClassVar[tuple[str, ...]] = ()
    # Enough to keep the task busy, and few enough to show progress.
    BATCH_FRAMES: ClassVar[int] = 8
    # With 0, the task is not primed.
    PRIME_FRAMES: ClassVar[int] = PRIME_FRAMES
    # How many unrelated stills make a second or two of work; with None, a folder is never split. Each piece
    # has its own task and Results. Their `kept` and the summary's ADDED keys are then added up: lists join,
    # numbers and arrays add, and dicts do so key by key. The summary's other keys come from the last piece.
    STILLS_PER_PIECE: ClassVar[int | None] = None
    ADDED: ClassVar[tuple[str, ...]] = ()

    def __init__(self, input: Input, settings: Any, output: Output) -> None:
        self.input = input
        self.settings = settings
        self.output = output
        # Set before `begin`, and only for a task whose study has a stitcher.
        self.chunk: Chunk | None = None
        # Set before `begin`: whether the user asked for `write_mask`.
        self.masks = False
        self.galleries: list[ReservoirSample] = []
        # This recording's entry in summary.json, once it is finished.
        self.summary: dict[str, Any] = {}
        # What the `Study` needs besides: plain values, bytes and arrays. Tuples come back as lists.
        self.kept: dict[str, Any] = {}
        # A line for each picture that could not be measured, while the others could.
        self.errors: list[str] = []

    def begin(self, task: Any) -> None:
        """Called before the task is primed."""

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        """Takes the rows of some finished frames, and those frames by number."""
        self._write(self.TABLES[0], detections.columns, detections.columns["frame"])

    def mark(self, detections: Detections, row: int) -> Mark:
        """How a row is shown in the gallery, and by default in annotated footage."""
        raise NotImplementedError

    def marks(self, detections: Detections, rows: range) -> list[Mark]:
        """The circles and boxes for one frame's rows, in annotated footage."""
        return [self.mark(detections, row) for row in rows]

    def overlay(self, picture: Array, zoom: float, number: int, detections: Detections) -> None:
        """Draws whatever else annotated footage shows, on a frame in 8-bit BGR resized by `zoom`."""

    def finish(self, task: Any, frames: int) -> None:
        recording = self.input.recording
        footage = recording.footage
        self.summary = {
            "source": self.input.name,
            "frames": frames,
            "width": footage.width,
            "height": footage.height,
            "fps": footage.fps,
            "fps_source": footage.fps_source,
            "fps_note": describe_rate(footage),
            "stills": footage.stills,
            "backend": task.backend,
            "warnings": list(map(printable, [*recording.warnings, *task.warnings])),
            "learned": task.describe(),
        }

    def write_mask(self, number: int, mask: Array) -> None:
        """At most once a frame. `mask` has the whole frame's size, and is non-zero on what was found."""
        name = self._file_name(number) + ("" if self.input.names_each_frame else f"/{number:06d}")
        png = cv2.imencode(".png", (mask != 0) * np.uint8(255))[1]
        self.output.stage(f"masks/{name}.png").write_bytes(png.tobytes())

    def _file_name(self, frame: int) -> str:
        """For a file made from a frame. It keeps the suffix, since a.jpg and a.png may lie side by side."""
        path = PurePath(self.input.source(frame))
        if len(path.name.encode()) > _MAX_NAME_BYTES:
            path = path.with_name(f"{path.name[:40]}-{zlib.crc32(path.name.encode()):08x}")
        return str(path)

    def _write(self, table: str, columns: dict[str, Array], frame: Array) -> None:
        self.output.table(table).write({"source": self.input.source_column(frame), **columns})

    def _offer(
        self,
        gallery: ReservoirSample,
        rows: Array,
        weight: Array,
        detections: Detections,
        frames: dict[int, Frame],
    ) -> None:
        def tile(row: int) -> Tile:
            number, mark = int(detections.columns["frame"][row]), self.mark(detections, row)
            when = "" if self.input.recording.footage.stills else f", frame {number}"
            place = f"{self.input.source(number)}{when}, x {mark.x:.0f}, y {mark.y:.0f}"
            return close_up(frames[number], mark, place)

        gallery.offer(rows, weight, tile)
