"""Receives the daemon's messages, reads its clock, and tells it what the sprayer is doing."""

import contextlib
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from edge.core.keys import read_key_pair, read_public_key
from edge.errors import EdgeError, InputError
from edge.messages import DEFAULT_PUBLISH, VERSION, Fields
from edge.tasks import TOPICS
from edge.valves import ClockOffset

_HEARTBEAT_MS = 1000
_SILENCE_MS = 2000
_CLOCK_ROUNDS = 5
_EVENTS = {topic.name for topic in TOPICS.values() if topic.is_event}

# A pipeline and a topic, within which `seq` has no gaps.
_Stream = tuple[str, str]
_File = Path | str | None


class ReceivedMessage(NamedTuple):
    topic: str
    fields: Fields


def _load_keys(server_key: _File, key: _File) -> dict[int, bytes]:
    """The socket options for CURVE."""
    if server_key is None and key is None:
        return {}
    if server_key is None or key is None:
        raise InputError("give both the daemon's public key and the client's own secret key, or neither")
    public, secret = read_key_pair(Path(key))
    server = read_public_key(Path(server_key))
    return {zmq.CURVE_SERVERKEY: server, zmq.CURVE_PUBLICKEY: public, zmq.CURVE_SECRETKEY: secret}


def _connect(socket: zmq.Socket, endpoint: str, keys: dict[int, bytes]) -> None:
    socket.linger = 0
    socket.ipv6 = "[" in endpoint
    # Without heartbeats, a daemon that lost power would be waited for forever.
    socket.heartbeat_ivl, socket.heartbeat_timeout = _HEARTBEAT_MS, _SILENCE_MS
    socket.handshake_ivl = _SILENCE_MS
    for option, value in keys.items():
        socket.setsockopt(option, value)
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"{endpoint}: {error.strerror}; an endpoint looks like {DEFAULT_PUBLISH}") from None


