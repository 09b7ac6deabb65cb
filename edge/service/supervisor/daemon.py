"""The daemon: owns the sockets, and keeps a worker for each pipeline. It measures nothing itself."""

import contextlib
import ctypes
import gc
import logging
import math
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import zmq

from edge.config import Config, PipelineConfig
from edge.errors import EdgeError
from edge.service import cores
from edge.service.supervisor.notify import Notifier
from edge.service.supervisor.pipeline import Pipeline
from edge.service.supervisor.process_monitor import ProcessMonitor
from edge.service.supervisor.reload import Reload, Trial
from edge.service.supervisor.sinks import Sinks

log = logging.getLogger("edge")

_STATUS_PERIOD_S = 1.0
# systemd's start timeout is extended by this each second, while a pipeline is still starting.
_START_EXTENSION_S = 30.0
# A reload that takes longer is announced. It may be building a plan, so it is not given up.
_SLOW_RELOAD_S = 30.0
# glibc keeps the megabytes that were queued for a stalled subscriber, unless it is asked to give them back.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)


def run_daemon(configure: Callable[[], Config]) -> int:
    """Runs until every pipeline has ended or a signal comes, and gives the exit status.

    `configure` is called again at each SIGHUP.
    """
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(_signals())
        config = configure()
        cores.use_supervisor_cores()
        supervisor = Supervisor(config, configure, Sinks(config, stack), signals)
        stack.callback(supervisor.close)
        # Neither a scrape on its thread nor a full collection may hold up a message for long.
        sys.setswitchinterval(0.001)
        gc.freeze()
        return supervisor.run()


