"""Trains the U-Net on any source of batches."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from edge.core.frames import Array
from edge.training.fitting import FitProgress, Report, Schedule, fit, mixed_precision
from edge.training.segmenter.crops import Example, SegmentationBatch, as_inputs
from edge.training.segmenter.evaluation import MaskScores, score_masks
from edge.training.segmenter.losses import Objective
from edge.training.segmenter.network import SegmentationNetwork


def train(
    network: SegmentationNetwork,
    batches: Callable[[np.random.Generator], SegmentationBatch],
    objective: Objective,
    schedule: Schedule,
    checkpoint: Path,
    report: Report,
    score: Callable[[SegmentationNetwork], float] | None = None,
    on_resume: Callable[[int], None] | None = None,
) -> FitProgress:
    """The arguments from `schedule` on are `fit`'s."""

    def batch_loss(network: SegmentationNetwork, rng: np.random.Generator) -> torch.Tensor:
        inputs, masks = map(torch.from_numpy, batches(rng))
        with mixed_precision():
            outputs = network.outputs(inputs.contiguous(memory_format=torch.channels_last))
        return objective.loss(outputs, masks)

    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return fit(network, batch_loss, schedule, checkpoint, report, score, network.optimisers(), on_resume)


def score_examples(network: SegmentationNetwork, examples: Sequence[Example]) -> MaskScores:
    """Scores the last view of each example, uncropped."""
    return score_masks((predict(network, example.views[-1]), example.mask) for example in examples)


@torch.no_grad()
def predict(network: SegmentationNetwork, view: Array) -> Array:
    """The mask of one of an example's views, from 0 to 255."""
    height, width = view.shape[:2]
    multiple = network.shape.multiple_px
    inputs = torch.from_numpy(as_inputs(view[None]))
    padded = functional.pad(inputs, (0, -width % multiple, 0, -height % multiple), mode="replicate")
    return (network(padded)[0, 0, :height, :width] * 255).round().byte().numpy()
