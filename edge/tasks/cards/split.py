"""Splits overlapping stains: the kernel proposes hypotheses for each blob, and a classifier picks one."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from edge._native.cards.labels import label_pixels
from edge._native.cards.split import FEATURES, split_blobs
from edge.core.frames import Array
from edge.models import MODELS
from edge.tasks.cards.lobes import AREA, join_lobes, min_notch

# A prior: single stains are commoner on cards than in the training set.
_SINGLE_STAIN_ODDS = 2


@dataclass(frozen=True, eq=False)
class Stains:
    """A split stain is its fitted ellipse, hidden parts included. Any other is its blob."""

    x_px: Array
    y_px: Array
    area_px: Array
    # Full axis lengths. The angle is the major axis's, from +x towards +y.
    major_px: Array
    minor_px: Array
    angle_rad: Array
    touches_border: Array
    was_split: Array
    _shape: tuple[int, ...] = field(repr=False)
    _runs: Array = field(repr=False)
    _blob_starts: Array = field(repr=False)

    def __len__(self) -> int:
        return len(self.x_px)

    @cached_property
    def labels(self) -> Array:
        """int32: 0 on paper, and i + 1 on the pixels of stain i."""
        ellipses = np.column_stack([self.x_px, self.y_px, self.major_px, self.minor_px, self.angle_rad])
        return label_pixels(self._shape[0], self._shape[1], self._runs, self._blob_starts, ellipses)


class StainSplitter:
    def __init__(self, backend: str = "auto", threads: int = 1, model: Path | None = None) -> None:
        # TensorRT has no operator for trees, so they run on the CPU whatever the back end.
        self._engine = MODELS["overlaps"].open(model, threads=threads)

    def close(self) -> None:
        self._engine.close()

    def split(self, soft: Array, joins_lobes: bool = True) -> Stains:
        """`soft` is uint8, with stain at 128 and above. Levels between 0 and 255 place the edge finely."""
        runs, wholes, parts, hypotheses, features = split_blobs(np.ascontiguousarray(soft))
        firsts, counts = np.arange(len(wholes)), np.ones(len(wholes), np.int32)
        notch = 0.0
        if len(hypotheses):
            probabilities = self._engine.run(features)[0][:, 1]
            best = best_hypotheses(hypotheses[:, 0], hypotheses[:, 2], probabilities)
            chosen = hypotheses[best]
            blob, first, count = chosen[chosen[:, 2] > 1].T
            firsts[blob], counts[blob] = len(wholes) + first, count
            radii_px = np.sqrt(wholes[chosen[:, 0], AREA] / chosen[:, 2] / np.pi)
            notch = min_notch(features[best, FEATURES.index("misfit_px")] / radii_px, chosen[:, 2])
        blobs = np.repeat(np.arange(len(wholes)), counts)
        rows = np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(len(blobs))
        stains = np.concatenate([wholes, parts])[rows]
        is_kept = join_lobes(stains, blobs, notch * joins_lobes)
        stains, blobs = stains[is_kept], blobs[is_kept]
        starts = np.searchsorted(blobs, np.arange(len(wholes) + 1)).astype(np.int32)
        was_split = np.diff(starts)[blobs] > 1
        stains[~was_split] = wholes[blobs[~was_split]]
        x, y, area, major, minor, angle, at_border = stains.T.copy()
        return Stains(x, y, area, major, minor, angle, at_border > 0, was_split, soft.shape, runs, starts)


def best_hypotheses(blobs: Array, counts: Array, probabilities: Array) -> Array:
    """The index of each blob's best hypothesis.

    The arguments give each hypothesis's blob (in rising order), number of stains and probability. "One stain"
    is compared with the sum over all splits, or several equally likely splits would lose to it.
    """
    is_first = np.diff(blobs, prepend=-1) != 0
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    split_probabilities = np.add.reduceat(probabilities * (counts > 1), starts)[group]
    scores = np.where(
        counts > 1, probabilities, np.where(_SINGLE_STAIN_ODDS * probabilities >= split_probabilities, 2, -1)
    )
    is_best = scores == np.maximum.reduceat(scores, starts)[group]
    return np.maximum.reduceat(np.where(is_best, np.arange(len(blobs)), 0), starts)
