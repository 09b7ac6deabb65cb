"""Sizes the boxes of a whole-frame detector as the gate's spots are sized."""

import time
from collections.abc import Callable

import numpy as np

from edge._native.backdrop import Views
from edge._native.patches import ANSWERS, MOST_PLACES, SIDE, Column, read_answers
from edge.frames import Array, Frame
from edge.tasks.detector.detector import Detector
from edge.tasks.droplets.region import grey
from edge.tasks.droplets.sight import Sight
from edge.tasks.droplets.survey import Survey, Surveyor


def survey_boxes(detector: Detector, surveyor: Surveyor, frame: Frame, sight: Sight) -> Callable[[], Survey]:
    """Detects once. The call returned sizes the boxes with the shadow level as it then stands."""
    start_ns = time.monotonic_ns()
    boxes = detector.detect(sight.crop.of(frame))
    left, top, right, bottom = boxes.xyxy[:MOST_PLACES].T
    spots = np.zeros((len(left), len(Column)), np.float32)
    spots[:, Column.X], spots[:, Column.Y] = (left + right) / 2, (top + bottom) / 2
    spots[:, Column.EXTENT] = np.maximum(right - left, bottom - top)
    spots[:, Column.DIAMETER] = np.sqrt((right - left) * (bottom - top))
    spots[:, Column.SCORE] = boxes.score[:MOST_PLACES]
    picture = grey(sight.crop.of(frame))
    covered = np.array(
        [min(float((spots[:, Column.DIAMETER] ** 2).sum()) * np.pi / 4 / picture.size, 0.49)], np.float32
    )
    detector_ns = time.monotonic_ns() - start_ns

    def size() -> Survey:
        views = Views([picture], [sight.backdrop])
        drops = _size(surveyor, views, spots)
        return Survey(views, spots, drops, covered, detector_ns, time.monotonic_ns() - start_ns - detector_ns)

    return size


def _size(surveyor: Surveyor, views: Views, boxes: Array) -> Array:
    """One row a box. Where the network sees no such drop, the box stands, as too blurred to size."""
    drops = boxes.copy()
    drops[:, Column.BLUR], drops[:, Column.DOUBT] = 1000, 0.1
    rows, spots = np.arange(len(boxes)), boxes
    # Boxes are loose, so the second look is centred and scaled by the first.
    for _ in range(2):
        if not len(rows):
            return drops
        patches = surveyor.cutter.cut(views, spots)
        peaks = patches[:, : SIDE**2].reshape(-1, SIDE, SIDE)[:, 5:-5, 5:-5].max(axis=(1, 2))
        answers = surveyor.engine.run(patches)[0]
        answers[:, ANSWERS.index("partner_logit")] = -np.inf
        # The frame column carries each box's row through.
        spots = spots.copy()
        spots[:, Column.FRAME], spots[:, Column.PEAK] = rows, peaks
        boxes[rows, Column.PEAK] = peaks
        spots = read_answers(spots, answers, 0.2, np.inf)
        rows = spots[:, Column.FRAME].astype(np.intp)
        spots[:, Column.FRAME] = 0
    box = boxes[rows]
    shift = np.hypot(spots[:, Column.X] - box[:, Column.X], spots[:, Column.Y] - box[:, Column.Y])
    agrees = (shift < 0.35 * box[:, Column.EXTENT] + 1) & (
        spots[:, Column.EXTENT] < 1.6 * box[:, Column.EXTENT] + 2
    )
    spots[:, Column.SCORE] = box[:, Column.SCORE]
    drops[rows[agrees]] = spots[agrees]
    return drops
