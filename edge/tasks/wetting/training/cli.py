"""`edge model train wetting` and `wetting-stills`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edge.errors import InputError
from edge.training.options import Out, Seed, Steps, Threads, Work, prepare_training


def _folder(what: str) -> Any:
    return typer.Option(metavar="FOLDER", exists=True, file_okay=False, help=what)


_Textures = Annotated[Path | None, _folder("Photographs of dry plants, for the simulator.")]


def wetting(
    out: Out,
    data: Annotated[Path | None, _folder("Pictures or clips, and masks, to fine-tune on.")] = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="The model to fine-tune [default: wetting-stills]."),
    ] = None,
    textures: _Textures = None,
    work: Work = None,
    steps: Steps = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train the wet-area network for clips on simulation, or fine-tune one on your own masks."""
    if data and textures:
        raise InputError("--textures is for the simulator, and does not go with --data")
    if start and not data:
        raise InputError("--from names the model to fine-tune; give the masks with --data")
    work = prepare_training(out, work, threads, ("timm",))
    from edge.tasks.wetting.training.train import CLIPS, fine_tune, train_on_simulation

    if data:
        fine_tune(out, work, data, start, steps, seed, typer.echo)
    else:
        train_on_simulation(CLIPS, out, work, textures, steps, seed, typer.echo)
    typer.echo(f"Wrote {out}")


def wetting_stills(
    out: Out,
    textures: _Textures = None,
    work: Work = None,
    steps: Steps = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train the network that finds drops in a single picture, on simulation."""
    work = prepare_training(out, work, threads, ("timm",))
    from edge.tasks.wetting.training.train import STILLS, train_on_simulation

    train_on_simulation(STILLS, out, work, textures, steps, seed, typer.echo)
    typer.echo(f"Wrote {out}")
