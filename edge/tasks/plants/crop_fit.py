"""Whether a crop model fits the field. One that does not would take the crop for weeds or bare ground."""

import math
from typing import NamedTuple

import numpy as np

from edge.core.frames import Array
from edge.vision.detector.metadata import ScoreProfile

# With less of the ground covered there is no crop to mistake.
_MIN_COVER_PCT = 0.02
# Of the share of confident boxes that the model had on its own hold-out. Strawberry's scores on seven other
# fields reach a third of it.
_MIN_OF_USUAL = 0.4
# Evidence fades over this many views of travel, so that a gap in the row is bridged and a new field noticed.
_MEMORY_VIEWS = 3


class Evidence(NamedTuple):
    """Sums over frames, each weighted by how much of it is new ground."""

    views: float = 0.0
    cover_pct: float = 0.0
    candidates: float = 0.0
    listed: float = 0.0
    confident: float = 0.0
    # The fewest confident boxes that a model which fits would have among those candidates.
    due: float = 0.0

    def misfit(self, doubt: float = 0.0) -> str | None:
        """A key of MISFIT_REASONS. A fit takes `doubt` more confident boxes than are due."""
        if self.cover_pct <= _MIN_COVER_PCT * self.views or self.confident > self.due + doubt:
            return None
        return "no_crop_found" if self.listed < 0.5 else "unfamiliar_scores"


class CropFit:
    def __init__(self, profile: ScoreProfile) -> None:
        self._profile = profile
        self.total = self.recent = Evidence()

    def add(self, scores: Array, listed: int, cover_pct: float, new_share: float) -> None:
        profile = self._profile
        candidates, confident = (np.count_nonzero(scores >= each) for each in profile[:2])
        due = _MIN_OF_USUAL * profile.confident_share * candidates
        frame = new_share * np.array([1, cover_pct, candidates, listed, confident, due])
        self.total = Evidence(*(frame + self.total).tolist())
        self.recent = Evidence(
            *(frame + np.multiply(self.recent, math.exp(-new_share / _MEMORY_VIEWS))).tolist()
        )
