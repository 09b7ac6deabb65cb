"""What the plants task publishes."""

from typing import Literal, TypedDict

from edge.messages import Topic


class PlantColumns(TypedDict):
    frame: list[int]
    x1: list[float]
    y1: list[float]
    x2: list[float]
    y2: list[float]
    score: list[float]
    class_id: list[int]
    label: list[str]
    track: list[int | None]


class Targets(TypedDict):
    mode: Literal["spot", "avoid", "weeds"]
    nozzles: int
    t_expires_ns: int
    nozzle: list[int]
    t_open_ns: list[int]
    t_close_ns: list[int]
    closed: str | None
    speed_m_s: float | None
    speed_source: str
    seen_pct: float
    drift_m: float | None
    late: int
    passed_m: float
    unseen_m: float


class Cover(TypedDict):
    frames: int
    cover_pct: float | None
    plants: int
    valid: bool
    reasons: list[str]


def _cover_line(fields: Cover) -> str:
    cover = "cover unknown" if fields["cover_pct"] is None else f"{fields['cover_pct']:.1f}% covered"
    reasons = f"  ({', '.join(fields['reasons'])})" if fields["reasons"] else ""
    return f"{cover}, {fields['plants']} plants so far{reasons}"


def _line(fields: Targets) -> str:
    speed = "speed unknown" if fields["speed_m_s"] is None else f"{fields['speed_m_s']:.2f} m/s"
    nozzles = " ".join(map(str, sorted(set(fields["nozzle"])))) or "none"
    plan = f"CLOSED: {fields['closed']}" if fields["closed"] else f"nozzles to open: {nozzles}"
    return "{mode}, {0}, {seen_pct:.0f}% of the view seen well, {late} late, {1}".format(
        speed, plan, **fields
    )


TARGETS = Topic("targets", Targets, _line, is_frequent=True)
COVER = Topic("cover", Cover, _cover_line)
