"""The daemon: owns the sockets, and keeps a process for each pipeline. It measures nothing itself."""

import contextlib
import gc
import logging
import math
import signal
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any

import zmq

from edge.config import Config
from edge.service.control import ControlSocket
from edge.service.keeper import Keeper
from edge.service.metrics import Latencies, build_registry
from edge.service.pipeline import Pipeline
from edge.service.publisher import Publisher
from edge.service.web import WebServer

log = logging.getLogger("edge")

_STATUS_PERIOD_S = 1.0


def run_daemon(config: Config) -> int:
    """Runs until every pipeline has ended or a signal comes, and gives the exit status."""
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(_stop_signals())
        context = zmq.Context()
        stack.callback(context.term)
        publisher = Publisher(stack.enter_context(context.socket(zmq.PUB)), config.publish)
        latencies = Latencies()
        pipelines = [Pipeline(name, each, publisher, latencies) for name, each in config.pipelines.items()]
        web = WebServer(config.http, build_registry(pipelines, latencies), pipelines)
        stack.callback(web.close)
        banner = f"publishing on {publisher.endpoint}, metrics at http://{web.address}/metrics"
        control = None
        if config.control:
            valves = {pipeline.name: pipeline.alarms.valve for pipeline in pipelines}
            control = ControlSocket(stack.enter_context(context.socket(zmq.REP)), config.control, valves)
            banner += f", control on {control.endpoint}"
        supervisor = Supervisor([Keeper(each, config.duration) for each in pipelines], signals, control)
        stack.callback(supervisor.close)
        # Neither a scrape on its thread nor a full collection may hold up a message for long.
        sys.setswitchinterval(0.001)
        gc.freeze()
        return supervisor.run(banner)


@contextlib.contextmanager
def _stop_signals() -> Iterator[socket.socket]:
    """A socket that becomes readable on SIGTERM or SIGINT."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(-1)


class Supervisor:
    def __init__(self, keepers: list[Keeper], signals: socket.socket, control: ControlSocket | None) -> None:
        self._keepers, self._signals, self._control = keepers, signals, control
        self._stopping = False

    def run(self, banner: str | None) -> int:
        status_due_s = time.monotonic()
        while not all(keeper.done for keeper in self._keepers):
            if time.monotonic() >= status_due_s:
                self._publish_status()
                status_due_s = max(status_due_s + _STATUS_PERIOD_S, time.monotonic())
            self._serve_until(min(status_due_s, *(keeper.deadline_s for keeper in self._keepers)))
            for keeper in self._keepers:
                keeper.check_deadline()
            # Not before, so that a bad source or model gives its one line and nothing else.
            if banner and all(keeper.pipeline.ready for keeper in self._keepers):
                log.info("%s", banner)
                banner = None
        return 0 if self._stopping else max(keeper.exit_status for keeper in self._keepers)

    def close(self) -> None:
        for keeper in self._keepers:
            keeper.abandon()
        self._publish_status()

    def _publish_status(self) -> None:
        for keeper in self._keepers:
            keeper.pipeline.publish_status()

    def _serve_until(self, deadline_s: float) -> None:
        children = {keeper.child.fd: keeper for keeper in self._keepers if keeper.child}
        watched: list[Any] = [self._signals.fileno(), *children]
        watched += [self._control.socket] if self._control else []
        timeout_ms = math.ceil(max(deadline_s - time.monotonic(), 0) * 1000)
        readable = dict(zmq.zmq_poll([(each, zmq.POLLIN) for each in watched], timeout_ms))
        if self._signals.fileno() in readable:
            self._signals.recv(64)
            self._stopping = True
            for keeper in self._keepers:
                keeper.stop()
        for fd, keeper in children.items():
            if fd in readable:
                keeper.read()
        if self._control and self._control.socket in readable:
            self._control.answer()
