"""The simulator as the daemon plays it: on the clock, so that it can answer to commands."""

import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge.core.frames import Array, Frame
from edge.sources.base import LiveSource
from edge.sources.scenes import Scene
from edge.sources.simulator import SimulatedRecording
from edge.sources.simulator.nozzle import Nozzle
from edge.sources.simulator.renderer import SprayRenderer
from edge.sources.simulator.trajectories import Trajectories

# A frame is drawn at most this long before its time. No command can show in the view sooner.
_MAX_AHEAD_S = 0.018
_MIN_SLEEP_S = 0.003


class LiveSimulator(SimulatedRecording, LiveSource):
    def __init__(self, scene: Scene, frames_before_start: int) -> None:
        """It gives `frames_before_start` frames at once, and the rest once it is started."""
        super().__init__(scene)
        self.nozzle = Nozzle(scene)
        self._frames_before_start = frames_before_start
        self._start_s, self._started = time.monotonic(), threading.Event()
        self._number, self._lock = 0, threading.Lock()

    def start(self, start_ns: int) -> None:
        self._start_s = start_ns / 1e9
        self._started.set()

    def skip_to(self, number: int) -> int:
        with self._lock:
            skipped = max(number - self._number, 0)
            self._number += skipped
        return skipped

    def control(self, name: str, value: Any, t_ns: int) -> None:
        self.nozzle.control(name, value, t_ns)

    def sightings(self) -> Iterator[tuple[Frame, Array]]:
        drop_rng, render_rng = np.random.default_rng(self.scene.seed).spawn(2)
        renderer, trajectories = SprayRenderer(self.scene, render_rng), Trajectories(self.scene, drop_rng)
        full_spray = trajectories.frames()
        while True:
            with self._lock:
                number, self._number = self._number, self._number + 1
            t_s = self._wait_for(number)
            trajectories.speed_ratio, trajectories.size_ratio = self.nozzle.ratios(t_s)
            drops = next(full_spray)
            drops = drops[self.nozzle.lets_out(drops, t_s)]
            yield renderer.render(drops, number), drops

    def _wait_for(self, number: int) -> float:
        """Gives the frame's time, once it is near."""
        if number < self._frames_before_start:
            return time.monotonic()
        self._started.wait()
        t_s = self._start_s + number / self.scene.fps
        if (early_s := t_s - _MAX_AHEAD_S - time.monotonic()) > 0:
            time.sleep(max(early_s, _MIN_SLEEP_S))
        return t_s
