"""Finds the file that a user's name for it means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from edge.errors import one_line
from edge.sources.files.discovery import HEADER_SUFFIXES

_Parts = tuple[str, ...]


def absolute(path: Path) -> Path:
    """Links are not followed, so that the name stays the one that the user knows."""
    return Path(os.path.normpath(path.absolute()))


def _parts(name: str) -> _Parts:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFKC", name).casefold())
    return tuple(one_line(part) for part in parts if part.strip("."))


def last_part(name: str) -> str:
    """As it is compared; empty for a name such as `.` or `/`."""
    return "".join(_parts(name)[-1:])


class Names:
    """People type any case, Windows hides suffixes, and a sheet may hold the paths of another machine."""

    def __init__(self, paths: Iterable[Path]) -> None:
        # By the last parts of the path: with its suffix, and without.
        self._whole: dict[_Parts, set[Path]] = defaultdict(set)
        self._stems: dict[_Parts, set[Path]] = defaultdict(set)
        self._folders: set[str] = set()
        for path in paths:
            whole, stem = _parts(str(path)), _parts(str(path.parent / path.stem))
            self._folders.update(whole[:-1])
            for start in range(len(whole)):
                self._whole[whole[start:]].add(path)
                self._stems[stem[start:]].add(path)

    def exact(self, name: str, folders: Sequence[Path] = ()) -> set[Path]:
        """Those that end with the whole name. Where several do, its place in one of `folders` decides."""
        found = self._ending(_parts(name))
        return (len(found) > 1 and found & {absolute(folder / name) for folder in folders}) or found

    def moved(self, name: str) -> set[Path]:
        """Those that end with some of the name, unless the folder that differs is one of theirs."""
        parts = _parts(name)
        for start in range(1, len(parts)):
            if parts[start - 1] in self._folders and start == len(parts) - 1:
                break
            if found := self._ending(parts[start:]):
                return found
        return set()

    def _ending(self, parts: _Parts) -> set[Path]:
        # A camera's header stands for the pixels beside it.
        if parts and parts not in self._whole and (header := Path(parts[-1])).suffix in HEADER_SUFFIXES:
            parts = (*parts[:-1], header.stem)
        found = self._whole.get(parts, set()) | self._stems.get(parts, set())
        # run1 means run1/run1.cine rather than its folder.
        return found - {folder for path in found for folder in path.parents} if len(found) > 1 else found
