"""`edge analyze`: the pipeline over files."""

import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from edge.cli.options import with_settings
from edge.core.settings import combined
from edge.errors import InputError
from edge.settings import TaskSettings
from edge.tasks import TASKS

if TYPE_CHECKING:
    from edge.offline.scheduler import Progress

_BATCH_SETTINGS = {name: spec.batch_settings.load() for name, spec in TASKS.items()}


class _HelpByTask(TyperCommand):
    """Its help lists the options of the task that the command line names, or else those of every task."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = [name for name in args if name in TASKS][:1]
        shown = set.intersection(*map(_options_of_task, named or TASKS))
        for parameter in self.params:
            if any(parameter.name in _options_of_task(name) - shown for name in TASKS):
                parameter.hidden = True  # type: ignore[attr-defined]
        if named:
            self.help = f"{TASKS[named[0]].summary}\n\n{self.help}"
        else:
            self.epilog = "`edge analyze TASK --help` adds the options of that task."
        return super().parse_args(ctx, args)


def _options_of_task(name: str) -> set[str]:
    spec = TASKS[name]
    others = ["chunk_frames"] * bool(spec.stitcher) + ["masks"] * spec.has_masks
    return {*spec.settings.load().model_fields, *_BATCH_SETTINGS[name].model_fields, *others}


def _condition(metavar: str, what: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{what} Once for all the recordings, or once for each.")


@with_settings(combined("_EveryBatch", _BATCH_SETTINGS.values()), into="batch_settings")
@with_settings(TaskSettings, TaskSettings.model_fields.keys() - {"task"}, into="settings")
def analyze(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"One of {', '.join(TASKS)}.")],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT...", help="Recordings, pictures or folders; or finished results, to compare."
        ),
    ] = None,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A CSV or xlsx table: a row for each input, with its settings and labels."
        ),
    ] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="A,B", help="Average the results that share these labels.")
    ] = None,
    video: Annotated[
        bool, typer.Option("--video", help="Also draw the detections over the footage.")
    ] = False,
    masks: Annotated[
        bool, typer.Option("--masks", help="Also write a PNG of each frame, white on what was found.")
    ] = False,
    position_mm: Annotated[list[float] | None, _condition("X", "The place across the fan.")] = None,
    nozzle: Annotated[list[str] | None, _condition("NAME", "The nozzle.")] = None,
    pressure_bar: Annotated[list[float] | None, _condition("X", "The spray pressure.")] = None,
    distance_mm: Annotated[list[float] | None, _condition("X", "From the nozzle to the view.")] = None,
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="The cores to use. [default: all]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Measure on this Dask cluster.")
    ] = None,
    chunk_frames: Annotated[
        int | None, typer.Option(metavar="N", help="Cut long recordings into chunks this long.")
    ] = None,
    settings: dict[str, Any],
    batch_settings: dict[str, Any],
) -> None:
    """Measure every frame of some files, and write tables, a summary and a report.

    After an interruption, the same command goes on from where it stopped.
    """
    if task not in TASKS:
        raise InputError(f"TASK {task}: it must be one of {', '.join(TASKS)}")
    # By default the collector would run hundreds of times during the imports below.
    gc.set_threshold(50_000)
    from edge import offline
    from edge.offline.opening import batch_error
    from edge.offline.summary import summary_lines

    if scheduler:
        # Dask logs a traceback for each fault that is then reported in one line.
        logging.disable(logging.ERROR)
    # Unwind as for Ctrl-C, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with _progress_bar() as progress:
        summary = offline.analyze(
            inputs or (),
            out,
            sheet=sheet,
            group_by=group_by or (),
            nozzle=nozzle,
            pressure_bar=pressure_bar,
            distance_mm=distance_mm,
            position_mm=position_mm,
            video=video,
            masks=masks,
            threads=threads,
            chunk_frames=chunk_frames,
            scheduler=scheduler,
            progress=progress,
            resuming=lambda frames: print(
                f"Resuming: {frames:,} frames are already measured.", file=sys.stderr
            ),
            task=task,
            **settings,
            **batch_settings,
        )
    typer.echo("\n".join(summary_lines(summary)))
    typer.echo(f"Report: {typer.format_filename(out / 'report.html')}")
    for warning in summary["warnings"]:
        typer.echo(f"warning: {warning}", err=True)
    if summary["errors"]:
        raise batch_error(summary["errors"])


analyze.command_class = _HelpByTask  # type: ignore[attr-defined]


@contextmanager
def _progress_bar() -> Iterator["Progress | None"]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("frames"),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        lines: dict[str, bars.TaskID] = {}

        def show(name: str, done: int, total: int | None) -> None:
            if name not in lines:
                for task in bar.tasks:
                    if task.finished:
                        bar.remove_task(lines.pop(task.description))
                lines[name] = bar.add_task(name, total=total)
            bar.update(lines[name], completed=done, total=total)

        yield show
