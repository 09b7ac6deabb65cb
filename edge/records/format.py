"""A log is a folder of numbered files, each a run of records that can be found and checked one by one."""

import struct
import zlib
from pathlib import Path

VERSION = 1
MARKER = b"\x89EDG"
# The marker, the CRC-32 of all that follows it in the record, the version, and the body's length.
HEADER = struct.Struct("<4sIHI")
CHECKED_FROM = 8
MAX_BODY_BYTES = 1 << 20
MAX_FILE_BYTES = 8 << 20
SUFFIX = ".edgelog"


def frame(packed: bytes) -> bytes:
    """The record for the msgpack array [topic, message]."""
    body = zlib.compress(packed)
    checked = HEADER.pack(MARKER, 0, VERSION, len(body))[CHECKED_FROM:] + body
    return MARKER + zlib.crc32(checked).to_bytes(4, "little") + checked


def log_files(folder: Path) -> list[Path]:
    """Oldest first. They are numbered, not dated, as a sprayer's clock may be wrong until it has a fix."""
    found = (path for path in folder.iterdir() if path.suffix.lower() == SUFFIX and path.stem.isdecimal())
    return sorted(found, key=lambda path: int(path.stem))
