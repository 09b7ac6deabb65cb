"""The socket on which a controller reports what the sprayer is doing, and reads the daemon's clock."""

import time
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgpack
import zmq
from pydantic import Field, ValidationError, model_validator

from edge.core.settings import combined
from edge.messages import VERSION, Fields
from edge.service.supervisor.pipeline import Pipeline
from edge.service.supervisor.publisher import Publisher
from edge.service.supervisor.sockets import bind_endpoint
from edge.tasks import TASKS

_MAX_REQUEST_BYTES = 4096


_TaskFields = combined("_TaskFields", (spec.control.load() for spec in TASKS.values() if spec.control))


class _Request(_TaskFields):  # type: ignore[valid-type, misc]
    v: Literal[1]
    pipeline: str | None = None
    valve_open: bool | None = None
    valves: Annotated[list[bool], Field(min_length=1, max_length=256)] | None = None
    duty: Annotated[float, Field(strict=True, ge=0, le=1)] | None = None
    pwm_hz: Annotated[float, Field(strict=True, gt=0, le=1000)] | None = None
    pressure_bar: Annotated[float, Field(strict=True, ge=0, le=200)] | None = None
    latitude_deg: Annotated[float, Field(strict=True, ge=-90, le=90)] | None = None
    longitude_deg: Annotated[float, Field(strict=True, ge=-180, le=180)] | None = None
    heading_deg: Annotated[float, Field(strict=True, ge=0, le=360)] | None = None

    @model_validator(mode="after")
    def _whole_position(self) -> "_Request":
        if (self.latitude_deg is None) != (self.longitude_deg is None):
            raise ValueError("give latitude_deg and longitude_deg together")
        return self


class ControlReport(NamedTuple):
    """An accepted request that has more to say than to ask for the clock."""

    # On the monotonic clock.
    t_ns: int
    # None for all.
    pipeline: str | None
    # Only those that were given.
    fields: Fields


class ControlSocket:
    def __init__(
        self, socket: zmq.Socket, endpoint: str, pipelines: Sequence[Pipeline], publisher: Publisher
    ) -> None:
        self.socket, self._pipelines, self._publisher = socket, pipelines, publisher
        # Each is called in the supervisor's loop, after the pipelines have taken the report.
        self.listeners: list[Callable[[ControlReport], None]] = []
        socket.linger, socket.maxmsgsize = 0, _MAX_REQUEST_BYTES
        self.endpoint = bind_endpoint(socket, "control", endpoint)

    def answer(self) -> None:
        try:
            request = self.socket.recv_multipart(zmq.NOBLOCK)[-1]
        except zmq.Again:
            # A REP socket wakes for a message that lacks the request envelope, and then discards it.
            return
        t_ns = time.monotonic_ns()
        clock = {"run_id": self._publisher.run_id, "t_ns": t_ns + self._publisher.epoch_ns}
        self.socket.send(msgpack.packb({"v": VERSION, "error": self._apply(request, t_ns), **clock}))

    def _apply(self, body: bytes, t_ns: int) -> str | None:
        try:
            request = _Request.model_validate(msgpack.unpackb(body))
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            return f"{fault['loc'][0] if fault['loc'] else 'request'}: {cause}"
        except ValueError:
            return "the request is not a msgpack map"
        names = [pipeline.name for pipeline in self._pipelines]
        if request.pipeline is not None and request.pipeline not in names:
            return f"no pipeline is named {request.pipeline!r}; there are {', '.join(names)}"
        if fields := request.model_dump(exclude={"v", "pipeline"}, exclude_none=True):
            for pipeline in self._pipelines:
                if request.pipeline in (None, pipeline.name):
                    pipeline.control(fields, t_ns)
            for listener in self.listeners:
                listener(ControlReport(t_ns, request.pipeline, fields))
        return None
