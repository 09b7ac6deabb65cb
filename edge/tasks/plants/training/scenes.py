"""Training scenes: a piece of a real field, recoloured, with drawn plants and litter, in new light."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import (
    apply_gains,
    blur,
    composite,
    jpeg_round_trip,
    log_uniform,
    quantize,
    value_noise,
)
from edge.tasks.plants.training import drawing
from edge.tasks.plants.training.drawing import Layer, pick_colour
from edge.tasks.plants.training.photos import SETS, Photo

SIDE_PX = 128
_SHAPE = SIDE_PX, SIDE_PX
_SKY = np.array([235, 220, 205], np.float32)


def render_scene(photos: list[list[Photo]], rng: np.random.Generator) -> Photo:
    picture, plant, known = _real_piece(photos, rng)
    if rng.random() < 0.13:
        picture, plant, known = _plain_ground(rng), np.zeros_like(plant), np.ones_like(known)
    if rng.random() < 0.15:
        picture = composite(picture, pick_colour(rng, drawing.MOSS), _moss(rng) * (1 - plant))
    for is_living, chance in ((True, 0.65), (True, 0.25), (False, 0.55)):
        if rng.random() < chance:
            layer = Layer(rng, SIDE_PX)
            layer.plants() if is_living else layer.litter()
            drawn = layer.pixels()
            if not is_living:
                # Plants grow over litter, which can be several times as bright as they and the soil.
                drawn *= 1 - plant[..., None]
                picture = picture * log_uniform(rng, 0.3, 1.1)
            picture, cover = _lay(rng, picture, drawn)
            # A blade thinner than a pixel is still a blade.
            plant, known = (
                plant * (1 - cover) + is_living * (1.2 * cover).clip(0, 1),
                np.maximum(known, cover),
            )
    if is_canopy := rng.random() < 0.12:
        picture, plant = _close_canopy(rng, picture)
        known = np.ones_like(known)
    picture = _photograph(rng, picture)
    if is_canopy:
        # In its depths a leaf looks like the ground, and neither counts as cover.
        plant = plant * ((blur(picture.max(axis=2).astype("f"), 0.7) / picture.mean() - 0.3) / 0.3).clip(0, 1)
    # An overexposed leaf is as white as a stone.
    known *= 1 - plant * (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) > 235)
    return Photo(picture, quantize(255 * plant), quantize(255 * known))


def _real_piece(photos: list[list[Photo]], rng: np.random.Generator) -> tuple[Array, Array, Array]:
    chosen = photos[rng.choice(len(SETS), p=[each.share for each in SETS])]
    photo = chosen[rng.integers(len(chosen))]
    side_px = min(round(SIDE_PX * log_uniform(rng, 0.6, 2.2)), *photo.plant.shape)
    top, left = (rng.integers(size - side_px + 1) for size in photo.plant.shape)
    how = cv2.INTER_AREA if side_px > SIDE_PX else cv2.INTER_LINEAR
    picture, plant, known = (
        cv2.resize(each[top : top + side_px, left : left + side_px], _SHAPE, interpolation=how).astype("f")
        for each in photo
    )
    plant, known = plant / 255, known / 255
    ground, foliage = picture, picture
    if rng.random() < 0.5:
        ground = _recoloured(picture, 1 - plant, pick_colour(rng, drawing.SOIL))
    if rng.random() < 0.35:
        foliage = _recoloured(picture, plant, pick_colour(rng, drawing.LIVING))
    return composite(ground, foliage, blur(plant, 0.6)), plant, known


def _recoloured(picture: Array, share: Array, colour: Array) -> Array:
    """Where `share` is high, its mean becomes this colour. Its own colours are halved, and stay natural."""
    picture = cv2.transform(picture, np.eye(3) / 2 + 1 / 6)
    return apply_gains(picture, colour / (np.add(cv2.mean(picture, (share > 0.5).view(np.uint8))[:3], 1)))


def _plain_ground(rng: np.random.Generator) -> Array:
    """Smooth soil, or wrinkled plastic film."""
    is_film = rng.random() < 0.4
    relief = sum(value_noise(rng, _SHAPE, cell_px) for cell_px in (2, 7, 30)) * log_uniform(rng, 0.003, 0.1)
    if is_film:
        relief = relief + rng.uniform(0, 1) * np.exp(
            -8 * np.abs(value_noise(rng, _SHAPE, rng.uniform(9, 50)))
        )
    return np.exp(relief)[..., None] * pick_colour(rng, drawing.FILM if is_film else drawing.SOIL)


def _moss(rng: np.random.Generator) -> Array:
    """A crust of moss or algae has no outline, and the soil's grain shows through it."""
    patches = value_noise(rng, _SHAPE, rng.uniform(25, 90)) + 0.35 * value_noise(rng, _SHAPE, 2.5)
    return (0.3 + 0.35 * patches).clip(0, rng.uniform(0.3, 0.65))


