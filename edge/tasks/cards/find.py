"""Finds the cards in a picture: on a scanner's sheet, in a photo, or filling the whole of it."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edge.frames import Array
from edge.tasks.cards.candidates import is_card_shaped, rough_corners
from edge.tasks.cards.colours import Kind, hues, is_speckled, kind_of
from edge.tasks.cards.outline import Outline, frame_corners, from_top_left, shrink
from edge.tasks.cards.sides import snap

USUAL_CARD_MM = (76.0, 26.0)
_SHORTEST_SIDE_PX = 16
_COLOUR_SAMPLE_PX = 160
_SPECKLE_SAMPLE_PX = 900
# The share of a side that must have an edge under it.
_SEEN_SUPPORT = 0.5


class _Find(NamedTuple):
    outline: Outline
    kind: Kind
    support: float


def find_cards(picture: Array, card_mm: tuple[float, float] | None = None) -> list[Outline]:
    """In reading order. The picture is 8-bit BGR."""
    height, width = picture.shape[:2]
    if min(width, height) < _SHORTEST_SIDE_PX:
        return []
    finds = [find for corners in rough_corners(picture) if (find := _examine(picture, corners))]
    finds = _without_overlaps(list(_without_backings(_sprayed(picture, finds, card_mm or USUAL_CARD_MM))))
    # What has an edge on every side is a card on some ground. Anything less may be a part of a larger card.
    if not any(all(find.outline.seen) and find.kind != "blue" for find in finds):
        whole = _trimmed(picture)
        if _is_all_card(picture, whole, finds):
            return [whole]
    return _in_reading_order([find.outline for find in finds])


def _examine(picture: Array, rough: Array) -> _Find | None:
    kind = kind_of(Outline(rough).sample(picture, _COLOUR_SAMPLE_PX // 2), is_outlined=True)
    if kind is None:
        return None
    reach_px = 0.15 * min(Outline(rough).size_px)
    corners, support = snap(picture, rough, reach_px)
    is_seen = support >= _SEEN_SUPPORT
    if is_seen.sum() < 2 or not (is_seen | _at_border(picture, corners)).all():
        return None
    corners = from_top_left(snap(picture, corners, reach_px / 4)[0])
    if not is_card_shaped(corners, _SHORTEST_SIDE_PX):
        return None
    outline = Outline(corners, tuple((is_seen | ~_at_border(picture, corners)).tolist()))
    return _Find(outline, kind, float(support[is_seen].mean()))


def _at_border(picture: Array, corners: Array) -> Array:
    """For each side, whether it runs along the picture's border."""
    size = np.array(picture.shape[1::-1])
    slack_px = 2 + size.max() / 200
    is_near = np.concatenate([corners < slack_px, corners > size - 1 - slack_px], axis=1)
    return (is_near & np.roll(is_near, -1, axis=0)).any(axis=1)


def _sprayed(picture: Array, finds: list[_Find], card_mm: tuple[float, float]) -> list[_Find]:
    """Blank white paper may be a label, so it must be of a card's shape, and not among yellow cards."""
    is_sprayed = [
        find.kind != "pale" or is_speckled(find.outline.sample(picture, _SPECKLE_SAMPLE_PX)) for find in finds
    ]
    sprayed = [find for find, flag in zip(finds, is_sprayed, strict=True) if flag]
    if any(find.kind != "pale" for find in finds):
        return sprayed
    aspects = np.array([max(card_mm) / min(card_mm), *(_aspect(find.outline) for find in sprayed)])
    return [
        find
        for find, flag in zip(finds, is_sprayed, strict=True)
        if flag or (all(find.outline.seen) and np.abs(aspects / _aspect(find.outline) - 1).min() < 0.12)
    ]


def _aspect(outline: Outline) -> float:
    return max(outline.size_px) / min(outline.size_px)


def _without_backings(finds: list[_Find]) -> Iterator[_Find]:
    """Leaves out the sheet or cloth that a card lies on."""

    def lies_on(inner: _Find, outer: _Find) -> bool:
        around = outer.outline.corners.astype(np.float32)
        depth_px = min(
            cv2.pointPolygonTest(around, corner, True) for corner in inner.outline.corners.tolist()
        )
        is_stain = inner.kind == "blue" and inner.outline.area_px < 0.02 * outer.outline.area_px
        return depth_px > 0.1 * min(inner.outline.size_px) and not is_stain

    for outer in finds:
        if outer.kind == "yellow" or not any(lies_on(inner, outer) for inner in finds):
            yield outer


def _without_overlaps(finds: list[_Find]) -> list[_Find]:
    """Size counts, or the lit half of a card would do as well as the whole."""
    kept: list[_Find] = []
    for find in sorted(finds, key=lambda find: -find.support * find.outline.area_px**0.5):
        if all(find.outline.overlap_px(other.outline) < 0.2 * find.outline.area_px for other in kept):
            kept.append(find)
    return kept


def _trimmed(picture: Array) -> Outline:
    """The whole picture, less any sliver of ground that the cropping left."""
    height, width = picture.shape[:2]
    frame = frame_corners(width, height)
    corners, support = snap(picture, frame, 0.03 * min(width, height))
    is_seen = support >= _SEEN_SUPPORT
    return Outline(corners, tuple(is_seen.tolist())) if is_seen.any() else Outline(frame, (False,) * 4)


def _is_all_card(picture: Array, whole: Outline, finds: list[_Find]) -> bool:
    kind = kind_of(whole.sample(picture, _COLOUR_SAMPLE_PX), is_outlined=False)
    if kind is None or (kind == "pale" and not is_speckled(whole.sample(picture, _SPECKLE_SAMPLE_PX))):
        return False
    if not finds:
        return True
    small = shrink(picture, _SPECKLE_SAMPLE_PX // 2)
    found = np.zeros(small.shape[:2], np.uint8)
    for find in finds:
        corners = find.outline.corners * small.shape[1] / picture.shape[1]
        cv2.fillConvexPoly(found, np.rint(corners).astype(np.int32), 1)
    is_rest = cv2.dilate(found, np.ones((7, 7), np.uint8)) == 0
    if not is_rest.any():
        return False
    if kind == "pale":
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        is_spot = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((9, 9), np.uint8)) > 40
        return bool(is_spot[is_rest].mean() > 0.3 * is_spot.mean())
    colours = hues(small)
    return bool(((colours.yellow | colours.blue)[is_rest] > 0).mean() > 0.6)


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
