"""Removes whole channels by weight magnitude, so that the network is really smaller, and fine-tunes it."""

import copy
from dataclasses import replace
from pathlib import Path

import torch
import torch_pruning
from torch.utils.flop_counter import FlopCounterMode

from edge.errors import InputError
from edge.training.detector.card import measure, publish
from edge.training.detector.model import load_model
from edge.training.detector.network import Network
from edge.training.detector.teaching import Lesson, teach

# ONNX Runtime and TensorRT work on blocks of up to 16 channels: a part of a block costs as much as a whole.
CHANNEL_BLOCK = 16


def prune(path: Path, lesson: Lesson, ratio: float, out: Path, command: str) -> None:
    """The pruned network learns from the labels, and from the answers of the one that it was cut from."""
    parent, material = load_model(path), lesson.material
    lesson = replace(lesson, tiled=parent.tiled)
    if parent.names != material.names:
        hint = (
            f"--merge-classes {parent.names[0]}" if len(parent.names) == 1 else "the data it was trained on"
        )
        raise InputError(
            f"{path}: it finds {', '.join(parent.names)}, but the data set has {', '.join(material.names)}; "
            f"give {hint}"
        )
    network = remove_channels(parent.network, ratio)
    before, after = (_multiplications(each, parent.size) for each in (parent.network, network))
    if after == before:
        raise InputError(
            f"--ratio {ratio}: no layer of {path} would lose a block of {CHANNEL_BLOCK} channels"
        )
    lesson.report(f"Multiply-adds a frame: {before / 1e6:.0f} million, pruned to {after / 1e6:.0f} million")
    for split, text in measure(path, parent, lesson).items():
        lesson.report(f"{split} before pruning: {text}")
    model, step = teach(replace(parent, network=network), lesson, (path.read_bytes(), ratio), parent.network)
    pruned = f"Pruned to {after / before:.0%} of its arithmetic, and fine-tuned for {step} steps"
    known = any(material.description in entry for entry in model.history)
    data = "the same pictures" if known else material.description
    publish(replace(model, history=(*model.history, f"{pruned} on {data}.")), lesson, out, command)


def remove_channels(network: Network, ratio: float) -> Network:
    """A copy in which each group of layers that share channels has lost its weakest."""
    network = copy.deepcopy(network).eval()
    graph = torch_pruning.DependencyGraph().build_dependency(network, torch.zeros(1, 3, 64, 64))
    magnitude = torch_pruning.importance.GroupMagnitudeImportance(p=2)
    for group in list(graph.get_all_groups(ignored_layers=[network.boxes, network.scores])):
        strengths = magnitude(group)
        kept = CHANNEL_BLOCK * max(1, round(len(strengths) * (1 - ratio) / CHANNEL_BLOCK))
        if kept < len(strengths):
            group.prune(strengths.argsort()[:-kept].tolist())
    return network


def _multiplications(network: Network, size: tuple[int, int]) -> float:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, *size))
    return counter.get_total_flops() / 2
