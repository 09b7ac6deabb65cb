"""The daemon's sockets and its log, opened as the config says."""

import contextlib
import logging

import zmq

from edge.config import Config, LogConfig
from edge.messages import Fields
from edge.records.log import RecordLog
from edge.records.recorder import Recorder
from edge.service.supervisor.control import ControlReport, ControlSocket
from edge.service.supervisor.curve import ZapAuthenticator
from edge.service.supervisor.latencies import Latencies
from edge.service.supervisor.metrics import Health, build_registry
from edge.service.supervisor.pipeline import Pipeline
from edge.service.supervisor.publisher import Publisher
from edge.service.supervisor.web import WebServer

log = logging.getLogger("edge")


class Sinks:
    def __init__(self, config: Config, stack: contextlib.ExitStack) -> None:
        # The pipelines of the current config. Other threads read the list, so it is changed in one step.
        self.pipelines: list[Pipeline] = []
        self.latencies, self.health = Latencies(), Health()
        context = zmq.Context()
        stack.callback(context.term)
        self.authenticator = None
        if config.curve:
            self.authenticator = ZapAuthenticator(stack.enter_context(context.socket(zmq.REP)), config.curve)

        def open_socket(kind: int) -> zmq.Socket:
            socket = stack.enter_context(context.socket(kind))
            return self.authenticator.secure(socket) if self.authenticator else socket

        self.publisher = Publisher(open_socket(zmq.PUB), config.publish)
        registry = build_registry(self.pipelines, self.latencies, self.health)
        web = WebServer(config.http, registry, self.pipelines, self.health)
        stack.callback(web.close)
        self.banner = f"publishing on {self.publisher.endpoint}{' with CURVE' * bool(config.curve)}"
        self.banner += f", live page at http://{web.address}/, metrics at http://{web.address}/metrics"
        self.control = None
        if config.control:
            self.control = ControlSocket(open_socket(zmq.REP), config.control, self.pipelines, self.publisher)
            self.control.listeners.append(self._record_report)
            self.banner += f", control on {self.control.endpoint}"
        self._log_config: LogConfig | None = None
        stack.callback(self.set_log, None)
        self.set_log(config.log)

    def set_log(self, config: LogConfig | None) -> None:
        if config == self._log_config:
            return
        if self.publisher.records:
            self.publisher.records.close()
        records = RecordLog(config.folder, round(config.max_mb * 1e6), self.notify_all) if config else None
        self._log_config = config
        self.publisher.records = self.health.records = records
        # The same recorder goes on into another folder, so that no opening is lost between the two.
        recorder = self.publisher.recorder or Recorder(self.pipelines, self._append, self.publisher.epoch_ns)
        self.publisher.recorder = recorder if records and self.control else None

    def _append(self, topic: str, record: Fields) -> None:
        if self.publisher.records:
            self.publisher.records.append(topic, record)

    def _record_report(self, report: ControlReport) -> None:
        if self.publisher.recorder:
            self.publisher.recorder.add_report(*report)

    def notify_all(self, text: str, level: str = "error") -> None:
        """A notice of the daemon as a whole goes into every pipeline's status. Any thread may call it."""
        log.warning("%s: %s", level, text)
        for pipeline in list(self.pipelines):
            pipeline.notices.append(text)
