"""A subscriber that checks that each frame is received or reported dropped. It decodes no columns."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgpack
import numpy as np
import zmq

from edge.messages import Fields

_HEAD_BYTES = 512
_LATENCY_BIN_NS = 100_000


def read_head(body: bytes) -> Fields:
    """The fields of a `detections` message that come before its columns."""
    unpacker = msgpack.Unpacker(read_size=_HEAD_BYTES)
    unpacker.feed(body[:_HEAD_BYTES])
    unpacker.read_map_header()
    head: Fields = {}
    while "frames" not in head:
        key = unpacker.unpack()
        head[key] = unpacker.unpack()
    return head


@dataclass
class PipelineAudit:
    """What a subscriber has seen of one pipeline. Times are Unix time, as on the wire."""

    status: Fields = field(default_factory=dict)
    frames: int = 0
    frames_in_gaps: int = 0
    frames_twice: int = 0
    next_frame: int = 0
    messages_lost: int = 0
    first_received_ns: int = 0
    last_received_ns: int = 0
    t_capture_ns: int = 0
    histograms: int = 0
    valid_histograms: int = 0
    alarms_raised: int = 0
    next_seq: Counter[bytes] = field(default_factory=Counter)
    latency_bins: Counter[int] = field(default_factory=Counter)

    def add(self, topic: bytes, fields: Fields) -> None:
        # Only a status can have been sent before the subscriber was connected.
        if topic in self.next_seq or topic != b"status":
            self.messages_lost += fields["seq"] - self.next_seq[topic]
        self.next_seq[topic] = fields["seq"] + 1
        if topic == b"detections":
            self._add_frames(fields)
        elif topic == b"status":
            self.status = fields
        elif topic == b"histogram":
            self.histograms += 1
            self.valid_histograms += fields["valid"]
        elif topic == b"alarm":
            self.alarms_raised += fields["active"] and not fields.get("update")

    def figures(self, fps: float) -> dict[str, Any]:
        if not (self.status and self.frames):
            return {}
        totals = {key: self.status[key] for key in ("frames_in", "frames_processed", "frames_dropped")}
        missing = self.frames_in_gaps + max(totals["frames_in"] - self.next_frame, 0)
        bins, counts = np.array(sorted(self.latency_bins.items())).T
        at = counts.cumsum().searchsorted(np.array([0.5, 0.99, 1]) * counts.sum())
        latency_ms = ((bins[at] + 1) * _LATENCY_BIN_NS / 1e6).tolist()
        return {
            **totals,
            "processed_pct": 100 * totals["frames_processed"] / max(totals["frames_in"], 1),
            "frames_received": self.frames,
            "frames_missing_at_subscriber": missing,
            "frames_received_twice": self.frames_twice,
            "messages_lost": self.messages_lost,
            "frames_by_subscriber_clock": round((self.last_received_ns - self.first_received_ns) * fps / 1e9),
            "every_frame_accounted_for": (
                (self.frames, missing) == (totals["frames_processed"], totals["frames_dropped"])
                and self.frames + missing == totals["frames_in"]
                and not (self.frames_twice or self.messages_lost)
            ),
            "latency_ms": dict(zip(("p50", "p99", "max"), latency_ms, strict=True)),
            **{key: self.status[key] for key in ("restarts", "camera_reopens")},
            "valid_histograms_pct": 100 * self.valid_histograms / max(self.histograms, 1),
            "alarms_raised": self.alarms_raised,
        }

    def _add_frames(self, head: Fields) -> None:
        gap = head["first_frame"] - self.next_frame
        self.frames_in_gaps += max(gap, 0)
        self.frames_twice += max(-gap, 0)
        self.frames += head["frames"]
        self.next_frame = head["first_frame"] + head["frames"]
        self.t_capture_ns, self.last_received_ns = head["t_capture_ns"], time.time_ns()
        self.first_received_ns = self.first_received_ns or self.last_received_ns
        self.latency_bins[(self.last_received_ns - self.t_capture_ns) // _LATENCY_BIN_NS] += 1


class FrameAuditor:
    def __init__(self, socket: zmq.Socket, endpoint: str) -> None:
        self.pipelines: dict[str, PipelineAudit] = defaultdict(PipelineAudit)
        self._socket = socket
        socket.linger, socket.rcvhwm, socket.rcvtimeo, socket.reconnect_ivl = 0, 0, 50, 20
        socket.subscribe(b"")
        socket.connect(endpoint)

    def receive(self) -> bool:
        """Takes one message; False if none comes within 50 ms."""
        try:
            topic = self._socket.recv()
        except zmq.Again:
            return False
        body = self._socket.recv()
        fields = read_head(body) if topic == b"detections" else msgpack.unpackb(body)
        self.pipelines[fields["pipeline"]].add(topic, fields)
        return True
