"""Which files in a folder edge wrote, so that it replaces no others and measures none of them."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath

from edge.core.atomic import replacing

MANIFEST_NAME = ".edge-manifest.json"
MANIFEST_VERSION = 1
# What `edge analyze` keeps for regrouping. summary.json does not list it.
FINISHED_NAME = ".edge-measured"
# A run writes its report and summary, and closes its tables, within this time.
_FINISHING_NS = 10**9
_SUMMARY_FILES = ("report.html", "summary.json")

# By a file's path within the folder, the SHA-256 sums that it may have: old and new while it is replaced.
Checksums = dict[str, list[str]]


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def write_manifest(folder: Path, commands: dict[str, Checksums]) -> None:
    with replacing(folder / MANIFEST_NAME) as draft:
        draft.write_text(json.dumps({"v": MANIFEST_VERSION, "commands": commands}, indent=1) + "\n")


def read_manifest(folder: Path) -> dict[str, Checksums]:
    """By command. Files that only summary.json lists, as in a folder from 0.2.0, have no sums."""
    found: dict[str, Checksums] = {}
    for name in ("summary.json", MANIFEST_NAME):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            status = (folder / name).stat()
            found |= _parse(folder.absolute() / name, status.st_ino, status.st_size, status.st_ctime_ns)
    return found


@lru_cache(maxsize=16)
def _parse(path: Path, *_stamp: int) -> dict[str, Checksums]:
    content = json.loads(path.read_bytes())
    if path.name == MANIFEST_NAME:
        commands = content["commands"] if content["v"] == MANIFEST_VERSION else {}
    elif content["edge_version"] and content["task"] == "eval":
        commands = {"model eval": dict.fromkeys(_SUMMARY_FILES, ())}
    else:
        commands = {f"analyze {content['task']}": dict.fromkeys([*content["files"], FINISHED_NAME], ())}
    return {
        command: {name: list(sums) for name, sums in files.items() if _is_within(PurePath(name))}
        for command, files in commands.items()
    }


def _is_within(path: PurePath) -> bool:
    return not path.is_absolute() and ".." not in path.parts


def unedited_checksum(folder: Path, name: str, sums: list[str]) -> str | None:
    """None if the file has changed since edge wrote it. With no `sums`, its time of change decides."""
    with suppress(OSError):
        found = checksum(folder / name)
        if found in sums or (not sums and (folder / name).stat().st_mtime_ns <= _finished_ns(folder)):
            return found
    return None


def _finished_ns(folder: Path) -> int:
    """Moving a file into place sets its ctime. Editing the report or the summary leaves the other's times."""
    statuses = [(folder / name).stat() for name in _SUMMARY_FILES]
    return min(min(status.st_ctime_ns, status.st_mtime_ns + _FINISHING_NS) for status in statuses)
