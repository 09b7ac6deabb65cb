"""The controller's configuration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from edge.core.addresses import split_address
from edge.core.config_file import read_config
from edge.core.settings import Located, Option, Positive, Seconds, StrictModel, with_options
from edge.core.size_classes import size_class_named
from edge.errors import InputError
from edge.messages import DEFAULT_PUBLISH

# The kernel gives 64 lines to one request, and one may be the heartbeat.
MAX_NOZZLES = 63

# A line's offset on its chip, or its name.
_Line = Annotated[int, Field(ge=0)] | str
_Duty = Annotated[float, Field(gt=0, le=1)]
_Bar = Annotated[float, Field(gt=0, le=200)]


def _split(text: str) -> list[str]:
    return text.split(",")


class RelayConfig(StrictModel):
    chip: Located
    lines: Annotated[list[_Line], Field(min_length=1, max_length=MAX_NOZZLES)]
    # It has no default, since the wrong one would hold every valve open.
    active_low: bool
    heartbeat_line: _Line | None = None


class ReceiverConfig(StrictModel):
    serial: Located | None = None
    baud: Annotated[int, Field(ge=1200, le=4_000_000)] = 9600
    gpsd: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> "ReceiverConfig":
        if (self.serial is None) == (self.gpsd is None):
            raise ValueError("give serial or gpsd, and not both")
        if self.gpsd is not None:
            split_address("receiver.gpsd", self.gpsd)
        return self


class PwmConfig(StrictModel):
    hz: Annotated[float, Field(ge=1, le=50)]
    duty: _Duty
    min_duty: _Duty = 0.1

    @model_validator(mode="after")
    def _in_range(self) -> "PwmConfig":
        if self.duty < self.min_duty:
            raise ValueError("duty is under min_duty")
        return self


class RegulatorConfig(StrictModel):
    """A file that takes the set point as a whole number, such as a DAC's or a PWM channel's in sysfs."""

    file: Located
    counts_per_bar: Positive
    counts_at_zero: Annotated[int, Field(ge=0)] = 0


class PressureConfig(StrictModel):
    bar: _Bar
    min_bar: _Bar | None = None
    max_bar: _Bar | None = None
    bar_per_s: Positive = 2.0
    regulator: RegulatorConfig | None = None

    @model_validator(mode="after")
    def _in_range(self) -> "PressureConfig":
        if not (self.min_bar or 0) <= self.bar <= (self.max_bar or self.bar):
            raise ValueError("bar is not between min_bar and max_bar")
        return self


class ControllerConfig(StrictModel):
    v: Literal[1] = 1
    publish: Annotated[str, Option("Where the daemon publishes.", "ENDPOINT")] = DEFAULT_PUBLISH
    control: Annotated[str, Option("The daemon's control socket.", "ENDPOINT")] = "tcp://127.0.0.1:5557"
    server_key: Annotated[Located | None, Option("The daemon's .key file.", "FILE")] = None
    key: Annotated[Located | None, Option("This controller's .key_secret file.", "FILE")] = None
    targets: Annotated[str | None, Option("Obey the plans of this plants pipeline.", "PIPELINE")] = None
    broadcast: Annotated[bool, Option("Hold every valve open, in place of --targets.")] = False
    droplets: Annotated[
        tuple[str, ...], Option("The droplets pipelines that watch these nozzles.", "A,B", _split)
    ] = ()
    obey: Annotated[
        tuple[Literal["replay", "simulated"], ...],
        Option("Obey these origins as well as live; only with water.", "replay,simulated", _split),
    ] = ()
    size_class: Annotated[
        Annotated[str, AfterValidator(size_class_named)] | None,
        Option("Hold this class, as the first of --droplets measures it.", "CLASS"),
    ] = None
    hold_by: Literal["pressure", "duty"] = "pressure"
    # Drop sizes go as the pressure, or the duty, to this power.
    size_exponent: Annotated[float, Field(ge=-2, le=2)] | None = None
    duration: Annotated[Seconds | None, Option("Stop after this long.", "SECONDS")] = None
    relays: RelayConfig | None = None
    receiver: ReceiverConfig | None = None
    pwm: PwmConfig | None = None
    pressure: PressureConfig | None = None

    @property
    def pipelines(self) -> tuple[str, ...]:
        return (*([self.targets] if self.targets else []), *self.droplets)

    @property
    def keys(self) -> dict[str, Path | None]:
        return {"server_key": self.server_key, "key": self.key}

    def check(self) -> None:
        """Refuses settings that do not go together. It runs once the options are laid over the file."""
        if bool(self.targets) == self.broadcast:
            raise InputError("give either targets, to spray by plants, or broadcast; or try --demo")
        if (self.broadcast or self.size_class) and not self.droplets:
            raise InputError("broadcast and size_class need droplets: a pipeline that watches the spray")
        if not self.size_class:
            return
        if self.size_exponent == 0:
            raise InputError("size_exponent cannot be 0")
        if self.hold_by == "duty":
            if not (self.pwm and self.size_exponent):
                raise InputError("to hold a class by duty, give [pwm] and the nozzle's size_exponent")
        elif not (self.pressure and self.pressure.min_bar and self.pressure.max_bar):
            raise InputError("to hold a class by pressure, give [pressure] with bar, min_bar and max_bar")
        elif self.relays and not self.pressure.regulator:
            raise InputError("to hold a class by pressure on real valves, give [pressure.regulator]")


def load_config(path: Path | None, options: Mapping[str, Any]) -> ControllerConfig:
    config = with_options(read_config(path, ControllerConfig) if path else ControllerConfig(), options)
    try:
        config.check()
    except InputError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from None
    return config
