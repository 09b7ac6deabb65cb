"""The droplets task in a worker: its flow, its histograms, its overlay and its simulated source."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

from edge.calibration import load_calibration
from edge.core.frames import Detections, Footage
from edge.messages import Message
from edge.sources.base import Recording
from edge.tasks.base import PRIME_FRAMES
from edge.tasks.droplets.accumulator import SpectrumAccumulator
from edge.tasks.droplets.flow.commands import Commands
from edge.tasks.droplets.flow.meter import FlowMeter
from edge.tasks.droplets.flow.sums import FLOW_TOPIC
from edge.tasks.droplets.settings import DropletLiveSettings
from edge.tasks.droplets.slices import Slice
from edge.tasks.droplets.task import DropletTask
from edge.tasks.droplets.window import SprayWindow
from edge.tasks.live import Live, Overlay, shapes_of

# One frame holds too few drops for a steady share in focus.
_OVERLAYS_POOLED = 6


class DropletLive(Live):
    # The tracker links over three frames, and needs several such links to find the flow.
    MIN_BURST_FRAMES = 8
    slice_s = 0.1

    def __init__(self, task: DropletTask, config: DropletLiveSettings, footage: Footage) -> None:
        super().__init__(task, config, footage)
        task.locator.is_live = True
        self.period_s = config.histogram.period_s
        self._boundaries = (
            load_calibration(config.calibration).class_boundaries if config.calibration else None
        )
        self._commands = Commands()
        self._recording: str | None = None
        self._recent: deque[list[list[float]]] = deque(maxlen=_OVERLAYS_POOLED)

    def start(self, recording: str | None) -> None:
        self._batches: list[Detections] = []
        self._has_slices = False
        self._recording = recording
        self._start_ns: int | None = None
        self._window = SprayWindow(
            self.task, self.footage, self.config.histogram, self._boundaries, recording
        )
        self._meter = FlowMeter(self._commands, self.footage)

    def add(self, detections: Detections) -> None:
        if len(detections.numbers):
            self._batches.append(detections)

    def end_slice(self) -> Callable[[], Message] | None:
        if not self._batches:
            return None
        batches, self._batches, self._has_slices = self._batches, [], True
        return partial(self._flow, self.task.take_accumulator(), batches)

    def end_period(self) -> Callable[[], Message] | None:
        has_slices, self._has_slices = self._has_slices, False
        return (lambda: self._window.histogram(self._meter.pulses())) if has_slices else None

    def control(self, name: str, value: Any, t_ns: int) -> None:
        # A watched recording was filmed before anything that is reported while it is read.
        if not self._recording:
            self._commands.take(name, value, t_ns)

    def _flow(self, accumulator: SpectrumAccumulator, batches: list[Detections]) -> Message:
        frames, fps = Slice.of(accumulator, batches), self.footage.frame_rate
        t_ns = int(frames.t_ns[0])
        pressure_bar = float(self._commands.pressure_bar.at(frames.t_ns[-1] / 1e9))
        if self._recording and fps:
            # It is read faster or slower than it was filmed.
            self._start_ns = self._start_ns or t_ns
            frames = replace(frames, t_ns=self._start_ns + (frames.numbers * (1e9 / fps)).astype(int))
        self._window.add(frames, pressure_bar)
        sums = self._meter.add(frames)
        if self._recording:
            # The valve may have closed since, so drops are no leak.
            sums = sums._replace(closed_frames=0)
        return Message(FLOW_TOPIC, t_ns, sums._asdict())

    def overlay(self, detections: Detections, number: int) -> Overlay:
        circles = shapes_of(detections, number, "x_px", "y_px", "diameter_px", "in_focus")
        self._recent.append(circles)
        overlay: Overlay = {"caption": "No drops in view"}
        if in_focus := [circle[3] for frame in self._recent for circle in frame]:
            share = sum(in_focus) / len(in_focus)
            overlay = {
                "circles": circles,
                "caption": f"{share:.0%} of drops are sharp enough to size (green)",
            }
        if (scenes := self.task.finder.active.scenes) and (hardware := scenes[0].hardware):
            overlay["polygons"] = [
                cv2.approxPolyDP(each, 2, True)[:, 0].tolist() for each in hardware.outlines
            ]
            overlay["caption"] += f"; {hardware.share:.0%} of the view is left out as hardware (outlined)"
        return overlay


def simulate(config: DropletLiveSettings) -> tuple[Recording, dict[str, Any]]:
    from edge.sources.scenes import demo_scene
    from edge.sources.simulator.live import LiveSimulator

    scene = demo_scene()
    scale = {} if config.calibration or config.um_per_px else {"um_per_px": scene.um_per_px}
    return LiveSimulator(replace(scene, fps=config.fps or scene.fps), PRIME_FRAMES), scale
