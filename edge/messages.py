"""What goes over the wire: two ZeroMQ frames, the topic and then a msgpack map."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack

VERSION = 1
TOPICS = ("detections", "histogram", "status", "alarm", "targets", "card", "wetting")
DEFAULT_PUBLISH = "tcp://127.0.0.1:5556"
DEFAULT_HTTP = "127.0.0.1:9108"

Fields = dict[str, Any]


class Message(NamedTuple):
    """A task's own topic: plain values for the wire, and the monotonic time of its oldest frame."""

    topic: str
    t_capture_ns: int
    fields: Fields


def encode(fields: Mapping[str, Any], packed_entries: bytes = b"", packed_count: int = 0) -> bytes:
    """One map, of `fields` and of further keys and values that are packed already."""
    # A file's name need not be valid UTF-8.
    packer = msgpack.Packer(autoreset=False, unicode_errors="replace")
    packer.pack_map_header(len(fields) + packed_count)
    for key, value in fields.items():
        packer.pack(key)
        packer.pack(value)
    return packer.bytes() + packed_entries
