"""The `edge` command."""

import atexit
import gc
import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from edge.core.lazy import Lazy
from edge.errors import EdgeError, InputError
from edge.tasks import TASKS
from edge.tasks.spec import Subcommand

COMMANDS = {
    "run": Subcommand(Lazy("edge.cli.run:run"), "Measure continuously and publish the results."),
    "analyze": Subcommand(
        Lazy("edge.cli.analyze:analyze"), "Measure files, and write tables, a summary and a report."
    ),
    "watch": Subcommand(Lazy("edge.cli.watch:watch"), "Print a running daemon's results, alarms and status."),
    "controller": Subcommand(
        Lazy("edge.cli.controller:controller"), "Switch a daemon's valves, and hold a size class."
    ),
    "doctor": Subcommand(
        Lazy("edge.cli.doctor:doctor"), "Check the GPU, models, cameras, permissions and config."
    ),
    "keys": Subcommand(Lazy("edge.cli.keys:keys"), "Make keys that admit a controller on another host."),
    "log": Subcommand(Lazy("edge.cli.log:log"), "Turn the daemon's log into tables and a report."),
    "calibrate": Subcommand(
        Lazy("edge.cli.calibrate:app"), "Measure the scale, lens, gamma, ground and size classes."
    ),
    "model": Subcommand(
        Lazy("edge.cli.model:app"), "Label, train, score and prune models; build TensorRT plans."
    ),
    **{name: command for spec in TASKS.values() for name, command in spec.commands.items()},
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"edge {version('edge')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Measure what a crop sprayer is really spraying."""


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """Only a command that the arguments name is imported. The others are just listed, so help is quick."""
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, (lazy, summary) in COMMANDS.items():
        target = lazy.load() if name in arguments[:2] else lambda: None
        if isinstance(target, typer.Typer):
            app.add_typer(target, name=name, short_help=summary)
        else:
            app.command(name, cls=getattr(target, "command_class", None), short_help=summary)(target)
    return app


def refuse_repeated_options(app: typer.Typer, arguments: Sequence[str]) -> None:
    """The parser would keep the last value in silence, and use it for every input."""
    command: Any = typer.main.get_command(app)
    words = list(arguments)
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    *_, given = command.make_parser(typer.Context(command, resilient_parsing=True)).parse_args(words)
    for option, times in Counter(given).items():
        if times > 1 and not option.multiple:
            raise InputError(
                f"{option.opts[0]} is given {times} times, but takes one value for the whole command; "
                "give it once, and run the command again for each other value"
            )


def run_app(app: typer.Typer) -> None:
    try:
        refuse_repeated_options(app, sys.argv[1:])
        app()
    except EdgeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


def limit_blas_threads() -> None:
    """Call it before numpy is imported. BLAS has no work here, but its idle threads spin on the cores."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    limit_blas_threads()
    # Imports make many objects and no garbage, and at exit none need be collected: a tenth of a short run.
    gc.disable()
    app = build_app(sys.argv[1:])
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    run_app(app)
