"""Finds the liquid in an overview of the frame, then outlines each patch in a window of its own."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.core.frames import Array
from edge.models import MODELS
from edge.tasks.wetting.features import as_reference, features
from edge.tasks.wetting.reference import OVERVIEW_PX, Box, Reference, overview_of, resized, samples_of
from edge.tasks.wetting.settings import WettingSettings
from edge.tasks.wetting.stills import FRAME_SEARCH, STILL_SEARCH, Search, find_drops, soft_edged
from edge.vision.segmenter import Segmenter, to_tensor

# A metadata entry, set to "none" in a model that was trained on single pictures.
REFERENCE_KEY = "edge_reference"
# The longer side of a window, with and without a dry reference. Without one, the network goes by a
# patch's outline, all of which must then fit its receptive field.
WINDOW_PX, LONE_WINDOW_PX = 192, 128
_MULTIPLE_PX, _STILLS_MULTIPLE_PX = 16, 32
_MAX_ZOOM = 2
_MAX_WINDOWS = 6
# A pixel above the first gets a window. A patch is kept if a quarter of its pixels are above the second.
_CANDIDATE_PROBABILITY, _CONFIDENT_PROBABILITY = 0.3, 0.85
# The minimum area, both in the frame's pixels and in a window's.
_MIN_PATCH_PX = 12


@dataclass(frozen=True)
class Patch:
    box: Box
    # The wet share of each cell of a grid laid over the box.
    cover: Array
    # On the same grid: the probability that the leaf is only dimmed, with no glint, rim or refraction.
    plain: Array

    @property
    def cell_px(self) -> Array:
        return np.divide(self.box.size, self.cover.shape[::-1])

    def in_frame(self, cells: Array) -> Array:
        """From (x, y) in the grid to the frame's pixels."""
        return (cells + 0.5) * self.cell_px - 0.5 + self.box[:2]

    def moved(self, x_px: int, y_px: int) -> "Patch":
        return replace(self, box=Box(*np.add(self.box, (x_px, y_px) * 2).tolist()))

    def touches(self, view: Box) -> bool:
        """Whether liquid reaches the border of `view`."""
        sides = self.cover[:, 0], self.cover[0], self.cover[:, -1], self.cover[-1]
        return any(
            edge == border and side.max() > 0.5
            for edge, border, side in zip(self.box, view, sides, strict=True)
        )


class WetSegmenter(Segmenter):
    def __init__(self, settings: WettingSettings, threads: int = 1) -> None:
        super().__init__(MODELS["wetting"], settings, threads, _MULTIPLE_PX)
        self._threads, metadata = threads, self._engine.metadata
        self.uses_reference = metadata.get(REFERENCE_KEY) != "none"
        # A model of version 1 learned single pictures too, in an overview and its windows.
        self.searches_stills = metadata.get("edge_version", "1") != "1"
        self._stills: WetSegmenter | None = None
        if self.searches_stills and not self.uses_reference:
            self._stills, self._multiple_px = self, _STILLS_MULTIPLE_PX

    def find(self, picture: Array, reference: Reference | None, overview: Array | None = None) -> list[Patch]:
        """Liquid, and plain dimmings. `picture` is 8-bit BGR, and `reference` has been registered to it."""
        if self.searches_stills and not reference:
            return self._search(picture, FRAME_SEARCH)
        overview = overview_of(picture) if overview is None else overview
        coarse = self._wet_and_plain(
            features(overview, reference.warp_to_overview(overview) if reference else None)
        )
        patches = []
        for rank, cells in enumerate(windows_around(coarse[0])):
            box = cells.scaled(overview.shape, picture.shape)
            size = window_size(box, WINDOW_PX if reference else LONE_WINDOW_PX)
            if rank < _MAX_WINDOWS and (not reference or size[0] > 1.1 * cells.size[0]):
                window = resized(samples_of(picture, box, size), size)
                probability, plain = self._wet_and_plain(
                    features(window, reference.warp_to_window(window, box) if reference else None)
                )
            else:
                probability, plain = map(cells.of, coarse)
            patches.append(Patch(box, _cover(probability, probability.size / np.prod(box.size)), plain))
        return [patch for patch in patches if patch.cover.any()]

    def find_in_still(self, picture: Array) -> list[Patch]:
        return self._search(picture, STILL_SEARCH) if self.searches_stills else self.find(picture, None)

    def segment(self, picture: Array, reference: Reference | None = None) -> Array:
        """From 0 for dry to 255 for wet, at the picture's size."""
        patches = self.find(picture, reference) if reference else self.find_in_still(picture)
        return painted(patches, picture.shape[:2], picture.shape[:2])

    def close(self) -> None:
        if self._stills and self._stills is not self:
            self._stills.close()
        super().close()

    def _wet_and_plain(self, inputs: Array) -> Array:
        """A model of version 1 gives the first alone, and calls nothing plain."""
        maps = self._maps(inputs)
        return maps if len(maps) == 2 else np.concatenate([maps, np.zeros_like(maps)])

    def _search(self, picture: Array, search: Search) -> list[Patch]:
        if not self._stills:
            # A clip needs it for its first frame only, which is not worth building a TensorRT plan for.
            settings = WettingSettings(model=MODELS["wetting-stills"].path, backend="onnxruntime")
            self._stills = WetSegmenter(settings, self._threads)
        cover, is_plain = find_drops(self._stills._wet_and_plain, picture, search)
        return [Patch(Box.around(picture), cover, np.full_like(cover, is_plain))] if cover.any() else []