@contextlib.contextmanager
def _signals() -> Iterator[socket.socket]:
    """A socket that gives the number of each SIGTERM, SIGINT and SIGHUP."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(-1)


class Supervisor:
    def __init__(
        self, config: Config, configure: Callable[[], Config], sinks: Sinks, signals: socket.socket
    ) -> None:
        self._config, self._configure, self._sinks, self._signals = config, configure, sinks, signals
        self._notifier = Notifier()
        # Pipelines that a reload has removed stay here, so that their totals go on if they come back.
        self._monitors: dict[str, ProcessMonitor] = {}
        self._is_started = self._is_stopping = self._is_reload_due = self._is_reload_slow = False
        self._reload: Reload | None = None
        self._client_keys: set[bytes] = set()
        for name, pipeline in config.pipelines.items():
            self._add(name, pipeline)
        self._list_pipelines()

    def run(self) -> int:
        monitors = self._monitors.values()
        period_s = min(_STATUS_PERIOD_S, (self._notifier.watchdog_s or math.inf) / 3)
        status_due_s = report_due_s = time.monotonic()
        while self._reload or not all(monitor.done for monitor in monitors):
            now_s = time.monotonic()
            if now_s >= status_due_s:
                self._publish_status()
                _trim_heap(ctypes.c_size_t(1 << 20))
                status_due_s = max(status_due_s + _STATUS_PERIOD_S, now_s)
            if now_s >= report_due_s:
                self._report_to_systemd()
                report_due_s = max(report_due_s + period_s, now_s)
            self._serve_until(min(status_due_s, report_due_s, *(monitor.deadline_s for monitor in monitors)))
            for monitor in monitors:
                monitor.check_deadline()
            if not self._is_started:
                self._check_start()
            elif self._reload or self._is_reload_due:
                self._advance_reload()
        return (
            0
            if self._is_stopping
            else max(self._monitors[name].exit_status for name in self._config.pipelines)
        )

    def close(self) -> None:
        if not self._is_stopping:
            self._notifier.stopping()
        if self._reload:
            self._reload.close()
        for monitor in self._monitors.values():
            monitor.abandon()
        self._publish_status()

    def _add(self, name: str, config: PipelineConfig) -> None:
        pipeline = Pipeline(name, config, self._sinks.publisher, self._sinks.latencies)
        pipeline.index, pipeline.threads = len(self._monitors), cores.share(len(self._config.pipelines))
        self._monitors[name] = ProcessMonitor(pipeline, self._config.duration)

    def _list_pipelines(self) -> None:
        listed = [self._monitors[name].pipeline for name in self._config.pipelines]
        self._sinks.pipelines[:] = listed

    def _check_start(self) -> None:
        for monitor in self._monitors.values():
            # The config is at fault, and the daemon does not carry on with a part of it.
            if monitor.refusal:
                raise monitor.refusal
        if not self._is_stopping and all(monitor.is_settled for monitor in self._monitors.values()):
            self._is_started = True
            # The banner waits until now, so that a bad source or model prints only its error.
            log.info("%s", self._sinks.banner)
            self._notifier.ready()

    def _advance_reload(self) -> None:
        sinks = self._sinks
        if self._reload and self._is_reload_due:
            log.info("the unfinished reload gives way to a newer one")
            self._reload.cancel()
            self._reload = None
        try:
            if self._reload is None:
                self._is_reload_due = self._is_reload_slow = False
                self._notifier.reloading()
                config = self._configure()
                if sinks.authenticator and config.curve:
                    self._client_keys = sinks.authenticator.keys_for_reload(config.curve)
                self._reload = Reload(self._config, config, self._monitors, self._add)
            if not self._reload.advance():
                self._announce_if_slow(self._reload)
                return
        except EdgeError as error:
            sinks.health.refusal = str(error)
            sinks.notify_all(f"the new config is refused, and the old one goes on: {error}")
        else:
            self._config, sinks.health.refusal = self._reload.config, None
            self._list_pipelines()
            sinks.set_log(self._config.log)
            if sinks.authenticator:
                sinks.authenticator.admitted = self._client_keys
            log.info("the config is reloaded")
        self._reload = None
        self._notifier.ready()

    def _announce_if_slow(self, reload: Reload) -> None:
        if self._is_reload_slow or time.monotonic() < reload.started_s + _SLOW_RELOAD_S:
            return
        self._is_reload_slow = True
        self._sinks.notify_all(
            f"the new config is not in use yet: {', '.join(reload.awaited)} did not start within "
            f"{_SLOW_RELOAD_S:g} s, and may be building a TensorRT plan; another reload replaces this one",
            "warning",
        )
        # systemd holds back any further `systemctl reload` until it is told that this one is over.
        self._notifier.ready()

    def _publish_status(self) -> None:
        for name, monitor in self._monitors.items():
            pipeline = monitor.pipeline
            # One that a reload has removed gives one last status.
            if (
                name in self._config.pipelines
                or pipeline.state != pipeline.published_state
                or not monitor.done
            ):
                pipeline.publish_status()

    def _report_to_systemd(self) -> None:
        # While one pipeline works, restarting the daemon for another would do more harm than good.
        if self._is_stopping or any(monitor.makes_progress for monitor in self._monitors.values()):
            self._notifier.feed()
        if not self._is_stopping and (self._reload or not self._is_started):
            self._notifier.extend_start(_START_EXTENSION_S)
        states = [f"{pipeline.name}: {pipeline.state}" for pipeline in self._sinks.pipelines]
        refused = ["the latest config was refused"] * bool(self._sinks.health.refusal)
        awaited = [f"a reload waits for {', '.join(self._reload.awaited)}"] if self._reload else []
        self._notifier.status("; ".join(states + (awaited or refused)))

    def _serve_until(self, deadline_s: float) -> None:
        sinks = self._sinks
        processes: list[ProcessMonitor | Trial] = [
            *self._monitors.values(),
            *(self._reload.trials.values() if self._reload else ()),
        ]
        handlers: dict[Any, Callable[[], None]] = {
            each.worker.fd: each.read for each in processes if each.worker
        }
        handlers |= {each.socket: each.answer for each in (sinks.control, sinks.authenticator) if each}
        # Signals are handled last, since stopping closes what the other handlers read.
        handlers[self._signals.fileno()] = self._take_signals
        timeout_ms = math.ceil(max(deadline_s - time.monotonic(), 0) * 1000)
        readable = dict(zmq.zmq_poll([(each, zmq.POLLIN) for each in handlers], timeout_ms))
        for source, handle in handlers.items():
            if source in readable:
                handle()

    def _take_signals(self) -> None:
        if set(self._signals.recv(64)) == {signal.SIGHUP}:
            self._is_reload_due = not self._is_stopping
            return
        self._is_stopping, self._is_reload_due = True, False
        self._notifier.stopping()
        if self._reload:
            self._reload.close()
            self._reload = None
        for monitor in self._monitors.values():
            monitor.stop()
