"""How a task measures. `edge run` and `edge analyze` share these."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from edge.errors import InputError

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Pixel = Annotated[int, Field(ge=0)]
Length = Annotated[int, Field(ge=16)]

_DETECTOR_SETTINGS = {"roi", "mask", "layout", "min_score", "tiled"}
_COMMON_SETTINGS = {"task", "fps", "model", "backend", "precision"}
# What each task reads besides the common ones. Any other is refused, rather than silently ignored.
TASK_SETTINGS = {
    "droplets": {*_DETECTOR_SETTINGS, "um_per_px", "calibration", "pairs", "gamma", "polarity"},
    "plants": {*_DETECTOR_SETTINGS, "calibration"},
    "cards": {"roi", "um_per_px", "dpi", "card_mm", "spread"},
    "wetting": {"roi", "um_per_px", "calibration"},
}


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TaskSettings(StrictModel):
    task: Literal["droplets", "plants", "cards", "wetting"] = "droplets"
    um_per_px: Positive | None = None
    fps: Positive | None = None
    # Microseconds between the halves of a double-frame picture.
    pairs: Positive | None = None
    calibration: Path | None = None
    # Left, top, width, height.
    roi: tuple[Pixel, Pixel, Length, Length] | None = None
    # A picture of the frame's size, black where nothing is to be measured.
    mask: Path | None = None
    gamma: Annotated[float, Field(ge=0.3, le=3)] | None = None
    polarity: Literal["auto", "dark", "bright"] = "auto"
    model: Path | None = None
    layout: Literal["yolov3", "yolov5", "yolov8", "end2end", "yolox"] | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    # Run a whole-frame detector over tiles of its own input size, so that small drops stay visible.
    tiled: bool = False
    backend: Literal["auto", "tensorrt", "onnxruntime"] = "auto"
    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    dpi: Positive | None = None
    # The sides of a card, in either order.
    card_mm: tuple[Positive, Positive] | None = None
    spread: Literal["depositscan", "accupatt", "usda", "none"] = "depositscan"

    def region(self, frame_width: int, frame_height: int, name: str) -> tuple[int, int, int, int]:
        """The `roi`, or else the whole of a frame."""
        left, top, width, height = self.roi or (0, 0, frame_width, frame_height)
        if left + width > frame_width or top + height > frame_height:
            size = f"{frame_width}×{frame_height}"
            raise InputError(f"--roi {left},{top},{width},{height} reaches outside the {size} px of {name}")
        return left, top, width, height

    def check_they_apply(self) -> None:
        applying = _COMMON_SETTINGS | TASK_SETTINGS[self.task]
        for name, field in TaskSettings.model_fields.items():
            if name not in applying and getattr(self, name) != field.default:
                option = f"--{name.replace('_', '-')}"
                raise InputError(f"{option} does not apply to the {self.task} task; leave it out")
