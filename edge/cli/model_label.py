"""`edge model label`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edge.cli.model_eval import ModelName, Threads
from edge.cli.options import with_settings
from edge.core.settings import with_options
from edge.settings import TaskSettings
from edge.training.options import require_train_extra


@with_settings(TaskSettings, ("fps", "pairs", "polarity", "min_score", "layout", "tiled", "backend"))
def label(
    given: dict[str, Any],
    model: ModelName,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Pictures, recordings or folders.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the data set alone.")],
    label_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="yolo|coco|voc",
            help="For boxes [default: yolo]. With it, vegetation gives boxes too.",
        ),
    ] = None,
    every: Annotated[int, typer.Option(metavar="N", min=1, help="Keep one frame or picture in N.")] = 1,
    threads: Threads = 2,
) -> None:
    """Have a model label new pictures or footage, and list the least certain first for correction."""
    require_train_extra("yaml")
    from edge.offline.analysis import batch_error
    from edge.training.any_model import MaskModel, open_model
    from edge.training.labelling import run
    from edge.training.labelling.folder import REVIEW_FILE

    opened = open_model(model, with_options(TaskSettings(), given), threads)
    done = run.label(opened, inputs, out, label_format, every)
    if done.pictures:
        drawn = "masks" if isinstance(opened, MaskModel) and not label_format else f"{done.boxes:,} boxes"
        typer.echo(f"Model-labelled {done.pictures:,} pictures with {drawn}.")
        typer.echo(f"Correct them in the order of {typer.format_filename(out / REVIEW_FILE)}")
    for warning in done.warnings:
        typer.echo(f"warning: {warning}", err=True)
    if done.errors:
        raise batch_error(done.errors)
