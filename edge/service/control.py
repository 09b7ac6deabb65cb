"""The socket on which a controller reports its valves."""

import time
from collections.abc import Sequence
from typing import Literal

import msgpack
import zmq
from pydantic import ValidationError

from edge.messages import VERSION
from edge.service.addresses import bind_endpoint
from edge.service.pipeline import Pipeline
from edge.settings import StrictModel

_MAX_REQUEST_BYTES = 4096


class _Request(StrictModel):
    v: Literal[1]
    pipeline: str | None = None
    valve_open: bool


class ControlSocket:
    def __init__(self, socket: zmq.Socket, endpoint: str, pipelines: Sequence[Pipeline]) -> None:
        self.socket, self._pipelines = socket, pipelines
        socket.linger, socket.maxmsgsize = 0, _MAX_REQUEST_BYTES
        self.endpoint = bind_endpoint(socket, "control", endpoint)

    def answer(self) -> None:
        try:
            request = self.socket.recv_multipart(zmq.NOBLOCK)[-1]
        except zmq.Again:
            # A REP socket wakes for a message that lacks the request envelope, and then discards it.
            return
        self.socket.send(msgpack.packb({"v": VERSION, "error": self._obey(request)}))

    def _obey(self, body: bytes) -> str | None:
        try:
            request = _Request.model_validate(msgpack.unpackb(body))
        except ValidationError as error:
            fault = error.errors()[0]
            return f"{fault['loc'][0] if fault['loc'] else 'request'}: {fault['msg']}"
        except ValueError:
            return "the request is not a msgpack map"
        valves = {pipeline.name: pipeline.alarms.valve for pipeline in self._pipelines}
        if request.pipeline is not None and request.pipeline not in valves:
            return f"no pipeline is named {request.pipeline!r}; there are {', '.join(valves)}"
        for name, valve in valves.items():
            if request.pipeline in (None, name):
                valve.command(request.valve_open, time.monotonic())
        return None
