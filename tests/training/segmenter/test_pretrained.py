import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from edge.engines.factory import open_engine
from edge.training.segmenter.network import Shape, UNet
from edge.training.segmenter.pretrained import PretrainedUNet, load_pretrained_unet
from edge.training.segmenter.stored import load_unet, save_unet


def test_the_file_gives_the_networks_maps_at_any_size_and_loads_back(tmp_path):
    network = PretrainedUNet(8, maps=2, pretrained=False)
    pictures = torch.randn(2, 8, 96, 32)
    # One pass in training mode gives the batch norms statistics of their own.
    network(pictures)
    save_unet(network, path := tmp_path / "a.onnx", {})
    with torch.no_grad():
        expected = network(pictures)
        assert torch.equal(load_pretrained_unet(path, 8).eval()(pictures), expected)
    found = open_engine(path, "onnxruntime").run(pictures.numpy())[0]
    assert found.shape == (2, 2, 96, 32) and np.abs(found - expected.numpy()).max() < 1e-4


def test_a_light_unet_keeps_its_maps_and_is_not_taken_for_a_pretrained_one(tmp_path):
    save_unet(UNet(Shape(maps=2)), path := tmp_path / "a.onnx", {})
    assert load_pretrained_unet(path) is None and load_unet(path).shape.maps == 2
