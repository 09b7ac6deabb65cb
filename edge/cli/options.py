"""The options that `edge run` and `edge analyze` share: one for each field of TaskSettings but the task."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.errors import InputError

if TYPE_CHECKING:
    from edge.settings import TaskSettings

# field: (type, metavar, help). TaskSettings checks the values, so that options and config files agree.
_OPTIONS: dict[str, tuple[type, str | None, str]] = {
    "um_per_px": (float, "X", "The scale. Without one, every physical figure is null or empty."),
    "fps": (float, "N", "The capture rate. Overrides the file's own; makes pictures a sequence."),
    "pairs": (float, "DELAY_US", "Double-frame pictures (0,1), (2,3), ... this many microseconds apart."),
    "calibration": (Path, "FILE", "A file written by `edge calibrate`."),
    "roi": (str, "LEFT,TOP,WIDTH,HEIGHT", "Measure only this region, in pixels."),
    "mask": (Path, "PICTURE", "A picture of the frame's size, black where nothing is to be measured."),
    "gamma": (float, "X", "The exponent that makes pixels linear: 1 for raw, about 2.2 for video."),
    "polarity": (str, "auto|dark|bright", "Whether drops are darker or brighter than the background."),
    "model": (Path, "FILE", "An ONNX or TensorRT model to use in place of the shipped one."),
    "layout": (str, "yolov3|yolov5|yolov8|end2end|yolox", "Needed only where the model does not settle it."),
    "min_score": (float, "X", "Leave out detections that score less, from 0 to 1."),
    "tiled": (bool, None, "Run a whole-frame detector over tiles, so that small objects stay visible."),
    "backend": (str, "auto|tensorrt|onnxruntime", "What runs the model."),
    "precision": (str, "fp32|fp16|int8", "The precision of a TensorRT plan."),
    "dpi": (float, "N", "The resolution at which cards were scanned."),
    "card_mm": (str, "76x26", "The size of a card, which gives a photo its scale."),
    "spread": (str, "depositscan|accupatt|usda|none", "The equation from stain to droplet size."),
}


def with_task_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options to a command.

    The command takes a parameter `task_options: dict[str, Any]`, which gets only the options that the
    user gave, by their TaskSettings names, so that the others do not override a config file.
    """

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        shared = {name: arguments.pop(name) for name in _OPTIONS}
        given = {name: value for name, value in shared.items() if value is not None}
        if "roi" in given:
            given["roi"] = given["roi"].replace(",", " ").split()
        if "card_mm" in given:
            given["card_mm"] = given["card_mm"].lower().replace("mm", "").replace("×", "x").split("x")
        command(**arguments, task_options=given)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "task_options"]
    for name, (kind, metavar, help_text) in _OPTIONS.items():
        option = Annotated[kind | None, typer.Option(metavar=metavar, help=help_text)]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def task_settings(given: Mapping[str, Any], base: "TaskSettings | None" = None) -> "TaskSettings":
    """The given options laid over `base` (a config file's pipeline, say), as a model of base's class."""
    from pydantic import ValidationError

    from edge.settings import TaskSettings

    base = base or TaskSettings()
    try:
        return type(base).model_validate({**base.model_dump(exclude_unset=True), **given})
    except ValidationError as error:
        fault = error.errors()[0]
        if not fault["loc"]:
            raise InputError(fault["msg"].removeprefix("Value error, ")) from None
        name = str(fault["loc"][0])
        if name == "roi":
            raise InputError(
                "--roi: give LEFT,TOP,WIDTH,HEIGHT in whole pixels, at least 16 wide and high"
            ) from None
        if name == "card_mm":
            raise InputError("--card-mm: give both sides in millimetres, such as 76x26") from None
        raise InputError(f"--{name.replace('_', '-')} {fault['input']}: {fault['msg']}") from None
