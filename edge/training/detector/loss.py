"""What the detector is taught: from labelled boxes, and from a larger detector's answers.

A prediction is what `decode` gives, and a box is a pair of centres and sides with x and y on axis 1.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

Prediction = tuple[Tensor, Tensor, Tensor]

BOX_WEIGHT = 2.0
# An object's cells lie under a bell curve with this deviation, as a share of its sides; but not less than
# LEAST_SPREAD_CELLS, so that the smallest object has a cell too.
SPREAD, LEAST_SPREAD_CELLS = 0.22, 0.5
LEAST_NEARNESS = 0.1


def overlaps(
    centres: Tensor, sides: Tensor, true_centres: Tensor, true_sides: Tensor
) -> tuple[Tensor, Tensor]:
    """IoU, and generalised IoU, which goes on falling as boxes part."""
    apart, mean_sides = (centres - true_centres).abs(), (sides + true_sides) / 2
    shared = _area(torch.minimum(mean_sides - apart, torch.minimum(sides, true_sides)).clamp(min=0))
    hull = _area(torch.maximum(mean_sides + apart, torch.maximum(sides, true_sides)))
    union = _area(sides) + _area(true_sides) - shared
    return shared / union, shared / union + union / hull - 1


def label_loss(prediction: Prediction, labels: Sequence[Tensor], cells: Tensor, stride: int) -> Tensor:
    """`labels` has rows of x1, y1, x2, y2 and class for each picture. Class -1 marks a region to ignore."""
    centres, sides, logits = prediction
    wanted, counted = torch.zeros_like(logits), torch.ones_like(logits[:, :1])
    true_centres, true_sides = centres.detach().clone(), sides.detach().clone()
    for index, rows in enumerate(labels):
        ignored, rows = rows[rows[:, 4] < 0, :, None], rows[rows[:, 4] >= 0]
        counted[index, 0] = ~((cells >= ignored[:, :2]) & (cells <= ignored[:, 2:4])).all(1).any(0)
        if len(rows):
            boxes = (rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]
            cell, owner, quality = _assign(centres[index], sides[index], *boxes, cells, stride)
            wanted[index, rows[owner, 4].long(), cell] = quality
            counted[index, 0, cell] = 1
            true_centres[index, :, cell], true_sides[index, :, cell] = (part[owner].T for part in boxes)
    return _loss(prediction, (true_centres, true_sides, wanted), counted, wanted.sum(1))


def imitation_loss(prediction: Prediction, teacher: Prediction) -> Tensor:
    """Distillation: the teacher's scores everywhere, and its boxes where it sees something."""
    scores = teacher[2].sigmoid()
    best = scores.amax(1)
    return _loss(prediction, (*teacher[:2], scores), 1.0, best * (best > 0.1), focus=1)


@torch.no_grad()
def _assign(
    centres: Tensor, sides: Tensor, true_centres: Tensor, true_sides: Tensor, cells: Tensor, stride: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The cells that answer for an object, which object that is, and the score that each should give.

    Of an object's cells, the one that is central and already draws it well should score its IoU, and the
    others less. So a score says how good the box is, and suppression keeps the best.
    """
    spread = (SPREAD * true_sides).clamp(min=LEAST_SPREAD_CELLS * stride)
    distance, owner = ((cells - true_centres[..., None]) / spread[..., None]).square().sum(1).min(0)
    nearness = (-distance / 2).exp()
    (cell,) = (nearness > LEAST_NEARNESS).nonzero(as_tuple=True)
    owner = owner[cell]
    iou, _ = overlaps(centres[:, cell].T, sides[:, cell].T, true_centres[owner], true_sides[owner])
    # The floor keeps an object in the lesson while no box touches it yet.
    iou = iou.clamp(min=0.2)
    merit = nearness[cell] * iou**2
    best_merit, best_iou = (
        values.new_zeros(len(true_sides)).scatter_reduce(0, owner, values, "amax") for values in (merit, iou)
    )
    return cell, owner, merit / best_merit[owner] * best_iou[owner]


def _loss(
    prediction: Prediction, wanted: Prediction, counted: Tensor | float, box_weights: Tensor, focus: int = 2
) -> Tensor:
    centres, sides, logits = prediction
    # Cells that are nearly right already count for little, or the background would drown the objects.
    missed = (logits.sigmoid() - wanted[2]).abs() ** focus
    scored = functional.binary_cross_entropy_with_logits(logits, wanted[2], reduction="none") * missed
    drawn = 1 - overlaps(centres, sides, *wanted[:2])[1]
    total = (scored * counted).sum() + BOX_WEIGHT * (drawn * box_weights).sum()
    return total / box_weights.sum().clamp(min=len(logits))


def _area(sides: Tensor) -> Tensor:
    return sides[:, 0] * sides[:, 1]
