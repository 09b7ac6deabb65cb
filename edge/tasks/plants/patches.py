"""From a mask of living plants to a box for each."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.frames import Array

# A box has this much room for faint tips.
_PAD_PX = 4
# Patches up to this size are seed leaves or scraps, and make one plant where they nearly touch. Joining
# larger ones would box the bare ground between rows.
_MAX_JOINED_PX, _JOIN_PX = 20, 2
_MIN_SIDE_PX = 2
# A patch that spans more of the frame than this, and leaves it, is a row, and may get several boxes.
_MAX_PLANT_SHARE = 0.6
_MIN_STRETCH_SHARE, _MAX_HALVED_AREA = 0.2, 0.85


def patch_boxes(mask: Array) -> Array:
    """A padded box for each connected patch, as the start and end of its columns and rows."""
    outlines, boxes = _outlines(mask)
    sides_px = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    pad, limits = _PAD_PX * np.array([-1, -1, 1, 1]), np.tile(mask.shape[::-1], 2)
    is_row = (sides_px > _MAX_PLANT_SHARE * max(mask.shape)) & ((boxes == 0) | (boxes == limits)).any(axis=1)
    is_plant = (sides_px > _MAX_JOINED_PX) & ~is_row
    in_plant, small = np.zeros((2, *mask.shape), np.uint8)
    for x1, y1, x2, y2 in (boxes[is_plant] + pad).clip(0).tolist():
        in_plant[y1:y2, x1:x2] = 1
    for x1, y1, x2, y2 in boxes[(sides_px >= _MIN_SIDE_PX) & ~is_plant & ~is_row].tolist():
        # A scrap within a plant's box is taken for a part of it.
        if not in_plant[y1:y2, x1:x2].all():
            small[max(y1 - _JOIN_PX, 0) : y2 + _JOIN_PX, max(x1 - _JOIN_PX, 0) : x2 + _JOIN_PX] = 1
    large = boxes[is_plant].tolist()
    for index in np.flatnonzero(is_row).tolist():
        row = cv2.drawContours(np.zeros_like(mask), [outlines[index]], 0, (1,), cv2.FILLED)
        large += _stretches(row, boxes[index].tolist())
    joined = _outlines(small)[1] - _JOIN_PX * np.sign(pad)
    return (np.vstack([np.array(large, int).reshape(-1, 4), joined]) + pad).clip(0, limits)


def _outlines(mask: Array) -> tuple[Sequence[Array], Array]:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array(list(map(cv2.boundingRect, outlines)), int).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return outlines, boxes


def _stretches(row: Array, box: list[int]) -> list[list[int]]:
    """Halves the box of a slanting row for as long as that leaves out much bare ground."""

    def tightened(x1: int, y1: int, x2: int, y2: int) -> list[int]:
        x, y, width, height = cv2.boundingRect(row[y1:y2, x1:x2])
        return [x1 + x, y1 + y, x1 + x + width, y1 + y + height]

    def area(*boxes: list[int]) -> int:
        return sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in boxes)

    x1, y1, x2, y2 = box
    if min(x2 - x1, y2 - y1) < _MIN_STRETCH_SHARE * max(row.shape) + 2:
        return [box]
    x, y = (x1 + x2) // 2, (y1 + y2) // 2
    across = tightened(x1, y1, x, y2), tightened(x, y1, x2, y2)
    along = tightened(x1, y1, x2, y), tightened(x1, y, x2, y2)
    halves = min(across, along, key=lambda pair: area(*pair))
    if area(*halves) > _MAX_HALVED_AREA * area(box):
        return [box]
    return [stretch for half in halves for stretch in _stretches(row, half)]
