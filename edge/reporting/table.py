"""A CSV file, written a batch of columns at a time and read back as columns."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from edge._native.output.table import format_rows
from edge.core.frames import Array
from edge.core.packing import pack
from edge.errors import InputError

DEFAULT_DECIMALS = 3
DECIMALS = {
    **dict.fromkeys(["x_px", "y_px", "x1", "y1", "x2", "y2", "diameter_um"], 2),
    "speed_m_s": 4,
    "t_s": 7,
    **dict.fromkeys(["litres", "standing_litres", "assumed_litres"], 6),
    **dict.fromkeys(["latitude_deg", "longitude_deg"], 8),
    "direction_deg": 1,
    **dict.fromkeys(["flux_weight", "spatial_weight", "volume_fraction", "number_fraction"], 6),
    **dict.fromkeys(["cumulative_volume_fraction", "flow_ml_min"], 6),
}


# By column name, numpy's letter for its kind: "i", "u", "b", "f", or "S" for text.
ColumnKinds = dict[str, str]
# Stands for an empty cell while parsing. It reads as NaN, and no text cell starts with a plus.
_EMPTY = "+nan"


def _looks_like_formula(text: str) -> bool:
    """A spreadsheet runs a cell that starts like this, quoted or not."""
    return text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))


@lru_cache(maxsize=1024)
def _cell(text: str) -> bytes:
    if _looks_like_formula(text):
        text = "'" + text
    if any(mark in text for mark in ',;"\t\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


def text_column(texts: Iterable[str], index: Array) -> Array:
    """The cells `texts[index]`, made safe once for each text rather than once for each row."""
    return np.array([_cell(text) for text in texts], "S").take(index)


def _value_cell(value: Any) -> bytes:
    if isinstance(value, str):
        return _cell(value)
    if isinstance(value, float):
        return b"%.6g" % value if abs(value) < 1000 else b"%.15g" % round(value, DEFAULT_DECIMALS)
    return b"" if value is None else format(value, "f" if isinstance(value, Decimal) else "d").encode()


def _kind_of(values: list[Any]) -> str:
    kinds = set(map(type, values))
    if str in kinds:
        return "S"
    return "b" if kinds == {bool} else "i" if kinds - {type(None)} in ({int}, {bool}) else "f"


class Table:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self.kinds: ColumnKinds = {}

    def write(self, columns: Mapping[str, Array]) -> None:
        """Text columns come from `text_column`. The first call, even with no rows, gives the header."""
        if not self.size_bytes:
            self.kinds = {name: column.dtype.kind for name, column in columns.items()}
            self._file.write(b",".join(map(_cell, columns)) + b"\n")
        decimals = [DECIMALS.get(name, DEFAULT_DECIMALS) for name in columns]
        self._file.write(format_rows(list(columns.values()), decimals))

    def write_rows(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Plain values. Numbers keep six significant digits, since fixed decimals would round mol/L to 0."""
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        self.write({name: np.array(list(map(_value_cell, each))) for name, each in columns.items()})
        self.kinds = {name: _kind_of(each) for name, each in columns.items()}

    def append(self, other: Path, kinds: ColumnKinds, start: int = 0, stop: int = sys.maxsize) -> None:
        """Takes the rows of another table with the same columns, or those between two of its bytes."""
        if self.size_bytes and kinds and list(kinds) != list(self.kinds):
            raise InputError("its settings give other columns than the others have; measure it apart")
        self.kinds = kinds or self.kinds
        with other.open("rb") as file:
            header = file.readline()
            self._file.write(b"" if self.size_bytes else header)
            file.seek(max(start, len(header)))
            while block := file.read(min(max(stop - file.tell(), 0), 1 << 20)):
                self._file.write(block)

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def cut_back_to(self, size_bytes: int) -> None:
        self._file.seek(size_bytes)
        self._file.truncate()

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


class Spool(Table):
    """Keeps each batch of columns as it is, for rows whose numbering depends on the pieces before."""

    def write(self, columns: Mapping[str, Array]) -> None:
        self._file.write(pack(dict(columns)))


def parse_table(content: bytes, kinds: ColumnKinds) -> dict[str, Array]:
    """The columns of a file that a Table wrote. An empty cell is NaN, or -1 in a column of whole numbers."""
    parts, empty = (b"\n" + content.partition(b"\n")[2]).split(b'"'), _EMPTY.encode()
    parts[::2] = [part.replace(b"\n,", b"\n%s," % empty) for part in parts[::2]]
    # Every other part is outside the quotes. Twice, since neighbouring empty cells share a comma.
    for _ in range(2):
        parts[::2] = [
            part.replace(b",,", b",%s," % empty).replace(b",\n", b",%s\n" % empty) for part in parts[::2]
        ]
    dtype = [(name, object if kind == "S" else float) for name, kind in kinds.items()]
    rows = np.empty(0, dtype)
    if body := b'"'.join(parts)[1:]:
        rows = np.loadtxt(BytesIO(body), dtype, None, ",", quotechar='"', encoding="utf-8", ndmin=1)
    return {name: _parsed_column(rows[name], kind) for name, kind in kinds.items()}


def _parsed_column(cells: Array, kind: str) -> Array:
    if kind == "f":
        return cells.copy()
    if kind != "S":
        return np.nan_to_num(cells, nan=-1).astype(bool if kind == "b" else np.int64)
    texts = cells.tolist()
    plain = {
        text: text[1:] if text[:1] == "'" and _looks_like_formula(text[1:]) else text for text in set(texts)
    }
    plain[_EMPTY] = ""
    return np.array([plain[text] for text in texts], object)
