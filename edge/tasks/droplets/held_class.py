"""Keeps the size class of a steady spray steady, however near a boundary it lies."""

import math
from collections.abc import Sequence

import numpy as np

from edge.core.frames import Array
from edge.core.size_classes import DEAD_BAND, Boundary, class_number
from edge.core.spectrum import Spectrum

_MAX_POOLED_WINDOWS = 8


class HeldClass:
    """A class stays until the interval of the window, or the narrower one of the last few, leaves it."""

    def __init__(self, boundaries: Sequence[Boundary]) -> None:
        self._boundaries = boundaries
        self._number: int | None = None
        # Dv10 and Dv50 over the valid windows, and the frames in those.
        self._pooled_um, self._frames = np.zeros(2), 0

    def update(self, spectrum: Spectrum, is_valid: bool, frames: int, new_frames: int) -> int:
        """Gives the class's number, for a window of `frames` of which `new_frames` were not in the last."""
        sizes_um = np.array([spectrum.dv10_um, spectrum.dv50_um])
        margins = np.log(np.array(spectrum.dv50_ci_um) / spectrum.dv50_um)
        number = self._held(self._number, sizes_um, margins)
        if is_valid:
            if number != self._number:
                self._frames = 0
            self._frames = min(max(self._frames + new_frames, frames), _MAX_POOLED_WINDOWS * frames)
            weight = 1 if self._frames == frames else new_frames / self._frames
            self._pooled_um += weight * (sizes_um - self._pooled_um)
            self._number = number = self._held(
                number, self._pooled_um, margins * math.sqrt(frames / self._frames)
            )
        return number

    def _held(self, number: int | None, sizes_um: Array, margins: Array) -> int:
        finest, measured, coarsest = (
            class_number(sizes_um[0] * ratio, sizes_um[1] * ratio, self._boundaries)
            for ratio in np.exp([margins[0] - DEAD_BAND, 0, margins[1] + DEAD_BAND])
        )
        return number if number is not None and finest <= number <= coarsest else measured
