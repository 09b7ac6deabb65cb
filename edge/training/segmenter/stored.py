"""Saves and loads the U-Net as ONNX."""

from collections.abc import Mapping
from pathlib import Path

import torch

from edge.errors import InputError
from edge.training.export import read_onnx, write_onnx
from edge.training.segmenter.network import SegmentationNetwork, Shape, UNet


def save_unet(network: SegmentationNetwork, path: Path, metadata: Mapping[str, str]) -> None:
    """`pictures`, [batch, channels, height, width], to `mask`, a probability for each pixel."""
    side_px = 2 * network.shape.multiple_px
    example = torch.zeros(1, network.shape.channels, side_px, side_px)
    axes = {name: {0: "batch", 2: "height", 3: "width"} for name in ("pictures", "mask")}
    write_onnx(network, example, path, metadata, "pictures", ["mask"], axes)


def load_unet(path: Path, edges: bool = False) -> UNet:
    """The edge head and side outputs are not in the file, so they start afresh."""
    weights, _ = read_onnx(path)
    try:
        width, channels, kernel_px, _ = weights["stem.weight"].shape
        levels = sum(name.startswith("down.") and name.endswith(".bias") for name in weights)
        widths = (width, *(len(weights[f"down.{level}.bias"]) for level in range(levels)))
        stride = kernel_px // 2
        network = UNet(Shape(channels, widths, stride, edges, len(weights["mask_head.bias"]) // stride**2))
        exported = [name for name in network.state_dict() if not name.startswith(("edge_head", "side_heads"))]
        network.load_state_dict({name: weights[name] for name in exported}, strict=False)
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not a segmenter as `edge model train` writes them") from error
    return network
