"""What the wetting networks learn for each pixel: its wet share, and whether that is a plain dimming."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from edge.core.frames import Array
from edge.training.segmenter.crops import Example, SegmentationBatch, random_crops
from edge.training.segmenter.losses import Objective
from edge.training.segmenter.network import Outputs

_AREA_WEIGHT, _AREA_CELL_PX = 3, 8


class WetExample(NamedTuple):
    # Both uint8.
    inputs: Array
    cover: Array
    is_plain: bool


def cropped(examples: Iterable[WetExample], rng: np.random.Generator, side_px: int) -> SegmentationBatch:
    """One random crop of each. The masks have a second channel, for `is_plain`."""
    inputs, masks = [], []
    for example in examples:
        crop = random_crops([Example((example.inputs,), example.cover)], rng, 1, side_px)
        inputs.append(crop.inputs)
        masks.append(np.hstack([crop.masks, np.full_like(crop.masks, example.is_plain)]))
    return SegmentationBatch(np.concatenate(inputs), np.concatenate(masks))


@dataclass(frozen=True)
class WetObjective(Objective):
    """Adds the area's error. The mask's loss is not class-balanced, which would overstate the area."""

    # The weight of the second map's cross-entropy.
    plain: float = 0.5

    def loss(self, outputs: Outputs, masks: torch.Tensor) -> torch.Tensor:
        cover, plain = masks[:, :1], masks[:, 1:]
        # An outline half a pixel out all the way round biases the area, but hardly changes the cross-entropy.
        surplus = functional.avg_pool2d(outputs.logits[:, :1].sigmoid() - cover, _AREA_CELL_PX)
        # The square root stops invisible patches from outweighing the small errors.
        area = (surplus.abs() + 0.02).sqrt().mean()
        total = super().loss(outputs, cover) + _AREA_WEIGHT * area
        # A model of version 1 has no second map.
        if (logits := outputs.logits[:, 1:2]).numel():
            total = total + self.plain * functional.binary_cross_entropy_with_logits(logits, plain, cover)
        return total
