"""What `edge log` needs of a logged message. A checksum shows only that it is as it was written."""

from collections.abc import Sized
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Strict, model_validator

_Count = Annotated[int, Field(ge=0, lt=2**63)]
# Far beyond any size, share or period, yet safe to add up.
_Amount = Annotated[float, Field(ge=0, le=1e9)]
_Size = Annotated[float, Field(ge=1e-9, le=1e9)]
_Signed = Annotated[float, Field(ge=-360, le=360)]
_Ms = Annotated[int, Field(ge=-(10**12), le=10**12)]
# msgpack gives a list where a tuple is checked.
_Samples = list[Annotated[tuple[_Ms, _Signed], Strict(False)]]
_Settings = list[Annotated[tuple[_Ms, _Amount], Strict(False)]]


def _in_pairs(edges_ms: list[int]) -> list[int]:
    if len(edges_ms) % 2:
        raise ValueError("a span has no end")
    return edges_ms


_Spans = Annotated[list[_Ms], AfterValidator(_in_pairs)]


class _Fields(BaseModel):
    model_config = ConfigDict(strict=True)


class _Envelope(_Fields):
    pipeline: str
    origin: str
    run_id: str
    seq: _Count
    t_capture_ns: Annotated[int, Field(ge=-(2**63), lt=2**63)]
    t_publish_ns: _Count
    # Tables show these wherever a message has them.
    spectrum: str | None = None
    recording: str | None = None


class _Spectrum(_Fields):
    edges_um: list[_Size]
    count: list[_Count]
    volume_fraction: Annotated[list[_Amount], Field(min_length=1)]
    droplets: _Count
    dv10_um: _Amount
    dv50_um: _Amount
    dv90_um: _Amount
    dv50_ci_um: Annotated[list[float | None], Field(min_length=2, max_length=2)]
    d32_um: float | None
    span: float | None
    v100_pct: _Amount
    v150_pct: _Amount
    v100_lower_bound: bool
    v150_lower_bound: bool
    size_class: str | None
    class_basis: str

    @model_validator(mode="after")
    def _check_bins(self) -> "_Spectrum":
        if not len(self.edges_um) - 1 == len(self.count) == len(self.volume_fraction):
            raise ValueError("its bins differ in number")
        return self


class _Period(_Fields):
    seconds: _Amount | None


class _Pulses(_Fields):
    rate_hz: float | None = None
    duty: float | None = None
    open_lag_s: float | None = None
    close_lag_s: float | None = None


class _Histogram(_Envelope):
    window_s: float | None
    frames: _Count
    valid: bool
    reasons: list[str]
    period: _Period
    flux: _Spectrum | None
    spatial: _Spectrum | None
    pressure_bar: float | None = None
    pulses: _Pulses | None = None


class _Alarm(_Envelope):
    alarm: str
    active: bool
    text: str
    value: float | str | None
    limit: float | list[str] | None
    update: bool = False


class _Card(_Envelope):
    card: _Count
    valid: bool
    reasons: list[str]
    coverage_pct: _Amount
    coverage_valid: bool = True
    stains: _Count
    stains_per_cm2: float | None
    dv10_um: float | None
    dv50_um: float | None
    dv90_um: float | None
    litres_per_ha: float | None
    area_cm2: float | None
    # A card's is a map, which no table shows.
    spectrum: Any = None


class _Antenna(_Fields):
    forward_m: _Signed
    right_m: _Signed


class _Geometry(_Fields):
    open_lag_s: _Signed
    close_lag_s: _Signed
    min_speed_m_s: _Signed = 0.1
    rated_bar: _Size
    antenna: _Antenna
    forward_m: Annotated[list[_Signed], Field(min_length=1, max_length=256)]
    right_m: list[_Signed]
    width_m: list[Annotated[float, Field(gt=0, le=100)]]
    rated_l_min: list[_Size | None]


class _Quantities(_Fields):
    position: list[Annotated[tuple[_Ms, _Signed, _Signed], Strict(False)]] = []
    speed_m_s: _Samples = []
    plan_speed_m_s: _Samples = []
    heading_deg: _Samples = []
    pressure_bar: _Settings = []
    duty: _Settings = []


class _Spray(_Fields):
    pipeline: str
    nozzle: _Count | None
    watched_for: list[str]
    alarms: list[str]
    dv50_um: _Amount | None
    size_class: str | None


class _Boom(_Envelope):
    start_ms: _Count
    length_ms: Annotated[int, Field(ge=0, le=10**12)]
    boom: _Geometry | None
    planning: _Spans
    planned: list[_Spans]
    closed: str | None
    unseen_share: Annotated[float, Field(ge=0, le=1)]
    reporting: _Spans
    reported: list[_Spans]
    samples: _Quantities
    sprays: list[_Spray]

    @model_validator(mode="after")
    def _check_nozzles(self) -> "_Boom":
        boom = self.boom
        geometry: list[Sized] = (
            [boom.forward_m, boom.right_m, boom.width_m, boom.rated_l_min] if boom else [()]
        )
        if len({*map(len, geometry), len(self.planned), len(self.reported)}) > 1 or any(
            each.nozzle is not None and each.nozzle >= len(self.planned) for each in self.sprays
        ):
            raise ValueError("its nozzles differ in number")
        return self


_MODELS: dict[str, type[_Envelope]] = {"histogram": _Histogram, "alarm": _Alarm, "card": _Card, "boom": _Boom}


def check_message(topic: Any, message: Any) -> None:
    """Raises ValueError or TypeError."""
    _MODELS.get(topic, _Envelope).model_validate(message)
