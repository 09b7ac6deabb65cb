import numpy as np

from edge.core.frames import Detections
from edge.messages import Message
from edge.reporting.page import Section, Wording
from edge.tasks.base import Task
from edge.tasks.live import Live, shapes_of
from edge.tasks.results import Results
from edge.tasks.study import Study


class GlintTask(Task):
    def __init__(self, settings, footage, threads):
        super().__init__()
        self._gain, self._width = settings.glint_gain, footage.width

    def push(self, batch):
        y_px, x_px = np.divmod(np.array([frame.argmax() for frame in batch.frames], int), self._width)
        level = self._gain * np.array([frame.max() for frame in batch.frames], float)
        columns = {"frame": batch.numbers, "x_px": x_px, "y_px": y_px, "level": level}
        messages = [Message("glint", int(batch.t_ns[0]), {"level": float(level.max())}) for _ in level[:1]]
        return Detections(batch.numbers, batch.t_ns, columns, messages=tuple(messages))


class GlintLive(Live):
    def overlay(self, detections, number):
        return {"circles": [[*place, 5, 1] for place in shapes_of(detections, number, "x_px", "y_px")]}


class GlintStudy(Study):
    RESULTS = Results
    WORDING = Wording("Glint report")

    def sections(self, summary, recordings, folder):
        return [Section("Glints", {"Count": {"": {"Frames": str(summary["frames"])}}})]

    @staticmethod
    def lines(summary):
        return [f"{summary['frames']} glints"]
