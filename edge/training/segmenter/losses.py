"""The U-Net's losses."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from edge.training.segmenter.network import Outputs

_EDGE_WEIGHT = 0.1
_SIDE_WEIGHT = 0.1


@dataclass(frozen=True)
class Objective:
    """Each loss's weight, relative to the cross-entropy. An edge head adds edge and side terms."""

    dice: float = 0.5
    # The share of the cross-entropy in which both classes weigh the same. It finds a rare class sooner,
    # but widens it where the boundary is in doubt. Side outputs and edges are always balanced.
    balance: float = 0.0
    # Pulls the embeddings of two views of one scene together.
    contrast: float = 0.0

    def loss(self, outputs: Outputs, masks: Tensor) -> Tensor:
        views = len(outputs.logits) // len(masks)
        masks = masks.repeat(views, 1, 1, 1)
        logits = outputs.logits[:, :1]
        total = cross_entropy(logits, masks, self.balance) + self.dice * dice_loss(logits, masks)
        if outputs.sides:
            total = total + _EDGE_WEIGHT * cross_entropy(outputs.logits[:, -1:], edges_of(masks), 1)
        for side in outputs.sides:
            coarse = functional.adaptive_avg_pool2d(masks, (side.shape[2], side.shape[3]))
            terms = cross_entropy(side[:, :1], coarse, 1) + cross_entropy(side[:, 1:], edges_of(coarse), 1)
            total = total + _SIDE_WEIGHT * terms / len(outputs.sides)
        if views == 2 and self.contrast:
            total = total + self.contrast * contrastive_loss(outputs.embedding)
        return total


def cross_entropy(logits: Tensor, truth: Tensor, balance: float) -> Tensor:
    if not balance:
        return functional.binary_cross_entropy_with_logits(logits, truth)
    share = truth.mean().clamp(0.01, 0.99)
    inside, outside = (1 - balance + balance / (2 * part) for part in (share, 1 - share))
    return outside * functional.binary_cross_entropy_with_logits(logits, truth, pos_weight=inside / outside)


def dice_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """With squares in the denominator, so that the optimum for a half-covered pixel is one half."""
    found = logits.sigmoid()
    return (found - truth).square().sum() / (found.square().sum() + truth.square().sum() + 1)


def edges_of(masks: Tensor) -> Tensor:
    """The pixels on either side of the boundary."""
    inside = (masks >= 0.5).float()
    around = functional.avg_pool2d(inside, 3, 1, 1, count_include_pad=False)
    return ((around - inside).abs() > 0.01).float()


def contrastive_loss(embedding: Tensor) -> Tensor:
    """The cosine distance between the two halves of the batch, at each position.

    The batch's mean is subtracted first; otherwise one large constant feature would satisfy it.
    """
    first, second = torch.chunk(embedding - embedding.mean((0, 2, 3), keepdim=True), 2)
    return 1 - functional.cosine_similarity(first, second, dim=1).mean()
