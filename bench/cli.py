"""The `edge-bench` command."""

import json
import os
import platform
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from edge.cli.main import limit_blas_threads, run_app
from edge.errors import InputError

from .options import Options
from .text import overview_lines, suite_lines

# What --peers runs when no suite is named.
PEER_SUITES = ("throughput", "live", "accuracy", "kernels")
SUITES = (
    *PEER_SUITES,
    "versions",
    "ablation",
    "spectra",
    "optics",
    "random_rigs",
    "amounts",
    "real",
    "scenes",
    "reference_nozzles",
    "calibration",
    "alarms",
    "detector",
    "labels",
    "plants",
    "vegetation",
    "weeds",
    "targets",
    "shift",
    "archive",
    "studies",
    "scaling",
    "formats",
    "wetting",
    "wetting_memory",
    "controller",
    "soak",
    "coverage",
    "cards",
    "splitting",
)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def bench(
    suites: Annotated[
        list[str] | None,
        typer.Argument(help=f"Any of {', '.join(SUITES)} [default: an overview, in about a minute]."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="CONFIG.toml", help="Measure this config, or its running daemon.")
    ] = None,
    daemon: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="Measure the daemon that publishes here.")
    ] = None,
    http: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="That daemon's metrics, for its stage times.")
    ] = None,
    server_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The daemon's .key file.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="This client's .key_secret file.")] = None,
    peers: Annotated[bool, typer.Option("--peers", help="Run the peers too, on the same input.")] = False,
    json_file: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write the figures here.")
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(min=1, help="The length of each live run, or of the soak [default: 60; overview: 15]."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="The folder of real footage.")
    ] = None,
    yolo: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A YOLOv8n ONNX file, as a peer.")
    ] = None,
    unpruned: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="The plant detector before pruning, to compare with."),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Another installation's edge command, for versions."),
    ] = None,
    work: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Where to put up to 11 GB of clips meanwhile."),
    ] = None,
    frame_size: Annotated[
        tuple[int, int], typer.Option(min=64, max=4096, metavar="WIDTH HEIGHT", help="Of the soak's clip.")
    ] = Options.frame_size,
    quick: Annotated[bool, typer.Option("--quick", help="Tiny runs, to see that the suites work.")] = False,
) -> None:
    """Measure the frame rate and the latency on this machine, or run suites. Run nothing else meanwhile."""
    suites = suites or (list(PEER_SUITES) if peers else [])
    if sum(map(bool, (suites, config, daemon))) > 1:
        raise InputError("give only one of --config, --daemon, and suites or --peers")
    if (http and not daemon) or ((server_key or key) and not (config or daemon)):
        raise InputError("--http, --server-key and --key are for a running daemon; name it with --daemon")
    if unknown := [name for name in suites if name not in SUITES]:
        raise InputError(f"{unknown[0]}: no such suite; they are {', '.join(SUITES)}")
    if json_file and not json_file.parent.is_dir():
        raise InputError(f"--json {json_file}: no such folder")
    machine = {
        "processor": platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
    }
    figures: dict[str, Any] = {"v": 1, "edge_version": version("edge"), "quick": quick, "machine": machine}
    with tempfile.TemporaryDirectory(prefix="edge-bench-", dir=work) as workdir:
        options = Options(
            Path(workdir),
            quick,
            peers,
            seconds or (60 if suites else 15),
            data,
            yolo,
            unpruned,
            baseline,
            frame_size,
        )
        for name in suites:
            print(f"Running {name}...", file=sys.stderr, flush=True)
            figures[name] = import_module(f".{name}", __package__).run(options)
            print("\n".join(suite_lines({name: figures[name]})), flush=True)
            _write(json_file, figures)
        if not suites:
            from . import overview

            if config:
                figures["overview"] = overview.of_config(config, options.seconds, server_key, key)
            elif daemon:
                figures["overview"] = overview.of_daemon(daemon, http, options.seconds, server_key, key)
            else:
                figures["overview"] = overview.of_device(options)
            print("\n".join(overview_lines(figures)))
            _write(json_file, figures)


def _write(path: Path | None, figures: dict[str, Any]) -> None:
    if path:
        # Through JSON once more, so that NaN becomes null.
        plain = json.loads(json.dumps(figures, default=float), parse_constant=lambda _: None)
        path.write_text(json.dumps(plain, indent=1) + "\n")


def main() -> None:
    limit_blas_threads()
    run_app(app)