def window_size(box: Box, side_px: float) -> tuple[int, int]:
    zoom = min(side_px / max(box.size), _MAX_ZOOM)
    return max(round(box.size[0] * zoom), 1), max(round(box.size[1] * zoom), 1)


def painted(patches: list[Patch], frame_shape: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """The patches as one 8-bit mask of the frame, at any size."""
    mask = np.zeros(shape, np.uint8)
    for patch in patches:
        box = patch.box.scaled(frame_shape, shape)
        box.of(mask)[:] = resized(cv2.convertScaleAbs(patch.cover, alpha=255), box.size)
    return mask


def outlines(patches: list[Patch] | None) -> list[Array]:
    """Closed lines of (x, y), around the patches and their dry islands."""
    lines = []
    for patch in patches or ():
        # At twice the grid, so that a line is drawn where the edge is and not half a cell inside.
        wet = (cv2.resize(patch.cover, None, fx=2, fy=2) > 0.5).astype(np.uint8)
        for line in cv2.findContours(wet, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            lines.append(patch.in_frame(cv2.approxPolyDP(line, 0.7, True).reshape(-1, 2) / 2 - 0.25))
    return lines


def windows_around(probability: Array) -> list[Box]:
    """Boxes that do not overlap, largest first, each with a dry margin around something that may be wet."""
    boxed = (probability > _CANDIDATE_PROBABILITY).astype(np.uint8)
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(boxed)[2][1:].tolist():
        pad = max(width, height) // 6 + 6
        boxed[max(top - pad, 0) : top + height + pad, max(left - pad, 0) : left + width + pad] = 1
    while True:
        parts = cv2.connectedComponentsWithStats(boxed)[2][1:].tolist()
        parts.sort(key=lambda part: -part[4])
        boxes = [Box(left, top, left + width, top + height) for left, top, width, height, _ in parts]
        if all(width * height == area for _, _, width, height, area in parts):
            return boxes
        for box in boxes:
            box.of(boxed)[:] = 1


def _cover(probability: Array, cells_per_px: float) -> Array:
    """Wet fraction of each cell: 1 inside confident patches, 0 outside, the probability on their edges."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((probability > 0.5).astype(np.uint8))
    is_kept = (
        np.bincount(labels[probability > _CONFIDENT_PROBABILITY], minlength=count)
        > stats[:, cv2.CC_STAT_AREA] / 4
    )
    is_kept &= stats[:, cv2.CC_STAT_AREA] >= _MIN_PATCH_PX * max(cells_per_px, 1)
    is_kept[0] = False
    return soft_edged(is_kept.astype(np.uint8)[np.asarray(labels, np.int32)], probability)


def sample_overviews() -> list[Array]:
    """Simulated leaves, on which a TensorRT plan is sized, calibrated and checked."""
    from edge.sources.leaves.clip import LeafClip

    inputs = []
    for seed in range(8):
        clip = LeafClip(seed, (OVERVIEW_PX, OVERVIEW_PX))
        dry, wet = (clip.frame_at(moment)[0] for moment in (0, 0.2))
        reference = Reference(as_reference(dry))
        reference.match(wet)
        inputs.append(to_tensor(features(wet, reference.warp_to_overview(wet)), *wet.shape[:2]))
    return inputs
