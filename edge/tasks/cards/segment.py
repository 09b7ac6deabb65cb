"""Segments a card into stain and paper."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.models import MODELS
from edge.tasks.cards.cleaning import without_shadows
from edge.tasks.cards.large_stains import COARSENESS, with_large_stains
from edge.tasks.cards.settings import CardSettings
from edge.tasks.cards.zoom import resized, working_zoom
from edge.vision.segmenter import Segmenter, to_tensor

# The network halves a picture five times.
_MULTIPLE_PX = 32
# Height and width. A 76x26 mm card at 600 dpi is one tile on the CPU; a plan has one fixed size.
_CPU_TILE_PX = (1024, 2048)
_PLAN_TILE_PX = (768, 768)
_PAPER_SAMPLES = 100_000
_MIN_PAPER_LEVEL = 40


def paper_level(card_bgr: Array) -> float:
    """The best-lit paper's green or red. Both are high on yellow and white paper, and low on blue stains."""
    step = max(1, int((card_bgr.shape[0] * card_bgr.shape[1] / _PAPER_SAMPLES) ** 0.5))
    sample = card_bgr[::step, ::step]
    return max(float(np.percentile(np.maximum(sample[..., 1], sample[..., 2]), 99.7)), _MIN_PAPER_LEVEL)


def level_table(paper: float) -> Array:
    """A lookup table from pixel values to the network's input levels: logarithmic, with paper at 192.

    Exposure then drops out, and a shadow or a colour cast only adds a constant. All three channels share
    the table, so a card with no paper left to see is still blue.
    """
    levels = 192 + 80 * np.log(0.1 + 0.9 * np.arange(256) / paper)
    return levels.round().clip(0, 255).astype(np.uint8)


def sample_tiles() -> list[Array]:
    """Rendered cards of each kind, on which a TensorRT plan is sized, calibrated and checked."""
    from edge.sources.rendered_cards import KINDS, render_card

    height, width = _PLAN_TILE_PX
    cards = [render_card(seed, 0.2, card_mm=(40, 40), kind=kind).picture for seed, kind in enumerate(KINDS)]
    return [to_tensor(card[:height, :width], height, width, level_table(paper_level(card))) for card in cards]


class StainSegmenter(Segmenter):
    def __init__(self, settings: CardSettings, threads: int = 1) -> None:
        super().__init__(MODELS["cards"], settings, threads, _MULTIPLE_PX)
        # A model of version 1 was trained on its owner's cards at their own size, and reads them as it did.
        self.is_scale_free = self._engine.metadata.get("edge_version", "1") != "1"

    def zoom_for(self, card_bgr: Array, dpi: float | None = None) -> float:
        return working_zoom(card_bgr, dpi) if self.is_scale_free else 1

    def segment(self, card_bgr: Array) -> Array:
        """From 0 on paper to 255 on stains, crossing 128 at the boundary. The card is 8-bit and cropped."""
        zoom = self.zoom_for(card_bgr)
        soft = self.segment_zoomed(resized(card_bgr, zoom))
        return cv2.resize(
            soft, card_bgr.shape[1::-1], interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_LINEAR
        )

    def segment_zoomed(self, card_bgr: Array) -> Array:
        """As `segment`, for a card that is already resized by `zoom_for`."""
        table = level_table(paper_level(card_bgr))
        soft = without_shadows(card_bgr, self._in_tiles(card_bgr, table))
        if min(soft.shape) < _MULTIPLE_PX * COARSENESS:
            return soft
        return with_large_stains(card_bgr, soft, self._in_tiles(resized(card_bgr, 1 / COARSENESS), table))

    def _in_tiles(self, card_bgr: Array, table: Array) -> Array:
        soft: Array = np.empty(card_bgr.shape[:2], np.uint8)
        tile_size = sorted(_CPU_TILE_PX, reverse=soft.shape[0] > soft.shape[1])
        for place, probability in self._tiles(card_bgr, table, tile_size):
            soft[place] = cv2.convertScaleAbs(probability, alpha=255)
        return soft
