"""What `edge.analyze` returns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from edge.core.frames import Array
from edge.errors import EdgeError
from edge.offline.piece import stamp
from edge.reporting.table import ColumnKinds, parse_table

Columns = dict[str, Array]


class Tables(Mapping[str, Columns]):
    """Each CSV file by its name without the suffix. It is parsed when it is first used."""

    def __init__(
        self, folder: Path, kinds: Mapping[str, ColumnKinds], detections: str, is_temporary: bool
    ) -> None:
        """The task's table of `detections` goes by that name too."""
        self._folder, self._kinds = folder.absolute(), kinds
        self._files = {"detections": detections} if detections in kinds else {}
        self._files |= {Path(name).stem: name for name in kinds}
        self._stamps = {name: stamp(folder / name) for name in kinds}
        self._contents = {name: (folder / name).read_bytes() for name in kinds if is_temporary}
        self._parsed: dict[str, Columns] = {}

    def __getitem__(self, key: str) -> Columns:
        name = self._files[key]
        if name not in self._parsed:
            self._parsed[name] = parse_table(self._read(name), self._kinds[name])
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def _read(self, name: str) -> bytes:
        if name in self._contents:
            return self._contents.pop(name)
        if stamp(self._folder / name) != self._stamps[name]:
            raise EdgeError(f"{self._folder / name}: it has been changed or removed since this analysis")
        return (self._folder / name).read_bytes()


class Analysis(dict[str, Any]):
    """The content of summary.json, and `tables`: for each table, a numpy array for each column."""

    tables: Tables
