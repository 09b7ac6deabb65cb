"""The plants task in a worker: the cover each second, and nozzle plans where the config has `targets`."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from edge.calibration import load_calibration
from edge.core.frames import Detections, Footage
from edge.messages import Message
from edge.tasks.live import Live, Overlay, rows_of, shapes_of
from edge.tasks.plants.settings import PlantLiveSettings
from edge.tasks.plants.task import PlantTask
from edge.tasks.plants.validity import frame_sums, verdict

# Targets need some frame rate, and a trial measures no frame.
_TRIAL_FPS = 30


class PlantLive(Live):
    period_s = 1.0

    def __init__(self, task: PlantTask, config: PlantLiveSettings, footage: Footage) -> None:
        super().__init__(task, config, footage)
        self._speed = task.enable_targets(config.targets).speed if config.targets else None
        self._sums: Counter[str] = Counter()
        self._first_ns = self._plants = 0

    @staticmethod
    def trial_footage(config: PlantLiveSettings) -> Footage | None:
        """The calibration tells the frames' size, so the nozzles can be checked against the view."""
        if not (config.targets and config.calibration):
            return None
        sensor = load_calibration(config.calibration).sensor
        return Footage("the camera", sensor.width, sensor.height, _TRIAL_FPS)

    def add(self, detections: Detections) -> None:
        if len(detections.numbers):
            self._first_ns = self._first_ns if self._sums else int(detections.t_ns[0])
            self._sums.update(frame_sums(detections.details["figures"]))
            tracks = detections.columns["track"]
            counted = self._plants + len(tracks) if self.footage.stills else int(tracks.max(initial=-1)) + 1
            self._plants = max(self._plants, counted)

    def end_period(self) -> Callable[[], Message] | None:
        sums, self._sums = self._sums, Counter()
        if not sums:
            return None
        fields = {"frames": sums["frames"], "plants": self._plants} | verdict(
            sums, self.task.fit[1], self.footage
        )
        return partial(Message, "cover", self._first_ns, fields)

    def control(self, name: str, value: Any, t_ns: int) -> None:
        if self._speed and name == "speed_m_s":
            self._speed.report = (t_ns, value)

    def overlay(self, detections: Detections, number: int) -> Overlay:
        labels = detections.columns["label"][rows_of(detections, number)]
        return {
            **super().overlay(detections, number),
            "boxes": shapes_of(detections, number, "x1", "y1", "x2", "y2"),
            "labels": labels.tolist() if len(self.task.labels) > 1 else [],
        }
