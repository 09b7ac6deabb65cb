"""The daemon's windows and alarms round a simulated nozzle, in the footage's own time and in one process."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, islice
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from edge.core.frames import Array, Detections, Frame, FrameBatch
from edge.core.size_classes import classify
from edge.core.spectrum import build_spectrum
from edge.messages import Fields, Message
from edge.sources.scenes import Scene
from edge.sources.simulator import SimulatedRecording
from edge.sources.simulator.nozzle import Nozzle
from edge.sources.simulator.renderer import SprayRenderer
from edge.sources.simulator.trajectories import Trajectories
from edge.tasks.base import PRIME_FRAMES
from edge.tasks.droplets.live import DropletLive
from edge.tasks.droplets.measurement import Measurement
from edge.tasks.droplets.monitor import DropletMonitor
from edge.tasks.droplets.reasons import MIN_DROPLETS
from edge.tasks.droplets.settings import DropletLiveSettings
from edge.tasks.droplets.task import DropletTask

_BATCH_FRAMES = 16
# A report reaches the daemon this long after its command on average, by an exponential law.
_REPORT_LATENCY_S = 0.002


@dataclass
class Drops:
    """Stands in for the task's accumulator."""

    diameter_um: Array
    seen: Counter[str] = field(default_factory=Counter)

    @property
    def droplets(self) -> int:
        return len(self.diameter_um)

    def __add__(self, other: "Drops") -> "Drops":
        return Drops(np.concatenate([self.diameter_um, other.diameter_um]))


class PerfectSizer:
    """Stands in for the task. It is given the true drops, at a tenth of the cost of drawing them."""

    def __init__(self, um_per_px: float, smallest_um: float = 70.0) -> None:
        self.um_per_px, self.locator = um_per_px, SimpleNamespace()
        self.drops = Drops(np.empty(0))
        self.reasons: list[str] = []
        self._smallest_um = smallest_um

    def take_accumulator(self) -> Drops:
        return self.drops

    def measure(self, drops: Drops) -> Measurement:
        spectrum = build_spectrum(drops.diameter_um, np.ones(drops.droplets), (self._smallest_um, 3000.0))
        shortage = ["too_few_drops" if drops.droplets else "no_spray"] * (drops.droplets < MIN_DROPLETS)
        return Measurement(spectrum and classify(spectrum, "flux"), None, self.reasons + shortage)


