"""Finds the cards in a picture: on a scanner's sheet, in a photo, or filling the whole of it.

A network maps the whole picture at two sizes. Each region that it marks is then turned and mapped again
from close up, which confirms it and corrects its outline.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.models import MODELS
from edge.tasks.cards.evidence import MAX_YELLOW_BLUE
from edge.tasks.cards.maps import CLOSE_AREA_PX, INSET_PX, CardMaps, infer_maps
from edge.tasks.cards.outline import Outline, frame_corners, from_top_left, transform, warp
from edge.tasks.cards.quads import candidate_quads, grown
from edge.tasks.cards.sides import snap_sides
from edge.tasks.cards.view import FrontView

STANDARD_CARD_MM = (76.0, 26.0)
_MIN_SIDE_PX = 24
_MAX_ASPECT = 20
_MAX_SKEW = 0.5
# The larger size parts cards that lie 2 mm apart on an A4 sheet.
_SEARCH_AREAS_PX = (CLOSE_AREA_PX, 7 * CLOSE_AREA_PX)
# A card in deep shade is faint from afar, and one on pale ground runs into it.
_SEARCH_LEVELS = (0.5, 0.15, 0.9)
_MIN_SEARCH_SCORE = 0.35
_MIN_REGION_PX = 100
_MAX_CLOSE_LOOKS = 6
# Outlines that overlap by this much are of the same thing, and by this much need no further look.
_SAME_IOU, _SETTLED_IOU = 0.88, 0.96
_MIN_SCORE = 0.86
# A region that was seen at least as closely as a close look would see it needs none from this score up.
_SURE_SCORE = 0.93
# A strip or corner of smooth soil may show two straight edges, so with no more a card needs this score.
_TWO_EDGE_SCORE = 0.95
# In a close look's pixels: how far a side may be out before each snap, and from the border.
_SNAP_REACHES_PX = (9, 2.5)
_BORDER_SLACK_PX = 4
# The cards of one picture are of much the same size.
_MIN_AREA_OF_BEST = 0.2
# Blank white paper is a card only if its aspect is within this ratio of a card's.
_MAX_BLANK_MISFIT = 1.2
# For a picture that is all card: its mean score, its aspect's ratio to a card's, and its colour over its red.
_MIN_CROPPED_SCORE, _MAX_CROPPED_MISFIT = 0.6, 1.08
_YELLOW_GREENS = 0.75, 1.08
# A closer look than the one that confirms a card, for the sake of thin wires.
_HIDDEN_AREA_PX = 1.7 * CLOSE_AREA_PX
# A patch is hidden from the lower probability up, if it reaches the higher one somewhere.
_HIDDEN_FROM, _SURELY_HIDDEN = 0.35, 0.8
# Reaches over the band along a card's edge in which the maps are blurred.
_RIM = np.ones((4 * INSET_PX + 1,) * 2, np.uint8)


class _Region(NamedTuple):
    outline: Outline
    # The soft IoU of the network's map with the outline.
    score: float
    is_blank: bool

    @property
    def is_sure(self) -> bool:
        """That it is a sprayed card."""
        return not self.is_blank and self.score > _SURE_SCORE


class CardFinder:
    def __init__(self, threads: int = 1) -> None:
        # Its input has no fixed size, and it takes milliseconds, so it runs on the CPU whatever the back end.
        self._engine = MODELS["finder"].open(threads=threads)

    def close(self) -> None:
        self._engine.close()

    def find(self, picture: Array, card_mm: tuple[float, float] | None = None) -> list[Outline]:
        """The outlines of the cards in an 8-bit BGR picture, in reading order."""
        whole = Outline(frame_corners(*picture.shape[1::-1]))
        if not _could_be_card(whole):
            return []
        found = [
            each._replace(outline=_snapped(picture, each.outline)) for each in self._search(picture, whole)
        ]
        # With hardly an edge of its own, it is a cropped card only if it is sure and fills the picture.
        found = [
            each
            for each in found
            if sum(each.outline.seen) > (1 if each.score > _TWO_EDGE_SCORE else 2)
            or (each.is_sure and each.outline.iou(whole) > 2 / 3)
        ]
        card_mm = card_mm or STANDARD_CARD_MM
        found = _without_labels(found, card_mm) or self._cropped(picture, whole, card_mm)
        return _in_reading_order(_without_overlaps(found))

    def hidden(self, picture: Array, outline: Outline, view: FrontView) -> Array | None:
        """255 where the view shows a staple, holder, finger, leaf or writing, or no card. None if nowhere."""
        maps = infer_maps(self._engine, picture, outline, _HIDDEN_AREA_PX)
        # The map means nothing off the card.
        corners = np.rint(transform(outline.corners, np.linalg.inv(maps.to_picture))).astype(np.int32)
        on_card = cv2.erode(cv2.fillConvexPoly(np.zeros_like(maps.card), corners, (1,)), _RIM)
        # A wire also shows as a gap in the card.
        chance = maps.hidden * (2 - maps.card) * on_card
        _, patches = cv2.connectedComponents((chance > _HIDDEN_FROM).view(np.uint8))
        is_hidden = np.isin(patches, patches[chance > _SURELY_HIDDEN])
        # What reaches the rim crosses it.
        is_hidden |= (cv2.dilate(is_hidden.view(np.uint8), _RIM) > 0) & (on_card == 0)
        hidden = cv2.dilate(255 * is_hidden.view(np.uint8), np.ones((5, 5), np.uint8))
        if any(outline.seen):
            # A bent card leaves ground inside its outline, and a corner may lie beyond the picture.
            hidden[cv2.dilate(maps.card, _RIM) < 0.15] = 255
        to_maps = np.linalg.inv(maps.to_picture) @ view.to_picture
        in_view = warp(hidden, to_maps, view.pixels.shape[1::-1], cv2.INTER_NEAREST)
        return in_view if in_view.any() else None

    def _search(self, picture: Array, whole: Outline) -> list[_Region]:
        found: list[_Region] = []
        tried: list[Outline] = []
        for area_px in _SEARCH_AREAS_PX:
            maps = infer_maps(self._engine, picture, whole, area_px)
            regions = (region for level in _SEARCH_LEVELS for region in _regions(maps, level))
            for rough in sorted(regions, key=_rank, reverse=True):
                outline = rough.outline
                if rough.score < _MIN_SEARCH_SCORE or any(_rules_out(each, outline) for each in found):
                    continue
                is_close = outline.area_px / whole.area_px * area_px > 0.9 * CLOSE_AREA_PX
                if is_close and rough.score > _SURE_SCORE and outline.skew < _MAX_SKEW / 5:
                    found.append(rough)
                elif all(outline.iou(each) < _SAME_IOU for each in tried):
                    found += self._confirm(picture, outline)
                    tried.append(outline)
            if any(each.score > _SURE_SCORE and each.outline.iou(whole) > _SETTLED_IOU for each in found):
                break
        return found

    def _cropped(self, picture: Array, whole: Outline, card_mm: tuple[float, float]) -> list[_Region]:
        """A cropped card has no edges to be sure of. The indicator's yellow, or a card's shape, makes up."""
        samples = cv2.resize(picture, (64, 64), interpolation=cv2.INTER_NEAREST)
        blue, green, red = np.median(samples, axis=(0, 1))
        # Paper is even, unlike straw.
        is_even = np.median(np.abs(samples[..., 2] - red)) < 0.1 * red
        is_yellow = blue < MAX_YELLOW_BLUE * red and _YELLOW_GREENS[0] * red < green < _YELLOW_GREENS[1] * red
        misfit = abs(math.log(_aspect(whole.size_px) / _aspect(card_mm)))
        is_shaped = misfit < math.log(_MAX_CROPPED_MISFIT)
        for area_px in _SEARCH_AREAS_PX if (is_yellow and is_even) or is_shaped else ():
            maps = infer_maps(self._engine, picture, whole, area_px)
            is_blank = is_shaped and (np.minimum(maps.card, maps.blank) > 0.3).sum() > area_px / 2
            if is_blank or maps.card.sum() > _MIN_CROPPED_SCORE * area_px:
                return [
                    _Region(snap_sides(picture, whole.corners, *[0.02 * min(whole.size_px)] * 2), 1, False)
                ]
        return []

    def _confirm(self, picture: Array, outline: Outline) -> list[_Region]:
        """Looks from close up until the outline stays where it is. Empty if that is no card."""
        for look in range(1, _MAX_CLOSE_LOOKS + 1):
            # Not rectified, since the network would take any patch that was made a rectangle for a card.
            box = Outline(from_top_left(cv2.boxPoints(cv2.minAreaRect(outline.corners.astype(np.float32)))))
            regions = _regions(infer_maps(self._engine, picture, box))
            region = max(regions, key=lambda each: outline.iou(each.outline), default=None)
            if region is None or region.score < 0.6 * _MIN_SCORE:
                break
            iou, outline = outline.iou(region.outline), region.outline
            if iou > (_SETTLED_IOU if look < _MAX_CLOSE_LOOKS else _SAME_IOU):
                return [region] if region.score > _MIN_SCORE and outline.skew < _MAX_SKEW else []
        return []


def _rules_out(card: _Region, other: Outline) -> bool:
    """Whether `other` is not worth a close look: far smaller than a sure card, or a part of one."""
    is_part = card.outline.overlap_px(other) > _SAME_IOU * other.area_px
    return card.is_sure and (is_part or other.area_px < _MIN_AREA_OF_BEST / 2 * card.outline.area_px)


def _regions(maps: CardMaps, level: float = 0.5) -> Iterator[_Region]:
    is_card = cv2.morphologyEx((maps.card > level).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    for contour in cv2.findContours(is_card, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if cv2.contourArea(contour) > _MIN_REGION_PX:
            fits = (_scored(maps, contour, corners) for corners in candidate_quads(contour))
            yield from sorted((each for each in fits if _could_be_card(each.outline)), key=_rank)[-1:]


def _scored(maps: CardMaps, contour: Array, corners: Array) -> _Region:
    region, quad = np.zeros((2, *maps.card.shape), np.uint8)
    cv2.drawContours(region, [contour], -1, (1,), cv2.FILLED)
    cv2.fillConvexPoly(quad, np.rint(corners).astype(np.int32), (1,))
    score = cv2.mean(maps.card, quad)[0] * cv2.countNonZero(quad) / cv2.countNonZero(quad | region)
    # A contour runs through pixel centres, half a pixel inside its region.
    outline = Outline(from_top_left(transform(grown(corners, INSET_PX + 0.5), maps.to_picture)))
    return _Region(outline, score, cv2.mean(maps.blank, region)[0] > 0.5)


def _rank(region: _Region) -> float:
    """Area counts a little, so that a whole card beats its sunlit half; and so does a rectangle's shape."""
    return float(region.score * region.outline.area_px**0.15 * (1 - 0.3 * region.outline.skew))


