"""The one owner of the PUB socket."""

import time
import uuid
from collections import Counter
from collections.abc import Mapping
from typing import Any

import zmq

from edge import messages
from edge.messages import Envelope, Origin
from edge.records.log import RecordLog
from edge.records.recorder import Recorder
from edge.service.supervisor.sockets import bind_endpoint
from edge.tasks import TOPICS

# Long enough to hand over the last status, and short enough that a stalled subscriber cannot hold up exit.
_LINGER_MS = 1000
_LOGGED = {topic.name for topic in TOPICS.values() if topic.is_logged}


class Publisher:
    def __init__(self, socket: zmq.Socket, endpoint: str) -> None:
        self._socket = socket
        socket.linger = _LINGER_MS
        self.endpoint = bind_endpoint(socket, "publish", endpoint)
        self.records: RecordLog | None = None
        self.recorder: Recorder | None = None
        self.run_id = str(uuid.uuid4())
        # Monotonic time plus this is the clock of deadlines: Unix time that ignores later clock steps.
        self.epoch_ns = time.time_ns() - time.monotonic_ns()
        self._sent: Counter[tuple[str, str]] = Counter()

    def send(
        self,
        topic: str,
        pipeline: str,
        origin: Origin,
        t_capture_ns: int,
        fields: Mapping[str, Any],
        packed_entries: bytes = b"",
        packed_count: int = 0,
    ) -> None:
        """`t_capture_ns` is monotonic. It is converted by its age, so clock steps change no latency."""
        age_ns = time.monotonic_ns() - t_capture_ns
        now_ns = time.time_ns()
        envelope: Envelope = {
            "v": messages.VERSION,
            "pipeline": pipeline,
            "origin": origin,
            "run_id": self.run_id,
            "seq": self._sent[pipeline, topic],
            "t_capture_ns": now_ns - age_ns,
            "t_publish_ns": now_ns,
        }
        self._sent[pipeline, topic] += 1
        message = {**envelope, **fields}
        body = messages.encode(message, packed_entries, packed_count)
        self._socket.send(topic.encode(), zmq.SNDMORE)
        self._socket.send(body)
        if self.records and topic in _LOGGED:
            self.records.append(topic, message)
        if self.recorder:
            self.recorder.add_message(topic, message)
