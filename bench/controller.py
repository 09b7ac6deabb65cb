"""The installed controller: how it holds a size class on the simulator, and how it times its pins."""

import contextlib
import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from edge.client import Client
from edge.errors import EdgeError

from .boom import GpioChip, ScriptedDaemon
from .command import command_line
from .live import free_port
from .options import Options
from .subscriber import percentiles

# The pressure at the start, the class to hold, and the duty at the start if that is what holds it.
STEPS = (
    (1.2, "coarse", None),
    (7.0, "coarse", None),
    (3.0, "medium", None),
    (3.0, "very coarse", None),
    (3.0, "coarse", 0.2),
)
# How the simulated nozzle's sizes go with its pressure and its duty.
_PRESSURE_EXPONENT, _DUTY_EXPONENT = -1 / 3, -0.1
_RUNS, _RUN_S = 3, 15.0
_SETTLED_SHARE = 0.05
_COUNTS_PER_BAR = 1000
_TIMEOUT_S = 60.0


def run(options: Options) -> dict[str, Any]:
    with contextlib.closing(GpioChip(options.workdir)) as chip:
        return {"pins": time_pins(options, chip), "size class": hold_classes(options, chip)}


@contextlib.contextmanager
def _running(*arguments: object, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command_line(*arguments), stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()


def running_controller(
    folder: Path, publish: str, control: str, config: str, chip: GpioChip
) -> "contextlib.AbstractContextManager[subprocess.Popen[bytes]]":
    (path := folder / "controller.toml").write_text(config, encoding="utf-8")
    return _running("controller", path, "--publish", publish, "--control", control, env=chip.environment)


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


def hold_classes(options: Options, chip: GpioChip) -> dict[str, Any]:
    publish, control = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    figures = {}
    with (
        Client(publish, ["histogram", "status"], math.inf) as client,
        _running("run", "--publish", publish, "--control", control, "--http", "127.0.0.1:0"),
    ):
        for bar, size_class, duty in STEPS[:1] if options.quick else STEPS:
            (regulator := options.workdir / "regulator").touch()
            config = (
                f'broadcast = true\ndroplets = ["main"]\nobey = ["simulated"]\nsize_class = "{size_class}"\n'
                + f'hold_by = "duty"\nsize_exponent = {_DUTY_EXPONENT}\npwm = {{hz = 10, duty = {duty}}}\n'
                * bool(duty)
                + f"{chip.table([0])}[pressure]\nbar = {bar}\nmin_bar = 0.6\nmax_bar = 10\n"
                f'regulator = {{file = "{regulator.name}", counts_per_bar = {_COUNTS_PER_BAR}}}'
            )
            runs = []
            for _ in range(1 if options.quick else _RUNS):
                with running_controller(options.workdir, publish, control, config, chip):
                    _wait_for(lambda: chip.level(0))
                    runs.append(_follow(client, regulator, size_class, duty, 5 if options.quick else _RUN_S))
            start = f"duty {duty}" if duty else f"{bar} bar"
            figures[f"{start} to {size_class}"] = {key: [each[key] for each in runs] for key in runs[0]}
    return figures


def _follow(
    client: Client, regulator: Path, size_class: str, duty: float | None, seconds: float
) -> dict[str, Any]:
    """Times run from the valves' opening."""
    while client.receive(0):
        pass
    start_s, statuses = time.monotonic(), []
    sizes: list[tuple[float, float]] = []
    spectra: list[tuple[float, dict[str, Any]]] = []
    while (t_s := time.monotonic() - start_s) < seconds:
        if counts := regulator.read_text():
            bar = int(counts) / _COUNTS_PER_BAR
            sizes.append((t_s, bar**_PRESSURE_EXPONENT * (duty or 1) ** _DUTY_EXPONENT))
        if message := client.receive(0.02):
            if message.topic == "status":
                statuses.append(message.fields)
                duty = duty and message.fields["duty"]
            elif message.fields["valid"] and message.fields["flux"]:
                spectra.append((t_s, message.fields["flux"]))
    outside_s = max((t_s for t_s, flux in spectra if flux["size_class"] != size_class), default=0)
    held = [(t_s, flux["dv50_um"]) for t_s, flux in spectra if t_s > outside_s]
    processed, total = (statuses[-1][key] - statuses[0][key] for key in ("frames_processed", "frames_in"))
    return {
        **step_response(sizes),
        "published_in_class_s": held[0][0] if held else None,
        "held_dv50_um": median(dv50_um for _, dv50_um in held) if held else None,
        "last_bar": bar,
        "frames_measured_pct": 100 * processed / max(total, 1),
    }


def step_response(sizes: list[tuple[float, float]]) -> dict[str, float]:
    """From times and true drop sizes, which follow from the settings and so have no sampling noise."""
    times_s, size = np.transpose(sizes)
    errors = size / size[-1] - 1
    return {
        "settling_s": float(times_s[np.abs(errors) > _SETTLED_SHARE].max(initial=0)),
        "overshoot_pct": abs(float(100 * (errors / errors[0]).min())) if errors[0] else math.nan,
    }
