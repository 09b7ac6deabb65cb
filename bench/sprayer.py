"""A sprayer in simulated time: the plants task, a network, the example controller and slow valves."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array, Footage, Frame, FrameBatch
from edge.messages import Fields
from edge.settings import TaskSettings
from edge.tasks.plants.monitor import PlantMonitor
from edge.tasks.plants.settings import Nozzle, PlantLiveSettings, TargetSettings
from edge.tasks.plants.task import PlantTask
from edge.valves import ClockOffset, Valves
from edge.vision.detector.boxes import Boxes
from edge.vision.detector.metadata import ScoreProfile

from .field import HEIGHT_PX, WIDTH_PX, Field, PinholeCamera, Pose

FPS = 30
BOOM: dict[str, Any] = {
    "nozzles": [
        Nozzle(forward_m=0, right_m=right_m, width_m=0.25) for right_m in (-0.375, -0.125, 0.125, 0.375)
    ],
    "open_lag_s": 0.03,
    "close_lag_s": 0.02,
}
# The controller's tick, and the step in which ground is scored.
TICK_NS, STEP_M = 1_000_000, 0.001
_THREADS = 2
_DROPPED_SHARE = 0.02
_STAMP_JITTER_NS = 500_000
_EPOCH_NS, _CONTROLLER_BOOT_NS = 1_800_000_000 * 10**9, 5_000 * 10**9

# Where the machine is at a time in seconds.
Route = Callable[[float], Pose]


class SimulatedFrame(NamedTuple):
    number: int
    t_ns: int
    frame: Frame
    boxes: Boxes


def captures(
    field: Field, camera: PinholeCamera, route: Route, seconds: float, seed: int
) -> Iterator[SimulatedFrame]:
    """Frames with their true boxes, sensor noise and jittered time stamps; a few are dropped."""
    random = np.random.default_rng(seed)
    noises = random.normal(0, 2, (7, HEIGHT_PX, WIDTH_PX, *field.soil.shape[2:])).round().astype(np.int8)
    for number in np.flatnonzero(random.random(round(seconds * FPS)) >= _DROPPED_SHARE).tolist():
        pose = route(number / FPS)
        frame = cv2.add(camera.render(field, pose), noises[number % len(noises)], dtype=cv2.CV_8U)
        xyxy = camera.boxes(field, pose)
        boxes = Boxes(xyxy, np.full(len(xyxy), 0.9, np.float32), np.zeros(len(xyxy), np.int32))
        yield SimulatedFrame(
            number, round(number * 1e9 / FPS + random.normal(0, _STAMP_JITTER_NS)), frame, boxes
        )


class GivenBoxes:
    """Stands in for the detector."""

    backend, labels, min_score = "given", ("plant", "weed"), 0.25
    profile = ScoreProfile.of(min_score)
    path = Path("given")
    boxes: Boxes

    def detect_each(self, frames: list[Frame]) -> list[Boxes]:
        return [self.boxes]


class Sprayer:
    def __init__(
        self, calibration: Path, seed: int, view: Fields | None = None, detects: bool = False, **targets: Any
    ) -> None:
        """`view` holds further task settings, and `targets` what differs from BOOM.

        One that `detects` runs the real models, and ignores the boxes that it is given.
        """
        self.settings = TargetSettings(**BOOM | targets)
        self._given: Any = GivenBoxes()
        view = {"model": None if detects else GivenBoxes.path, **(view or {})}
        detector: Any = None if detects else self._given
        settings = TaskSettings(task="plants", calibration=calibration, **view)
        self._task = PlantTask(settings, Footage("pass", WIDTH_PX, HEIGHT_PX, FPS), _THREADS, detector)
        self.planner = self._task.enable_targets(self.settings, lambda: self._planned_ns)
        self._random, self._monitor = np.random.default_rng(seed), PlantMonitor(PlantLiveSettings())
        self._planned_ns = 0
        # Each with the time at which the controller gets it.
        self.plans: list[tuple[int, Fields]] = []
        self.plants_counted = 0

    def process(self, capture: SimulatedFrame, delay_s: float = 0.0) -> None:
        """A plan is made 10 ms after capture at best and 30 ms on average; the link adds 1 to 10 ms."""
        latency_s = delay_s + 0.01 + self._random.gamma(2, 0.01)
        self._planned_ns = max(self._planned_ns, capture.t_ns + round(latency_s * 1e9))
        self._given.boxes = capture.boxes
        found = self._task.push(
            FrameBatch([capture.frame], np.array([capture.number]), np.array([capture.t_ns]))
        )
        self.plants_counted = max(self.plants_counted, int(found.columns["track"].max(initial=-1)) + 1)
        envelope = {"pipeline": "row", "origin": "live", "run_id": "run", "seq": len(self.plans)}
        plan = envelope | dict(self._monitor.receive(found.messages[0], _EPOCH_NS)[0].fields)
        self.plans.append((self._planned_ns + round(self._random.uniform(1e6, 1e7)), plan))

    def commands(self, seconds: float) -> Array:
        """By nozzle and tick, whether the controller holds the valve open."""
        valves, waiting = Valves("row"), deque(self.plans)
        is_open = np.zeros((len(self.settings.nozzles), round(seconds * 1e9 / TICK_NS)), bool)
        for tick in range(is_open.shape[1]):
            own_ns = _CONTROLLER_BOOT_NS + tick * TICK_NS
            if tick % 500 == 0:
                there_ns, back_ns = self._random.integers(200_000, 1_000_000, 2).tolist()
                offset_ns = _EPOCH_NS - _CONTROLLER_BOOT_NS + (there_ns - back_ns) // 2
                valves.clock = ClockOffset("run", offset_ns, (there_ns + back_ns) // 2, own_ns)
            while waiting and waiting[0][0] <= tick * TICK_NS:
                valves.accept(waiting.popleft()[1], own_ns)
            for nozzle in valves.open_at(own_ns):
                is_open[nozzle, tick] = True
        return is_open

    def doses(self, route: Route, seconds: float, length_m: float) -> Array:
        """By nozzle and millimetre along the field, how many times spray passed over it."""
        commands = self.commands(seconds)
        opening, closing = (
            round(s * 1e9 / TICK_NS) for s in (self.settings.open_lag_s, self.settings.close_lag_s)
        )
        doses = np.zeros((len(commands), round(length_m / STEP_M)), int)
        for nozzle, commanded, dose in zip(self.settings.nozzles, commands, doses, strict=True):
            is_flowing = np.zeros(len(commanded), bool)
            for start, end in true_runs(commanded):
                # A valve that has not yet shut just stays open.
                is_flowing[start if is_flowing[start] else start + opening : end + closing] = True
            for start, end in true_runs(is_flowing):
                places_m = [route(tick * TICK_NS / 1e9).forward_m for tick in (*range(start, end, 20), end)]
                ends = (np.array([min(places_m), max(places_m)]) + nozzle.forward_m) / STEP_M
                dose[slice(*np.rint(ends).clip(0).astype(int))] += 1
        return doses


def true_runs(marked: Array) -> Array:
    """The start and end index of each run of True."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def plant_widths_m(field: Field, settings: TargetSettings, margin_m: float = 0.0) -> Array:
    """By nozzle and millimetre along the field, how much of the band lies in the plants' boxes."""
    widths_m = np.zeros((len(settings.nozzles), round(field.length_m / STEP_M)))
    for left, rear, right, front in field.plants_m + margin_m * np.array([-1, -1, 1, 1]):
        for nozzle, lane in zip(settings.nozzles, widths_m, strict=True):
            half_m = nozzle.width_m / 2
            shared_m = min(right, nozzle.right_m + half_m) - max(left, nozzle.right_m - half_m)
            lane[max(round(rear / STEP_M), 0) : round(front / STEP_M)] += max(shared_m, 0)
    return widths_m
