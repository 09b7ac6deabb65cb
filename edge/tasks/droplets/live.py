"""The droplets task in a worker: its histograms, its overlay and its simulated source."""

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
from edge.tasks.droplets.settings import DropletLiveSettings
from edge.tasks.droplets.task import DropletTask
from edge.tasks.droplets.window import SprayWindow
from edge.tasks.live import Live, Overlay, shapes_of

# One frame holds too few drops for a steady share in focus.
_OVERLAYS_POOLED = 6


class DropletLive(Live):
    # The tracker links over three frames, and needs several such links to find the flow.
    MIN_BURST_FRAMES = 8

    def __init__(self, task: DropletTask, config: DropletLiveSettings, footage: Footage) -> None:
        super().__init__(task, config, footage)
        task.locator.is_live = True
        self.period_s = config.histogram.period_s
        self._boundaries = (
            load_calibration(config.calibration).class_boundaries if config.calibration else None
        )
        self._recent: deque[list[list[float]]] = deque(maxlen=_OVERLAYS_POOLED)

    def start(self, recording: str | None) -> None:
        self._window = SprayWindow(
            self.task, self.footage, self.config.histogram, self._boundaries, recording
        )

    def add(self, detections: Detections) -> None:
        self._window.add(detections)

    def end_period(self) -> Callable[[], Message] | None:
        period = self._window.close_period()
        return partial(self._window.histogram, period) if period else None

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
