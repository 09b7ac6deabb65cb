"""How a task measures. `edge run` and `edge analyze` share these."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Pixel = Annotated[int, Field(ge=0)]
Length = Annotated[int, Field(ge=16)]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TaskSettings(StrictModel):
    task: Literal["droplets", "plants"] = "droplets"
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
