"""Makes the dry reference from a first frame that may be wet already.

One picture cannot always tell a drop from a blemish or a shadow. Later frames can: a drop's outline goes as
it spreads or dries, and a blemish's stays.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from edge.frames import Array
from edge.tasks.wetting.features import as_reference
from edge.tasks.wetting.reference import Reference, overview_of
from edge.tasks.wetting.segment import WetSegmenter

_SMALLEST_DROP_PX = 30
# In log ratio, across an outline.
_FAINTEST_STEP = 0.04


class _Shape:
    """A filled outline, with a band on either side of it."""

    def __init__(self, contour: Array) -> None:
        self.contour, self.area_px = contour, cv2.contourArea(contour)
        left, top, width, height = cv2.boundingRect(contour)
        self._band_px = max(0.05 * math.sqrt(self.area_px), 2)
        pad = math.ceil(6 * self._band_px)
        self._corner = max(left - pad, 0), max(top - pad, 0)
        self.around = np.s_[self._corner[1] : top + height + pad, self._corner[0] : left + width + pad]

    def steps(self, pictures: Sequence[Array]) -> list[float]:
        """For each picture, the log ratio of the inner band to the outer."""
        filled = np.zeros(pictures[0][self.around].shape[:2], np.uint8)
        cv2.drawContours(filled, [self.contour - self._corner], 0, (1,), cv2.FILLED)
        bands = [
            side & (cv2.distanceTransform(side, cv2.DIST_L2, 3) <= self._band_px)
            for side in (filled, 1 - filled)
        ]
        levels = [[sum(cv2.mean(picture[self.around], band)) + 18 for band in bands] for picture in pictures]
        return [math.log(inner / outer) if bands[1].any() else 0.0 for inner, outer in levels]

    def is_clear_of_border(self, shape: tuple[int, ...]) -> bool:
        points = self.contour.reshape(-1, 2)
        return bool(((points == 0) | (points == np.array(shape[1::-1]) - 1)).any(axis=1).mean() < 0.15)


def dry_reference(segmenter: WetSegmenter, first: Array, later: Sequence[Array]) -> Reference:
    """`later` are frames from across the recording, in order, as far as they can be had."""
    plain = Reference(as_reference(first))
    others = [plain.carried_back(frame) for frame in later if plain.match(overview_of(frame))]
    plain = Reference(plain.picture)
    changes = [
        segmenter.segment(other, plain) | segmenter.segment(first, Reference(as_reference(other)))
        for other in others
    ]
    drops = [shape for change in changes for shape in _shapes(change) if _goes(shape, first, others, -1)]
    for shape in _shapes(segmenter.segment(first), cv2.RETR_EXTERNAL):
        may_be_at_rest = shape.is_clear_of_border(first.shape) and not any(
            _upstages(each, shape) for each in changes
        )
        if may_be_at_rest or _goes(shape, first, others, -1) or _goes(shape, first, others, 1):
            drops.append(shape)
    if not drops:
        return plain
    hidden = np.zeros(first.shape[:2], np.uint8)
    for shape in drops:
        for thickness in (cv2.FILLED, round(6 + 0.12 * math.sqrt(shape.area_px))):
            cv2.drawContours(hidden, [shape.contour], 0, (1,), thickness)
    picture = as_reference(first, hidden)
    if others:
        # What has dried by the end shows the leaf that the drop hid.
        still_wet = segmenter.segment(others[-1], Reference(picture))
        clear_px = cv2.distanceTransform((still_wet == 0).astype(np.uint8), cv2.DIST_L2, 3)
        dried = (hidden > 0) & (clear_px > 3 + 0.06 * math.sqrt(np.count_nonzero(still_wet)))
        picture[dried] = as_reference(others[-1])[dried]
    return Reference(picture)


def _shapes(mask: Array, which: int = cv2.RETR_LIST) -> Iterator[_Shape]:
    """Holes are listed too: a drop that spreads changes only a ring around its first outline."""
    contours = cv2.findContours((mask >= 128).astype(np.uint8), which, cv2.CHAIN_APPROX_NONE)[0]
    return (shape for shape in map(_Shape, contours) if shape.area_px >= _SMALLEST_DROP_PX)


def _goes(shape: _Shape, first: Array, others: Sequence[Array], sign: int) -> bool:
    """Whether it stands out in the first frame, darker for a `sign` of -1, and not in some later one."""
    step, *later = (sign * step for step in shape.steps([first, *others]))
    return step > _FAINTEST_STEP and any(abs(each) < 0.4 * step for each in later)


def _upstages(change: Array, shape: _Shape) -> bool:
    """Whether liquid shows up away from something that stays as it was."""
    return bool(np.count_nonzero(change) - np.count_nonzero(change[shape.around]) > 0.1 * shape.area_px)
