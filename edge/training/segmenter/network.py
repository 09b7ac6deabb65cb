"""A light U-Net, with the edge head and side outputs of HED-UNet as an option."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    """Its `repr` goes into the names of checkpoints, as that of `Schedule` does."""

    channels: int = 3
    # Of each level, finest first. ONNX Runtime computes in blocks of 16 channels.
    widths: tuple[int, ...] = (16, 32, 48, 64)
    # The finest level is this many times smaller than the picture: 2 or 4. A pixel shuffle gives each cell
    # an output for every pixel under it, so the mask is sharp with no layer at full resolution.
    stride: int = 2
    edges: bool = False
    # Outputs for each pixel. The first is the mask, and the task says what the others mean.
    maps: int = field(default=1, repr=False)

    @property
    def multiple_px(self) -> int:
        """Both sides of an input are multiples of this."""
        return self.stride << len(self.widths) - 1


class Outputs(NamedTuple):
    # Log odds of each map and, with an edge head, of the mask's edge: (batch, outputs, height, width).
    logits: Tensor
    # The same from each coarser level, at that level's size. Empty without an edge head.
    sides: list[Tensor]
    # The encoder's deepest features.
    embedding: Tensor


class SegmentationNetwork(nn.Module):
    """`forward` gives probabilities and is exported; `outputs` serves training."""

    shape: Shape

    def outputs(self, pictures: Tensor) -> Outputs:
        raise NotImplementedError

    def optimisers(self) -> list[torch.optim.Optimizer] | None:
        """None for those that the schedule describes."""
        return None


class UNet(SegmentationNetwork):
    """It has no normalisation layers, so its ONNX file holds all that fine-tuning needs."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        widths, stride = shape.widths, shape.stride
        self.stem = nn.Conv2d(shape.channels, widths[0], 2 * stride, stride, stride // 2)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 3, 2, 1) for fine, coarse in pairwise(widths))
        self.encode = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1) for width in widths[1:])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.decode = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1) for width in widths[:-1])
        for layer in (self.stem, *self.down, *self.decode):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")  # type: ignore[arg-type]
        self.mask_head = nn.Conv2d(widths[0], shape.maps * stride**2, 1)
        self.edge_head = nn.Conv2d(widths[0], stride**2, 1) if shape.edges else None
        self.side_heads = nn.ModuleList(nn.Conv2d(width, 2, 1) for width in widths[1:] if shape.edges)

    def forward(self, pictures: Tensor) -> Tensor:
        """The mask's probability. The other heads serve only training, and are not exported."""
        return torch.sigmoid(self._upsampled(self.mask_head, self._levels(pictures)[0]))

    def outputs(self, pictures: Tensor) -> Outputs:
        finest, *coarser = self._levels(pictures)
        heads = [head for head in (self.mask_head, self.edge_head) if head is not None]
        logits = torch.cat([self._upsampled(head, finest) for head in heads], 1)
        sides = [head(level).float() for head, level in zip(self.side_heads, coarser, strict=False)]
        return Outputs(logits.float(), sides, coarser[-1].float())

    def _upsampled(self, head: nn.Module, finest: Tensor) -> Tensor:
        return functional.pixel_shuffle(head(finest), self.shape.stride)

    def _levels(self, pictures: Tensor) -> list[Tensor]:
        """The decoder's features, finest first."""
        levels = [self.stem(pictures).relu()]
        for down, encode in zip(self.down, self.encode, strict=True):
            features = down(levels[-1]).relu()
            levels.append((features + encode(features)).relu())
        for index in reversed(range(len(self.up))):
            context = functional.interpolate(self.up[index](levels[index + 1]), scale_factor=2)
            levels[index] = self.decode[index](levels[index] + context).relu()
        return levels
