"""`edge model train cards`, `finder` and `overlaps`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from edge.training.options import Out, Seed, Steps, Threads, Work, prepare_training


def cards(
    out: Out,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Adapt to these cards: scans/ and photos/ of each.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Adapt to these pictures, with their masks/.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="The model to adapt [default: the shipped one]."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Training steps [default: 600 to adapt, or else as shipped].")
    ] = None,
    contrast: Annotated[float, typer.Option(help="The weight of the contrastive loss, 0 to 10.")] = 0.02,
    work: Work = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Adapt the stain segmenter to your own cards, or with none, train it afresh on rendered ones."""
    if not 0 <= contrast <= 10:
        raise InputError(f"--contrast {contrast}: give a weight from 0 to 10")
    work = prepare_training(out, work, threads)
    from edge.tasks.cards.training.train import CardTrainConfig, train_cards

    train_cards(CardTrainConfig(pairs, masks, start, steps, seed, contrast), out, work, typer.echo)
    typer.echo(f"Wrote {out}")


def finder(
    photos: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Photos of fields, with no cards.")
    ],
    out: Out,
    work: Work = None,
    steps: Steps = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train the card finder, on rendered cards over these photos."""
    work = prepare_training(out, work, threads, needs=("timm",))
    from edge.tasks.cards.training.finder import SHIPPED_STEPS, train_finder

    train_finder(photos, out, work, steps or SHIPPED_STEPS, seed, typer.echo)
    typer.echo(f"Wrote {out}")


def overlaps(
    out: Out,
    work: Work = None,
    scenes: Annotated[int, typer.Option(min=200, help="Simulated blobs.")] = 50_000,
    trials: Annotated[int, typer.Option(min=1, help="Settings that Optuna tries.")] = 8,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train the classifier that tells overlapping stains from single ones, on simulated stains."""
    work = prepare_training(out, work, threads, needs=("xgboost", "optuna", "onnxmltools"))
    from edge.tasks.cards.training.overlaps.train import train

    train(out, work, scenes, trials, seed, threads or len(os.sched_getaffinity(0)), typer.echo)
    typer.echo(f"Wrote {out}")
