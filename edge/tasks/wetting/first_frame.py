"""Makes the dry reference from a first frame that may be wet already.

One picture cannot always tell a drop from a blemish or a shadow. Later frames can: a drop's outline goes as
it spreads or dries, and a blemish's stays.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.wetting.features import as_reference
from edge.tasks.wetting.reference import Box, Reference, overview_of, overview_size, samples_of
from edge.tasks.wetting.segment import WetSegmenter, painted

_MIN_DROP_AREA_PX = 30
# The least contrast across a drop's edge, as a log ratio.
_MIN_STEP = 0.04
_MIN_PLAIN_VIEW_SHARE, _MAX_VIEW_SHARE = 0.005, 0.25
# A drop's width in the first frame, over its width once it has spread.
_MIN_FIRST_WIDTH_SHARE = 0.15


class _DropCandidate:
    """A filled outline in the first frame, with a band on either side of it."""

    def __init__(self, contour: Array, first: Array) -> None:
        self.contour, self.area_px, self._first = contour, cv2.contourArea(contour), first
        self._share = self.area_px / (first.shape[0] * first.shape[1])
        left, top, width, height = cv2.boundingRect(contour)
        band_px = max(0.05 * math.sqrt(self.area_px), 2)
        pad = math.ceil(6 * band_px)
        corner = max(left - pad, 0), max(top - pad, 0)
        self.around = np.s_[corner[1] : top + height + pad, corner[0] : left + width + pad]
        filled = np.zeros(first[self.around].shape[:2], np.uint8)
        cv2.drawContours(filled, [contour - corner], 0, (1,), cv2.FILLED)
        self._bands = [
            np.nonzero(side & (cv2.distanceTransform(side, cv2.DIST_L2, 3) <= band_px))
            for side in (filled, 1 - filled)
        ]

    def disappears(self, others: Sequence[Array]) -> bool:
        """Whether it stands out in the first frame, and not in some later one."""
        step = self._step(self._first, self._bands)
        # A large pale shape is more likely a dry leaf, which later gets as dark as its stage.
        stands_out = (abs(step) if self._share < _MAX_VIEW_SHARE else -step) > _MIN_STEP
        return stands_out and any(abs(self._step(each, self._bands)) < 0.4 * abs(step) for each in others)

    def may_be_a_drop(self, is_plain: bool) -> bool:
        """By one frame alone. A small or faint dark spot may be a blemish, and a large shape the leaf."""
        is_film = (
            self._share > _MIN_PLAIN_VIEW_SHARE and abs(self._step(self._first, self._bands)) > 2 * _MIN_STEP
        )
        return self._share < _MAX_VIEW_SHARE and (is_film or not is_plain)

    def _step(self, picture: Array, bands: Sequence[tuple[Array, ...]]) -> float:
        """The log ratio of the inner band to the outer, by their medians, which glints do not move."""
        if not all(len(rows) for rows, _ in bands):
            return 0.0
        inner, outer = (np.median(picture[self.around][band].sum(axis=1)) + 18 for band in bands)
        return math.log(inner / outer)


def dry_reference(
    segmenter: WetSegmenter, first: Array, later: Sequence[Array], old: Reference | None = None
) -> Reference:
    """`later` are frames from across the recording, in order, if any. `old` is the one being rebuilt."""
    # A large frame is searched at a reduced size, since live frames wait meanwhile.
    reduced, *others = (
        samples_of(each, Box.around(each), overview_size(each.shape)) for each in (first, *later)
    )
    reference = _without_drops(segmenter, reduced, others, old)
    if reduced.shape == first.shape:
        return reference
    picture = as_reference(first)
    seen = as_reference(reduced)
    replaced = cv2.bitwise_not(cv2.inRange(reference.picture, seen, seen))
    left, top, width, height = cv2.boundingRect(replaced)
    if width:
        cells = Box(left, top, left + width, top + height)
        box = cells.scaled(reduced.shape, first.shape)
        mask = cv2.resize(cells.of(replaced), box.size, interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.copyTo(cv2.resize(cells.of(reference.picture), box.size), mask, box.of(picture))
    return Reference(picture)


def _without_drops(
    segmenter: WetSegmenter, first: Array, later: Sequence[Array], old: Reference | None
) -> Reference:
    whole = Reference(as_reference(first)).take_motion_of(old)
    others = [whole.warp_back(frame) for frame in later if whole.match(overview_of(frame))]
    whole = Reference(whole.picture)
    changes = [
        segmenter.segment(other, whole) | segmenter.segment(first, Reference(as_reference(other)))
        for other in others
    ]
    drops = [
        shape
        for change, other in zip(changes, others, strict=True)
        for mask in (change, _unchanged_within(change, first, other))
        for shape in _candidates(mask, first)
        if shape.disappears(others)
    ]
    for patch in segmenter.find(first, None):
        for shape in _candidates(painted([patch], first.shape, first.shape[:2]), first):
            is_alone = not any(_is_mostly_elsewhere(each, shape) for each in changes)
            if shape.disappears(others) or (is_alone and shape.may_be_a_drop(bool(patch.plain.any()))):
                drops.append(shape)
    if not drops:
        return whole
    hidden = np.zeros(first.shape[:2], np.uint8)
    for shape in drops:
        for thickness in (cv2.FILLED, round(6 + 0.12 * math.sqrt(shape.area_px))):
            cv2.drawContours(hidden, [shape.contour], 0, (1,), thickness)
    picture = as_reference(first, hidden)
    if others:
        # Where the last frame is dry, it shows the leaf that the drop hid.
        still_wet = segmenter.segment(others[-1], Reference(picture))
        clear_px = cv2.distanceTransform((still_wet == 0).astype(np.uint8), cv2.DIST_L2, 3)
        dried = (hidden > 0) & (clear_px > 3 + 0.06 * math.sqrt(np.count_nonzero(still_wet)))
        picture[dried] = as_reference(others[-1])[dried]
    return Reference(picture)


def _unchanged_within(change: Array, first: Array, other: Array) -> Array:
    """A drop that spreads changes only a ring around its first outline, which the network may fill in."""
    changed = (change >= 128).astype(np.uint8)
    if not changed.any():
        return changed
    hulls = np.zeros_like(changed)
    for outline in cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(hulls, cv2.convexHull(outline), (255,))
    difference = cv2.medianBlur(cv2.cvtColor(cv2.absdiff(first, other), cv2.COLOR_BGR2GRAY), 5)
    hulls[difference > np.quantile(difference[changed > 0], 0.75) / 2] = 0
    # Without dry islands, and the gaps between a ragged outline and its hull.
    side_px = 2 * round(_MIN_FIRST_WIDTH_SHARE * math.sqrt(changed.sum()) / 2) + 3
    return cv2.morphologyEx(hulls, cv2.MORPH_OPEN, np.ones((side_px, side_px), np.uint8))


def _candidates(mask: Array, first: Array) -> Iterator[_DropCandidate]:
    contours = cv2.findContours((mask >= 128).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return (
        _DropCandidate(contour, first)
        for contour in contours
        if cv2.contourArea(contour) >= _MIN_DROP_AREA_PX
    )


def _is_mostly_elsewhere(change: Array, shape: _DropCandidate) -> bool:
    """Whether more of the change lies away from a candidate than at it."""
    near = np.count_nonzero(change[shape.around])
    return bool(np.count_nonzero(change) - near > near + _MIN_DROP_AREA_PX)
