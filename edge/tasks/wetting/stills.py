"""Finds the drops in one picture, with no dry frame to compare it with.

The picture is searched at several sizes, so that a drop of any size is seen at one that suits the network.
Each candidate is then judged and outlined again in a window of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.wetting.features import features
from edge.tasks.wetting.reference import OVERVIEW_PX, Box, overview_of, resized

# A TensorRT plan takes nothing larger than an overview.
_TILE_PX, _TILE_MARGIN_PX = OVERVIEW_PX, 24
# A window enlarges its drop to this width, though by no more than the second, and adds a margin.
_DROP_PX, _MAX_ZOOM, _MARGIN_PX = 72, 3, 28
_CANDIDATE_PROBABILITY = 0.3
_SECOND_ZOOM = 0.75
# The least share of a drop, as its window shows it, that the search must have seen too.
_MIN_AGREEMENT = 0.6
_MIN_CANDIDATE_PX = 12
# Further candidates keep the outline that the search gave them.
_MAX_WINDOWS = 300

# From the network's input channels to its two maps: wet, and plain.
Network = Callable[[Array], Array]


class Search(NamedTuple):
    # The picture's longer side at each of its sizes.
    sides_px: tuple[int, ...]
    # The least median probability of a drop.
    min_confidence: float


STILL_SEARCH = Search((128, 256, 512, 1024), 0.9)
# A clip's frame has less time, and other frames to put a mistake right.
FRAME_SEARCH = Search((OVERVIEW_PX,), 0.7)


def find_drops(network: Network, picture: Array, search: Search) -> tuple[Array, bool]:
    """The wet share of each cell of a grid over the picture; and whether it only dims the leaf."""
    picture = overview_of(picture, 2 * search.sides_px[-1])
    cover, dimmed = np.zeros((2, *picture.shape[:2]), np.float32)
    windows = 0
    for level in search_levels(picture, search.sides_px):
        searched = _tiled(network, level)
        for cells, candidate in components(searched[0] > _CANDIDATE_PROBABILITY):
            tight = cells.scaled(level.shape, picture.shape)
            if (resized(tight.of(cover), cells.size)[candidate] > 0.5).mean() > 0.6:
                continue
            box, size = window_around(tight, picture.shape, level.shape[1] / picture.shape[1])
            if (windows := windows + 1) <= _MAX_WINDOWS:
                maps = _seen_twice(network, resized(box.of(picture), size))
            else:
                maps = _resized(searched, box.scaled(picture.shape, level.shape), size)
            place = Box(*np.subtract(tight, box[:2] * 2).tolist()).scaled(box.size[::-1], size[::-1])
            for wet, is_plain in _confirmed(maps, place, candidate, search.min_confidence):
                found = box.of(dimmed if is_plain else cover)
                np.maximum(found, resized(wet, box.size), out=found)
    # Beside a drop that shines, a plain patch is most likely its shadow.
    return (cover, False) if cover.any() else (dimmed, True)


def search_levels(picture: Array, sides_px: Sequence[int]) -> list[Array]:
    """Smallest first. None is larger than the picture."""
    return [
        overview_of(picture, side)
        for side in sorted({min(side, max(picture.shape[:2])) for side in sides_px})
    ]


def components(mask: Array, min_area_px: float = _MIN_CANDIDATE_PX) -> Iterator[tuple[Box, Array]]:
    """Each connected part's box, and the part within it; largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA]):
        left, top, width, height, area = stats[label].tolist()
        if area >= min_area_px:
            box = Box(left, top, left + width, top + height)
            yield box, box.of(labels) == label


def window_around(drop: Box, shape: tuple[int, ...], min_zoom: float) -> tuple[Box, tuple[int, int]]:
    """The window's place in a picture of this shape, and the size at which the network sees it."""
    zoom = max(min(_DROP_PX / max(drop.size), _MAX_ZOOM), min_zoom)
    box = drop.grown(round(_MARGIN_PX / zoom), shape)
    return box, (max(round(box.size[0] * zoom), 1), max(round(box.size[1] * zoom), 1))


def _seen_twice(network: Network, window: Array) -> Array:
    """The mean of two views, one turned and smaller. What is not a drop seldom passes for one in both."""
    small = overview_of(window, round(_SECOND_ZOOM * max(window.shape[:2])))
    turned = _tiled(network, cv2.transpose(small[::-1, ::-1])).transpose(0, 2, 1)[:, ::-1, ::-1]
    return (_tiled(network, window) + _resized(turned, Box.around(small), window.shape[1::-1])) / 2


def _resized(maps: Array, box: Box, size: tuple[int, ...]) -> Array:
    return np.array([resized(box.of(each), size) for each in maps])


def _confirmed(
    maps: Array, place: Box, candidate: Array, min_confidence: float
) -> Iterator[tuple[Array, bool]]:
    """The cover of each patch in a window that the network is sure of, and whether it is plain."""
    probability, plain = maps
    expected = np.zeros(probability.shape, np.uint8)
    place.of(expected)[:] = cv2.resize(candidate.astype(np.uint8), place.size)
    for box, part in components(probability > 0.5):
        if (
            box.of(expected)[part].mean() > _MIN_AGREEMENT
            and np.median(box.of(probability)[part]) > min_confidence
        ):
            wet = np.zeros_like(expected)
            box.of(wet)[part] = 1
            yield soft_edged(wet, probability), bool(np.median(box.of(plain)[part]) > 0.5)


def soft_edged(wet: Array, probability: Array) -> Array:
    """A mask of 0 and 1, with the probability on either side of its outline."""
    neighbours = np.ones((3, 3), np.uint8)
    return np.clip(probability, cv2.erode(wet, neighbours), cv2.dilate(wet, neighbours))


def _tiled(network: Network, picture: Array) -> Array:
    step = _TILE_PX - 2 * _TILE_MARGIN_PX
    starts = [[*range(0, side - _TILE_PX, step), max(side - _TILE_PX, 0)] for side in picture.shape[:2]]
    maps = np.empty((2, *picture.shape[:2]), np.float32)
    for top, left in product(*starts):
        tile = network(features(picture[top : top + _TILE_PX, left : left + _TILE_PX], None))
        # A later tile leaves its margin to the one before it.
        y, x = _TILE_MARGIN_PX * (top > 0), _TILE_MARGIN_PX * (left > 0)
        maps[:, top + y : top + _TILE_PX, left + x : left + _TILE_PX] = tile[:, y:, x:]
    return maps
