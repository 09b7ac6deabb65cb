"""The options that every suite receives."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    workdir: Path
    # Tiny runs, which prove that a suite works and measure nothing well.
    quick: bool = False
    peers: bool = False
    seconds: float = 60.0
    data: Path | None = None
    yolo: Path | None = None
    unpruned: Path | None = None
    # Another installation's `edge` command.
    baseline: Path | None = None
    # The width and height of the soak's clip.
    frame_size: tuple[int, int] = (1280, 1024)
