"""What hides a part of a card: staples, holders, fingers, leaves and handwriting."""

from collections.abc import Iterator

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, cloud_noise, composite, log_uniform
from edge.sources.rendered_cards.grounds import hsv_colour, leaf_surface, polygon_alpha
from edge.sources.rendered_cards.light import leaf_outline


def obstruct(rng: np.random.Generator, scene: Array, corners: Array) -> tuple[Array, Array]:
    """The scene with things laid over the card at `corners`, and their alpha."""
    hidden = np.zeros(scene.shape[:2], np.float32)
    for colour, alpha in _obstructions(rng, scene.shape[:2], corners @ np.array([1, 1j])):
        shadow = np.roll(blur(alpha, rng.uniform(0.5, 2)), rng.integers(-2, 3, 2), (0, 1))
        scene = composite(composite(scene, np.zeros(3), rng.uniform(0, 0.5) * shadow), colour, alpha)
        hidden = np.maximum(hidden, alpha)
    return scene, hidden


def _obstructions(
    rng: np.random.Generator, shape: tuple[int, int], corners: Array
) -> Iterator[tuple[Array, Array]]:
    """Each one's colour or picture, and its alpha. Points are x + iy."""
    short_px = float(np.abs(corners - np.roll(corners, 1)).min())

    def bar(centre: complex, direction: complex, length_px: float, width_px: float) -> Array:
        box = np.array([-1, 1, 1, -1]) * length_px / 2 + np.array([-1j, -1j, 1j, 1j]) * width_px / 2
        return polygon_alpha(shape, (centre + direction * box).view(float).reshape(-1, 2))

    def shaded(colour: Array, depth: float, cell_px: float) -> Array:
        shading = 1 + rng.uniform(0, depth) * cloud_noise(rng, shape, cell_px)
        return cv2.merge([shading * float(value) for value in colour]).clip(0, 255)

    for kind in rng.choice(
        ["staple", "holder", "finger", "leaf", "writing"], rng.integers(1, 4), p=[0.42, 0.2, 0.08, 0.22, 0.08]
    ):
        start, end = np.roll(corners, rng.integers(4))[:2]
        on_edge, inward = start + rng.uniform(0.1, 0.9) * (end - start), 1j * (end - start) / abs(end - start)
        inside = on_edge + inward * short_px * rng.uniform(0.05, 0.5)
        if kind == "staple":
            direction = np.exp(7j * rng.random()) if rng.random() < 0.7 else inward * 1j ** rng.integers(2)
            length_px, width_px = (
                short_px * rng.uniform(0.25, 0.55),
                max(short_px * rng.uniform(0.012, 0.03), 1.2),
            )
            steel = log_uniform(rng, 70, 260) * np.exp(rng.normal(0, 0.05, 3))
            yield shaded(steel, 0.3, 8), bar(inside, direction, length_px, width_px)
            if rng.random() < 0.5:
                holes = (
                    bar(inside + way * direction * length_px / 2, direction, width_px, 1.3 * width_px)
                    for way in (-1, 1)
                )
                yield np.full(3, 40.0), np.maximum(*holes)
        elif kind == "holder":
            colour = hsv_colour(rng.uniform(80, 390), rng.choice([0, rng.random()]), rng.uniform(15, 250))
            length_px, width_px = short_px * rng.uniform((0.3, 0.25), (1.1, 0.8))
            direction = inward * np.exp(1j * rng.choice([0, rng.normal(0, 0.2)]))
            yield shaded(colour, 0.1, 30), bar(on_edge, direction, length_px, width_px)
        elif kind == "finger":
            size = (short_px * rng.uniform((0.9, 0.4), (1.6, 0.7))).tolist()
            centre = on_edge - 0.3 * short_px * inward
            box = (centre.real, centre.imag), size, np.degrees(np.angle(inward)) + rng.normal(0, 20)
            skin = hsv_colour(rng.uniform(8, 28), rng.uniform(0.25, 0.6), rng.uniform(80, 240))
            yield (
                shaded(skin, 0.12, 25),
                blur(cv2.ellipse(np.zeros(shape, np.float32), box, (1,), cv2.FILLED), 0.6),
            )
        elif kind == "leaf":
            length_px, width_px = short_px * rng.uniform(0.8, 3), short_px * log_uniform(rng, 0.06, 0.8)
            outline = leaf_outline(rng, np.array([on_edge.real, on_edge.imag]), length_px, width_px)
            yield leaf_surface(rng, shape), blur(polygon_alpha(shape, outline), log_uniform(rng, 0.3, 1.5))
        else:
            text, ink = f"{rng.choice(list('ABLRPT'))}{rng.integers(100)}", np.zeros(shape, np.uint8)
            at, font = (int(inside.real), int(inside.imag)), int(rng.choice([0, 6]))
            cv2.putText(
                ink,
                text,
                at,
                font,
                short_px * rng.uniform(0.005, 0.012),
                (255,),
                int(rng.integers(1, 3)),
                cv2.LINE_AA,
            )
            yield hsv_colour(rng.choice([0, 230]), rng.random(), rng.uniform(20, 130)), ink / np.float32(255)
