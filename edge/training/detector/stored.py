"""Saves and loads a detector as ONNX. The file alone is enough to fine-tune or prune it."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from edge.errors import InputError
from edge.models import DETECTOR
from edge.training.detector.network import DetectorNetwork, cell_centres, decode
from edge.training.export import read_onnx, write_onnx
from edge.vision.detector.metadata import ScoreProfile, UnusableModel, parse_metadata

# Several cells predict each object, and their boxes differ too much for YOLOv8's threshold of 0.7.
NMS_IOU = 0.45


@dataclass(frozen=True)
class TrainedDetector:
    network: DetectorNetwork
    backbone: str
    names: tuple[str, ...]
    size: tuple[int, int]  # Height and width.
    # A sentence for each training run, oldest first, so that credit for data reaches every later model card.
    history: tuple[str, ...]
    min_score: float = 0.25
    # Whether it was trained at full resolution, to be run on tiles.
    tiled: bool = False
    profile: ScoreProfile | None = None


class _DecodedNetwork(nn.Module):
    """Gives YOLOv8's table: centre, sides and a score for each class, by cell."""

    cells: Tensor

    def __init__(self, model: TrainedDetector) -> None:
        super().__init__()
        self.network = copy.deepcopy(model.network).cpu()
        self.register_buffer("cells", cell_centres(*model.size, model.network.stride))

    def forward(self, pictures: Tensor) -> Tensor:
        centres, sides, logits = decode(self.network(pictures), self.cells, self.network.stride)
        return torch.cat([centres, sides, logits.sigmoid()], dim=1)


def save_detector(model: TrainedDetector, path: Path) -> None:
    design = {"backbone": model.backbone, "stride": model.network.stride, "tiled": model.tiled}
    metadata = {
        **DETECTOR.metadata,
        "names": repr(list(model.names)),
        "imgsz": repr(list(model.size)),
        "edge_min_score": f"{model.min_score:.2f}",
        "edge_nms_iou": str(NMS_IOU),
        "edge_network": json.dumps({**design, "history": model.history}),
    }
    if model.profile:
        metadata["edge_scores"] = repr([round(each, 3) for each in model.profile])
    write_onnx(_DecodedNetwork(model), torch.zeros(1, 3, *model.size), path, metadata)


def load_detector(path: Path) -> TrainedDetector:
    stored, metadata = read_onnx(path)
    if metadata.get("edge_kind") != DETECTOR.kind or "edge_network" not in metadata:
        raise InputError(
            f"{path}: only a detector made by `edge model train` can be trained further or pruned"
        )
    DETECTOR.check(path, metadata)
    try:
        described, design = parse_metadata(metadata), json.loads(metadata["edge_network"])
        if described.size is None:
            raise KeyError("imgsz")
        network = DetectorNetwork(
            design["backbone"], len(described.labels), design["stride"], pretrained=False
        )
        _load_weights(network, {name.removeprefix("network."): value for name, value in stored.items()})
        history, min_score = tuple(map(str, design["history"])), float(metadata["edge_min_score"])
    except (UnusableModel, InputError, LookupError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: its weights or metadata have been changed since training ({error}); give the original"
        ) from error
    tiled = bool(design.get("tiled"))
    return TrainedDetector(
        network.eval(), design["backbone"], described.labels, described.size, history, min_score, tiled
    )


def _load_weights(network: DetectorNetwork, weights: dict[str, Tensor]) -> None:
    """Unlike `load_state_dict`, resizes each layer to its weights, since pruning narrows layers."""
    for name, value in network.state_dict(keep_vars=True).items():
        if value.is_floating_point():
            value.data = weights[name].float()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.out_channels = len(layer.weight)
            layer.groups = layer.out_channels if layer.groups > 1 else 1
            layer.in_channels = layer.weight.shape[1] * layer.groups
        elif isinstance(layer, nn.BatchNorm2d):
            layer.num_features = len(layer.weight)
