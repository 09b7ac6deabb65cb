"""The shape of the wet region as it spreads and dries, and its appearance."""

import math

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import (
    blur,
    lerp,
    log_uniform,
    value_noise,
)
from edge.sources.leaves.shapes import colour, inside, slope, spots, turned_axes
from edge.sources.leaves.surface import Surface


class WetRegion:
    """A drop of about `radius_px` at its widest, or a front that soaks that far in from the view's edge."""

    def __init__(
        self,
        rng: np.random.Generator,
        surface: Surface,
        centre: tuple[float, float],
        radius_px: float,
        is_front: bool = False,
    ) -> None:
        shape = surface.veins.shape
        along, across = turned_axes(shape, centre, rng.uniform(0, 2 * math.pi))
        if is_front:
            arrival, roughness = (along - along.min()) / radius_px, log_uniform(rng, 0.003, 0.04)
        else:
            stretch = log_uniform(rng, 1, 1.5)
            arrival = np.hypot(along / stretch, across * stretch) / radius_px
            roughness = log_uniform(rng, 0.01, 0.2)
        ragged = value_noise(rng, shape, max(radius_px / 2, 3)) + 0.35 * value_noise(
            rng, shape, max(radius_px / 7, 3)
        )
        ragged -= rng.uniform(0, 2) * blur(surface.veins, 1.5)
        # The value of `spread` at which the liquid reaches each pixel.
        self._arrival = arrival * np.exp(roughness * ragged) if not is_front else arrival + roughness * ragged
        # It dries from the rim inwards, and in patches.
        patches = rng.uniform(0, 0.3) * value_noise(rng, shape, max(radius_px / 2, 4))
        self._thinness = self._arrival + patches
        self._arrival_slope, self._thinness_slope = slope(self._arrival), slope(self._thinness)
        self._max_depth_px = surface.margin_px
        if radius_px > 12 and rng.random() < 0.5:
            islands = rng.uniform(1.2, 2) - value_noise(
                rng, shape, max(radius_px * rng.uniform(0.2, 0.45), 5)
            )
            self._max_depth_px = np.minimum(self._max_depth_px, islands / slope(islands))
        thinness = self._thinness[(self._arrival < 1) & (self._max_depth_px > 0)]
        self._thinness_range = (float(thinness.max()), float(thinness.min())) if thinness.size else (1, 0)

    def add_islands(self, rng: np.random.Generator) -> None:
        """Many small dry spots, as hairs and wax leave."""
        islands = rng.uniform(0.7, 1.9) - value_noise(rng, self._arrival.shape, log_uniform(rng, 3, 14))
        self._max_depth_px = np.minimum(self._max_depth_px, islands / slope(islands))

    def depth_px(self, spread: float, dried: float) -> Array:
        """Signed distance to the wet outline, positive inside. `spread` and `dried` run from 0 to 1."""
        if spread <= 0 or dried >= 1:
            return np.full_like(self._arrival, -1e4)
        depth_px = np.minimum((spread - self._arrival) / self._arrival_slope, self._max_depth_px)
        if dried > 0:
            limit = float(np.interp(dried, (0, 1), self._thinness_range))
            depth_px = np.minimum(depth_px, (limit - self._thinness) / self._thinness_slope)
        return depth_px


class WetAppearance:
    """Wet is mostly darker, richer in colour and smoother, with a rim and glints. Some of it is paler."""

    def __init__(
        self,
        rng: np.random.Generator,
        surface: Surface,
        radius_px: float,
        is_film: bool,
        is_paler: bool = False,
        glint_margin_px: float = 1.5,
    ) -> None:
        """A film has soaked in, so it has no rim and no shine. Glints keep a margin from the outline."""
        dry, shape = surface.picture, surface.veins.shape
        self._is_paler = is_paler = rng.random() < 0.06 or is_paler
        change = (
            rng.uniform(0.2, 0.5)
            if is_paler
            else -log_uniform(rng, *((0.07, 0.9) if is_film else (0.14, 0.9)))
        )
        tint = 1 + rng.uniform(0, 0.35) * colour(
            rng.uniform(-1, 1.5), rng.uniform(-1, 0), rng.uniform(-0.5, 1.5)
        )
        thickness = 1 + rng.uniform(0, 0.2) * value_noise(rng, shape, max(radius_px * rng.uniform(0.3, 1), 3))
        wet = dry
        if not is_film and rng.random() < 0.4:
            # Refraction shifts the leaf under a drop.
            wet = np.roll(wet, rng.integers(-2, 3, 2).tolist(), (0, 1))
        wet = cv2.addWeighted(wet, 1 - (smooth := rng.random()), blur(wet, rng.uniform(0, 2.5)), smooth, 0)
        if is_film and rng.random() < 0.5:
            thickness = thickness + rng.uniform(0, 0.1) / change * value_noise(rng, shape, rng.uniform(1, 2))
        self._wet, self._change = wet * np.exp(change * thickness[..., None] * tint), change
        self._rim = 0.0 if is_film or rng.random() < 0.35 else rng.uniform(-0.45, 0.2)
        self._rim_px = max(radius_px * log_uniform(rng, 0.01, 0.12), 0.8)
        self._softness_px = rng.uniform(0, 2 if is_film else 0.8)
        self._glints, self._glint_margin_px = None, glint_margin_px
        if rng.random() < (0.2 if is_film else 0.8):
            size_px = max(radius_px * log_uniform(rng, 0.015, 0.16), 0.7)
            cover = log_uniform(rng, 0.005, 0.08)
            count = min(math.ceil(cover * shape[0] * shape[1] / (3 * size_px**2)), 3000)
            glints = blur(spots(rng, shape, count, size_px, 3), size_px * rng.uniform(0, 0.4))
            self._glints = np.minimum(glints * rng.uniform(0.6, 1.5), 1)
        self._dry = dry
        self._residue = None
        if rng.random() < 0.4:
            self._residue = np.clip(
                rng.uniform(0, 0.04) * (1 + value_noise(rng, shape, rng.uniform(1, 8))), 0, 1
            )

    def make_even(self) -> None:
        """A thin film: it keeps the leaf's colour and texture, and has no rim."""
        self._wet, self._rim = self._dry * math.exp(self._change), 0.0

    def is_plain(self, depth_px: Array) -> bool:
        """Whether it only dims the surface, with no rim or glint to tell it from a shadow."""
        shines = (
            self._glints is not None and (self._glints * inside(depth_px - self._glint_margin_px)).max() > 0.3
        )
        return not (self._is_paler or shines or abs(self._rim) > 0.1)

    def paint(self, depth_px: Array, was_wet: Array | None = None) -> Array:
        """`was_wet` is where the liquid has been, and may have left a pale residue."""
        dry, wet = self._dry, self._wet
        if was_wet is not None and self._residue is not None:
            dry = lerp(dry, colour(0.85, 0.85, 0.85), self._residue * was_wet)
        if self._rim:
            wet = wet * (1 + self._rim * np.exp(-np.clip(depth_px / self._rim_px, 0, 20)))[..., None]
        if self._glints is not None:
            wet = lerp(wet, colour(1.05, 1.05, 1.05), self._glints * inside(depth_px - self._glint_margin_px))
        return lerp(dry, wet, blur(inside(depth_px), self._softness_px))