class AlarmRig:
    """With `is_rendered`, frames are drawn and the real task measures them."""

    def __init__(self, scene: Scene, is_rendered: bool = False, **settings: Any) -> None:
        self.now_s = 0.0
        # Every message that would be published, with the time at which it would be.
        self.alarms: list[Fields] = []
        self.histograms: list[Fields] = []
        # Unknown to the controller: wear, a thinner spray, a longer delay, and faults of the camera.
        self.size_ratio = self.flow_ratio = 1.0
        self.added_delay_s = 0.0
        self.corrupt: Callable[[Frame], Frame] = lambda frame: frame
        drop_rng, render_rng, self.rng = np.random.default_rng(scene.seed).spawn(3)
        self._scene, self._nozzle, self._trajectories = scene, Nozzle(scene), Trajectories(scene, drop_rng)
        self._full_spray = self._trajectories.frames()
        self._number, self._slices, self._seen_drops = 0, count(1), np.empty(0, int)
        # Each is when it is due, its order, whom it is for, and a control value.
        self._due: list[tuple[float, int, Any, str, Any]] = []
        self._order, self._reported_s = count(), 0.0
        config = DropletLiveSettings(source="simulator", um_per_px=scene.um_per_px, **settings)
        footage = SimulatedRecording(scene).footage
        self._renderer = SprayRenderer(scene, render_rng) if is_rendered else None
        self._task = cast(Any, DropletTask(config, footage) if is_rendered else PerfectSizer(scene.um_per_px))
        self._live, self.monitor = DropletLive(self._task, config, footage), DropletMonitor(config)
        if self._renderer:
            first = [self._renderer.render(drops, 0) for drops in islice(self._full_spray, PRIME_FRAMES)]
            self._task.prime(FrameBatch.of(first, fps=scene.fps))
        self._live.start(None)

    @property
    def active(self) -> set[str]:
        return {name for name, active in {a["alarm"]: a["active"] for a in self.alarms}.items() if active}

    def command(self, after_s: float = 0, is_reported: bool = True, **fields: Any) -> None:
        """Reported commands must be given in the order of their times."""
        self._send(self._nozzle, self.now_s + after_s + self.added_delay_s, fields)
        if is_reported:
            late_s = self.now_s + after_s + self.rng.exponential(_REPORT_LATENCY_S)
            self._reported_s = max(self._reported_s, late_s)
            self._send(self._live, self._reported_s, fields)

    def tell(self, **fields: Any) -> None:
        """Reports these now, without commanding them."""
        self._send(self._live, self.now_s, fields)

    def bursts(
        self, seconds: float, open_s: tuple[float, float], closed_s: tuple[float, float]
    ) -> list[float]:
        """Commands openings and gaps of lengths within these, from now on. Gives when each opens."""
        after_s, starts_s = 0.0, []
        self.command(valve_open=False)
        while (after_s := after_s + self.rng.uniform(*closed_s)) < seconds - open_s[1]:
            starts_s.append(self.now_s + after_s)
            self.command(after_s, valve_open=True)
            self.command(after_s := after_s + self.rng.uniform(*open_s), valve_open=False)
        return starts_s

    def play(self, seconds: float) -> list[Fields]:
        """Gives the alarm messages meanwhile."""
        live, earlier = self._live, len(self.alarms)
        for index in islice(self._slices, round(seconds / live.slice_s)):
            self.now_s = index * live.slice_s
            while self._due and self._due[0][0] <= self.now_s:
                t_s, _, part, name, value = heapq.heappop(self._due)
                part.control(name, value, round(t_s * 1e9))
            numbers = np.arange(self._number, round(self.now_s * self._scene.fps))
            self._number += len(numbers)
            for detections in self._measured(numbers) if self._renderer else [self._true(numbers)]:
                live.add(detections)
            ends_period = index % round(live.period_s / live.slice_s) == 0
            for make in filter(None, (live.end_slice(), live.end_period() if ends_period else None)):
                self._take(make())
        return self.alarms[earlier:]

    def _send(self, part: Nozzle | DropletLive, t_s: float, fields: Fields) -> None:
        for name, value in fields.items():
            heapq.heappush(self._due, (t_s, next(self._order), part, name, value))

    def _take(self, message: Message) -> None:
        for topic, _, fields in self.monitor.receive(message, 0):
            if topic in ("alarm", "histogram"):
                (self.alarms if topic == "alarm" else self.histograms).append({**fields, "t_s": self.now_s})

    def _full_frames(self, numbers: Array) -> Iterator[Array]:
        for index, number in enumerate(numbers.tolist()):
            if index % _BATCH_FRAMES == 0:
                speed, size = self._nozzle.ratios(number / self._scene.fps)
                self._trajectories.speed_ratio, self._trajectories.size_ratio = speed, size * self.size_ratio
            yield next(self._full_spray)

    def _sprayed(self, drops: Array, t_s: Any) -> Array:
        return self._nozzle.lets_out(drops, t_s) & (drops["drop"] * math.pi % 1 < self.flow_ratio)

    def _measured(self, numbers: Array) -> Iterator[Detections]:
        assert self._renderer
        fps, full_frames = self._scene.fps, self._full_frames(numbers)
        for first in numbers[::_BATCH_FRAMES].tolist():
            frames = [
                self.corrupt(self._renderer.render(drops[self._sprayed(drops, number / fps)], number))
                for number, drops in enumerate(islice(full_frames, _BATCH_FRAMES), first)
            ]
            yield self._task.push(FrameBatch.of(frames, first, round(first * 1e9 / fps), fps))

    def _true(self, numbers: Array) -> Detections:
        scene, frames = self._scene, list(self._full_frames(numbers))
        drops = np.frombuffer(b"".join([each.tobytes() for each in frames]), frames[0].dtype)
        frame = np.repeat(numbers, list(map(len, frames)))
        in_view = (abs(drops["x"] / scene.width - 0.5) < 0.5) & (abs(drops["y"] / scene.height - 0.5) < 0.5)
        kept = in_view & self._sprayed(drops, frame / scene.fps)
        frame, ids, diameter_px = frame[kept], drops["drop"][kept], drops["diameter"][kept].astype(float)
        counts = np.zeros(len(ids), bool)
        counts[np.unique(ids, return_index=True)[1]] = True
        counts, self._seen_drops = counts & ~np.isin(ids, self._seen_drops), ids
        self._task.drops = Drops(diameter_px[counts] * scene.um_per_px)
        columns = {"frame": frame, "diameter_px": diameter_px}
        return Detections(numbers, (numbers * (1e9 / scene.fps)).astype(int), columns, {"counts": counts})


def thinned(scene: Scene, share: float) -> Scene:
    return replace(scene, spray=replace(scene.spray, drops_in_view=scene.spray.drops_in_view * share))
