"""Keeps a fast pipeline and the supervisor on different cores.

Left alone, Linux wakes the supervisor on the core of the pipeline that wrote to it, and frames wait.
"""

import os
from contextlib import suppress

# Slower pipelines have time to spare.
_FAST_FPS = 500
_ALL = sorted(os.sched_getaffinity(0))


def _use(cores: list[int], thread: int = 0) -> None:
    """Threads and processes started afterwards inherit it. A sandbox may forbid it, which costs little."""
    with suppress(OSError):
        os.sched_setaffinity(thread, cores)


def use_any(thread: int = 0) -> None:
    _use(_ALL, thread)


def use_supervisors() -> None:
    _use(_ALL[: max(len(_ALL) // 2, 1)])


def own_core(place: int, fps: float | None) -> int | None:
    """Pipelines take the other half, by their place in the config, as far as it goes."""
    spare = _ALL[max(len(_ALL) // 2, 1) :]
    return spare[place] if place < len(spare) and (fps or 0) >= _FAST_FPS else None


def use_only(core: int | None) -> None:
    if core is not None:
        _use([core])
