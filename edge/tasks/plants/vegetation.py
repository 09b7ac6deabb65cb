"""Finds every living plant in a colour frame, as a mask and as a box round each patch of it."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.core.settings import DetectorSettings
from edge.models import VEGETATION
from edge.tasks.plants.patches import patch_boxes
from edge.tasks.plants.preprocess import halved
from edge.vision.detector.boxes import Boxes
from edge.vision.segmenter import MARGIN_PX, Segmenter

MULTIPLE_PX = 32
# A patch needs one pixel this sure, and spans those over one half.
DEFAULT_MIN_SCORE = 0.8
LABEL = "plant"
# A frame of more pixels is halved. The network finds seedlings of 3 px, so those of 6 px remain.
MAX_WHOLE_PX = 1024 * 768
# Larger pictures pass through in bands, which bounds the memory.
_MAX_PASS_PX = 4 << 20
_LEVELS = np.arange(256, dtype=np.float32)


class Vegetation(NamedTuple):
    # 255 on plants. It spans the frame, but may have half as many pixels each way.
    mask: Array
    # Of the ground that is not hidden.
    cover_pct: float
    boxes: Boxes
    # The frame at the mask's size.
    picture: Array


def log_levels(mean_level: float) -> Array:
    """A table for `to_tensor`. In logarithms relative to the mean, dusk looks like noon."""
    return 128 + 64 * np.log((_LEVELS + 1) / (mean_level + 1) + 0.1)


class VegetationFinder(Segmenter):
    def __init__(self, settings: DetectorSettings, threads: int = 1) -> None:
        super().__init__(VEGETATION, settings, threads, MULTIPLE_PX)
        self._min_score = DEFAULT_MIN_SCORE if settings.min_score is None else settings.min_score
        self._max_whole_px = np.inf if settings.tiled else MAX_WHOLE_PX

    def find(self, picture: Array, hidden: Array | None = None) -> Vegetation:
        """`picture` is 8-bit BGR. Boxes come by descending score, which is their highest probability."""
        size, picture = picture.shape[1::-1], self._reduced(picture)
        probability = self._probabilities(picture)
        mask, shown_px = (
            cv2.compare(probability, np.array([min(self._min_score, 0.5)]), cv2.CMP_GT),
            probability.size,
        )
        if hidden is not None:
            hidden = cv2.resize(hidden.view(np.uint8), picture.shape[1::-1], None, 0, 0, cv2.INTER_NEAREST)
            mask[hidden > 0] = 0
            shown_px = max(shown_px - cv2.countNonZero(hidden), 1)
        patches = patch_boxes(mask)
        scores = np.array(
            [probability[y1:y2, x1:x2].max() for x1, y1, x2, y2 in patches.tolist()], np.float32
        )
        is_sure = scores >= self._min_score
        for x1, y1, x2, y2 in patches[~is_sure].tolist():
            mask[y1:y2, x1:x2] = 0
        patches, scores = patches[is_sure], scores[is_sure]
        xyxy = (patches * np.tile(np.divide(size, mask.shape[::-1]), 2) - 0.5).astype(np.float32)
        boxes = Boxes(xyxy, scores, np.zeros(len(scores), np.int32)).take(np.argsort(-scores, kind="stable"))
        return Vegetation(mask, 100 * cv2.countNonZero(mask) / shown_px, boxes, picture)

    def segment(self, picture: Array) -> Array:
        probability = self._probabilities(self._reduced(picture))
        return cv2.convertScaleAbs(cv2.resize(probability, picture.shape[1::-1]), alpha=255)

    def _reduced(self, picture: Array) -> Array:
        return halved(picture) if picture.shape[0] * picture.shape[1] > self._max_whole_px else picture

    def _probabilities(self, picture: Array) -> Array:
        height, width = picture.shape[:2]
        table = log_levels(float(picture[::8, ::8].mean()))
        result = np.empty((height, width), np.float32)
        band_size = max(_MAX_PASS_PX // width, 4 * MARGIN_PX), width
        for place, probability in self._tiles(picture, table, band_size):
            if probability.shape == result.shape:
                return probability
            result[place] = probability
        return result
