"""Reads the cards in a picture, from finding them to their figures."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array, Frame
from edge.core.levels import to_bgr8
from edge.errors import InputError
from edge.sources.files.decoding import decode_picture, pages_of
from edge.tasks.cards.cleaning import without_specks, without_stains
from edge.tasks.cards.evidence import coverage_doubts
from edge.tasks.cards.figures import CardFigures, Deposit, compute_figures, edge_weights
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.outline import Outline, shift, transform
from edge.tasks.cards.reasons import MIN_SHARP_DPI
from edge.tasks.cards.scale import TagDpi, choose_scale, scanner_dpi
from edge.tasks.cards.segment import StainSegmenter
from edge.tasks.cards.settings import CardSettings
from edge.tasks.cards.split import Stains, StainSplitter
from edge.tasks.cards.spread import spread_equation
from edge.tasks.cards.view import STAIN_LEVEL, FrontView, front_view


@dataclass(frozen=True)
class Card:
    outline: Outline
    figures: CardFigures
    # The columns of stains.csv from `x_px` on, in the input picture's pixels.
    stains: dict[str, Array]
    # At the size at which it was segmented.
    view: FrontView
    # The segmenter's map in the view's pixels: stain from STAIN_LEVEL up.
    soft: Array
    # In the view's pixels.
    ellipses: Stains
    # 255 where something hides the view, or None.
    hidden: Array | None
    hidden_pct: float

    def to_dict(self) -> dict[str, Any]:
        corners_px = self.outline.corners.round(1).tolist()
        return {**asdict(self.figures), "hidden_pct": self.hidden_pct, "corners_px": corners_px}

    def draw_stains(self, mask: Array) -> None:
        """Sets the stains' pixels to 255 in a mask of the input picture."""
        left, top = np.maximum(self.outline.corners.min(axis=0), 0).astype(int)
        right, bottom = self.outline.corners.max(axis=0).astype(int) + 2
        part = mask[top:bottom, left:right]
        to_part = shift(-left, -top) @ self.view.to_picture
        part[cv2.warpPerspective(self.soft, to_part, part.shape[::-1]) >= STAIN_LEVEL] = 255


def no_card_error(name: object) -> InputError:
    return InputError(f"{name}: no card was found; show all four edges of it, or crop the picture to it")


class CardReader(ExitStack):
    """Holds the models. Close it, or use it in a `with` block."""

    def __init__(self, settings: CardSettings | None = None, threads: int = 1) -> None:
        super().__init__()
        self._settings = settings = settings or CardSettings()
        if settings.dpi and settings.um_per_px:
            raise InputError("--dpi and --um-per-px both give the scale; leave one out")
        with ExitStack() as stack:
            self._segmenter = stack.enter_context(closing(StainSegmenter(settings, threads)))
            self._finder = stack.enter_context(closing(CardFinder(threads)))
            self._splitter = stack.enter_context(closing(StainSplitter(settings.backend, threads)))
            self.push(stack.pop_all())
        self.backend: str = self._segmenter.backend

    def read_file(self, path: str | os.PathLike[str]) -> list[Card]:
        """The cards of a picture, or of every page. Raises InputError if it is unreadable, or shows none."""
        path = Path(path)
        cards: list[Card] = []
        for page in pages_of(path):
            still = decode_picture(page)
            cards += self.read(still.frame, scanner_dpi(page), still.doubts)
        if not cards:
            raise no_card_error(path)
        return cards

    def read(
        self, frame: Frame, tag_dpi: float | TagDpi | None = None, doubts: Sequence[str] = ()
    ) -> Iterator[Card]:
        """The cards of a grey or BGR picture, in reading order."""
        picture = to_bgr8(frame)
        return (self.measure(picture, outline, tag_dpi, doubts) for outline in self.find(picture))

    def find(self, picture: Array) -> list[Outline]:
        left, top, width, height = self._settings.region(picture.shape[1], picture.shape[0], "the picture")
        found = self._finder.find(picture[top : top + height, left : left + width], self._settings.card_mm)
        return [replace(outline, corners=outline.corners + np.array([left, top])) for outline in found]

    def measure(
        self,
        picture: Array,
        outline: Outline,
        tag_dpi: float | TagDpi | None = None,
        doubts: Sequence[str] = (),
    ) -> Card:
        scale = choose_scale(outline, self._settings, tag_dpi)
        view = front_view(picture, outline, scale.size_px)
        zoom = self._segmenter.zoom_for(view.pixels, scale.dpi)
        view = view.zoomed(zoom)
        soft = self._segmenter.segment_zoomed(view.pixels)
        area_px = soft.size
        hidden = self._finder.hidden(picture, outline, view)
        if hidden is not None and (hidden := without_stains(hidden, view.pixels, soft)) is not None:
            area_px = max(area_px - cv2.countNonZero(hidden), 1)
            soft = cv2.subtract(soft, hidden)
        covered_px = int(np.count_nonzero(soft >= STAIN_LEVEL))
        ellipses = self._splitter.split(
            without_specks(soft) if self._segmenter.is_scale_free else soft, self._segmenter.is_scale_free
        )
        stain_px = np.sqrt(4 / np.pi * ellipses.area_px.astype(float)) / zoom
        is_cut = ellipses.touches_border.astype(bool)
        if hidden is not None:
            is_cut |= _touches_hidden(ellipses, hidden)
        weights = edge_weights(stain_px * zoom, ~is_cut, *soft.shape[::-1])
        deposit = Deposit(area_px / zoom**2, covered_px / zoom**2, stain_px, weights)
        doubts = [*coverage_doubts(view.pixels, soft, hidden), *doubts]
        if zoom < 1 and scale.dpi and zoom * scale.dpi < MIN_SHARP_DPI:
            doubts.append("out_of_focus")
        x_px, y_px = transform(np.stack([ellipses.x_px, ellipses.y_px], axis=1), view.to_picture).T.copy()
        stain_um = stain_px * (scale.um_per_px or np.nan)
        stains = {
            "x_px": x_px,
            "y_px": y_px,
            "stain_um": stain_um,
            "droplet_um": spread_equation(self._settings.spread)(stain_um),
            "stain_px": stain_px,
            "at_edge": is_cut,
            "was_split": ellipses.was_split.astype(bool),
        }
        figures = compute_figures(deposit, scale, self._settings.spread, doubts)
        return Card(outline, figures, stains, view, soft, ellipses, hidden, 100 * (1 - area_px / soft.size))


def _touches_hidden(ellipses: Stains, hidden: Array) -> Array:
    clearance = cv2.distanceTransform(~hidden, cv2.DIST_L2, 3)
    return clearance[ellipses.y_px.astype(int), ellipses.x_px.astype(int)] < ellipses.major_px / 2 + 2