def _could_be_card(outline: Outline) -> bool:
    sides_px = outline.sides_px
    is_convex = cv2.isContourConvex(outline.corners.astype(np.float32))
    return is_convex and sides_px.min() >= max(_MIN_SIDE_PX, sides_px.max() / _MAX_ASPECT)


def _snapped(picture: Array, outline: Outline) -> Outline:
    close_px = math.sqrt(outline.area_px / CLOSE_AREA_PX)
    for reach_px in _SNAP_REACHES_PX:
        outline = snap_sides(
            picture, outline.corners, reach_px * close_px + 1, _BORDER_SLACK_PX * close_px + 1
        )
    return outline


def _without_labels(regions: list[_Region], card_mm: tuple[float, float]) -> list[_Region]:
    """Blank paper, or a doubtful region beside a sure card, needs the shape of `card_mm` or of that card."""
    sprayed = [each for each in regions if each.is_sure] or [each for each in regions if not each.is_blank]
    sizes = [card_mm, *(each.outline.size_px for each in sprayed)]
    aspects = np.array([_aspect(size) for size in sizes])
    return [
        each
        for each in regions
        if np.abs(np.log(aspects / _aspect(each.outline.size_px))).min() < math.log(_MAX_BLANK_MISFIT)
    ]


def _aspect(size: tuple[float, float]) -> float:
    return max(size) / min(size)


def _without_overlaps(regions: list[_Region]) -> list[Outline]:
    """Non-maximum suppression."""
    kept: list[Outline] = []
    for outline, _, _ in sorted(regions, key=_rank, reverse=True):
        if all(outline.overlap_px(other) < 0.3 * min(outline.area_px, other.area_px) for other in kept):
            kept.append(outline)
    return [outline for outline in kept if outline.area_px > _MIN_AREA_OF_BEST * kept[0].area_px]


def _in_reading_order(outlines: list[Outline]) -> list[Outline]:
    ordered: list[Outline] = []
    remaining = sorted(outlines, key=lambda outline: outline.corners[:, 1].mean())
    while remaining:
        # A row is the cards whose centres lie beside the highest card.
        bottom = remaining[0].corners[:, 1].max()
        count = sum(outline.corners[:, 1].mean() < bottom for outline in remaining)
        ordered += sorted(remaining[:count], key=lambda outline: outline.corners[:, 0].mean())
        remaining = remaining[count:]
    return ordered
