"""What the results of every task share."""

from typing import Any

from edge.frames import Array, Detections, Frame
from edge.offline.display import Mark
from edge.offline.gallery import Shelf, Tile, close_up
from edge.offline.inputs import Input, printable
from edge.offline.output import Output
from edge.offline.rate import describe_rate
from edge.settings import TaskSettings


class Results:
    """Takes one recording's detections as they come, and keeps only what does not grow with it."""

    TABLES: tuple[str, ...] = ("detections.csv",)
    # Enough to keep the task busy, and few enough to show progress.
    BATCH_FRAMES = 8

    def __init__(self, given: Input, settings: TaskSettings, output: Output) -> None:
        self.given = given
        self.settings = settings
        self.shelves: list[Shelf] = []
        # This recording's entry in summary.json, once it is finished.
        self.summary: dict[str, Any] = {}
        self._output = output

    def mark(self, detections: Detections, row: int) -> Mark:
        raise NotImplementedError

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        raise NotImplementedError

    def finish(self, task: Any, frames: int) -> None:
        recording = self.given.recording
        footage = recording.footage
        self.summary = {
            "source": self.given.name,
            "frames": frames,
            "width": footage.width,
            "height": footage.height,
            "fps": footage.fps,
            "fps_source": footage.fps_source,
            "fps_note": describe_rate(footage, self.settings.pairs),
            "stills": footage.stills,
            "backend": task.backend,
            "conditions": self.given.conditions,
            "warnings": list(map(printable, recording.warnings)),
            "learned": task.describe(),
        }

    def _write(self, table: str, columns: dict[str, Array], frame: Array) -> None:
        self._output.table(table).write({"source": self.given.source_column(frame), **columns})

    def _offer(
        self, shelf: Shelf, rows: Array, weight: Array, detections: Detections, frames: dict[int, Frame]
    ) -> None:
        def tile(row: int) -> Tile:
            number, mark = int(detections.columns["frame"][row]), self.mark(detections, row)
            place = f"{self.given.source(number)}, frame {number}, x {mark.x:.0f}, y {mark.y:.0f}"
            return close_up(frames[number], mark, place)

        shelf.offer(rows, weight, tile)
