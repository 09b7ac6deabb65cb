"""Checks what a config asks of the machine: ports, keys and folders."""

import http.client
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import zmq
from prometheus_client import CollectorRegistry

from edge.config import Config, CurveConfig
from edge.core.addresses import reachable_address
from edge.core.finding import Finding, attempt
from edge.core.keys import read_key_pair, read_public_key
from edge.doctor.pipelines import PipelineCheck
from edge.errors import EdgeError
from edge.service.supervisor.metrics import Health
from edge.service.supervisor.sockets import bind_endpoint
from edge.service.supervisor.web import WebServer

_PORT_REMEDY = "stop what holds it (`ss -ltnp` shows which), or give another address in the config"
_MAX_HEALTH_BYTES = 1 << 20


def check_config(config: Config) -> Iterator[Finding]:
    web = attempt("http", partial(_bind_http, config.http), _PORT_REMEDY)
    states = running_states(config.http) if "already in use" in web.text else None
    # Another config's daemon on this port is in the way like any other program.
    is_running = states is not None and set(states) == set(config.pipelines)
    if states is not None and is_running:
        yield Finding("note", "daemon", f"it is running at {config.http}, and keeps its ports and cameras")
        yield from map(_judge_state, states.items())
    else:
        yield web
        yield from _bind_endpoints(config)
    if config.curve:
        yield attempt("curve", partial(_read_keys, config.curve), "make keys with `edge keys`")
    if config.log:
        yield _check_folder("log", config.log.folder, config.log.max_mb)
    for name, pipeline in config.pipelines.items():
        yield from PipelineCheck(name, pipeline).findings(is_running)
        if pipeline.clips:
            yield _check_folder(f"{name}: clips", pipeline.clips.folder, pipeline.clips.max_mb)


def _bind_http(address: str) -> str:
    WebServer(address, CollectorRegistry(), [], Health()).close()
    return f"{address} is free"


def _bind_endpoints(config: Config) -> list[Finding]:
    def bind(socket: zmq.Socket, key: str, endpoint: str) -> str:
        bind_endpoint(socket, key, endpoint)
        if endpoint.startswith("ipc://"):
            # The socket file would belong to this user, and the service could not replace it.
            Path(endpoint.removeprefix("ipc://")).unlink(missing_ok=True)
        return f"{endpoint} is free"

    # One socket holds both at once, so that the two cannot be given the same port.
    with zmq.Context() as context, context.socket(zmq.PUB) as socket:
        socket.linger = 0
        return [
            attempt(key, partial(bind, socket, key, endpoint), _PORT_REMEDY)
            for key, endpoint in (("publish", config.publish), ("control", config.control))
            if endpoint
        ]


def running_states(address: str) -> dict[str, str] | None:
    """The pipelines of the daemon that holds this port of this machine, if it is one."""
    host, port = reachable_address("http", address)
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=2)) as connection:
            connection.request("GET", "/healthz")
            return dict(json.loads(connection.getresponse().read(_MAX_HEALTH_BYTES))["pipelines"])
    except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError):
        return None


def _judge_state(entry: tuple[str, str]) -> Finding:
    name, state = entry
    if state in ("running", "finished"):
        return Finding("ok", f"{name}: state", state)
    remedy = "see why with `journalctl -u edge`, or stop the daemon and run this again"
    return Finding("note" if state == "starting" else "fault", f"{name}: state", state, remedy)


def _read_keys(curve: CurveConfig) -> str:
    read_key_pair(curve.key)
    return f"its key and {len({read_public_key(path) for path in curve.clients})} of clients can be read"


def _check_folder(subject: str, folder: Path, max_mb: float) -> Finding:
    """The folder is not created: it would belong to this user, and the service could not write in it."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))

    def write() -> str:
        try:
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
                file.write(b"\0")
        except OSError as error:
            raise EdgeError(f"cannot write in {nearest}: {error.strerror}") from None
        return f"{folder} can be written"

    finding = attempt(subject, write, f"make {folder} a folder of the daemon's user, on a disk with room")
    if finding.level == "ok" and (free_mb := shutil.disk_usage(nearest).free / 1e6) < max_mb:
        text = f"{folder} has {free_mb:.0f} MB free, and max_mb is {max_mb:g}"
        return Finding("note", subject, text, "make room, or lower max_mb")
    return finding
