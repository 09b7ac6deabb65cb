"""What the commands that train or prune a detector share. It imports nothing heavy."""

import math
import shlex
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.errors import InputError
from edge.models import ALIASES, DETECTOR, MODELS
from edge.training.options import prepare_training

if TYPE_CHECKING:
    from edge.training.detector.train import TrainingSetup

# The shipped whole-frame detector. Every detector trained here has its kind and version.
BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
STEPS, CHECKS, PATIENCE, LEARNING_RATE = 5000, 10, 4, 2e-3
PRUNING_RATIO, PRUNING_STEPS = 0.3, 2500
MIN_STEPS_PER_CHECK = 50
# A small set is learned sooner.
STEPS_PER_PICTURE, MIN_STEPS = 30, 800


class Augmentation(str, Enum):
    MOSAIC = "mosaic"
    ZOOM = "zoom"
    FLIPS = "flips"
    TURNS = "turns"
    CUTOUT = "cutout"
    SHADOW = "shadow"
    BLUR = "blur"
    HAZE = "haze"
    COLOUR = "colour"
    NOISE = "noise"


Data = Annotated[Path, typer.Argument(help="A YOLO, COCO or Pascal VOC folder.")]
MergeClasses = Annotated[str | None, typer.Option(metavar="NAME", help="Treat all classes as this one.")]
Without = Annotated[list[Augmentation] | None, typer.Option(help="An augmentation to leave out. Repeatable.")]
Steps = Annotated[int, typer.Option(min=1, help="Training steps, of 12 crops each.")]
Patience = Annotated[
    int,
    typer.Option(min=0, help="Stop after this many of the 10 checks without a gain. 0 never stops early."),
]
Credit = Annotated[str | None, typer.Option(metavar="TEXT", help="Whose data it is, for the model card.")]


def prepare_setup(params: dict[str, Any], learning_rate: float) -> "TrainingSetup":
    """Checks the options and reads the data set. `params` has the command's parameters by name."""
    out, work = Path(params["out"]), Path(params["work"]) if params["work"] else None
    work = prepare_training(out, work, params["threads"], needs=("timm", "torch_pruning", "pycocotools"))
    from edge.training.detector.data import read_training_data
    from edge.training.detector.train import TrainingSetup
    from edge.training.fitting import Schedule

    data = read_training_data(Path(params["data"]), params["merge_classes"], params["credit"], _report)
    steps = params["steps"] or min(max(STEPS_PER_PICTURE * len(data.train), MIN_STEPS), STEPS)
    checks = min(CHECKS, math.ceil(steps / MIN_STEPS_PER_CHECK))
    schedule = Schedule(steps, params["seed"], learning_rate, checks=checks, patience=params["patience"])
    without = tuple(sorted({Augmentation(name).value for name in params["without"] or ()}))
    return TrainingSetup(data, schedule, work, _report, params.get("tiled", False), without)


def resolve_start_model(model: Path, out: Path) -> Path:
    """`model` is a file, or the shipped detector's name."""
    if (MODELS | ALIASES).get(str(model)) is DETECTOR and not model.is_file():
        model = DETECTOR.path
    if not model.is_file():
        raise InputError(f"{model}: no such model file")
    if out.exists() and out.samefile(model):
        raise InputError(f"--out {out}: that would replace the model being started from; give another name")
    return model


def command_line(context: typer.Context) -> str:
    """The command for the model card. Cards get shared, so paths are cut down to file names."""
    words = []
    for parameter in context.command.params:
        value, flag = context.params[parameter.name or ""], parameter.opts[0]
        if value in (None, (), parameter.default) or flag in ("--work", "--threads", "--credit"):
            continue
        for each in value if isinstance(value, list | tuple) else [value]:
            is_path = parameter.name in ("model", "data", "out", "start")
            text = Path(each).resolve().name if is_path else str(getattr(each, "value", each))
            words += [flag] * flag.startswith("--") + [text] * (each is not True)
    return f"{context.command_path} {shlex.join(words)}"


def _report(line: str) -> None:
    typer.echo(line, err=line.startswith("warning:"))
