"""Draws plants, and the things on a field that look like them. Colours are BGR, from 0 to 255."""

import colorsys

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import log_uniform

_FRACTION_BITS = 4
_ALONG = np.linspace(0, 1, 11)
# A kind's weight, and its ranges of hue in degrees, saturation and value.
Palette = tuple[tuple[float, tuple[float, float], tuple[float, float], tuple[float, float]], ...]
LIVING: Palette = (
    (5, (80, 135), (0.25, 0.75), (0.25, 0.8)),  # Green.
    (1.5, (68, 85), (0.35, 0.8), (0.35, 0.85)),  # Yellow-green.
    (2, (125, 185), (0.14, 0.45), (0.35, 0.85)),  # Blue-green and waxy.
    (1, (85, 140), (0.14, 0.3), (0.25, 0.85)),  # Dusty.
    (1.6, (305, 368), (0.35, 0.7), (0.2, 0.65)),  # Red and purple.
)
# Grass that mirrors the sky. Only its shape tells it from a grey stone.
GLAUCOUS: Palette = ((1, (60, 190), (0.07, 0.25), (0.25, 0.8)),)
STRAW: Palette = ((3, (28, 50), (0.15, 0.6), (0.45, 1)), (1, (15, 40), (0.2, 0.6), (0.15, 0.5)))
STONES: Palette = (
    (3, (15, 55), (0.02, 0.35), (0.2, 1)),
    (1, (205, 240), (0, 0.25), (0.25, 1)),
    (0.5, (5, 22), (0.3, 0.6), (0.5, 1)),
)
WHITE_STONES: Palette = ((3, (35, 85), (0, 0.3), (0.7, 1)), (2, (85, 220), (0, 0.14), (0.75, 1)))
SOIL: Palette = ((3, (20, 45), (0.05, 0.45), (0.2, 0.85)), (1, (10, 25), (0.4, 0.7), (0.3, 0.7)))
FILM: Palette = ((2, (195, 250), (0, 0.25), (0.1, 0.4)), (1, (190, 240), (0, 0.15), (0.6, 1)))
MOSS: Palette = ((1, (60, 95), (0.25, 0.6), (0.2, 0.5)),)


def pick_colour(rng: np.random.Generator, palette: Palette) -> Array:
    weights = np.array([kind[0] for kind in palette])
    _, *ranges = palette[rng.choice(len(palette), p=weights / weights.sum())]
    hue, saturation, value = (rng.uniform(*each) for each in ranges)
    return 255 * np.array(colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value)[::-1], np.float32)


class Layer:
    """Things that lie on the ground: their colour, premultiplied, and in a fourth channel their cover."""

    def __init__(self, rng: np.random.Generator, side_px: int) -> None:
        self._rng, self._side_px = rng, side_px
        # Drawn at twice the size, since OpenCV's antialiasing widens thin shapes.
        self._pixels = np.zeros((2 * side_px, 2 * side_px, 4), np.uint8)

    def pixels(self) -> Array:
        size = self._side_px, self._side_px
        return cv2.resize(self._pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)

    def plants(self) -> None:
        rng, colour = self._rng, pick_colour(self._rng, LIVING)
        kind = rng.choice(["seedlings", "grass", "broad", "feathery"], p=[0.28, 0.42, 0.24, 0.06])
        for _ in range(rng.integers(1, 7 if kind == "seedlings" else 4)):
            base = self._place()
            if kind == "seedlings":
                self._rosette(base, colour, log_uniform(rng, 2, 10), int(rng.integers(1, 5)), (0.3, 0.8))
            elif kind == "broad":
                self._rosette(base, colour, log_uniform(rng, 9, 130), int(rng.integers(2, 10)), (0.25, 0.85))
            elif kind == "grass":
                length_px = log_uniform(rng, 12, 150)
                colour = pick_colour(rng, GLAUCOUS) if rng.random() < 0.25 else colour
                self._rosette(base, colour, length_px, int(log_uniform(rng, 1, 22)), (0.02, 0.11))
            else:
                for offset in rng.normal(0, rng.uniform(4, 16), (10, 2)):
                    self._rosette(base + offset, colour, rng.uniform(4, 12), 4, (0.15, 0.35))

    def canopy(self, colour: Array, length_px: float, width: float) -> None:
        for _ in range(
            min(round(self._rng.uniform(0.3, 0.9) * self._side_px**2 / length_px**2 / width), 40) + 1
        ):
            tint, angle = np.exp(self._rng.normal(0, 0.3)), self._rng.uniform(0, 2 * np.pi)
            self._leaf(self._place(), colour * tint, angle, length_px, width)

    def litter(self) -> None:
        """Straw, dead leaves and stones, which differ from plants more in colour than in shape."""
        rng = self._rng
        palette, lengths_px, widths = [
            (STRAW, (6, 90), (0.02, 0.2)),
            (STRAW, (4, 40), (0.3, 0.8)),
            (STONES, (3, 40), (0.6, 1.1)),
            (WHITE_STONES, (3, 20), (0.4, 1.1)),
        ][rng.choice(4, p=[0.22, 0.13, 0.25, 0.4])]
        for _ in range(int(log_uniform(rng, 1, 25))):
            size = log_uniform(rng, *lengths_px), log_uniform(rng, *widths)
            self._leaf(self._place(), pick_colour(rng, palette), rng.uniform(0, 2 * np.pi), *size)

    def _place(self) -> Array:
        return self._rng.uniform(-0.05, 1.05, 2) * self._side_px

    def _rosette(
        self, base: Array, colour: Array, length_px: float, leaves: int, widths: tuple[float, float]
    ) -> None:
        rng, first, width = self._rng, self._rng.uniform(0, 2 * np.pi), log_uniform(self._rng, *widths)
        for index in range(leaves):
            angle = first + 2 * np.pi * index / leaves + rng.normal(0, 0.3)
            tint = np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.04, 3))
            self._leaf(base, colour * tint, angle, length_px * rng.uniform(0.5, 1.1), width)

    def _leaf(self, base: Array, colour: Array, angle: float, length_px: float, width: float) -> None:
        """Two halves that catch the light differently. `width` is a share of the length."""
        rng = self._rng
        heading = np.exp(1j * (angle + rng.normal(0, 0.5) * _ALONG**2))
        midrib = complex(*base) + np.cumsum(heading) * length_px / len(_ALONG)
        profile = np.sin(np.pi * _ALONG ** rng.uniform(0.7, 1.4)).clip(0) ** rng.uniform(0.4, 0.9)
        for side in (1j, -1j):
            margin = midrib + side * heading * profile * max(length_px * width, 1) / 2
            outline = np.concatenate([midrib, margin[::-1]]).view(float).reshape(-1, 2)
            shade = (colour * np.exp(rng.normal(0, 0.12))).tolist()
            points = (outline * (2 << _FRACTION_BITS)).astype(np.int32)
            cv2.fillPoly(self._pixels, [points], (*shade, 255), shift=_FRACTION_BITS)
        if length_px > 25 and rng.random() < 0.5:
            points = (2 * midrib.view(float).reshape(-1, 2)).astype(np.int32)
            vein = (colour * rng.uniform(0.9, 1.3) + rng.uniform(0, 50)).tolist()
            cv2.polylines(self._pixels, [points], False, (*vein, 255), 1 + int(length_px * width / 25))
