"""The calibration of one camera and lens, and its file."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    Field,
    FiniteFloat,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from edge.core.atomic import write_atomically
from edge.core.frames import MAX_FRAME_SIDE_PX, Array
from edge.core.settings import Positive, StrictModel
from edge.core.size_classes import Boundaries, Kind
from edge.errors import InputError

VERSION = 1

_ModelT = TypeVar("_ModelT", bound=BaseModel)
SixBoundaries = Annotated[list[tuple[Positive, Positive, Positive]], Field(min_length=6, max_length=6)]
Pixels = Annotated[float, Field(ge=-1, le=MAX_FRAME_SIDE_PX)]
Metres = Annotated[float, Field(ge=-20, le=20)]


class Sensor(StrictModel):
    width: Annotated[int, Field(gt=0)]
    height: Annotated[int, Field(gt=0)]


class PixelScale(StrictModel):
    # At the lens's centre.
    um_per_px: Positive
    method: str = "given"
    marks: int | None = None
    # Root mean square distance of the target's marks from where the fit puts them.
    residual_px: FiniteFloat | None = None


class Lens(StrictModel):
    """A pixel's distance from the centre is multiplied by 1 + k1 r² + k2 r⁴ + ..., with r in `radius_px`."""

    centre_px: tuple[FiniteFloat, FiniteFloat]
    # How far out the target reached. Beyond it the correction is held, since a polynomial would run away.
    radius_px: Positive
    k: Annotated[list[FiniteFloat], Field(min_length=1, max_length=4)]

    @field_validator("k")
    @classmethod
    def _is_monotonic(cls, k: list[float]) -> list[float]:
        if radial_stretch(k, np.linspace(0, 1, 50))[1].min() <= 0:
            raise ValueError("these terms fold the picture over itself")
        return k

    def undistort(self, x_px: Array, y_px: Array) -> tuple[Array, Array, Array]:
        dx, dy = x_px - self.centre_px[0], y_px - self.centre_px[1]
        around, along = radial_stretch(self.k, np.minimum((dx * dx + dy * dy) / self.radius_px**2, 1))
        return self.centre_px[0] + dx * around, self.centre_px[1] + dy * around, np.sqrt(around * along)


def radial_stretch(k: list[float], r_squared: Array) -> tuple[Array, Array]:
    """The tangential and the radial magnification of undistorting, at each squared radius."""
    around: Any = 0.0
    along: Any = 0.0
    for power in range(len(k), 0, -1):
        around = (around + k[power - 1]) * r_squared
        along = (along + (2 * power + 1) * k[power - 1]) * r_squared
    return 1 + around, 1 + along


class Response(StrictModel):
    gamma: Annotated[float, Field(ge=0.3, le=3)]
    method: str = "given"
    # Root mean square misfit, as a share of the brightest light used.
    residual_pct: FiniteFloat | None = None


class Ground(StrictModel):
    """Metres are forward and to the right of an origin that the user chooses on the machine."""

    # The x and y of its pixel, then forward and right, for each mark on the soil.
    marks: Annotated[list[tuple[Pixels, Pixels, Metres, Metres]], Field(min_length=4, max_length=1000)]
    # Forward, right, and height over the soil.
    camera_m: tuple[Metres, Metres, Annotated[float, Field(ge=0.05, le=20)]]
    canopy_m: Annotated[float, Field(ge=0)]

    @model_validator(mode="after")
    def _under_the_camera(self) -> "Ground":
        if self.canopy_m > 0.6 * self.camera_m[2]:
            raise ValueError("canopy_m may be at most 60% of the camera's height; both are in metres")
        return self


class SizeError(StrictModel):
    """Over the dots in focus. The error is their median, and None without any."""

    dots: int
    error_pct: FiniteFloat | None = None
    sd_pct: FiniteFloat | None = None


class ErrorAtSize(SizeError):
    diameter_um: Positive


class ErrorAtBlur(SizeError):
    # The range of the blur's radius, in diameters.
    blur: tuple[FiniteFloat, FiniteFloat]


class Verification(StrictModel):
    """How the droplets task sized a reticle or beads of known diameters."""

    passed: bool
    # Why not.
    faults: list[str]
    source: str
    date: str
    um_per_px: Positive
    tolerance_pct: Positive
    by_size: Annotated[list[ErrorAtSize], Field(min_length=1)]
    by_blur: list[ErrorAtBlur]


