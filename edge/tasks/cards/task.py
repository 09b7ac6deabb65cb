"""The cards task: every card of a still picture, and in moving pictures each card that comes to rest."""

import math
from collections.abc import Iterator
from typing import Protocol

import cv2
import numpy as np

from edge.core.doubts import TIME_DOUBTS
from edge.core.frames import Array, Detections, Footage, Frame, FrameBatch
from edge.core.levels import to_bgr8
from edge.messages import Message
from edge.tasks.base import Task
from edge.tasks.cards.outline import Outline, shrink
from edge.tasks.cards.reader import Card, CardReader, no_card_error
from edge.tasks.cards.scale import scanner_dpi
from edge.tasks.cards.settings import CardSettings
from edge.tasks.cards.settling import SettleDetector

_SEARCH_PERIOD_S = 0.1
# Assumed for timing how long a card is still, where the source has no frame rate.
_DEFAULT_FPS = 30
_THUMBNAIL_PX = 160
# The view is still while under this share of its pixels change by more than these grey levels.
_MOTION_LEVELS = 12
_MAX_STILL_SHARE = 0.002

_NO_STAINS = {
    **dict.fromkeys(("frame", "card"), np.empty(0, np.int64)),
    **dict.fromkeys(("x_px", "y_px", "stain_um", "droplet_um", "stain_px"), np.empty(0)),
    **dict.fromkeys(("at_edge", "was_split"), np.empty(0, bool)),
}


class CardSink(Protocol):
    """Takes whole cards for a batch run's overlays."""

    def add_card(self, frame: int, number: int, card: Card, picture: Array) -> None: ...

    def no_card(self, frame: int, picture: Array) -> None:
        """A still picture shows no card."""


class CardTask(Task):
    def __init__(self, settings: CardSettings, footage: Footage, threads: int = 1) -> None:
        super().__init__()
        self._settings, self._footage = settings, footage
        self._doubts = [doubt for doubt in footage.doubts if doubt not in TIME_DOUBTS]
        self._reader = CardReader(settings, threads)
        self.backend = self._reader.backend
        self.sink: CardSink | None = None
        self._settling = SettleDetector()
        self._card_count = 0
        self._searched_s = -math.inf
        # The view when it was last searched, and the cards in it.
        self._thumbnail: Array = np.empty(0)
        self._outlines: list[Outline] = []
        self._first_empty: int | None = None

    def describe(self) -> dict[str, object]:
        return {"model": self._settings.model and self._settings.model.name, "backend": self.backend}

    def push(self, batch: FrameBatch) -> Detections:
        self._start_timing()
        tables, messages, in_view = [_NO_STAINS], [], []
        for frame, number, time, t_ns in zip(
            batch.frames, batch.numbers.tolist(), batch.times.tolist(), batch.t_ns.tolist(), strict=True
        ):
            for card_number, card in self._read(frame, number, time):
                count = card.figures.stains
                tables.append(
                    {"frame": np.full(count, number), "card": np.full(count, card_number), **card.stains}
                )
                messages.append(
                    Message("card", t_ns, {"frame": number, "card": card_number, **card.to_dict()})
                )
            in_view += [(number, outline.corners) for outline in self._outlines]
        columns = {name: np.concatenate([table[name] for table in tables]) for name in _NO_STAINS}
        details = {
            "card_frame": np.array([number for number, _ in in_view], np.int64),
            "card_corners": np.reshape([corners for _, corners in in_view], (-1, 4, 2)),
        }
        return Detections(batch.numbers, batch.t_ns, columns, details, tuple(messages))

    def flush(self) -> Detections:
        # Raised only at the end, so that the other pictures are still measured.
        if self._first_empty is not None:
            raise no_card_error(f"{self._footage.name}, picture {self._first_empty + 1}")
        return super().flush()

    def close(self) -> None:
        self._reader.close()

    def _read(self, frame: Frame, number: int, time: float) -> Iterator[tuple[int, Card]]:
        t_s = time / (self._footage.frame_rate or _DEFAULT_FPS)
        if not self._footage.stills and 0 < t_s - self._searched_s < 0.99 * _SEARCH_PERIOD_S:
            return
        self._searched_s = t_s
        picture = to_bgr8(frame)
        if self._footage.stills:
            self._card_count, outlines = 0, self._cards_of_still(picture, number)
        else:
            outlines = self._cards_at_rest(picture, t_s)
        self._lap("find")
        tag_dpi = scanner_dpi(self.picture_of(number)) if self.picture_of and outlines else None
        for outline in outlines:
            card = self._reader.measure(picture, outline, tag_dpi, self._doubts)
            self._lap("measure")
            self._card_count += 1
            if self.sink:
                self.sink.add_card(number, self._card_count, card, picture)
            yield self._card_count, card

    def _cards_of_still(self, picture: Array, number: int) -> list[Outline]:
        if not self.sink:
            earlier, self._thumbnail = self._thumbnail, shrink(picture, _THUMBNAIL_PX)
            # One picture played in a loop is a card held still.
            if np.array_equal(earlier, self._thumbnail):
                return []
        self._outlines = self._reader.find(picture)
        if not self._outlines and self.sink:
            self.sink.no_card(number, picture)
        elif not self._outlines and self._first_empty is None:
            self._first_empty = number
        return self._outlines

    def _cards_at_rest(self, picture: Array, t_s: float) -> list[Outline]:
        thumbnail = cv2.blur(shrink(picture, _THUMBNAIL_PX), (3, 3))
        is_still = thumbnail.shape == self._thumbnail.shape and bool(
            (cv2.absdiff(thumbnail, self._thumbnail) > _MOTION_LEVELS).mean() < _MAX_STILL_SHARE
        )
        if not is_still:
            self._thumbnail, self._outlines = thumbnail, self._reader.find(picture)
        return self._settling.update(picture, self._outlines, t_s, is_still)
