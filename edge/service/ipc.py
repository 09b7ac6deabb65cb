"""What passes between the supervisor and a worker. Times are on the monotonic clock, which both share."""

import contextlib
import json
import math
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import msgpack

from edge.config import PipelineConfig
from edge.messages import Fields, Message


@dataclass(frozen=True)
class WorkerJob:
    config: PipelineConfig
    duration_s: float | None
    # How far earlier workers of this pipeline got, so that a restart carries on from there.
    start_ns: int | None = None
    next_frame: int = 0
    earlier_workers: int = 0
    finished: frozenset["RecordingOpened"] = frozenset()
    # A recent frame's number and capture time, and the camera's rate: numbers go on from these.
    latest_frame: tuple[int, int] | None = None
    camera_fps: float | None = None
    # This config has run before, so a camera that now refuses it is waited for.
    has_run: bool = False
    # Only find out whether it could start.
    is_trial: bool = False
    # The pipeline's position among all, which chooses its core.
    index: int = 0
    threads: int = 1
    # The latest of each field of the control socket.
    reported: tuple["ControlValue", ...] = ()


@dataclass(frozen=True)
class FrameClock:
    """The capture time of each frame, for a recording that is played in real time."""

    start_ns: int
    fps: float
    # The number of frames that it will ever give.
    limit: float = math.inf

    def captured(self, now_ns: int) -> int:
        return int(min((now_ns - self.start_ns) * self.fps / 1e9 + 1, self.limit))

    def time_ns(self, number: int) -> int:
        return self.start_ns + math.ceil(number * 1e9 / self.fps)


class Ready(NamedTuple):
    """Playing starts."""

    backend: str
    description: str
    start_ns: int
    # The rate of the frame clock; None where frames are taken as fast as they are measured.
    fps: float | None = None
    limit: float = math.inf
    camera_fps: float | None = None


class CameraLost(NamedTuple):
    """The camera is being opened again. Ready follows once it is back."""

    fault: str


class PreviewFrame(NamedTuple):
    jpeg: bytes
    fields: Fields


class StageTimes(NamedTuple):
    stage_ns: dict[str, int]


class Idle(NamedTuple):
    """There is nothing to measure, but the worker is alive."""

    # Frames numbered below this that were not sent as Rows count as dropped.
    frames_in: int = 0


class Rows(NamedTuple):
    """The detections of consecutive frames, with their columns packed for the wire."""

    first_frame: int
    frames: int
    t_capture_ns: int
    columns: int
    packed: bytes


class RecordingOpened(NamedTuple):
    """A recording in a watched folder is about to be measured. Its frames count from 0."""

    # Within that folder.
    path: str
    # A recording saved again under the same name is another one.
    changed_ns: int


class RecordingClosed(NamedTuple):
    """That recording is finished, whether or not it could be measured."""


class Notice(NamedTuple):
    text: str
    is_error: bool = False


class Ended(NamedTuple):
    # Frames numbered below this that were not sent as Rows count as dropped.
    frames_in: int = 0
    exit_status: int = 0
    error: str | None = None
    # A signal ended it, not the source or the duration.
    interrupted: bool = False


class SendPreview(NamedTuple):
    """A live page is open, and wants another picture."""


class SaveClip(NamedTuple):
    alarm: str


class ControlValue(NamedTuple):
    """One field of a control request, and when it came."""

    name: str
    value: Any
    t_ns: int


# From a worker to the supervisor.
Report = (
    Rows
    | Message
    | PreviewFrame
    | Ready
    | CameraLost
    | StageTimes
    | Idle
    | RecordingOpened
    | RecordingClosed
    | Notice
    | Ended
)
# From the supervisor to a worker.
Request = SendPreview | SaveClip | ControlValue
_KINDS = {kind.__name__: kind for kind in get_args(Report | Request)}
_READ_BYTES = 1 << 18


class ReportWriter:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._packer = msgpack.Packer(unicode_errors="surrogateescape")
        self._lock = threading.Lock()

    def send(self, *reports: Report) -> None:
        with self._lock:
            self._connection.sendall(b"".join(self._packer.pack((type(r).__name__, r)) for r in reports))

    def requests(self) -> Iterator[Request]:
        with contextlib.suppress(ConnectionError):
            for kind, fields in map(json.loads, self._connection.makefile(encoding="utf-8")):
                yield _KINDS[kind](*fields)


def encode_request(request: Request) -> bytes:
    return json.dumps([type(request).__name__, request]).encode() + b"\n"


class ReportReader:
    """Never waits for the rest of a report, so a worker that hangs halfway cannot hang the supervisor."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.at_end = False
        connection.setblocking(False)
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._unpacker = msgpack.Unpacker(unicode_errors="surrogateescape")

    def read(self) -> Iterator[Report]:
        try:
            size = self.connection.recv_into(self._buffer)
        except BlockingIOError:
            return
        except ConnectionResetError:
            size = 0
        self.at_end = not size
        self._unpacker.feed(self._buffer[:size])
        for kind, fields in self._unpacker:
            yield _KINDS[kind](*fields)
