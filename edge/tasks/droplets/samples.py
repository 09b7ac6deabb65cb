"""Real inputs for the droplet network, on which a TensorRT plan is calibrated and checked."""

from itertools import islice

import numpy as np

from edge.engines.base import Engine
from edge.frames import Array, Batch
from edge.settings import TaskSettings
from edge.sources.base import Recording
from edge.sources.scenes import bench_scene
from edge.sources.simulator import SimulatedRecording
from edge.tasks.base import PRIME_FRAMES


def sample_patches(recording: Recording | None) -> list[Array]:
    """The patches that measuring a recording's first frames asks about; a simulated one's for None."""
    from edge.tasks.droplets.task import DropletTask

    recording = recording or SimulatedRecording(bench_scene())
    frames = list(islice(recording.frames(), PRIME_FRAMES))
    batch = Batch(frames, np.arange(len(frames)), np.zeros(len(frames), np.int64))
    task = DropletTask(TaskSettings(backend="onnxruntime"), recording.footage)
    try:
        task.prime(batch)
        recorder = _Recorder(task.surveyor.engine)
        task.surveyor.engine = recorder
        task.push(batch)
    finally:
        task.close()
    return recorder.patches


class _Recorder(Engine):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.patches: list[Array] = []

    def run(self, *arrays: Array) -> list[Array]:
        self.patches.append(arrays[0].copy())
        return self._engine.run(*arrays)

    def close(self) -> None:
        self._engine.close()
