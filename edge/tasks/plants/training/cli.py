"""`edge model train vegetation` and `strawberry`: the recipes of the shipped plant models."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from edge.training.detector import options as shared
from edge.training.options import Out, Seed, Threads, Work, prepare_training

VEGETATION_STEPS = 30_000
# Height and width. The smaller input scored as well on the hold-out, in four fifths of the time.
TRAINING_SIZE, SHIPPED_SIZE = (384, 512), (352, 448)
CREDIT = "Jahin Mahbub's CPP_Strawberry_RGB_MS_2025 (MIT licence; labelled by its authors)"


def vegetation(
    data: Annotated[Path, typer.Argument(help="The folder that holds field-plants and strawberry-plants.")],
    out: Out,
    steps: Annotated[int, typer.Option(min=1, help="Training steps.")] = VEGETATION_STEPS,
    seed: Seed = 0,
    work: Work = None,
    threads: Threads = None,
) -> None:
    """Rebuild the shipped model that finds any living plant."""
    work = prepare_training(out, work, threads, writes_card=False)
    from edge.tasks.plants.training.train import train_vegetation

    iou = train_vegetation(data, out, work, steps, seed, typer.echo)
    typer.echo(f"Mean IoU on scenes made from held-out pictures: {iou:.3f}\nWrote {out}")


def strawberry(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(help="The strawberry tiles. For others, use `detector`.")],
    out: Out,
    steps: Annotated[int, typer.Option(min=1, help="Steps before pruning.")] = shared.STEPS,
    seed: Seed = 0,
    work: Work = None,
    threads: Threads = None,
) -> None:
    """Rebuild the shipped strawberry detector: train, then prune. The work folder keeps unpruned.onnx."""
    fixed = {"merge_classes": "plant", "credit": CREDIT, "patience": 0, "without": None}
    setup = shared.prepare_setup({**context.params, **fixed}, shared.LEARNING_RATE)
    from edge.training.detector.card import save_with_card
    from edge.training.detector.prune import prune
    from edge.training.detector.train import train_new

    parent, command = setup.work / "unpruned.onnx", shared.command_line(context)
    trained = train_new(setup, shared.BACKBONE, True, TRAINING_SIZE)
    save_with_card(replace(trained, size=SHIPPED_SIZE), setup, parent, command)
    fine_tuning_steps = max(1, steps * shared.PRUNING_STEPS // shared.STEPS)
    setup = replace(setup, schedule=replace(setup.schedule, steps=fine_tuning_steps))
    prune(parent, setup, shared.PRUNING_RATIO, out, command)
