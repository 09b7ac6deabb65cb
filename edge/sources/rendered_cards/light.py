"""Light in the field: its colour, shadows, glare and sun flecks. Pictures are float32 BGR from 0 to 255."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import apply_gains, blur, cloud_noise, composite, log_uniform


def field_light(rng: np.random.Generator, picture: Array) -> Array:
    saturation = rng.uniform(0.7, 1.25)
    colours = saturation * np.eye(3) + (1 - saturation) * np.array([[0.114, 0.587, 0.299]])
    # One camera in four has its white balance badly wrong.
    warmth, green = rng.normal(0, (0.08, 0.03) if rng.random() < 0.75 else (0.16, 0.14))
    gains = np.exp([-warmth, green, warmth]) * rng.uniform(0.6, 1.15)
    picture = cv2.transform(picture, (gains[:, None] * colours).astype(np.float32))
    picture = composite(
        picture, picture * 0.65, 0.3 + rng.uniform(0, 0.25) * cloud_noise(rng, picture.shape, 500)
    )
    for deepest in (0.3, 0.65)[: rng.choice(3, p=[0.25, 0.55, 0.2])]:
        picture = cast_shadow(rng, picture, deepest)
    if rng.random() < 0.25:
        patches = (cloud_noise(rng, picture.shape, rng.uniform(60, 400)) - 0.3).clip(0, 1)
        sparkle = 1 + rng.uniform(0, 0.4) * cloud_noise(rng, picture.shape, 3)
        picture = composite(picture, np.full(3, 255), rng.uniform(0.1, 0.35) * patches * sparkle)
    if rng.random() < 0.1:
        # A fleck of sun burns the paper out, even to white.
        sunlit = apply_gains(picture, rng.uniform(1.2, 1.7) * np.array([rng.uniform(1, 1.3), 1, 1]))
        sunlit += rng.uniform(0, 2) * (sunlit[..., 1:2] - 255).clip(0)
        picture = composite(picture, sunlit.clip(0, 255), _shadow(rng, picture.shape))
    return picture.clip(0, 255)


def cast_shadow(rng: np.random.Generator, picture: Array, deepest: float) -> Array:
    """Shade is lit by the sky or through leaves, so it is bluer or greener."""
    tint = (
        np.array([rng.uniform(0.85, 1.35), rng.uniform(0.98, 1.12), 1]) if rng.random() < 0.7 else np.ones(3)
    )
    shaded = apply_gains(picture, np.minimum(rng.uniform(deepest, 0.85) * tint, 1))
    return composite(picture, shaded, _shadow(rng, picture.shape))


def leaf_outline(rng: np.random.Generator, centre: Array, length_px: float, width_px: float) -> Array:
    """A pointed, slightly bent blade at any angle, as a polygon for OpenCV."""
    along = np.linspace(-1, 1, 24)
    half = (1 - along**2) ** rng.uniform(0.6, 1) * (1 + rng.uniform(0, 0.5) * along) * width_px / 2
    midrib = length_px / 2 * (along + 1j * rng.normal(0, 0.12) * along**2)
    points = np.concatenate([midrib + 1j * half, (midrib - 1j * half)[::-1]]) * np.exp(7j * rng.random())
    return np.rint(np.stack([points.real, points.imag], axis=1) + centre).astype(np.int32)


def _shadow(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The alpha of a shadow of a canopy, of leaves, or of something straight. Half have a knife's edge."""
    edge_px = log_uniform(rng, 0.5, 3) if rng.random() < 0.5 else log_uniform(rng, 3, 60)
    height, width = shape[:2]
    caster = rng.random()
    if caster < 0.25:
        alpha = np.zeros((height, width), np.uint8)
        for _ in range(rng.integers(1, 4)):
            length_px = rng.uniform(1, 3) * max(min(height, width), 256)
            centre = rng.uniform(0, (width, height))
            outline = leaf_outline(rng, centre, length_px, length_px * rng.uniform(0.08, 0.5))
            cv2.fillPoly(alpha, [outline], (255,), cv2.LINE_AA)
        return blur(alpha, min(edge_px / 2.5, 6)) / np.float32(255)
    if caster < 0.6:
        x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
        sides = []
        for _ in range(rng.choice([1, 1, 2])):
            angle_rad = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
            x0, y0, cosine, sine = *rng.uniform(0, (width, height)), np.cos(angle_rad), np.sin(angle_rad)
            sides.append((x - float(x0)) * float(cosine) + (y - float(y0)) * float(sine))
        depth_px = np.min(sides, axis=0) * rng.choice([-1, 1]).item()
    else:
        cell_px = log_uniform(rng, 70, 500)
        depth_px = (cloud_noise(rng, shape, cell_px) + rng.normal(0, 0.4)) * cell_px / 1.5
    if rng.random() < 0.25:
        # A stem or a wire.
        depth_px = log_uniform(rng, 6, 70) - np.abs(depth_px)
    return 0.5 + depth_px / edge_px
