"""Frames a second through the whole plants pipeline on one core, beside the peers' detection alone."""

from collections import Counter, deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge import messages
from edge.core.frames import Array, Footage, FrameBatch
from edge.offline import analyze
from edge.service.worker.rows import pack_rows
from edge.settings import TaskSettings
from edge.tasks.plants.settings import TargetSettings
from edge.tasks.plants.task import PlantTask

from .command import command_seconds
from .field import HEIGHT_PX, WIDTH_PX, PinholeCamera, Pose, drawn_field, scattered_plants, tiled_field
from .options import Options
from .plant_peers import excess_green_otsu, open_weed_locator
from .sprayer import BOOM, FPS
from .timing import elapsed_s, interleaved_medians

_FRAMES = 100
_SPEED_M_S = 1.0
# From a drawn field's grey to brown soil and green plants, in BGR.
_COLOURS = np.where(np.arange(256)[:, None] > 170, (0.25, 0.7, 0.35), (0.6, 0.8, 1)) * np.arange(256)[:, None]
# That of OpenWeedLocator's camera is the second.
_SIZES = (WIDTH_PX, HEIGHT_PX), (1456, 1088)
_LIVE = "edge, spot mode"
_PEERS = {"OpenWeedLocator": open_weed_locator, "excess green with Otsu": excess_green_otsu}


def run(options: Options) -> dict[str, Any]:
    frames = render_row(options, PinholeCamera(), 6 if options.quick else _FRAMES)
    figures: dict[str, Any] = {"footage": "real soy pictures" if options.data else "drawn"}
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        for width, height in _SIZES:
            sized = np.stack(
                [cv2.resize(frame, (width, height), interpolation=cv2.INTER_CUBIC) for frame in frames]
            )
            figures[f"{width}x{height}"] = _one_core(options, sized)
    finally:
        cv2.setNumThreads(threads)
    return figures | {"batch_fps": _batch_rates(options, frames)}


def _one_core(options: Options, frames: Array) -> dict[str, Any]:
    count, height, width, _ = frames.shape
    calibration = PinholeCamera().save_calibration(
        options.workdir / f"ground-{width}.json", 0, (width, height)
    )
    stages: Counter[str] = Counter()
    contenders: dict[str, Callable[[], float]] = {
        _LIVE: partial(_live_rate, frames, calibration, "spot", stages),
        "edge, weeds mode": partial(_live_rate, frames, calibration, "weeds", Counter()),
    }
    peers = _PEERS if options.peers else {}
    contenders |= {name: partial(_peer_rate, peer, frames) for name, peer in peers.items()}
    rounds = 1 if options.quick else 3
    fps = interleaved_medians(contenders, rounds)
    return {
        "fps": fps,
        "edge_times_faster": {name: fps[_LIVE] / fps[name] for name in peers},
        "stage_ms": {stage: total_ns / 1e6 / count / rounds for stage, total_ns in stages.items()},
    }


def _batch_rates(options: Options, frames: Array) -> dict[str, float]:
    """On all cores."""
    fps, count = {}, len(frames)
    path, out = options.workdir / "row.npy", options.workdir / "plants"
    for length in (count, 10 * count):
        # There and back again, so that the ground never jumps and no frame repeats.
        np.save(path, frames[np.resize([*range(count), *range(count - 2, 0, -1)], length)])
        fps[f"analyze(), {length} frames"] = length / elapsed_s(
            analyze, [path], out, TaskSettings(task="plants", fps=FPS)
        )
        command_s = command_seconds("analyze", "plants", path, "--out", out, "--fps", FPS)
        fps[f"edge analyze, start-up included, {length} frames"] = length / command_s
    return fps


def render_row(options: Options, camera: PinholeCamera, count: int) -> Array:
    length_m = 2 + round(count / FPS * _SPEED_M_S)
    if options.data:
        paths = sorted((options.data / "field-plants" / "soy" / "images").iterdir())
        field = tiled_field(paths[:: len(paths) // length_m][:length_m])
    else:
        field = drawn_field(0, scattered_plants(0, length_m), length_m, canopy_m=0)
    frames = [camera.render(field, Pose(number / FPS * _SPEED_M_S - 0.6)) for number in range(count)]
    return np.stack([each if each.ndim == 3 else _COLOURS.astype(np.uint8)[each] for each in frames])


def _peer_rate(peer: Callable[[Array], object], frames: Array) -> float:
    return len(frames) / elapsed_s(lambda: deque(map(peer, frames), 0))


def _live_rate(frames: Array, calibration: Path, mode: Any, stages: Counter[str]) -> float:
    """As the daemon measures while it keeps up: detected, tracked, planned and packed, a frame at a time."""
    settings = TaskSettings(task="plants", calibration=calibration, backend="onnxruntime")
    batch: FrameBatch
    with closing(PlantTask(settings, Footage("row", frames.shape[2], frames.shape[1], FPS))) as task:
        task.enable_targets(TargetSettings(mode=mode, **BOOM), lambda: int(batch.t_ns[0]))

        def process() -> None:
            nonlocal batch
            for number, frame in enumerate(frames):
                batch = FrameBatch.of([frame], number, round(number * 1e9 / FPS), FPS)
                found = task.push(batch)
                pack_rows(found)
                messages.encode(found.messages[0].fields)
                stages.update(task.stage_ns)

        return len(frames) / elapsed_s(process)
