"""A one-stage detector without anchors: a timm MobileNet, a top-down neck, and one grid of predictions."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.training.backbone import mobilenet_stages

COARSEST_STRIDE = 32
NECK_CHANNELS = 64
# A box starts at this many cells a side, and can grow to e^MAX_LOG_SIDE times that.
INITIAL_SIDE_CELLS, MAX_LOG_SIDE = 3.0, 5.5
INITIAL_SCORE = 0.01


def _convolution(inputs: int, outputs: int, side: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, padding=side // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _separable(channels: int) -> nn.Sequential:
    return nn.Sequential(
        _convolution(channels, channels, 3, groups=channels), _convolution(channels, channels), nn.ReLU(True)
    )


class DetectorNetwork(nn.Module):
    """Takes RGB from 0 to 1, with sides that are multiples of 32. `decode` turns its output into boxes."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: str, classes: int, stride: int, pretrained: bool) -> None:
        super().__init__()
        self.stride = stride
        self.stages, config = mobilenet_stages(backbone, pretrained)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(config["std"]).view(1, 3, 1, 1))
        self._taps = self._find_taps()
        self.laterals = nn.ModuleList(_convolution(width, NECK_CHANNELS) for width in self._taps.values())
        self.blends = nn.ModuleList(_separable(NECK_CHANNELS) for _ in pairwise(self._taps))
        self.head = _separable(NECK_CHANNELS)
        self.boxes = nn.Conv2d(NECK_CHANNELS, 4, 1)
        for value in self.boxes.parameters():
            nn.init.zeros_(value)
        self.scores = new_score_layer(NECK_CHANNELS, classes)

    def forward(self, pictures: Tensor) -> Tensor:
        values, features = (pictures - self.mean) / self.deviation, []
        for index, stage in enumerate(self.stages):
            values = stage(values)
            if index in self._taps:
                features.append(values)
        *finer, values = (lateral(tap) for lateral, tap in zip(self.laterals, features, strict=True))
        for blend, level in zip(self.blends, reversed(finer), strict=True):
            values = blend(functional.relu(level + functional.interpolate(values, scale_factor=2.0)))
        values = self.head(values)
        # Boxes need more than bfloat16's three digits.
        with torch.autocast(values.device.type, enabled=False):
            values = values.float()
            return torch.cat([self.boxes(values), self.scores(values)], dim=1)

    @torch.no_grad()
    def _find_taps(self) -> dict[int, int]:
        """The last stage at each stride that the neck reads, with its channels."""
        values, by_stride = torch.zeros(1, 3, COARSEST_STRIDE, COARSEST_STRIDE), {}
        for index, stage in enumerate(self.stages.eval()):
            values = stage(values)
            by_stride[COARSEST_STRIDE // values.shape[-1]] = (index, values.shape[1])
        self.stages.train()
        return dict(tap for stride, tap in by_stride.items() if stride >= self.stride)


def new_score_layer(channels: int, classes: int) -> nn.Conv2d:
    layer = nn.Conv2d(channels, classes, 1)
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.constant_(layer.bias, math.log(INITIAL_SCORE))
    return layer


def cell_centres(height: int, width: int, stride: int) -> Tensor:
    """(2, cells): x and y in the input's pixels, from its corner."""
    xs, ys = (torch.arange(stride / 2, side, stride) for side in (width, height))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy")).flatten(1)


def decode(raw: Tensor, cells: Tensor, stride: int) -> tuple[Tensor, Tensor, Tensor]:
    """Centres and sides, each (batch, 2, cells), and the logits, (batch, classes, cells)."""
    raw = raw.flatten(2)
    sides = raw[:, 2:4].clamp(-MAX_LOG_SIDE, MAX_LOG_SIDE).exp() * (INITIAL_SIDE_CELLS * stride)
    # Offsets are in proportion to the box, so that one grid serves small and large objects alike.
    return cells + raw[:, :2] * sides * 0.25, sides, raw[:, 4:]
