"""`edge controller`: the reference controller, and its demonstration on the simulator."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from edge.cli.options import with_settings
from edge.controller.config import ControllerConfig, load_config
from edge.controller.loop import run_controller
from edge.errors import InputError

# At 1.2 bar the simulated nozzle is a class too coarse.
_DEMO = {
    "broadcast": True,
    "droplets": ["main"],
    "obey": ["simulated"],
    "size_class": "coarse",
    "pressure": {"bar": 1.2, "min_bar": 0.6, "max_bar": 10},
    "duration": 20,
}


@with_settings(ControllerConfig, into="options")
def controller(
    config: Annotated[
        Path | None, typer.Argument(metavar="CONTROLLER.toml", help="The relays, receiver and pressure.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Start a simulated nozzle, and hold its size class for 20 s.")
    ] = False,
    *,
    options: dict[str, Any],
) -> None:
    """Switch valves as a running daemon plans, report to it, and hold a size class.

    Options override the config. Without relays in the config, it prints what it would switch.
    """
    log = logging.getLogger("edge")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    if not demo:
        run_controller(load_config(config, options))
    elif config or options.keys() - {"size_class", "duration"}:
        raise InputError("--demo drives no hardware, and takes only --size-class and --duration")
    else:
        _run_demo(options)


def _run_demo(options: dict[str, Any]) -> None:
    # Sockets of its own keep it from reporting to a real daemon on this machine.
    with tempfile.TemporaryDirectory(prefix="edge-demo-") as folder:
        sockets = {name: f"ipc://{folder}/{name}" for name in ("publish", "control")}
        config = load_config(None, _DEMO | sockets | options)
        command = [sys.executable, "-c", "from edge.cli.start import start; start()", "run"]
        command += [f"--{name}={value}" for name, value in (sockets | {"http": "127.0.0.1:0"}).items()]
        with subprocess.Popen([*command, f"--duration={config.duration}"], cwd=folder) as daemon:
            try:
                run_controller(config)
            finally:
                daemon.terminate()
