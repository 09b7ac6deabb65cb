"""`edge model`: makes the models that tasks run."""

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
    task: Annotated[str, typer.Argument(help="The task whose model to train: droplets.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.", dir_okay=False)],
    work: Annotated[
        Path | None,
        typer.Option(help="Folder for patches and checkpoints. Default: beside --out.", file_okay=False),
    ] = None,
    scenes: Annotated[int, typer.Option(min=1, help="Simulated rigs, about 300 patches each.")] = 12000,
    steps: Annotated[int, typer.Option(min=1, help="Batches of 1024 patches.")] = 120000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train the droplet network on simulated sprays. Run it again to resume."""
    if task != "droplets":
        raise InputError(f"{task}: only the droplets model can be trained")
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("training needs the train extra: pip install '.[train]'")
    if not out.parent.is_dir():
        raise InputError(f"--out {out}: no such folder")
    from edge.training.droplets import train as train_droplets

    train_droplets(out, work or out.with_suffix(".work"), scenes, steps, seed, typer.echo)
    typer.echo(f"Wrote {out}")
