"""The settings of the plants task. Lengths are in the frame of `edge calibrate ground`."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from edge.core.pipeline_settings import PipelineSettings
from edge.core.settings import CalibrationSettings, DetectorSettings, MaskSettings, StrictModel
from edge.errors import InputError

MAX_SPEED_M_S = 20

_Position = Annotated[float, Field(ge=-20, le=20)]
_Flow = Annotated[float, Field(gt=0, le=1000)]
Lag = Annotated[float, Field(ge=0, le=1)]


class PlantSettings(CalibrationSettings, MaskSettings, DetectorSettings):
    pass


class Nozzle(StrictModel):
    forward_m: _Position
    right_m: _Position
    # The width of the band that it sprays, at canopy height.
    width_m: Annotated[float, Field(gt=0, le=5)]
    # Where it differs from the boom's.
    rated_l_min: _Flow | None = None


class Antenna(StrictModel):
    forward_m: _Position = 0.0
    right_m: _Position = 0.0


class TargetSettings(StrictModel):
    # Spray what the model finds, all but that, or the other plants. A default would ruin someone's crop.
    mode: Literal["spot", "avoid", "weeds"]
    nozzles: Annotated[list[Nozzle], Field(min_length=1, max_length=256)]
    # From a command until the spray starts, or stops, landing.
    open_lag_s: Lag
    close_lag_s: Lag
    margin_m: Annotated[float, Field(ge=0, le=0.5)] = 0.03
    speed_m_s: Literal["picture", "controller"] | Annotated[float, Field(gt=0, le=MAX_SPEED_M_S)] = "picture"
    min_speed_m_s: Annotated[float, Field(ge=0.02, le=MAX_SPEED_M_S)] = 0.1
    # A plan expires this long after its frame was captured.
    valid_s: Annotated[float, Field(ge=0.01, le=2)] = 0.25
    # The detector's classes to spray in spot mode, or else to spare. Unset, all of them.
    labels: Annotated[list[str], Field(min_length=1)] | None = None
    # For the log alone: each nozzle's flow at rated_bar, and the point whose position is reported.
    rated_l_min: _Flow | None = None
    rated_bar: Annotated[float, Field(ge=0.1, le=200)] = 3.0
    antenna: Antenna = Antenna()

    @field_validator("speed_m_s", mode="wrap")
    @classmethod
    def _one_error_for_all_forms(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f'give "picture", "controller" or a speed up to {MAX_SPEED_M_S}') from None


class PlantLiveSettings(PlantSettings, PipelineSettings):
    targets: TargetSettings | None = None

    def check(self, has_control_socket: bool) -> None:
        super().check(has_control_socket)
        if self.targets and self.watch:
            raise InputError("targets are not for a watched folder, whose ground has long gone by")
        if self.targets and not self.calibration:
            raise InputError("targets need a calibration; make one with `edge calibrate ground`")
        if self.targets and not has_control_socket:
            raise InputError("targets need control to be set, as the controller reads the clock there")


class PlantControl(StrictModel):
    # Negative in reverse.
    speed_m_s: Annotated[float, Field(strict=True, ge=-MAX_SPEED_M_S, le=MAX_SPEED_M_S)] | None = None
