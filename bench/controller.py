"""The controller: how the installed command times its pins, and how its loop holds a size class."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edge.errors import EdgeError

from .boom import GpioChip, ScriptedDaemon
from .closed_loop import hold_classes
from .command import command_line
from .options import Options
from .subscriber import percentiles

_TIMEOUT_S = 60.0


def run(options: Options) -> dict[str, Any]:
    with contextlib.closing(GpioChip(options.workdir)) as chip:
        return {"pins": time_pins(options, chip), "size class": hold_classes(options)}


@contextlib.contextmanager
def running_controller(
    folder: Path, publish: str, control: str, config: str, chip: GpioChip
) -> Iterator["subprocess.Popen[bytes]"]:
    (path := folder / "controller.toml").write_text(config, encoding="utf-8")
    command = command_line("controller", path, "--publish", publish, "--control", control)
    with (
        (folder / "controller.log").open("w") as log,
        subprocess.Popen(command, stderr=log, env=chip.environment) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)


def _wait_for(condition: Callable[[], object]) -> None:
    deadline_s = time.monotonic() + _TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline_s:
            raise EdgeError("the controller did not switch its pins")
        time.sleep(0.02)


def time_pins(options: Options, chip: GpioChip) -> dict[str, Any]:
    """From a planned time, or a signal, until the write to the chip."""
    figures: dict[str, Any] = {}
    config = 'targets = "row"\n' + chip.table([0, 1])
    with contextlib.closing(ScriptedDaemon()) as daemon:
        for stop in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            daemon.windows = [(1, 0, 1e9)]
            with running_controller(
                options.workdir, daemon.publish, daemon.control, config, chip
            ) as controller:
                _wait_for(lambda: chip.level(1))
                if not figures:
                    figures = _time_bursts(daemon, chip, controller.pid, 3 if options.quick else 100)
                sent_s = time.monotonic()
                controller.send_signal(stop)
                _wait_for(lambda: not chip.level(1))
                figures[f"closed_after_{stop.name}_ms"] = (chip.edges(1)[-1][0] - sent_s) * 1000
    return figures


def _time_bursts(daemon: ScriptedDaemon, chip: GpioChip, pid: int, bursts: int) -> dict[str, Any]:
    start_s, start_cpu_s = time.monotonic(), _cpu_s(pid)
    planned_s = start_s + 0.5 + np.random.default_rng(0).uniform(0.03, 0.25, 2 * bursts).cumsum()
    daemon.windows = [*daemon.windows, *((0, start, end) for start, end in planned_s.reshape(-1, 2).tolist())]
    time.sleep(planned_s[-1] + 0.5 - start_s)
    edges_s = np.array([t_s for t_s, _ in chip.edges(0)[1:]])
    return {
        "edges_planned": len(planned_s),
        "edges_written": len(edges_s),
        "edge_error_ms": percentiles((np.abs(edges_s[:, None] - planned_s).min(axis=0) * 1000).tolist()),
        "core_pct": 100 * (_cpu_s(pid) - start_cpu_s) / (time.monotonic() - start_s),
    }


def _cpu_s(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
