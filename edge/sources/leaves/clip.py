"""A drop that lands, spreads and dries, seen by a camera with automatic gain while the leaf drifts."""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array, Frame
from edge.sources.imaging import (
    apply_gains,
    blur,
    log_uniform,
    quantize,
)
from edge.sources.leaves.beads import Bead, paint_beads, random_lighting, random_optics
from edge.sources.leaves.liquid import WetAppearance, WetRegion
from edge.sources.leaves.shapes import Shape, inside
from edge.sources.leaves.surface import leaf, sheet

# As shares of the clip's length.
LANDS_AT, SPREAD_BY, DRYING_FROM, DRY_BY = 0.1, 0.4, 0.6, 0.9
_FIRST_SPREAD = 0.35


class LeafClip:
    def __init__(
        self,
        seed: int,
        shape: Shape = (512, 512),
        radius_px: float | None = None,
        *,
        is_front: bool = False,
        is_paler: bool = False,
        photograph: Array | None = None,
    ) -> None:
        """With `is_front`, liquid soaks across a grey sheet. `photograph` replaces the drawn leaf."""
        rng = self._rng = np.random.default_rng(seed)
        side_px = min(shape)
        surface = sheet(rng, shape, side_px) if is_front else leaf(rng, shape, side_px, photograph)
        radius_px = radius_px or side_px * (rng.uniform(0.5, 0.9) if is_front else rng.uniform(0.1, 0.3))
        x, y = (side * rng.uniform(0.42, 0.58) for side in shape[::-1])
        self._region = WetRegion(rng, surface, (x, y), radius_px, is_front)
        self._appearance = WetAppearance(rng, surface, min(radius_px, side_px / 3), is_front, is_paler)
        self._surface, self._centre = surface, (x, y)
        self._widest = inside(self._region.depth_px(1, 0))
        self._first_spread = 0.02 if is_front else _FIRST_SPREAD
        self._level = float(surface.picture.mean())
        self._drift_px, self._rotation_deg = rng.normal(0, 0.006 * side_px, 2), rng.normal(0, 0.3)
        self._gain_swing, self._gain_cycles = rng.uniform(0.03, 0.2), rng.uniform(0.7, 3)
        self._colour_drift = rng.normal(0, 0.025, 3)
        self._blur_px = rng.uniform(0.3, 1)
        spare = (shape[0] + 32, shape[1] + 32, 3)
        self._noise = rng.standard_normal(spare, np.float32) * log_uniform(rng, 1, 4)

    def frames(self, frames: int, begin: float = 0, end: float = 1) -> Iterator[tuple[Frame, float]]:
        """Frames with their wet areas in pixels, from `begin` to `end` as shares of the whole event."""
        for moment in np.linspace(begin, end, frames).tolist():
            frame, cover = self.frame_at(moment)
            yield frame, float(cover.sum())

    def frame_at(self, moment: float) -> tuple[Frame, Array]:
        """The picture at `moment`, from 0 to 1, and the wet share of each of its pixels."""
        progress = float(np.interp(moment, (LANDS_AT, SPREAD_BY), (0, 1)))
        area_share = self._first_spread**2 + (1 - self._first_spread**2) * progress * (2 - progress)
        dried = float(np.interp(moment, (DRYING_FROM, DRY_BY), (0, 1)))
        depth_px = self._region.depth_px(math.sqrt(area_share) * (moment >= LANDS_AT), dried)
        picture, cover = self._paint(depth_px, dried)
        height, width = depth_px.shape
        moved: Array = cv2.getRotationMatrix2D((width / 2, height / 2), self._rotation_deg * moment, 1)
        moved[:, 2] += self._drift_px * moment
        picture, cover = (
            cv2.warpAffine(each, moved, (width, height), borderMode=cv2.BORDER_REPLICATE)
            for each in (picture, cover)
        )
        # Automatic gain holds the mean level, and oscillates about it.
        hunting = self._gain_swing * math.sin(2 * math.pi * self._gain_cycles * moment)
        gain = 255 * self._level / picture[::8, ::8].mean() * np.exp(hunting + self._colour_drift * moment)
        row, column = self._rng.integers(32, size=2)
        picture = apply_gains(blur(picture, self._blur_px), gain)
        picture = picture + self._noise[row : row + height, column : column + width]
        return quantize(picture), cover

    def _paint(self, depth_px: Array, dried: float) -> tuple[Array, Array]:
        return self._appearance.paint(depth_px, self._widest if dried else None), inside(depth_px)


class BeadClip(LeafClip):
    """The drop is clear, and flattens from a bead as it spreads."""

    def __init__(
        self, seed: int, shape: Shape = (512, 512), radius_px: float | None = None, **scene: Any
    ) -> None:
        super().__init__(seed, shape, radius_px, **scene)
        self._lighting, self._optics = random_lighting(self._rng), random_optics(self._rng, is_waxy=False)

    def _paint(self, depth_px: Array, dried: float) -> tuple[Array, Array]:
        dry, area_px = self._surface.picture, inside(depth_px).sum()
        if area_px < 1:
            return dry, np.zeros_like(depth_px)
        flatness = 1 if dried else area_px / self._widest.sum()
        bead = Bead(*self._centre, math.sqrt(area_px / math.pi), math.radians(100 - 65 * flatness))
        light, cover = paint_beads(
            np.random.default_rng(0), np.square(dry), [bead], self._lighting, self._optics
        )
        return np.sqrt(light.clip(0)), cover
