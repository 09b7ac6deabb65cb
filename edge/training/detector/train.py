"""Trains a detector: from a pretrained backbone, from nothing, or from one of our own ONNX files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch

from edge.training.detector.model import Model, load_model
from edge.training.detector.network import Network, new_score_layer
from edge.training.detector.teaching import Lesson, teach, whole_cells

LONGEST_DEFAULT_SIDE_PX = 640
# Objects that are usually smaller than this in the input get a grid of stride 4 in place of 8.
SMALL_OBJECT_PX = 16


def train_new(lesson: Lesson, backbone: str, pretrained: bool, size: tuple[int, int] | None) -> Model:
    size = size or _usual_size(lesson)
    stride = 4 if np.median(lesson.object_sides_px(size)) < SMALL_OBJECT_PX else 8
    torch.manual_seed(lesson.schedule.seed)
    network = Network(backbone, len(lesson.material.names), stride, pretrained)
    history = _backbone_credit(backbone) if pretrained else "Started from random weights."
    model = Model(network, backbone, lesson.material.names, size, (history,))
    return _train(model, lesson, (backbone, pretrained))


def train_further(lesson: Lesson, start: Path, size: tuple[int, int] | None) -> Model:
    """Classes that `start` knows by name keep what they have learned."""
    model, names = load_model(start), lesson.material.names
    torch.manual_seed(lesson.schedule.seed)
    old, new = model.network.scores, new_score_layer(model.network.scores.in_channels, len(names))
    for values, learned in zip(new.parameters(), old.parameters(), strict=True):
        for index, name in enumerate(names):
            if name in model.names:
                values.data[index] = learned.data[model.names.index(name)]
    model.network.scores = new
    return _train(replace(model, names=names, size=size or model.size), lesson, start.read_bytes())


def _train(model: Model, lesson: Lesson, origin: object) -> Model:
    sides_px = np.percentile(lesson.object_sides_px(model.size), [5, 50, 95])
    lesson.report(
        "The input is {2}x{1}, with a grid of stride {0}. Objects in it are {3:.0f} to {5:.0f} px, usually "
        "{4:.0f}".format(model.network.stride, *model.size, *sides_px)
    )
    if sides_px[1] < model.network.stride and not lesson.tiled:
        lesson.report("warning: objects this small are easily missed; give a larger --size, or --tiled")
    model, step = teach(model, lesson, origin)
    trained = f"Trained for {step} steps, seed {lesson.schedule.seed}, on {lesson.material.description}."
    return replace(model, history=(*model.history, trained), tiled=lesson.tiled)


def _usual_size(lesson: Lesson) -> tuple[int, int]:
    """The shape of the usual picture, so that little of the input is padding."""
    sides = np.median([(sample.height, sample.width) for sample in lesson.material.train], axis=0)
    if not lesson.tiled:
        sides *= min(1, LONGEST_DEFAULT_SIDE_PX / sides.max())
    height, width = sides.round().clip(64, LONGEST_DEFAULT_SIDE_PX)
    return whole_cells(height), whole_cells(width)


def _backbone_credit(backbone: str) -> str:
    config = timm.get_pretrained_cfg(backbone)
    licence = f", licence {config.license}" if config and config.license else ""
    return (
        f"Started from the ImageNet weights of timm's {backbone} (Ross Wightman and contributors{licence})."
    )
