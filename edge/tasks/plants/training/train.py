"""Trains the vegetation model."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from edge.core.frames import Array
from edge.models import VEGETATION
from edge.tasks.plants.training.photos import Photo, read_photos
from edge.tasks.plants.training.scenes import SIDE_PX, render_scene
from edge.tasks.plants.vegetation import log_levels
from edge.training.fitting import Report, Schedule, checkpoint_path, fit, mixed_precision
from edge.training.segmenter.network import Shape, UNet
from edge.training.segmenter.stored import save_unet
from edge.training.shards import simulate_in_shards
from edge.vision.segmenter import to_tensor

SHAPE = Shape(3, (16, 16, 32, 32), stride=4)
BATCH_SIZE = 16
_SCENES_PER_SHARD, _HELD_OUT_SCENES = 2000, 400
# Brightness, and two colour differences that are magnified to its range, from the logarithms of B, G and R.
_OPPONENTS = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [-1.5, 6, -4.5], [2.5, -0.5, -2]])
# In the Dice loss, so that a scene with no plant is not judged by a few pixels.
_DICE_FLOOR_PX = 20


class _OnOpponentColours(nn.Module):
    """Lets the first layer learn on well-scaled colours, and still take B, G and R."""

    def forward(self, weight: Tensor) -> Tensor:
        return torch.einsum("ocyx,ci->oiyx", weight, _OPPONENTS)


def train_vegetation(data: Path, out: Path, work: Path, steps: int, seed: int, report: Report) -> float:
    """Writes the model, and returns its IoU on scenes made from the held-out pictures."""
    photos, held_out = read_photos(data)
    count = max(2 * steps, BATCH_SIZE)
    scenes = simulate_in_shards(
        partial(_scene, photos, seed), count, _SCENES_PER_SHARD, work / f"scenes-{seed}"
    )
    checks = [render_scene(held_out, np.random.default_rng(n)) for n in range(min(_HELD_OUT_SCENES, count))]
    torch.manual_seed(seed)
    network = UNet(SHAPE)
    parametrize.register_parametrization(network.stem, "weight", _OnOpponentColours())
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_loss(network: UNet, rng: np.random.Generator) -> Tensor:
        rows = rng.integers(count, size=BATCH_SIZE)
        tensors = _tensors([Photo(*(each[row] for each in scenes)) for row in rows], rng)
        flips, is_turned = [axis for axis in (2, 3) if rng.random() < 0.5], rng.random() < 0.5
        inputs, plant, known = ((each.mT if is_turned else each).flip(flips) for each in tensors)
        with mixed_precision():
            logits = network.outputs(inputs.contiguous(memory_format=torch.channels_last)).logits
        return _loss(logits, plant, known)

    @torch.no_grad()
    def iou(network: UNet) -> float:
        inputs, plant, known = _tensors(checks)
        found, true = (network(inputs) > 0.5) & (known > 0.5), (plant > 0.5) & (known > 0.5)
        shared, either = ((each.sum((1, 2, 3)) + _DICE_FLOOR_PX) for each in (found & true, found | true))
        return float((shared / either).mean())

    schedule = Schedule(steps, seed, learning_rate=4e-3, checks=10, patience=0, muon=True)
    progress = fit(network, batch_loss, schedule, checkpoint_path(work, SHAPE, schedule), report, iou)
    parametrize.remove_parametrizations(network.stem, "weight")
    save_unet(network, out, VEGETATION.metadata)
    return progress.best_score or 0.0


def _scene(photos: list[list[Photo]], seed: int, number: int) -> list[Array]:
    return [each[None] for each in render_scene(photos, np.random.default_rng((seed, 1, number)))]


def _tensors(scenes: list[Photo], rng: np.random.Generator | None = None) -> list[Tensor]:
    """A scene is a small part of a frame, so in training the frame's mean level differs from its own."""
    gains = np.exp(rng.normal(0, 0.3, len(scenes))) if rng else np.ones(len(scenes))
    inputs = [
        to_tensor(scene.picture, SIDE_PX, SIDE_PX, log_levels(gain * scene.picture[::8, ::8].mean()))
        for scene, gain in zip(scenes, gains, strict=True)
    ]
    labels = torch.from_numpy(np.array([scene[1:] for scene in scenes])) / 255
    return [torch.from_numpy(np.concatenate(inputs)), labels[:, :1], labels[:, 1:]]


def _loss(logits: Tensor, plant: Tensor, known: Tensor) -> Tensor:
    """Dice is taken scene by scene, so that a lone seedling weighs as much as a canopy."""
    found = logits.sigmoid()
    wrong, sizes = ((known * each).sum((1, 2, 3)) for each in ((found - plant) ** 2, found**2 + plant**2))
    dice = (wrong / (sizes + _DICE_FLOOR_PX)).mean()
    return functional.binary_cross_entropy_with_logits(logits, plant, known) + 0.5 * dice
