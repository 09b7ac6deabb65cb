"""timm's MobileNets, as the encoders of the detector and of the pretrained U-Net."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from edge.errors import EdgeError, InputError


class _Float32Depthwise(nn.Conv2d):
    """For depthwise layers that are strided or wider than 3: in bfloat16 a CPU is up to 50 times slower."""

    def forward(self, values: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(values)
        with torch.autocast("cpu", enabled=False):
            return super().forward(values.float()).to(values.dtype)


def mobilenet_stages(name: str, pretrained: bool) -> tuple[nn.ModuleList, dict[str, Any]]:
    """The stem and each stage after it; and timm's data config, with the `mean` and `std` of RGB inputs."""
    source = _fetch(name, pretrained)
    parts = dict(source.named_children())
    stages = list(parts["blocks"].children())
    # A last stage that only widens the features for ImageNet's classifier is costly and not needed.
    if all(type(block).__name__ == "ConvBnAct" for block in stages[-1].children()):
        stages.pop()
    layers = nn.ModuleList([nn.Sequential(parts["conv_stem"], parts["bn1"]), *stages])
    for layer in layers.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.groups > 1
            and (layer.kernel_size[0], layer.stride[0]) != (3, 1)
        ):
            layer.__class__ = _Float32Depthwise
    return layers, timm.data.resolve_model_data_config(source)


def _fetch(name: str, pretrained: bool) -> nn.Module:
    # The name may come from a model file, and a prefix such as "hf-hub:" would make timm fetch from anywhere.
    if not (name.startswith("mobilenet") and timm.is_model(name)):
        raise InputError(f"{name}: the backbone must be one of timm's MobileNets, such as mobilenetv2_100")
    if pretrained and not timm.is_model_pretrained(name):
        raise InputError(f"{name}: timm has no pretrained weights of that name")
    try:
        return timm.create_model(name, pretrained=pretrained)
    except Exception as error:  # The hub's client and its transports share no narrower base.
        raise EdgeError(
            f"{name}: the backbone could not be fetched ({type(error).__name__}); without a network, "
            "use --start or --from-scratch"
        ) from error
