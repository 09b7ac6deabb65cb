"""The `edge` command."""

import os
import sys

import typer

from edge.cli import analyze, calibrate, cmc, doctor, keys, log, model, run, watch
from edge.errors import EdgeError

app = typer.Typer(
    help="Measure what a crop sprayer is really spraying.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(analyze.analyze)
app.command()(cmc.cmc)
app.command()(watch.watch)
app.command()(doctor.doctor)
app.command()(keys.keys)
app.command()(log.log)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(model.app, name="model")


def run_app(command: typer.Typer) -> None:
    # numpy's BLAS has no work here, and its idle threads spin on the cores that measuring needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        command()
    except EdgeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


def main() -> None:
    run_app(app)