def _lay(rng: np.random.Generator, picture: Array, layer: Array, light: float = 1) -> tuple[Array, Array]:
    """The picture with the layer on it, mottled, shining and casting a shadow; and the layer's cover."""
    layer = blur(layer, rng.uniform(0.2, 0.9))
    colour, cover = layer[..., :3], layer[..., 3] / 255
    shadow = blur(np.roll(cover, rng.normal(0, 5, 2).astype(int), (0, 1)), log_uniform(rng, 0.4, 4))
    picture = composite(picture, picture * _shade(rng), shadow * rng.uniform(0, 1.3))
    mottle = sum(value_noise(rng, _SHAPE, cell_px) * rng.uniform(0, 0.14) for cell_px in (2, 6, 20))
    sheen = (value_noise(rng, _SHAPE, log_uniform(rng, 3, 30)) - 0.4).clip(0, 1) * rng.uniform(-0.3, 0.65)
    colour = composite(colour * np.exp(mottle)[..., None], cover[..., None] * light * _SKY, sheen)
    return picture * (1 - cover[..., None]) + colour, cover


def _close_canopy(rng: np.random.Generator, picture: Array) -> tuple[Array, Array]:
    """Tiers of leaves. The ground between them is dark, and green with the light that they pass."""
    colour = pick_colour(rng, drawing.LIVING)
    size = log_uniform(rng, 30, 180), log_uniform(rng, 0.05, 0.2 if rng.random() < 0.6 else 0.6)
    tint = (colour / colour.mean()) ** rng.uniform(0, 1)
    picture = apply_gains(picture, log_uniform(rng, 0.05, 0.3) * tint * colour.mean() / picture.mean())
    covered = np.zeros(_SHAPE, np.float32)
    for light in rng.uniform(0.4, 0.8) ** np.arange(3, -1, -1):
        layer = Layer(rng, SIDE_PX)
        layer.canopy(colour * light, *size)
        picture, cover = _lay(rng, picture, layer.pixels(), float(light))
        covered += cover * (1 - covered)
    return picture, covered


def _shade(rng: np.random.Generator) -> Array:
    """The gains of a shadow, which the sky turns blue."""
    return (rng.uniform(0.2, 0.7) * np.exp(rng.uniform(0, 0.25) * np.array([1, 0.2, -0.5]))).astype("f")


def _photograph(rng: np.random.Generator, picture: Array) -> Array:
    """From a phone's vivid tones to the dark, dull, linear ones of a machine-vision camera."""
    if rng.random() < 0.25:
        edge = value_noise(rng, _SHAPE, log_uniform(rng, 20, 120)) * log_uniform(rng, 2, 40)
        picture = composite(picture, picture * _shade(rng), edge)
    saturation = log_uniform(rng, 0.45, 1.4)
    picture = cv2.transform(picture, saturation * np.eye(3) + (1 - saturation) / 3).clip(0)
    picture = cv2.pow(picture / 255, log_uniform(rng, 0.75, 1.6))
    warmth, tint = rng.normal(0.02, 0.11), rng.normal(0, 0.025)
    picture = apply_gains(picture, np.exp([-1.3 * warmth, tint + 0.1 * warmth, 0.7 * warmth]))
    picture[..., 1] *= 1 + value_noise(rng, _SHAPE, 90) * rng.uniform(0, 0.03)
    level = log_uniform(rng, 16, 70) if rng.random() < 0.3 else rng.uniform(70, 175)
    haze = max(rng.uniform(-0.4, 0.35), 0)
    picture = picture * (level * (1 - haze) / (picture.mean() + 1e-4)) + level * haze
    # An uneven black level colours the deepest shadows.
    picture = picture + (level * rng.normal(0, 0.015, 3)).astype("f")
    if rng.random() < 0.3:
        # Lateral colour, which gives every hard edge a green and a purple fringe.
        for channel in (0, 2):
            shift = np.column_stack([np.eye(2), rng.normal(0, 0.3, 2)])
            picture[..., channel] = cv2.warpAffine(
                picture[..., channel], shift, _SHAPE, borderMode=cv2.BORDER_REPLICATE
            )
    picture = blur(picture, rng.uniform(-0.5, 1.1))
    # Demosaicing and denoising leave blotches of colour, a few pixels wide.
    grain_px = rng.uniform(0, 1.8)
    noise = blur(rng.standard_normal(picture.shape, np.float32), grain_px) * max(1.7 * grain_px, 1)
    pixels = quantize(picture + noise * log_uniform(rng, 0.05, 0.6) * np.sqrt(level, dtype="f"))
    return jpeg_round_trip(pixels, int(rng.integers(55, 98))) if rng.random() < 0.8 else pixels
