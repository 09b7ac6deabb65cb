"""The stains, figures and overlays of one recording of cards."""

from typing import Any

import numpy as np

from edge.core.frames import Array, Detections, Frame
from edge.reporting.display import Mark, to_jpeg
from edge.tasks.cards.batch.overlay import draw_outline, draw_overlay
from edge.tasks.cards.reader import Card, no_card_error
from edge.tasks.results import Results


class CardResults(Results):
    TABLES = ("stains.csv",)
    BATCH_FRAMES = 1
    PRIME_FRAMES = 0
    STILLS_PER_PIECE = 4

    def begin(self, task: Any) -> None:
        task.sink = self
        self.kept = {"cards": []}
        self._frame_masks: dict[int, Array] = {}

    def add_card(self, frame: int, number: int, card: Card, picture: Array) -> None:
        source, overlay = self.input.source(frame), draw_overlay(card, picture)
        name = f"overlays/{self._file_name(frame)}-{number}.jpg"
        self.output.stage(name).write_bytes(to_jpeg(overlay))
        when = None if self.input.recording.footage.stills else frame
        self.kept["cards"].append(
            {"source": source, "card": number, "frame": when, **card.to_dict(), "overlay": name}
        )
        if self.masks:
            card.draw_stains(self._frame_masks.setdefault(frame, np.zeros(picture.shape[:2], np.uint8)))

    def no_card(self, frame: int, picture: Array) -> None:
        self.errors.append(str(no_card_error(self.input.file_of(frame))))
        if self.masks:
            self.write_mask(frame, np.zeros(picture.shape[:2], np.uint8))

    def add(self, detections: Detections, frames: dict[int, Frame]) -> None:
        columns = dict(detections.columns)
        frame = columns.pop("frame")
        self._write("stains.csv", columns, frame)
        while self._frame_masks:
            self.write_mask(*self._frame_masks.popitem())

    def marks(self, detections: Detections, rows: range) -> list[Mark]:
        return []

    def overlay(self, picture: Array, zoom: float, number: int, detections: Detections) -> None:
        for corners in detections.details["card_corners"][detections.details["card_frame"] == number]:
            draw_outline(picture, corners, zoom)
