"""Simulated clips on disk, shared by the suites."""

from itertools import islice
from pathlib import Path

import numpy as np

from edge.sources.scenes import bench_scene
from edge.sources.simulator import SimulatedRecording

from .options import Options


def clip_file(options: Options, width: int, height: int, frames: int = 2000) -> tuple[Path, float]:
    """A .npy clip with 50 drops in view, far larger than any cache, and its scale in µm a pixel."""
    scene = bench_scene(width, height, seed=2000)
    frames = 128 if options.quick else frames
    path = options.workdir / f"spray-{width}x{height}-{frames}.npy"
    if not path.exists():
        with path.open("wb") as file:
            header = {"descr": "|u1", "fortran_order": False, "shape": (frames, height, width)}
            np.lib.format.write_array_header_1_0(file, header)
            # In large pieces, as numpy.save writes. Small ones leave pages that are slow for anyone to map.
            filmed = SimulatedRecording(scene, frames).frames()
            while piece := list(islice(filmed, 128)):
                file.write(np.stack(piece).data)
    return path, scene.um_per_px
