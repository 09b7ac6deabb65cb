"""`edge model train detector`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from edge.training.detector.options import (
    BACKBONE,
    DETECTOR,
    LEARNING_RATE,
    MIN_STEPS,
    PATIENCE,
    STEPS,
    STEPS_PER_PICTURE,
    Credit,
    Data,
    MergeClasses,
    Patience,
    Without,
    command_line,
    prepare_setup,
    resolve_start_model,
)
from edge.training.options import Out, Seed, Threads, Work

FINE_TUNING_LEARNING_RATE = 1e-3
SIDES_PX = range(64, 2049, 32)


def detector(
    context: typer.Context,
    data: Data,
    out: Out,
    start: Annotated[
        Path | None,
        typer.Option(
            metavar=f"FILE|{DETECTOR.name}", help="Go on from a detector trained here, or the shipped one."
        ),
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"A timm MobileNet [default: {BACKBONE}].")
    ] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Use no pretrained weights.")] = False,
    size: Annotated[
        str | None,
        typer.Option(
            metavar="WxH",
            help="The input [default: the pictures' size up to 640, or less for large objects].",
        ),
    ] = None,
    tiled: Annotated[
        bool, typer.Option("--tiled", help="Learn at full resolution, to be run with --tiled.")
    ] = False,
    merge_classes: MergeClasses = None,
    without: Without = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"Of 12 crops each [default: {STEPS_PER_PICTURE} a picture, from {MIN_STEPS} to {STEPS}].",
        ),
    ] = None,
    patience: Patience = PATIENCE,
    learning_rate: Annotated[
        float | None,
        typer.Option(help=f"[default: {LEARNING_RATE}, or {FINE_TUNING_LEARNING_RATE} with --start]"),
    ] = None,
    seed: Seed = 0,
    credit: Credit = None,
    work: Work = None,
    threads: Threads = None,
) -> None:
    """Train a whole-frame detector of plants, droplets or anything else on labelled boxes."""
    if start and (backbone or from_scratch):
        raise InputError(
            "--start brings its own backbone and weights; leave out --backbone and --from-scratch"
        )
    if learning_rate is not None and not 0 < learning_rate <= 1:
        raise InputError(f"--learning-rate {learning_rate}: give a number above 0 and at most 1")
    input_size = _height_and_width(size) if size else None
    start = resolve_start_model(start, out) if start else None
    setup = prepare_setup(
        context.params, learning_rate or (FINE_TUNING_LEARNING_RATE if start else LEARNING_RATE)
    )
    from edge.training.detector.card import save_with_card
    from edge.training.detector.train import fine_tune, train_new

    if start:
        model = fine_tune(setup, start, input_size)
    else:
        model = train_new(setup, backbone or BACKBONE, not from_scratch, input_size)
    save_with_card(model, setup, out, command_line(context))


def _height_and_width(size: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,5})\s*(?:[xX×]\s*(\d{1,5})\s*)?", size)
    sides = (int(match[2] or match[1]), int(match[1])) if match else (0, 0)
    if not all(side in SIDES_PX for side in sides):
        raise InputError(
            f"--size {size}: give WIDTHxHEIGHT in multiples of 32 from 64 to 2048, such as 640x480"
        )
    return sides
