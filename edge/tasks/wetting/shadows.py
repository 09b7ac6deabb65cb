"""Tells liquid from a hard shadow.

A glint, a rim or refraction shows liquid at once. A matt film only dims the leaf, as a shadow does, so it has
to behave as liquid: its outline advances, or retreats, nearly all round. A shadow appears whole, or moves to
one side.
"""

import math
from copy import copy
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.wetting.reference import Box, overview_of, resized
from edge.tasks.wetting.segment import Patch, painted
from edge.tasks.wetting.stills import components

# A patch is the liquid of earlier frames if no more than this share of it lies so many cells beyond that.
_MAX_NEW_SHARE, _KNOWN_REACH_PX = 0.4, 5
# So is a patch that is this small beside the rest.
_MAX_SATELLITE_SHARE = 0.03
# A glint or a rim shows only in the cells near it.
_MAX_SHINING_PLAIN, _MIN_SHINING_SHARE = 0.2, 0.2
# A front that soaks across a grey sheet moves to one side, and spans the view. It is reported as leaving it.
_MAX_GREY_SATURATION, _MIN_FRONT_SPAN = 25, 0.8
# A step is this share of an outline moving one way by a cell or more. Noise can make one step, but not two.
_MIN_MOVED_SHARE, _MIN_STEPS = 0.7, 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass
class _PlainPatch:
    # As it was at its last step, without its holes.
    mask: Array
    steps: int = 0
    # Its area in cells, summed over the frames in which it has not counted.
    withheld: int = 0

    def follow(self, mask: Array) -> None:
        for inner, outer in ((self.mask, mask), (mask, self.mask)):
            outline = inner > _eroded(inner)
            if _eroded(outer)[outline].mean() >= _MIN_MOVED_SHARE and outer[outline].mean() > 0.95:
                self.mask, self.steps = mask, self.steps + 1
                return


class ShadowFilter:
    def __init__(self, first: Array) -> None:
        """`first` is the clip's first frame, in 8-bit BGR."""
        self._frame_shape, overview = first.shape, overview_of(first)
        self._is_grey = np.median(cv2.cvtColor(overview, cv2.COLOR_BGR2HSV)[..., 1]) < _MAX_GREY_SATURATION
        # On the overview's grid: the latest frame's liquid, and that of any frames looked ahead at.
        self._liquid, self._foreseen = np.zeros((2, *overview.shape[:2]), np.uint8)
        self._plain: list[_PlainPatch] = []

    def foresee(self, frames: list[list[Patch]]) -> None:
        """From the patches of frames across the clip, so that a matt film counts from its first frame."""
        trial = copy(self)
        for patches in frames:
            trial.apply(patches)
            # There are too few of these frames for two steps.
            for patch in trial._plain:
                patch.steps = _MIN_STEPS - 1
            self._foreseen = self._foreseen | trial._liquid

    def start_with(self, patches: list[Patch]) -> None:
        """Live, nothing shows how the first frame's patches came. They are taken for liquid."""
        self._liquid = (self._cells(patches) > 0.5).astype(np.uint8)

    def apply(self, patches: list[Patch]) -> tuple[list[Patch], float]:
        """The next frame's liquid; and how many pixels, in it or in earlier frames, are now in doubt."""
        wet = self._cells(patches) > 0.5
        plain = self._cells([replace(each, cover=each.plain) for each in patches])
        is_new = cv2.dilate(self._liquid | self._foreseen, _NEIGHBOURS, iterations=_KNOWN_REACH_PX) == 0
        liquid, earlier, self._plain, doubtful = wet.astype(np.uint8), self._plain, [], 0
        accepted = 0
        for box, part in components(wet, min_area_px=1):
            area, new = int(part.sum()), part & box.of(is_new)
            if not (
                new.sum() <= _MAX_NEW_SHARE * area
                or area < _MAX_SATELLITE_SHARE * accepted
                or np.mean(box.of(plain)[new] < _MAX_SHINING_PLAIN) >= _MIN_SHINING_SHARE
                or (self._is_grey and np.divide(box.size, wet.shape[::-1]).max() > _MIN_FRONT_SPAN)
            ):
                patch = self._followed(_filled(box, part, wet.shape), earlier)
                if patch.steps < _MIN_STEPS:
                    patch.withheld += area
                    self._plain.append(patch)
                    # Liquid that a shadow falls on keeps its last outline.
                    box.of(liquid)[part] = box.of(self._liquid)[part]
                    doubtful += int(box.of(liquid)[part].sum())
                    continue
                doubtful += patch.withheld
            accepted += area
        self._liquid = liquid
        if self._plain:
            kept = cv2.dilate(liquid, _NEIGHBOURS, iterations=2) > (wet > liquid)
            patches = [_within(each, kept.astype(np.uint8), self._frame_shape) for each in patches]
        px_per_cell = math.prod(self._frame_shape[:2]) / wet.size
        return [each for each in patches if each.cover.any()], doubtful * px_per_cell

    def _cells(self, patches: list[Patch]) -> Array:
        return painted(patches, self._frame_shape, self._liquid.shape) / np.float32(255)

    def _followed(self, mask: Array, earlier: list[_PlainPatch]) -> _PlainPatch:
        """The patch of the frame before that this one continues, or a new one."""
        if (liquid := self._liquid & mask).any():
            # Liquid that has spread far in one frame needs to show one step only.
            patch = _PlainPatch(_filled(Box.around(mask), liquid, mask.shape), _MIN_STEPS - 1)
        elif overlapping := [each for each in earlier if (each.mask & mask).any()]:
            patch = replace(overlapping[0])
        else:
            return _PlainPatch(mask)
        patch.follow(mask)
        return patch


def _eroded(mask: Array) -> Array:
    return cv2.erode(mask, _NEIGHBOURS, borderValue=(0,))


def _filled(box: Box, part: Array, shape: tuple[int, ...]) -> Array:
    outlines = cv2.findContours(part.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros(shape, np.uint8), outlines, -1, (1,), cv2.FILLED, offset=box[:2])


def _within(patch: Patch, mask: Array, frame_shape: tuple[int, ...]) -> Patch:
    cells = patch.box.scaled(frame_shape, mask.shape).of(mask)
    return replace(patch, cover=patch.cover * resized(cells, patch.cover.shape[::-1]))
