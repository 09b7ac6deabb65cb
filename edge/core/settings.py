"""How a setting is declared, and the settings that several tasks share.

A field with an `Option` is at once a config key, a command-line option and a keyword of `edge.analyze`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
)

from edge.errors import InputError

MAX_SECONDS = 1e9


@dataclass(frozen=True)
class Option:
    help: str
    # Flags and choices need none.
    metavar: str | None = None
    # Splits the typed text of a setting that holds several values.
    split: Callable[[str], list[str]] | None = None
    # Said of a bad value, in place of pydantic's message.
    hint: str | None = None


class StrictModel(BaseModel):
    # Most models serve only as bases, so their validators are built on first use.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Model = TypeVar("Model", bound=StrictModel)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    return info.context["folder"] / path.expanduser() if info.context else path


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
Megabytes = Annotated[float, Field(gt=0, le=1e9)]
# In a config file, a relative path starts at that file's folder.
Located = Annotated[Path, AfterValidator(beside_config)]
_Offset = Annotated[int, Field(ge=0)]
_Side = Annotated[int, Field(ge=16)]


class CommonSettings(StrictModel):
    fps: Annotated[
        Positive | None, Option("The capture rate. Overrides the file's own; makes pictures a sequence.", "N")
    ] = None
    roi: Annotated[
        tuple[_Offset, _Offset, _Side, _Side] | None,
        Option(
            "Measure only this region, in pixels.",
            "LEFT,TOP,WIDTH,HEIGHT",
            lambda text: text.replace(",", " ").split(),
            "give LEFT,TOP,WIDTH,HEIGHT in whole pixels, at least 16 wide and high",
        ),
    ] = None
    model: Annotated[
        Located | None,
        Option(
            "An ONNX or TensorRT model to use in place of the shipped one. Plants ship with two, by name: "
            "vegetation, the default, finds any living plant, and strawberry finds that crop.",
            "FILE|NAME",
        ),
    ] = None
    backend: Annotated[Literal["auto", "tensorrt", "onnxruntime"], Option("What runs the model.")] = "auto"
    precision: Annotated[Literal["fp32", "fp16", "int8"], Option("The precision of a TensorRT plan.")] = (
        "fp32"
    )

    @property
    def frames_per_group(self) -> int:
        """How many consecutive frames belong together, and so are never parted by a drop or a chunk."""
        return 1

    def region(self, frame_width: int, frame_height: int, name: str) -> tuple[int, int, int, int]:
        """The `roi`, or else the whole of a frame."""
        left, top, width, height = self.roi or (0, 0, frame_width, frame_height)
        if left + width > frame_width or top + height > frame_height:
            size = f"{frame_width}×{frame_height}"
            raise InputError(f"--roi {left},{top},{width},{height} reaches outside the {size} px of {name}")
        return left, top, width, height


class ScaleSettings(CommonSettings):
    um_per_px: Annotated[
        Positive | None, Option("The scale. Without one, every physical figure is null or empty.", "X")
    ] = None


class CalibrationSettings(CommonSettings):
    calibration: Annotated[Located | None, Option("A file written by `edge calibrate`.", "FILE")] = None


class MaskSettings(CommonSettings):
    mask: Annotated[
        Located | None,
        Option("A picture of the frame's size, black where nothing is to be measured.", "PICTURE"),
    ] = None


class DetectorSettings(CommonSettings):
    layout: Annotated[
        Literal["yolov3", "yolov5", "yolov8", "end2end", "yolox"] | None,
        Option("A whole-frame detector's output layout, where the model does not settle it."),
    ] = None
    min_score: Annotated[
        Annotated[float, Field(ge=0, le=1)] | None,
        Option("Leave out detections that score less, from 0 to 1.", "X"),
    ] = None
    tiled: Annotated[
        bool, Option("Work at full resolution, over tiles, so that small objects stay visible.")
    ] = False


def options_of(model: type[StrictModel]) -> dict[str, Option]:
    fields = model.model_fields.items()
    return {name: each for name, field in fields for each in field.metadata if isinstance(each, Option)}


def option_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def with_options(base: Model, given: Mapping[str, Any]) -> Model:
    """`base` with these values laid over it. A bad value is reported under its option's name."""
    options = options_of(type(base))
    values = base.model_dump(exclude_unset=True)
    for name, value in given.items():
        split = name in options and isinstance(value, str) and options[name].split
        values[name] = split(value) if split else value
    try:
        return base.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise InputError(cause) from None
        name = str(fault["loc"][0])
        if name in options and options[name].hint:
            raise InputError(f"{option_name(name)}: {options[name].hint}") from None
        raise InputError(f"{option_name(name)} {fault['input']}: {cause}") from None


def combined(name: str, models: Iterable[type[StrictModel]]) -> Any:
    """One subclass of all these, to inherit from. Subclasses come before the models that they extend."""
    bases = sorted(dict.fromkeys(models), key=lambda model: -len(model.__mro__))
    return create_model(name, __base__=tuple(bases) or StrictModel)
