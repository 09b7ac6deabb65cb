"""Serves the live page, /metrics and /healthz. Nothing can be changed through it."""

import json
import math
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from edge.core.addresses import join_address, split_address
from edge.errors import InputError
from edge.service.supervisor.live_page import describe
from edge.service.supervisor.metrics import Health
from edge.service.supervisor.pipeline import Pipeline

# The browser itself then refuses anything from elsewhere.
_POLICY = "default-src 'self'; img-src data:"
# By path: the file beside this one, and its type.
_FILES = {
    "/": ("live_page.html", "text/html"),
    "/live_page.css": ("live_page.css", "text/css"),
    "/live_page.js": ("live_page.js", "text/javascript"),
    "/live_drawing.js": ("live_drawing.js", "text/javascript"),
}
# An open page asks at least this often, even from a hidden tab.
_MAX_PAGE_PERIOD_S = 2.0


class WebServer(socketserver.ThreadingTCPServer):
    """Not an HTTPServer, whose bind looks up the host's name: slow where no name server answers."""

    allow_reuse_address = daemon_threads = True

    def __init__(
        self, address: str, registry: CollectorRegistry, pipelines: Sequence[Pipeline], health: Health
    ) -> None:
        self.registry, self.pipelines, self.health = registry, pipelines, health
        self.page_asked_s = -math.inf
        host, port = split_address("http", address)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(f"http {address}: {error.strerror}") from None
        self.address = join_address(host, self.server_address[1])
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        """An open page is first given time to learn how the pipelines ended."""
        was_stopped = any(pipeline.state == "stopped" for pipeline in self.pipelines)
        if not was_stopped and time.monotonic() < self.page_asked_s + _MAX_PAGE_PERIOD_S:
            time.sleep(_MAX_PAGE_PERIOD_S)
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: WebServer
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        pipelines = list(self.server.pipelines)
        if path in _FILES:
            name, content_type = _FILES[path]
            body = resources.files("edge.service.supervisor").joinpath(name).read_bytes()
            self._reply(HTTPStatus.OK, f"{content_type}; charset=utf-8", body)
        elif path == "/live.json":
            self.server.page_asked_s = time.monotonic()
            described = [describe(pipeline, with_pictures=query != "no_pictures") for pipeline in pipelines]
            body = json.dumps({"pipelines": described, "refusal": self.server.health.refusal}).encode()
            self._reply(HTTPStatus.OK, "application/json", body)
        elif path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._reply(HTTPStatus.OK, content_type, encode(self.server.registry))
        elif path == "/healthz":
            states = {pipeline.name: pipeline.state for pipeline in pipelines}
            healthy = set(states.values()) <= {"running", "finished"}
            body = json.dumps({"healthy": healthy, "pipelines": states}).encode()
            self._reply(
                HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE, "application/json", body
            )
        else:
            self._reply(HTTPStatus.NOT_FOUND, "text/plain", b"There are /, /metrics and /healthz.\n")

    def _reply(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every scrape would bury the daemon's own."""
