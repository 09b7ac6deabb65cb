"""The cells of a user's CSV or xlsx file, as text."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, time
from pathlib import Path
from typing import Any, NamedTuple

from edge.errors import InputError, one_line

MAX_SHEET_BYTES = 4 << 20
# An xlsx file is a zip archive of XML, which is several times as long as the same cells in CSV.
_MAX_UNPACKED_BYTES = 32 << 20
_MAX_CELLS = 2_000_000
_DELIMITERS = ";\t,"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_OTHER_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")


class StoredNumber(str):
    """A workbook's number. Unlike one that was typed, it has no thousands mark to settle."""


class Grid(NamedTuple):
    rows: list[list[str]]
    # Of a CSV file.
    delimiter: str = ""
    # Of a workbook.
    worksheet: str = ""


def read_grids(path: Path) -> list[Grid]:
    """A CSV file as each delimiter splits it; or a workbook's visible worksheets, the open one first."""
    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise InputError(f"{path}: save it as .xlsx or as CSV UTF-8")
    try:
        return _read_workbook(path) if path.suffix.lower() in _WORKBOOK_SUFFIXES else _read_csv(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _read_csv(path: Path) -> list[Grid]:
    def split(text: str, delimiter: str) -> Grid:
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return Grid([[cell.strip() for cell in row] for row in rows], delimiter)

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SHEET_BYTES + 1)
        if len(text) > MAX_SHEET_BYTES:
            raise InputError(f"{path}: it is larger than {MAX_SHEET_BYTES >> 20} MB")
        return [split(text, delimiter) for delimiter in _DELIMITERS]
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as CSV: {error}") from None


def _read_workbook(path: Path) -> list[Grid]:
    # Imported late, since it takes a fifth of a second.
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(e.file_size for e in archive.infolist() if ".xml" in e.filename) > _MAX_UNPACKED_BYTES:
                raise InputError(f"{path}: it is larger than {_MAX_UNPACKED_BYTES >> 20} MB, unpacked")
        with warnings.catch_warnings():
            # They are about styles and extensions that it does not read.
            warnings.simplefilter("ignore")
            values, formulas = (load_workbook(path, data_only=flag) for flag in (True, False))
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot be read as an xlsx workbook: {one_line(error)}") from None
    visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
    return [
        Grid(_worksheet_rows(path, sheet, formulas[sheet.title]), worksheet=sheet.title)
        for sheet in sorted(visible, key=lambda sheet: sheet is not values.active)
    ]


def _worksheet_rows(path: Path, values: Any, formulas: Any) -> list[list[str]]:
    if values.max_row * values.max_column > _MAX_CELLS:
        raise InputError(
            f"{path}: worksheet {values.title} spans {values.dimensions}; delete its unused rows and columns"
        )
    rows = [[_text(cell) for cell in row] for row in values.iter_rows()]
    for cell in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
        # A formula whose result is empty text has another type.
        if values[cell.coordinate].value is None and values[cell.coordinate].data_type == "n":
            raise InputError(
                f"{path}: the formula in {cell.coordinate} has no result; save it from a spreadsheet"
            )
    # A label that is merged down several rows belongs to each.
    for merged in values.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if not isinstance(value, int | float) or isinstance(value, bool):
        return "" if value is None else str(value).strip()
    form = cell.number_format
    if form.endswith("%") and not form.endswith("\\%"):
        return StoredNumber(f"{100 * value:.12g}%")
    # With a format such as 000, the user sees 007.
    return StoredNumber(f"{value:.15g}".zfill(len(form) if set(form) == {"0"} else 0))
