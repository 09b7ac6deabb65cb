"""Drawn fields, on which a TensorRT plan of the vegetation model is checked and calibrated."""

import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import quantize, value_noise
from edge.tasks.plants.training.drawing import SOIL, Layer, pick_colour
from edge.tasks.plants.vegetation import log_levels
from edge.vision.segmenter import to_tensor

# A plan takes one size. This holds 640×480 whole, and 1456×1088 halved.
_HEIGHT_PX, _WIDTH_PX = 544, 736


def sample_fields() -> list[Array]:
    samples = []
    for rng in map(np.random.default_rng, range(4)):
        layer = Layer(rng, _WIDTH_PX)
        for _ in range(20):
            layer.litter()
            layer.plants()
        drawn = layer.pixels()
        soil = np.exp(0.15 * value_noise(rng, drawn.shape, 3))[..., None] * pick_colour(rng, SOIL)
        picture = quantize(soil * (1 - drawn[..., 3:] / 255) + drawn[..., :3])[:_HEIGHT_PX]
        samples.append(to_tensor(picture, _HEIGHT_PX, _WIDTH_PX, log_levels(float(picture.mean()))))
    return samples
