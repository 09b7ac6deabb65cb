"""`edge model`: makes the models that tasks run."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.model_build import build
from edge.errors import InputError

app = typer.Typer(help="Train models and build TensorRT plans.", no_args_is_help=True, rich_markup_mode=None)
app.command()(build)


@app.command()
def train(
    model: Annotated[str, typer.Argument(help="droplets, or tone: the small network that detects gamma.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.", dir_okay=False)],
    work: Annotated[
        Path | None,
        typer.Option(help="Folder for patches and checkpoints [default: beside --out].", file_okay=False),
    ] = None,
    scenes: Annotated[int | None, typer.Option(min=10, help="Simulated rigs [default: as shipped].")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps [default: as shipped].")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train a shipped model on simulated sprays. Run it again to resume."""
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("training needs the train extra: pip install '.[train]'")
    if not out.parent.is_dir():
        raise InputError(f"--out {out}: no such folder")
    from edge.training import trainer
    from edge.training.droplet_network import DROPLETS
    from edge.training.tone_network import TONE

    courses = {course.name: course for course in (DROPLETS, TONE)}
    if model not in courses:
        raise InputError(f"{model}: the models that can be trained are {' and '.join(courses)}")
    course = replace(
        courses[model], scenes=scenes or courses[model].scenes, steps=steps or courses[model].steps
    )
    trainer.train(course, out, work or out.with_suffix(".work"), seed, typer.echo)
    typer.echo(f"Wrote {out}")
