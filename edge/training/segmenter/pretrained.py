"""A U-Net on a MobileNet trained on ImageNet, whose features carry over from renderings to photos."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.errors import InputError
from edge.training.backbone import mobilenet_stages
from edge.training.export import read_onnx
from edge.training.segmenter.network import Outputs, SegmentationNetwork, Shape

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
CREDIT = f"the ImageNet weights of timm's {BACKBONE} (Ross Wightman and contributors, Apache-2.0)"
# Each of its stages halves the picture.
_ENCODER_WIDTHS, _DECODER_WIDTHS = (32, 32, 64, 96, 128), (16, 32, 48, 64, 64)
# The encoder learns more slowly than the decoder, so as not to forget real pictures.
_ENCODER_LR_SCALE = 0.25


class PretrainedUNet(SegmentationNetwork):
    """Takes what `UNet` does, with BGR in the first three channels. It reads no others."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int = 3, maps: int = 1, pretrained: bool = True) -> None:
        super().__init__()
        self.shape = Shape(channels, _DECODER_WIDTHS, 2, maps=maps)
        self.stages, config = mobilenet_stages(BACKBONE, pretrained)
        mean, deviation = (255 * torch.tensor(config[key][::-1]).view(1, 3, 1, 1) for key in ("mean", "std"))
        self.register_buffer("mean", (mean - 128) / 64)
        self.register_buffer("deviation", deviation / 64)
        stem = self.stages.get_parameter("0.0.weight")
        # It was trained on RGB.
        stem.data = stem.data.flip(1)
        self.laterals = nn.ModuleList(
            nn.Conv2d(*widths, 1) for widths in zip(_ENCODER_WIDTHS, _DECODER_WIDTHS, strict=True)
        )
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(_DECODER_WIDTHS))
        self.decode = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True))
            for width in _DECODER_WIDTHS[:-1]
        )
        self.mask_head = nn.Conv2d(_DECODER_WIDTHS[0], maps * self.shape.stride**2, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.sigmoid(self.outputs(pictures).logits)

    def outputs(self, pictures: Tensor) -> Outputs:
        values, levels = (pictures[:, :3] - self.mean) / self.deviation, []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            values = stage(values)
            levels.append(lateral(values))
        decoded = levels[-1]
        for index in reversed(range(len(self.up))):
            context = functional.interpolate(self.up[index](decoded), scale_factor=2)
            decoded = self.decode[index]((levels[index] + context).relu())
        logits = functional.pixel_shuffle(self.mask_head(decoded), self.shape.stride)
        return Outputs(logits.float(), [], values.float())

    def optimisers(self) -> list[torch.optim.Optimizer]:
        decoder = [value for name, value in self.named_parameters() if not name.startswith("stages.")]
        groups: list[dict[str, Any]] = [
            {"params": list(self.stages.parameters()), "lr_scale": _ENCODER_LR_SCALE},
            {"params": decoder},
        ]
        return [torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.01, foreach=True)]


def load_pretrained_unet(path: Path, channels: int = 3) -> PretrainedUNet | None:
    """None if the file holds a network of another layout."""
    weights, _ = read_onnx(path)
    if "laterals.0.weight" not in weights:
        return None
    try:
        network = PretrainedUNet(channels, len(weights["mask_head.bias"]) // 4, pretrained=False)
        exported = [name for name in network.state_dict() if not name.endswith("num_batches_tracked")]
        network.load_state_dict({name: weights[name] for name in exported}, strict=False)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path}: not a segmenter as `edge model train` writes them") from error
    return network
