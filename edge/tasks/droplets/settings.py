"""The settings of the droplets task."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from edge.core.pipeline_settings import PipelineSettings
from edge.core.settings import (
    CalibrationSettings,
    DetectorSettings,
    Located,
    MaskSettings,
    Option,
    Positive,
    ScaleSettings,
    Seconds,
    StrictModel,
)
from edge.core.size_classes import size_class_named

MAX_WINDOW_PERIODS = 300


class DropletSettings(ScaleSettings, CalibrationSettings, MaskSettings, DetectorSettings):
    pairs: Annotated[
        Positive | None,
        Option("Double-frame pictures (0,1), (2,3), ... this many microseconds apart.", "DELAY_US"),
    ] = None
    exposure_us: Annotated[
        Positive | None,
        Option("The exposure or flash, from which a streak gives a speed [default: the camera's].", "N"),
    ] = None
    gamma: Annotated[
        Annotated[float, Field(ge=0.3, le=3)] | None,
        Option("The exponent that makes pixels linear: 1 for raw, about 2.2 for video.", "X"),
    ] = None
    polarity: Annotated[
        Literal["auto", "dark", "bright"], Option("Whether drops are darker or brighter than the background.")
    ] = "auto"

    @property
    def frames_per_group(self) -> int:
        return 2 if self.pairs else 1


class DropletBatchSettings(StrictModel):
    fan: Annotated[bool, Option("Merge the recordings as positions in one fan.")] = False
    nozzle_spacing_mm: Annotated[
        float, Field(ge=10, le=1e5), Option("With --fan: the spacing along a boom, for the overlap CV.", "MM")
    ] = 500
    traverse: Annotated[
        bool, Option("The nozzle or the camera moved across the fan, so the spray need not be steady.")
    ] = False


SizeClass = Annotated[str, AfterValidator(size_class_named)]
Percent = Annotated[float, Field(gt=0, lt=100)]


class HistogramConfig(StrictModel):
    period_s: Annotated[float, Field(ge=0.1, le=3600)] = 1.0
    # The window reaches back until it holds this many droplets, but no further than max_window_s.
    droplets: Annotated[int, Field(ge=1)] = 5000
    max_window_s: Seconds = 30.0

    @model_validator(mode="after")
    def _few_enough_periods(self) -> "HistogramConfig":
        # Each histogram adds up every period of its window again.
        if self.max_window_s > MAX_WINDOW_PERIODS * self.period_s:
            raise ValueError(f"max_window_s may be at most {MAX_WINDOW_PERIODS} times period_s")
        return self


class AlarmConfig(StrictModel):
    # Unset, it is flux on a rig that gives flux, and spatial on any other.
    spectrum: Literal["flux", "spatial"] | None = None
    # The finest and the coarsest class allowed.
    size_class: tuple[SizeClass, SizeClass] | None = None
    max_v100_pct: Percent | None = None
    baseline: Located | None = None
    baseline_dv50_um: Positive | None = None
    max_drift_pct: Percent = 10.0
    flow_lost: bool = True
    leak: bool = True
    # Whether pulses and lags are held to the three limits below.
    pulses: bool = True
    max_rate_error_pct: Percent = 10.0
    # In points of duty.
    max_duty_error_pct: Percent = 10.0
    max_lag_error_ms: Positive = 30.0
    # Windows in a row that must agree before an alarm on sizes or pulses is raised or cleared.
    hold_windows: Annotated[int, Field(ge=1)] = 3

    @model_validator(mode="after")
    def _one_baseline(self) -> "AlarmConfig":
        if self.baseline and self.baseline_dv50_um:
            raise ValueError("give baseline or baseline_dv50_um, not both")
        return self


class DropletLiveSettings(DropletSettings, PipelineSettings):
    # The nozzle in view, by its place in the control socket's `valves`.
    nozzle: Annotated[int, Field(ge=0)] | None = None
    histogram: HistogramConfig = HistogramConfig()
    alarms: AlarmConfig = AlarmConfig()

    @property
    def watched_nozzle(self) -> int | None:
        return self.nozzle


class DropletControl(StrictModel):
    # Only the simulator takes notice of it.
    simulated_fault: (
        Literal["none", "blocked", "partly_blocked", "leaking", "stuck_open", "slow_to_close"] | None
    ) = None
