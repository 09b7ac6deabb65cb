"""What the droplets task publishes."""

from typing import Literal, TypedDict

from edge.messages import SpectrumFields, Topic


class DropletColumns(TypedDict):
    frame: list[int]
    x_px: list[float]
    y_px: list[float]
    diameter_px: list[float]
    diameter_um: list[float | None]
    score: list[float]
    in_focus: list[int]
    track: list[int | None]
    speed_m_s: list[float | None]


class ClassedSpectrum(SpectrumFields):
    size_class_number: int
    class_boundaries_um: list[list[float]]


class SpeedBySize(TypedDict):
    diameter_um: list[float]
    speed_m_s: list[float]
    sd_m_s: list[float | None]
    droplets: list[float]


class PeriodFields(TypedDict):
    seconds: float
    frames: int
    droplets: int
    shadow_px2: float


class PulseFields(TypedDict):
    rate_hz: float | None
    duty: float | None
    duty_margin: float | None
    commanded_rate_hz: float | None
    commanded_duty: float | None
    delay_s: float | None
    open_lag_s: float | None
    close_lag_s: float | None


class Histogram(TypedDict):
    window_s: float
    frames: int
    flux: ClassedSpectrum | None
    spatial: ClassedSpectrum | None
    valid: bool
    reasons: list[str]
    speed_by_size: SpeedBySize | None
    fps: float | None
    fps_source: str | None
    um_per_px: float | None
    recording: str | None
    pressure_bar: float | None
    pulses: PulseFields | None
    period: PeriodFields


def main_kind(histogram: Histogram) -> Literal["flux", "spatial"]:
    """The spectrum to show where there is room for one."""
    return "flux" if histogram["flux"] else "spatial"


def _line(fields: Histogram) -> str:
    kind = main_kind(fields)
    parts = [f"{fields['recording']}:"] if fields["recording"] else []
    if spectrum := fields[kind]:
        parts.append(
            "{kind} Dv10/50/90 {dv10_um:.0f}/{dv50_um:.0f}/{dv90_um:.0f} µm "
            "(Dv50 {dv50_ci_um[0]:.0f} to {dv50_ci_um[1]:.0f}), V100 {bound}{v100_pct:.1f}%, "
            "{size_class} ({class_basis}), {droplets} droplets".format(
                kind=kind, bound="≥" * spectrum["v100_lower_bound"], **spectrum
            )
        )
    else:
        parts.append("no spectrum")
    parts.append(f"in {fields['window_s']:.2g} s")
    if fields.get("pressure_bar") is not None:
        parts.append(f"at {fields['pressure_bar']:.3g} bar")
    if (pulses := fields.get("pulses")) and pulses["rate_hz"]:
        parts.append("(pulsed at {rate_hz:.3g} Hz, {duty:.0%} duty)".format(**pulses))
    if not fields["valid"]:
        parts.append(f" NOT VALID: {', '.join(fields['reasons'])}")
    return " ".join(parts)


HISTOGRAM = Topic("histogram", Histogram, _line, is_logged=True)
