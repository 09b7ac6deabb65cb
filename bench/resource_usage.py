"""The memory, file descriptors and threads of some processes over time, to find leaks."""

import re
import time
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

_SAMPLES_AVERAGED = 5


class _UsageSample(NamedTuple):
    at_s: float
    pids: tuple[int, ...]
    # By process, then by figure.
    usage: dict[str, dict[str, float]]


class ResourceUsage:
    def __init__(self) -> None:
        self.samples: list[_UsageSample] = []

    def sample(self, pids: dict[str, int]) -> None:
        usage = {name: _read_usage(pid) for name, pid in pids.items()}
        self.samples.append(_UsageSample(time.monotonic(), tuple(pids.values()), usage))

    def growth(self) -> dict[str, Any]:
        """From the median of the first few samples to that of the last few."""
        samples = list(self.samples)
        if not (count := min(_SAMPLES_AVERAGED, len(samples) // 2)):
            return {}
        names = list(samples[0].usage)
        minutes = [list(group) for _, group in groupby(samples, lambda s: (s.at_s - samples[0].at_s) // 60)]

        def level(part: list[_UsageSample], key: str, *of: str) -> float:
            return median(sum(sample.usage[name][key] for name in of) for sample in part)

        def growth(key: str, *of: str) -> float:
            return level(samples[-count:], key, *of) - level(samples[:count], key, *of)

        return {
            "seconds": samples[-1].at_s - samples[0].at_s,
            "same_processes": len({sample.pids for sample in samples}) == 1,
            "memory_mb": level(samples[:count], "memory_mb", *names),
            "peak_memory_mb": max(level([sample], "memory_mb", *names) for sample in samples),
            "memory_growth_mb": growth("memory_mb", *names),
            "memory_growth_mb_by_process": {name: growth("memory_mb", name) for name in names},
            # The least, since a stalled subscriber's queue comes and goes.
            "least_memory_mb_by_minute": {
                name: [min(each.usage[name]["memory_mb"] for each in minute) for minute in minutes]
                for name in names
            },
            "descriptor_growth": growth("descriptors", *names),
            "thread_growth": growth("threads", *names),
        }


def _read_usage(pid: int) -> dict[str, float]:
    """Memory that no file backs, which leaves out a mapped clip and the libraries' code."""
    status = dict(re.findall(r"^(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE))
    memory_kib = sum(int(status.get(key, 0)) for key in ("RssAnon", "RssShmem", "VmSwap"))
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return {
        "memory_mb": memory_kib * 1024 / 1e6,
        "threads": int(status["Threads"]),
        "descriptors": descriptors,
    }
