"""What goes over the wire: two ZeroMQ frames, the topic and then a msgpack map.

Each map is an `Envelope` and its topic's own fields. Their types are TypedDicts, which cost nothing at run
time. The topics that every pipeline has are here; a task's own are in its `messages.py`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

import msgpack

VERSION = 1
DEFAULT_PUBLISH = "tcp://127.0.0.1:5556"
DEFAULT_HTTP = "127.0.0.1:9108"
# Within the supervisor only: the present text of each raised alarm, by its name.
ALARM_TEXTS_TOPIC = "alarm_texts"

Fields = dict[str, Any]
Origin = Literal["live", "replay", "simulated"]
State = Literal["starting", "running", "waiting", "restarting", "finished", "stopped", "failed"]


class Message(NamedTuple):
    """A message before it has its envelope. The time is that of its oldest frame, on the monotonic clock."""

    topic: str
    t_capture_ns: int
    fields: Mapping[str, Any]


class Topic(NamedTuple):
    name: str
    fields: type
    # What `edge watch` prints for a message.
    line: Callable[[Any], str]
    # Sent for every batch of frames, so `edge watch` shows it only when asked.
    is_frequent: bool = False
    # No later message replaces it, so the client never discards one to stay fresh.
    is_event: bool = False
    # Kept in the on-disk log.
    is_logged: bool = False


class Envelope(TypedDict):
    v: int
    pipeline: str
    origin: Origin
    run_id: str
    seq: int
    t_capture_ns: int
    t_publish_ns: int


class _FromWatchedFolder(TypedDict, total=False):
    recording: str


class DetectionsHeader(_FromWatchedFolder):
    """The task's columns follow, each as an array."""

    first_frame: int
    frames: int


class Status(TypedDict):
    state: State
    backend: str | None
    alarms: list[str]
    alarm_texts: list[str]
    frames_in: int
    frames_processed: int
    frames_dropped: int
    task: str
    pid: int | None
    restarts: int
    camera_fault: str | None
    camera_reopens: int
    valve_open: bool | None
    valves: list[bool] | None
    duty: float | None
    pressure_bar: float | None
    errors: int
    notices: list[str]


class Alarm(TypedDict):
    alarm: str
    active: bool
    update: bool
    text: str
    value: float | str | None
    limit: float | list[str] | None
    spectrum: str | None


class SpectrumFields(TypedDict):
    """A droplet-size spectrum, within a task's message."""

    edges_um: list[float]
    count: list[int]
    volume_fraction: list[float]
    droplets: int
    dv10_um: float
    dv50_um: float
    dv90_um: float
    dv50_ci_um: list[float]
    d10_um: float
    d30_um: float
    d32_um: float
    d43_um: float
    span: float
    v100_pct: float
    v150_pct: float
    v100_lower_bound: bool
    v150_lower_bound: bool
    range_um: list[float]
    thirds_um: list[float]
    rosin_rammler_um: float | None
    rosin_rammler_n: float | None
    rosin_rammler_misfit_pct: float | None
    size_class: str | None
    class_basis: str | None


def _detections_line(fields: Fields) -> str:
    last = fields["first_frame"] + fields["frames"] - 1
    return f"frames {fields['first_frame']} to {last}: {len(fields['frame'])} detections"


def _status_line(status: Status) -> str:
    text = "{state}: {frames_processed} frames processed, {frames_dropped} dropped".format(**status)
    text += f"  {status['camera_fault']}" if status["camera_fault"] else ""
    return text + (f"  ALARMS: {', '.join(status['alarms'])}" if status["alarms"] else "")


def alarm_event(alarm: Mapping[str, Any]) -> str:
    # An older daemon, or its log, lacks the key.
    return "updated" if alarm.get("update") else "raised" if alarm["active"] else "cleared"


def _alarm_line(alarm: Alarm) -> str:
    return f"ALARM {alarm['alarm']} {alarm_event(alarm)}. {alarm['text']}"


COMMON_TOPICS = (
    Topic("detections", DetectionsHeader, _detections_line, is_frequent=True),
    Topic("status", Status, _status_line),
    Topic("alarm", Alarm, _alarm_line, is_event=True, is_logged=True),
)


def encode(fields: Mapping[str, Any], packed_entries: bytes = b"", packed_count: int = 0) -> bytes:
    """One map, of `fields` and of further keys and values that are packed already."""
    # A file's name need not be valid UTF-8.
    packer = msgpack.Packer(autoreset=False, unicode_errors="replace")
    packer.pack_map_header(len(fields) + packed_count)
    for key, value in fields.items():
        packer.pack(key)
        packer.pack(value)
    return packer.bytes() + packed_entries
