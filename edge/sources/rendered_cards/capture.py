"""What lenses and file formats do to a picture. Pictures here are float32 BGR from 0 to 255.

Blur is applied to stored values, so a wide stain's true boundary lies at half its contrast in the picture.
"""

import cv2
import numpy as np
from PIL import Image

from edge.core.frames import Array
from edge.sources.imaging import blur, cloud_noise, jpeg_round_trip, log_uniform, quantize
from edge.sources.rendered_cards.light import field_light

_ORDERED_DITHER = (
    np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], np.float32) + 0.5
) / 16


def simulate_scanner(rng: np.random.Generator, picture: Array, grey: bool) -> Array:
    picture = _add_sensor_noise(rng, blur(picture, rng.uniform(0.35, 1.1)), rng.uniform(0.3, 3))
    if grey:
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    saved_as = rng.choice(["lossless", "jpeg", "palette"], p=[0.55, 0.3, 0.15])
    stored = quantize(_dither(rng, picture) if saved_as == "palette" else picture)
    stored = jpeg_round_trip(stored, int(rng.integers(60, 96))) if saved_as == "jpeg" else stored
    return cv2.cvtColor(stored, cv2.COLOR_GRAY2BGR) if grey else stored


def simulate_phone_camera(rng: np.random.Generator, picture: Array) -> Array:
    """Uneven light under a canopy, defocus, hand shake, noise and JPEG. Returns uint8."""
    picture = blur(field_light(rng, picture), rng.uniform(0.4, 1.5))
    if rng.random() < 0.2:
        shake = np.zeros((5, 5), np.float32)
        reach = rng.integers(-2, 3, 2)
        cv2.line(shake, (2 - reach).tolist(), (2 + reach).tolist(), (1,))
        picture = cv2.filter2D(picture, -1, shake / shake.sum())
    return jpeg_round_trip(
        quantize(_add_sensor_noise(rng, picture, rng.uniform(0.5, 5))), int(rng.integers(50, 96))
    )


def degrade(rng: np.random.Generator, picture: Array, max_blur_px: float) -> Array:
    """What poor focus and later editing do to a uint8 picture: softness, a palette, no colour, JPEG."""
    if rng.random() < 0.3:
        picture = blur(picture, log_uniform(rng, 0.3 * max_blur_px, max_blur_px))
    elif rng.random() < 0.2:
        # Enlarged from a smaller JPEG, whose blocks and colour fringes grow with it.
        zoom = 1 / rng.uniform(1.2, 1.2 + 0.7 * max_blur_px)
        small = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        small = jpeg_round_trip(small, int(rng.integers(65, 98)))
        picture = cv2.resize(small, picture.shape[1::-1], interpolation=int(rng.choice([1, 2])))
    if rng.random() < 0.1:
        picture = _diffuse_errors(rng, picture)
    if rng.random() < 0.22:
        weights = rng.dirichlet([2, 10, 6]) if rng.random() < 0.4 else np.array([0.114, 0.587, 0.299])
        picture = cv2.transform(picture, np.tile(weights, (3, 1)))
    return jpeg_round_trip(picture, int(rng.integers(60, 96))) if rng.random() < 0.15 else picture


def _diffuse_errors(rng: np.random.Generator, picture: Array) -> Array:
    """Floyd-Steinberg dithering, to the web's palette of 216 colours or to a few greys."""
    image = Image.fromarray(picture)
    if rng.random() < 0.7:
        return np.asarray(image.convert("P").convert("RGB"))
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.linspace(0, 255, rng.integers(4, 9)).astype(np.uint8).repeat(3).tobytes())
    return np.asarray(image.convert("L").convert("RGB").quantize(palette=palette).convert("RGB"))


def _add_sensor_noise(rng: np.random.Generator, picture: Array, noise: float) -> Array:
    """Adds luminance and colour noise, and often sharpens as cameras do."""
    grain = rng.standard_normal(picture.shape[:2], np.float32)
    coloured = cv2.merge([grain + 0.5 * cloud_noise(rng, picture.shape, 3) for _ in range(3)])
    picture = cv2.scaleAdd(coloured, noise, picture)
    if rng.random() < 0.4:
        amount = rng.uniform(0.2, 1.2)
        picture = cv2.addWeighted(picture, 1 + amount, blur(picture, rng.uniform(1, 2.5)), -amount, 0)
    return picture


def _dither(rng: np.random.Generator, picture: Array) -> Array:
    height, width = picture.shape[:2]
    step = rng.choice([17, 32, 51], 1).astype(np.float32)
    if picture.ndim == 3 and rng.random() < 0.5:
        # Three bits each of red and green, and two of blue.
        step = np.array([64, 32, 32], np.float32)
    pattern = rng.choice(["none", "random", "ordered"])
    if pattern == "none":
        offsets = np.full(picture.shape, 0.5, np.float32)
    elif pattern == "random":
        offsets = rng.random(picture.shape, np.float32)
    else:
        offsets = np.tile(_ORDERED_DITHER, (height // 4 + 1, width // 4 + 1))[:height, :width]
        offsets = offsets if picture.ndim == 2 else offsets[..., None]
    return np.floor(picture / step + offsets) * step
