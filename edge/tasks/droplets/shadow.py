"""Learns from the drops themselves how dark a full shadow is, and whether the pixels are linear."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge._native.backdrop import Backdrop
from edge._native.patches import Column
from edge.frames import Array

# The gate passes what blocks this share of the light. A drop in focus blocks at least twice as much.
GATE_SHARE = 0.2

_STEPS = np.linspace(0, 1, 17)
_GAMMAS = np.linspace(1, 2.6, 33)
# Real tone curves are linear or near 2, so a smaller estimate is the optics' doing.
_LEAST_GAMMA = 1.45


@dataclass(frozen=True)
class Shadow:
    """How a pixel's contrast with its background maps to the share of light blocked."""

    # The typical background, and the level at which contrast would be 1: black, or white for bright drops.
    background: float
    extreme: float
    # The contrast of a full shadow.
    depth: float = 1.0
    gamma: float = 1.0

    @property
    def full_level(self) -> float:
        return self._level(self.depth)

    def _level(self, contrast: float) -> float:
        return self.background + contrast * (self.extreme - self.background)

    def contrast_at(self, blocked: Array | float) -> Array:
        lit, full = self.background**self.gamma, max(self.full_level, 0) ** self.gamma
        level = np.maximum(lit + np.minimum(blocked, 1) * (full - lit), 0) ** (1 / self.gamma)
        return (level - self.background) / (self.extreme - self.background) + np.maximum(
            blocked - 1, 0
        ) * self.depth

    @property
    def bow(self) -> float:
        """How far the contrast of a half shadow is from half that of a full one."""
        return float(self.contrast_at(0.5) / self.contrast_at(1.0)) - 0.5

    @cached_property
    def cubic(self) -> tuple[float, float, float]:
        if self.gamma == 1:
            return 1, 0, 0
        at = self.contrast_at(_STEPS) / self.contrast_at(1.0)
        linear, square = np.linalg.lstsq(
            np.column_stack([at - at**3, at**2 - at**3]), _STEPS - at**3, rcond=None
        )[0]
        return linear, square, 1 - linear - square

    def apply(self, backdrop: Backdrop) -> None:
        backdrop.set_shadow(self.depth, self.cubic, float(self.contrast_at(GATE_SHARE)))


@dataclass
class _RunningMean:
    """A precision-weighted mean that forgets, so that it follows a slow change."""

    most_precision: float
    value: float = 0.0
    precision: float = 0.0

    def add(self, value: float, precision: float) -> None:
        self.value += (value - self.value) * precision / (self.precision + precision)
        self.precision = min(self.precision + precision, self.most_precision)


def _pooled(values: Array, doubts: Array) -> tuple[float, float]:
    """The mean and its precision. The floor on doubt keeps one odd drop from deciding."""
    weights = 1 / (doubts**2 + 0.01**2)
    return float(values @ weights / weights.sum()), float(weights.sum())


class ShadowLearner:
    def __init__(self, background: float, extreme: float, gamma: float | None) -> None:
        self._gamma_known = gamma is not None
        self._log_depth = _RunningMean(most_precision=0.0007**-2)
        self._bow = _RunningMean(most_precision=0.0003**-2)
        bright = extreme > background
        background = max(background, 1.0) if not bright else min(max(background, 0.0), extreme - 1)
        # Start from the faintest shadow worth measuring, so that the gate misses nothing.
        faintest = max(0.5 * background, 12) / (extreme - background) if bright else 0.25
        self.shadow = Shadow(background, extreme, min(faintest, 0.25), gamma or 1.0)

    @property
    def learned(self) -> bool:
        return self._log_depth.precision > 0.01**-2

    def deepen(self, spots: Array) -> bool:
        """Nothing is darker than a full shadow. Returns whether the depth had to be raised."""
        peaks = spots[:, Column.PEAK]
        darker = peaks[peaks > 1.3]
        if len(darker) <= (0.05 * len(peaks) + 2 if self.learned else 0) or self.shadow.depth == 1:
            return False
        self._restart(float(self.shadow.contrast_at(float(np.percentile(darker, 90)))))
        return True

    def learn(self, sightings: Array) -> bool:
        """Returns whether the change is large enough that these frames should be measured again."""
        dark = sightings[sightings[:, Column.PEAK] > 0.6].astype(np.float64)
        if not len(dark):
            return False
        before = self.shadow
        full, precision = _pooled(dark[:, Column.FULL], dark[:, Column.FULL_DOUBT])
        depth = float(before.contrast_at(float(np.exp(full))))
        # A shadow that seems paler may only be a run of blurred drops, so that takes far more evidence.
        if (
            abs(full) > (0.05 if self.learned else 0.01) + 4 / precision**0.5
            and precision > self._log_depth.precision / 50
        ):
            self._restart(depth)
            return True
        self._log_depth.add(np.log(depth), precision)
        self.shadow = replace(before, depth=min(float(np.exp(self._log_depth.value)), 1))
        if not self._gamma_known:
            bow, precision = _pooled(dark[:, Column.BOW], dark[:, Column.BOW_DOUBT])
            self._bow.add(before.bow + bow, precision)
            self.shadow = replace(self.shadow, gamma=self._gamma())
        if abs(self.shadow.bow - before.bow) > 0.015:
            self._restart(self.shadow.depth)
            return True
        return abs(self.shadow.depth / before.depth - 1) > 0.03

    def _restart(self, depth: float) -> None:
        self._log_depth.precision = self._bow.precision = 0
        self.shadow = replace(self.shadow, depth=min(depth, 1))

    def _gamma(self) -> float:
        shadow = self.shadow
        lit, full = shadow.background**_GAMMAS, max(shadow.full_level, 0) ** _GAMMAS
        half_level = ((lit + full) / 2) ** (1 / _GAMMAS)
        bows = (half_level - shadow.background) / (shadow.full_level - shadow.background) - 0.5
        gamma = float(_GAMMAS[np.abs(bows - self._bow.value).argmin()])
        clear = abs(self._bow.value) > 0.02 + (3 / self._bow.precision**0.5 if shadow.gamma == 1 else 0)
        return gamma if clear and gamma >= _LEAST_GAMMA else 1.0
