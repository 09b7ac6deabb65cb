"""Runs the gate and the network over frames whose backgrounds are known."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge._native.backdrop import Views
from edge._native.patches import Column, Cutter
from edge.engines.base import Engine
from edge.frames import Array, Frame
from edge.tasks.droplets.network import look
from edge.tasks.droplets.sight import Sight

# Patches enough to fill the network's caches well, and few enough to stay in them.
FRAMES_A_SURVEY = 16


@dataclass(frozen=True)
class Survey:
    """Tables have a row for each spot or drop, in cropped pixels, with frames counted from this survey's first."""

    views: Views
    spots: Array
    drops: Array
    # The darkened share of each frame.
    covered: Array
    gate_ns: int
    network_ns: int


class Surveyor:
    """Safe from many threads."""

    def __init__(self, engine: Engine, min_score: float) -> None:
        self.engine, self._min_score = engine, min_score
        self._per_thread = threading.local()

    @property
    def cutter(self) -> Cutter:
        if not hasattr(self._per_thread, "cutter"):
            self._per_thread.cutter = Cutter()
        cutter: Cutter = self._per_thread.cutter
        return cutter

    def survey(self, frames: Sequence[Frame], sights: Sequence[Sight]) -> Survey:
        start_ns, network_ns = time.monotonic_ns(), 0
        views = Views(frames, [sight.backdrop for sight in sights])
        cutter, covered = self.cutter, np.empty(views.count, np.float32)
        all_spots, all_drops, done = [], [], 0
        while done < views.count:
            spots, patches, done = cutter.find(views, done, covered)
            network_ns -= time.monotonic_ns()
            all_drops.append(look(self.engine, cutter, views, spots, patches, self._min_score))
            network_ns += time.monotonic_ns()
            all_spots.append(spots)
        gate_ns = time.monotonic_ns() - start_ns - network_ns
        return Survey(
            views, np.concatenate(all_spots), np.concatenate(all_drops), covered, gate_ns, network_ns
        )


def teach(sights: Sequence[Sight], surveys: Sequence[Survey]) -> bool:
    """Lets each sight learn from its own frames. Returns whether any of them should be measured again."""
    again = False
    for sight in dict.fromkeys(sights):
        spots, drops = [], []
        for survey in surveys:
            # A splash or a white-out says nothing of drops.
            own = np.array([backdrop is sight.backdrop for backdrop in survey.views.backdrops]) & (
                survey.covered < 0.5
            )
            for rows, table in ((spots, survey.spots), (drops, survey.drops)):
                rows.append(table if own.all() else table[own[table[:, Column.FRAME].astype(np.intp)]])
        again |= sight.learner.deepen(np.concatenate(spots)) or sight.learner.learn(np.concatenate(drops))
        sight.learner.shadow.apply(sight.backdrop)
    return again
