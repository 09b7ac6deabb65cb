"""Runs the training loop on a detector, for training and for the fine-tuning after pruning."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edge.training.datasets import Sample
from edge.training.detector.augment import Crops, input_scale
from edge.training.detector.loss import imitation_loss, label_loss
from edge.training.detector.material import Material
from edge.training.detector.model import Model, save_model
from edge.training.detector.network import COARSEST_STRIDE, Network, cell_centres, decode
from edge.training.evaluation import Scores, predict, score
from edge.training.fitting import Report, Schedule, checkpoint_path, fit, mixed_precision

CROPS_A_BATCH = 12
# The network sees any size of picture, so it learns from crops: far less work for each object.
LEAST_CROP_PX, CROP_PER_OBJECT = 224, 3


@dataclass(frozen=True)
class Lesson:
    material: Material
    schedule: Schedule
    work: Path
    report: Report
    # Whether the detector will be run on tiles at full resolution.
    tiled: bool = False
    # Augmentations to leave out.
    without: tuple[str, ...] = ()

    def scores(self, model: Path, samples: list[Sample], min_score: float | None = None) -> Scores:
        """Of the file itself, run as the tasks run it."""
        found = predict(model, samples, self.tiled, torch.get_num_threads())
        return score(samples, found, self.material.names, min_score)

    def object_sides_px(self, size: tuple[int, int]) -> np.ndarray:
        """The longer side of each training box, in an input of this size."""
        return np.concatenate(
            [
                (sample.boxes[:, 2:] - sample.boxes[:, :2]).max(axis=1)
                * input_scale(sample, size, self.tiled)
                for sample in self.material.train
            ]
        )


def whole_cells(side_px: float) -> int:
    return int(np.ceil(side_px / COARSEST_STRIDE)) * COARSEST_STRIDE


def teach(model: Model, lesson: Lesson, origin: object, teacher: Network | None = None) -> tuple[Model, int]:
    """The model with its best weights and their threshold, and the step that they are from.

    The `repr` of `origin` tells these first weights from any others, for resuming.
    """
    material, stride = lesson.material, model.network.stride
    side_px = CROP_PER_OBJECT * np.percentile(lesson.object_sides_px(model.size), 95)
    side_px = min(whole_cells(max(side_px, LEAST_CROP_PX)), max(model.size))
    scales = [input_scale(sample, model.size, lesson.tiled) for sample in material.train]
    crops = Crops(material.train, scales, side_px, lesson.without)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    cells = cell_centres(side_px, side_px, stride).to(device)
    for network in filter(None, (model.network, teacher)):
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_loss(network: Network, rng: np.random.Generator) -> Tensor:
        pixels, labels = crops.batch(rng, CROPS_A_BATCH)
        pictures = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255
        with mixed_precision(device):
            prediction = decode(network(pictures), cells, stride)
        loss = label_loss(prediction, [torch.from_numpy(rows).to(device) for rows in labels], cells, stride)
        if teacher is None:
            return loss
        with torch.no_grad(), mixed_precision(device):
            taught = decode(teacher(pictures), cells, stride)
        return (loss + imitation_loss(prediction, taught)) / 2

    recipe = (
        origin,
        model.size,
        stride,
        lesson.schedule,
        lesson.tiled,
        lesson.without,
        material.fingerprint(),
    )
    checkpoint = checkpoint_path(lesson.work, recipe)

    def on_hold_out(network: Network) -> Scores:
        save_model(replace(model, network=network), checkpoint.with_suffix(".onnx"))
        return lesson.scores(checkpoint.with_suffix(".onnx"), material.hold_out)

    def merit(network: Network) -> float:
        # AP50 alone is jumpy on a small hold-out, and blind to how tight the boxes are.
        scores = on_hold_out(network)
        return (scores.ap50 + scores.ap50_95) / 2

    progress = fit(model.network, batch_loss, lesson.schedule, checkpoint, lesson.report, merit)
    model.network.cpu()
    return replace(model, min_score=on_hold_out(model.network).best_min_score), progress.best_step