class Client:
    """A subscriber that stays fresh however slowly it is read, and reconnects by itself.

    A message that has waited `max_age_s` is dropped for a newer one of its pipeline and topic, unless it
    is an event such as an alarm; `math.inf` keeps all. `missed` counts by topic what was dropped or lost.
    For a daemon with CURVE, `server_key` is its .key file and `key` is the client's .key_secret file.
    """

    def __init__(
        self,
        endpoint: str = DEFAULT_PUBLISH,
        topics: Iterable[str] = tuple(TOPICS),
        max_age_s: float = 0.2,
        *,
        server_key: _File = None,
        key: _File = None,
    ) -> None:
        keys = _load_keys(server_key, key)
        self.missed: Counter[str] = Counter()
        self._max_age_s = max_age_s
        self._waiting: dict[_Stream, deque[tuple[float, ReceivedMessage]]] = {}
        self._latest: dict[_Stream, tuple[str, int]] = {}
        self._arrived = threading.Condition()
        self._fault: EdgeError | None = None
        self._context = zmq.Context()
        socket = self._context.socket(zmq.SUB)
        socket.rcvtimeo = _HEARTBEAT_MS
        # libzmq aborts when heartbeats time out behind a full queue, as they would while the GIL is held.
        socket.rcvhwm = 0
        # After a refused handshake ZeroMQ stops reconnecting, and reports that only on a monitor socket.
        self._refusals = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        )
        for topic in topics:
            socket.subscribe(topic)
        try:
            _connect(socket, endpoint, keys)
        except InputError:
            self._context.destroy(0)
            raise
        # A thread empties the socket, since ZeroMQ's own queue keeps the oldest and drops the newest.
        self._reader = threading.Thread(target=self._read, args=(socket, endpoint), daemon=True)
        self._reader.start()

    def receive(self, timeout_s: float | None = None) -> ReceivedMessage | None:
        """The next message, or None if none comes in time."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._fault or any(self._waiting.values()), timeout_s)
            if self._fault:
                raise self._fault
            queue = min(filter(None, self._waiting.values()), key=lambda queue: queue[0][0], default=None)
            if queue is None:
                return None
            _, message = queue.popleft()
        self._count_gap(message)
        return message

    def __iter__(self) -> Iterator[ReceivedMessage]:
        while message := self.receive():
            yield message

    def close(self) -> None:
        self._context.term()
        self._reader.join()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _count_gap(self, message: ReceivedMessage) -> None:
        topic, fields = message
        stream = (fields["pipeline"], topic)
        run_id, seq = self._latest.get(stream, (None, 0))
        if run_id == fields["run_id"]:
            self.missed[topic] += fields["seq"] - seq - 1
        self._latest[stream] = (fields["run_id"], fields["seq"])

    def _read(self, socket: zmq.Socket, endpoint: str) -> None:
        fault = EdgeError("the client is closed")
        try:
            while True:
                try:
                    topic, body = socket.recv_multipart()
                except zmq.Again:
                    self._check_refusal(socket, endpoint)
                    continue
                fields = msgpack.unpackb(body)
                if fields["v"] != VERSION:
                    raise ValueError
                self._queue(ReceivedMessage(topic.decode(), fields))
        except zmq.ContextTerminated:
            pass
        except InputError as error:
            fault = error
        except (ValueError, KeyError, TypeError):
            fault = InputError(f"{endpoint} does not send edge messages of version {VERSION}")
        socket.close()
        self._refusals.close(0)
        with self._arrived:
            self._fault = fault
            self._arrived.notify_all()

    def _check_refusal(self, socket: zmq.Socket, endpoint: str) -> None:
        if not self._refusals.poll(0):
            return
        if recv_monitor_message(self._refusals)["event"] == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise InputError(f"{endpoint} refused this key: it is not among the daemon's curve.clients")
        # Only one of the two uses CURVE. The daemon may yet be restarted with another config.
        with contextlib.suppress(zmq.ZMQError):
            socket.disconnect(endpoint)
        socket.connect(endpoint)

    def _queue(self, message: ReceivedMessage) -> None:
        now = time.monotonic()
        max_age_s = math.inf if message.topic in _EVENTS else self._max_age_s
        with self._arrived:
            queue = self._waiting.setdefault((message.fields["pipeline"], message.topic), deque())
            while queue and now - queue[0][0] > max_age_s:
                queue.popleft()
            queue.append((now, message))
            self._arrived.notify()


class Control:
    """A connection to the daemon's control socket. Use it from one thread."""

    def __init__(
        self, endpoint: str, timeout_s: float = 1.0, *, server_key: _File = None, key: _File = None
    ) -> None:
        keys = _load_keys(server_key, key)
        self._endpoint = endpoint
        self._socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
        for option in (zmq.RCVTIMEO, zmq.SNDTIMEO):
            self._socket.setsockopt(option, round(timeout_s * 1000))
        # A request that timed out neither blocks the next nor is delivered late to a restarted daemon.
        for option in (zmq.REQ_RELAXED, zmq.REQ_CORRELATE, zmq.IMMEDIATE):
            self._socket.setsockopt(option, 1)
        _connect(self._socket, endpoint, keys)

    def report(
        self,
        pipeline: str | None = None,
        *,
        valve_open: bool | None = None,
        valves: Iterable[bool] | None = None,
        duty: float | None = None,
        pwm_hz: float | None = None,
        pressure_bar: float | None = None,
        speed_m_s: float | None = None,
        latitude_deg: float | None = None,
        longitude_deg: float | None = None,
        heading_deg: float | None = None,
        simulated_fault: str | None = None,
    ) -> None:
        """Say any of these in one request, for one pipeline or for all. Each stands until the next."""
        numbers = {
            "duty": duty,
            "pwm_hz": pwm_hz,
            "pressure_bar": pressure_bar,
            "speed_m_s": speed_m_s,
            "latitude_deg": latitude_deg,
            "longitude_deg": longitude_deg,
            "heading_deg": heading_deg,
        }
        # numpy's scalars cannot be packed.
        request: Fields = {name: float(value) for name, value in numbers.items() if value is not None}
        if valve_open is not None:
            request["valve_open"] = bool(valve_open)
        if valves is not None:
            request["valves"] = list(map(bool, valves))
        if simulated_fault is not None:
            request["simulated_fault"] = simulated_fault
        self._ask(pipeline=pipeline, **request)

    def set_valve(self, is_open: bool, pipeline: str | None = None) -> None:
        """Say whether the valve is commanded open, for one pipeline or for all."""
        self.report(pipeline, valve_open=bool(is_open))

    def set_speed(self, speed_m_s: float, pipeline: str | None = None) -> None:
        """Say how fast the machine moves, negative in reverse. It is believed for half a second."""
        self.report(pipeline, speed_m_s=speed_m_s)

    def clock_offset(self) -> ClockOffset:
        """The clock of `targets` deadlines against `time.monotonic_ns()`, by the quickest round trip."""
        offsets = []
        for _ in range(_CLOCK_ROUNDS):
            sent_ns = time.monotonic_ns()
            answer = self._ask()
            now_ns = time.monotonic_ns()
            error_ns = (now_ns - sent_ns + 1) // 2
            offsets.append(
                ClockOffset(answer["run_id"], answer["t_ns"] - now_ns + error_ns, error_ns, now_ns)
            )
        return min(offsets, key=lambda offset: offset.error_ns)

    def _ask(self, **request: object) -> Fields:
        try:
            self._socket.send(msgpack.packb({"v": VERSION, **request}))
            answer = msgpack.unpackb(self._socket.recv())
        except zmq.Again:
            raise EdgeError(f"{self._endpoint}: the daemon did not answer") from None
        if answer["error"]:
            raise InputError(answer["error"])
        return answer

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Control":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
