"""Trains a detector: from a pretrained backbone, from random weights, or from one of our ONNX files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import timm
import torch
from torch import Tensor

from edge.training.datasets import Sample
from edge.training.detector.crops import CropSampler, input_scale
from edge.training.detector.data import TrainingData
from edge.training.detector.losses import distillation_loss, label_loss
from edge.training.detector.network import (
    COARSEST_STRIDE,
    DetectorNetwork,
    cell_centres,
    decode,
    new_score_layer,
)
from edge.training.detector.stored import TrainedDetector, load_detector, save_detector
from edge.training.evaluation import Scores, predict, score
from edge.training.fitting import Report, Schedule, checkpoint_path, fit, mixed_precision
from edge.vision.detector.boxes import join
from edge.vision.detector.metadata import ScoreProfile

BATCH_SIZE = 12
# The network is fully convolutional, so it trains on crops a few objects wide in place of whole frames.
# A crop holds three usual objects, or one of the largest with room to spare.
MIN_CROP_PX, OBJECTS_ACROSS_CROP = 224, np.array([3, 1.25])
MAX_DEFAULT_SIDE_PX = 640
# Pictures are reduced while even their small objects stay this large, since time grows with the area.
AMPLE_OBJECT_PX = 40
# Objects that are usually smaller than this in the input get a grid of stride 4 in place of 8.
SMALL_OBJECT_PX = 16


@dataclass(frozen=True)
class TrainingSetup:
    data: TrainingData
    schedule: Schedule
    work: Path
    report: Report
    # Whether the detector will be run on tiles at full resolution.
    tiled: bool = False
    # Augmentations to leave out.
    without: tuple[str, ...] = ()

    def scores(self, model: Path, samples: list[Sample], min_score: float | None = None) -> Scores:
        """Scores the exported file, with the inference code that the tasks use."""
        found = predict(model, samples, self.tiled, torch.get_num_threads())
        return score(samples, found, self.data.names, min_score)

    def object_sides_px(self, size: tuple[int, int]) -> np.ndarray:
        """The longer side of each training box, in an input of this size."""
        return np.concatenate(
            [
                (sample.boxes[:, 2:] - sample.boxes[:, :2]).max(axis=1)
                * input_scale(sample, size, self.tiled)
                for sample in self.data.train
            ]
        )


def train_new(
    setup: TrainingSetup, backbone: str, pretrained: bool, size: tuple[int, int] | None
) -> TrainedDetector:
    size = size or _default_size(setup)
    stride = 4 if np.median(setup.object_sides_px(size)) < SMALL_OBJECT_PX else 8
    torch.manual_seed(setup.schedule.seed)
    network = DetectorNetwork(backbone, len(setup.data.names), stride, pretrained)
    history = _backbone_credit(backbone) if pretrained else "Started from random weights."
    model = TrainedDetector(network, backbone, setup.data.names, size, (history,))
    return _train(model, setup, (backbone, pretrained))


def fine_tune(setup: TrainingSetup, start: Path, size: tuple[int, int] | None) -> TrainedDetector:
    """Classes that `start` has by the same name keep their weights; others start afresh."""
    model, names = load_detector(start), setup.data.names
    torch.manual_seed(setup.schedule.seed)
    old, new = model.network.scores, new_score_layer(model.network.scores.in_channels, len(names))
    for values, learned in zip(new.parameters(), old.parameters(), strict=True):
        for index, name in enumerate(names):
            if name in model.names:
                values.data[index] = learned.data[model.names.index(name)]
    model.network.scores = new
    return _train(replace(model, names=names, size=size or model.size), setup, start.read_bytes())


def fit_detector(
    model: TrainedDetector, setup: TrainingSetup, origin: object, teacher: DetectorNetwork | None = None
) -> tuple[TrainedDetector, int]:
    """Returns the model with its best weights and score threshold, and the step that gave them.

    `origin` identifies the initial weights in the checkpoint's name. `teacher` is for distillation.
    """
    data, stride = setup.data, model.network.stride
    side_px = (OBJECTS_ACROSS_CROP * np.percentile(setup.object_sides_px(model.size), [50, 95])).max()
    side_px = min(_round_up_to_stride(max(side_px, MIN_CROP_PX)), max(model.size))
    scales = [input_scale(sample, model.size, setup.tiled) for sample in data.train]
    crops = CropSampler(data.train, scales, side_px, setup.without)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    cells = cell_centres(side_px, side_px, stride).to(device)
    for network in filter(None, (model.network, teacher)):
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_loss(network: DetectorNetwork, rng: np.random.Generator) -> Tensor:
        pixels, labels = crops.batch(rng, BATCH_SIZE)
        pictures = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255
        with mixed_precision(device):
            prediction = decode(network(pictures), cells, stride)
        loss = label_loss(prediction, [torch.from_numpy(rows).to(device) for rows in labels], cells, stride)
        if teacher is None:
            return loss
        with torch.no_grad(), mixed_precision(device):
            teacher_prediction = decode(teacher(pictures), cells, stride)
        return (loss + distillation_loss(prediction, teacher_prediction)) / 2

    key = origin, model.size, stride, setup.schedule, setup.tiled, setup.without, data.fingerprint()
    checkpoint = checkpoint_path(setup.work, key)

    def on_hold_out(network: DetectorNetwork) -> Scores:
        save_detector(replace(model, network=network), checkpoint.with_suffix(".onnx"))
        return setup.scores(checkpoint.with_suffix(".onnx"), data.hold_out)

    def fitness(network: DetectorNetwork) -> float:
        # AP50 alone is noisy on a small hold-out, and blind to how tight the boxes are.
        scores = on_hold_out(network)
        return (scores.ap50 + scores.ap50_95) / 2

    progress = fit(model.network, batch_loss, setup.schedule, checkpoint, setup.report, fitness)
    model.network.cpu()
    min_score = on_hold_out(model.network).best_min_score
    found = predict(checkpoint.with_suffix(".onnx"), data.hold_out, setup.tiled, torch.get_num_threads())
    profile = ScoreProfile.of(min_score, join(found).score)
    return replace(model, min_score=min_score, profile=profile), progress.best_step


def _train(model: TrainedDetector, setup: TrainingSetup, origin: object) -> TrainedDetector:
    sides_px = np.percentile(setup.object_sides_px(model.size), [5, 50, 95])
    setup.report(
        "The input is {2}x{1}, with a grid of stride {0}. Objects in it are {3:.0f} to {5:.0f} px, usually "
        "{4:.0f}".format(model.network.stride, *model.size, *sides_px)
    )
    if sides_px[1] < model.network.stride and not setup.tiled:
        setup.report("warning: objects this small are easily missed; give a larger --size, or --tiled")
    model, step = fit_detector(model, setup, origin)
    trained = f"Trained for {step} steps, seed {setup.schedule.seed}, on {setup.data.description}."
    return replace(model, history=(*model.history, trained), tiled=setup.tiled)


def _default_size(setup: TrainingSetup) -> tuple[int, int]:
    """The median shape of the pictures, so that little of the input is padding."""
    sides = np.median([(sample.height, sample.width) for sample in setup.data.train], axis=0)
    if not setup.tiled:
        small_px = np.percentile(setup.object_sides_px((int(sides[0]), int(sides[1]))), 10)
        sides *= min(
            1, MAX_DEFAULT_SIDE_PX / sides.max(), max(AMPLE_OBJECT_PX / small_px, MIN_CROP_PX / sides.min())
        )
    height, width = sides.round().clip(64, MAX_DEFAULT_SIDE_PX)
    return _round_up_to_stride(height), _round_up_to_stride(width)


def _backbone_credit(backbone: str) -> str:
    config = timm.get_pretrained_cfg(backbone)
    licence = f", licence {config.license}" if config and config.license else ""
    return (
        f"Started from the ImageNet weights of timm's {backbone} (Ross Wightman and contributors{licence})."
    )


def _round_up_to_stride(side_px: float) -> int:
    return int(np.ceil(side_px / COARSEST_STRIDE)) * COARSEST_STRIDE