class DepthOfField(StrictModel):
    """How thick the slab is in which a shadow's blur radius stays under each of these."""

    blur_px: Annotated[list[Positive], Field(min_length=1)]
    depth_mm: list[Positive]
    # What the pictures were measured with. It does not hold for footage with others.
    um_per_px: Positive
    gamma: Positive
    source: str
    date: str

    @model_validator(mode="after")
    def _rising_together(self) -> "DepthOfField":
        if len(self.blur_px) != len(self.depth_mm) or (np.diff([self.blur_px, self.depth_mm]) <= 0).any():
            raise ValueError("blur_px and depth_mm must be equally long, and both rise")
        return self


class Calibration(StrictModel):
    v: Literal[1]
    sensor: Sensor
    scale: PixelScale | None = None
    lens: Lens | None = None
    response: Response | None = None
    ground: Ground | None = None
    # Dv10, Dv50 and Dv90 in µm of the six reference nozzles, finest first.
    reference_nozzles: dict[Kind, SixBoundaries] | None = None
    verification: Verification | None = None
    depth: DepthOfField | None = None
    _name: str = PrivateAttr("the calibration")

    @field_validator("reference_nozzles")
    @classmethod
    def _finest_first(cls, kinds: Boundaries | None) -> Boundaries | None:
        for rows in (kinds or {}).values():
            if not all(finer[0] < coarser[0] and finer[1] < coarser[1] for finer, coarser in pairwise(rows)):
                raise ValueError("Dv10 and Dv50 must both rise from each nozzle to the next")
        return kinds

    @property
    def name(self) -> str:
        return self._name

    @property
    def um_per_px(self) -> float | None:
        return self.scale.um_per_px if self.scale else None

    @property
    def gamma(self) -> float | None:
        return self.response.gamma if self.response else None

    @property
    def class_boundaries(self) -> Boundaries | None:
        return self.reference_nozzles

    def check_sensor(self, width: int, height: int) -> None:
        if (width, height) != (self.sensor.width, self.sensor.height):
            raise InputError(
                f"{self._name}: it was made for a sensor size of {self.sensor.width}x{self.sensor.height}, "
                f"but these frames are {width}x{height}"
            )

    def undistort(self, x_px: Array, y_px: Array) -> tuple[Array, Array, Array]:
        """Where a perfect lens would put these points, and what multiplies a diameter at each."""
        return self.lens.undistort(x_px, y_px) if self.lens else (x_px, y_px, np.ones_like(x_px))


def read_json(path: Path, model: type[_ModelT], kind: str) -> _ModelT:
    """A versioned JSON file, or one line on what is wrong with it."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: it is not {kind}, which is JSON in UTF-8: {error}") from error
    version = content.get("v") if isinstance(content, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path}: it is version {version}, and this edge reads version {VERSION}; upgrade edge"
        )
    return _validated(content, model, f"{path}: it is not {kind}")


def load_calibration(path: Path) -> Calibration:
    calibration = read_json(Path(path), Calibration, "a calibration")
    calibration._name = str(path)
    return calibration


def open_for_update(path: Path, width: int, height: int) -> Calibration:
    """The file's calibration, or an empty one where there is no file yet."""
    if not path.exists():
        return Calibration(v=1, sensor=Sensor(width=width, height=height))
    calibration = load_calibration(path)
    calibration.check_sensor(width, height)
    return calibration


def revised_calibration(path: Path, width: int, height: int, **sections: Any) -> Calibration:
    """The file's calibration with the named sections replaced and the others kept. It is not saved."""
    if sections.keys() & {"scale", "lens", "response"}:
        # It vouched for the old ones.
        sections["verification"] = None
    content, name = {**dict(open_for_update(path, width, height)), **sections}, f"{path} is unchanged"
    calibration = _validated(content, Calibration, name)
    calibration._name = name
    return calibration


def update_calibration(path: Path, width: int, height: int, **sections: Any) -> None:
    calibration = revised_calibration(path, width, height, **sections)
    write_atomically(path, (calibration.model_dump_json(indent=2, exclude_none=True) + "\n").encode())


def _validated(content: Any, model: type[_ModelT], context: str) -> _ModelT:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "top level"
        raise InputError(f"{context}: {key}: {fault['msg'].removeprefix('Value error, ')}") from None
