"""A user's table, as people type it and spreadsheets save it."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edge.core.cells import Quantity, decimal_marks, parse_quantity, settler
from edge.core.grids import Grid, StoredNumber, read_grids
from edge.errors import InputError, one_line

# The headings may follow a title and notes.
_ROWS_ABOVE_HEADINGS = 20
# By delimiter. Tabs, and text in a workbook, go with either mark.
_USUAL_DECIMAL_MARKS = {",": {"."}, ";": {","}}
# A file may be called "none" or "na".
_NO_TEXT = re.compile(r"[-–—?]*|#?n/a|n\.a\.", re.IGNORECASE)
_NO_NUMBER = re.compile(rf"{_NO_TEXT.pattern}|nan?|n\.?d\.?|null|missing|#[a-z/0]+[!?]?", re.IGNORECASE)
# What a row of units has under a column of names.
_UNITS_LABEL = re.compile(rf"{_NO_TEXT.pattern}|units?:?|text|(file ?)?name|[(\[].*[)\]]", re.IGNORECASE)
_TOTAL = re.compile(r"(totals?|sum|mean|average):?", re.IGNORECASE)
_MAX_NAMED = 5
PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")

METRES_PER = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **dict.fromkeys(("yd", "yard", "yards"), 0.9144),
    "cm": 0.01,
    "mm": 0.001,
}


class MissingHeadings(InputError):
    pass


@dataclass(frozen=True)
class Column:
    # The headings that it may have, best first. Case, spaces and punctuation do not count.
    names: Sequence[str]
    # A row that leaves a required column empty is left out, unless it `may_be_empty`.
    required: bool = True
    may_be_empty: bool = False
    # Whether it holds numbers. Their unit may follow the name, as in `Position (ft)`, or each number.
    is_numeric: bool = False
    # If given, the only units allowed, each with its size. "" is that of a number with none.
    units: Mapping[str, float] = field(default_factory=dict)
    # Whether the heading may mean something else, as `position` does over `top` and `bottom`. The column is
    # then read only if it holds numbers in one of its units.
    may_be_label: bool = False


@dataclass(frozen=True)
class Row:
    path: Path
    # As a spreadsheet numbers its rows.
    line: int
    # By the caller's key: the heading, with any unit that was typed under it; and the cell.
    headings: dict[str, str]
    cells: Mapping[str, str]
    # Every cell, by its heading. In a column of numbers, they have a decimal point and no other mark.
    labels: dict[str, str]
    # In their column's unit. An empty cell has none.
    numbers: dict[str, float] = field(default_factory=dict)

    def text(self, key: str) -> str:
        """Empty where the cell is, or says `n/a`, or where an optional column is absent."""
        cell = self.cells.get(key, "")
        return "" if _NO_TEXT.fullmatch(cell) else cell

    def error(self, key: str, cause: str) -> InputError:
        place = f"row {self.line}, column {self.headings.get(key, key)}"
        return InputError(f"{self.path}: {place}: {one_line(cause)}")


@dataclass(frozen=True)
class Sheet:
    path: Path
    # For each column that was read as numbers, by the caller's key: its unit's words, in lower case.
    units: dict[str, str]
    rows: list[Row]
    warnings: list[str]


class _Headings(NamedTuple):
    grid: Grid
    # Of their row in the grid.
    place: int
    # By the caller's key, the place and unit of each heading that fits.
    found: dict[str, list[tuple[int, str]]]

    @property
    def typed(self) -> list[str]:
        return list(map(one_line, self.grid.rows[self.place]))


def read_sheet(path: Path, columns: Mapping[str, Column]) -> Sheet:
    """Every row that fills the required columns. There is at least one."""
    headings, warnings = _find_headings(path, columns)
    for key, each in headings.found.items():
        if len(each) > 1 and not columns[key].may_be_label:
            names = " and ".join(headings.typed[place] for place, _ in each)
            raise InputError(f"{path}: row {headings.place + 1}: the columns {names} mean the same; keep one")
    naming = [key for key, column in columns.items() if column.required and not column.is_numeric]
    if not (rows := list(_rows(path, headings, naming))):
        raise InputError(f"{path}: there are no rows under its headings")
    units = {key: each[0][1] for key, each in headings.found.items() if columns[key].is_numeric}
    if _is_units_row(rows, units):
        _take_units(rows.pop(0), columns, units)
    rows = _complete_rows(rows, columns, warnings)
    usual_marks = _USUAL_DECIMAL_MARKS.get(headings.grid.delimiter, set())
    units = _read_columns(rows, columns, units, usual_marks, warnings)
    for heading in rows[0].labels:
        _tidy_numbers(rows, heading, usual_marks)
    return Sheet(path, units, rows, warnings)


def heading_key(heading: str) -> str:
    """The same for all spellings of a heading."""
    return "".join(heading_words(heading))


def heading_words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+|%", heading.casefold().replace("μ", "u"))


def some_of(names: Sequence[object]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(map(str, names[:_MAX_NAMED])) + f" and {more:,} more" * (more > 0)


def _unit(text: str) -> str:
    return " ".join(heading_words(text)).removeprefix("in ")


def _find_headings(path: Path, columns: Mapping[str, Column]) -> tuple[_Headings, list[str]]:
    required = {key: column for key, column in columns.items() if column.required}
    grids, fitting = read_grids(path), []
    for grid in grids:
        for place, cells in enumerate(grid.rows[: _ROWS_ABOVE_HEADINGS + 1]):
            words = list(map(heading_words, cells))
            if all(_find(column, words) for column in required.values()):
                found = {key: each for key, column in columns.items() if (each := _find(column, words))}
                fitting.append(_Headings(grid, place, found))
    if not fitting:
        wanted = "; ".join(" or ".join(column.names[:_MAX_NAMED]) for column in required.values())
        raise MissingHeadings(f"{path}: no row has the headings that are needed: {wanted}")

    def merit(headings: _Headings) -> tuple[bool, bool, int]:
        """A note above the table, such as `Name, J. Smith`, may fit too."""
        keys = set(map(heading_key, headings.typed))
        has_best_name = any(heading_key(column.names[0]) in keys for column in required.values())
        return has_best_name, headings.grid.worksheet == grids[0].worksheet, len(keys - {""})

    best = max(fitting, key=merit)
    others = sorted({each.grid.worksheet for each in fitting} - {best.grid.worksheet})
    warning = f"{path}: only worksheet {best.grid.worksheet} is read, and not {some_of(others)}"
    return best, [warning] * bool(others)


def _find(column: Column, headings: list[list[str]]) -> list[tuple[int, str]]:
    """The place and unit of each heading that has the column's best name."""

    def may_follow(rest: list[str]) -> bool:
        is_open = column.required or not column.units
        return not rest or (column.is_numeric and (is_open or _unit(" ".join(rest)) in column.units))

    for wanted in map(heading_key, column.names):
        places = [
            (place, _unit(" ".join(words[end:])))
            for place, words in enumerate(headings)
            for end in range(1, min(len(words), len(wanted)) + 1)
            if "".join(words[:end]) == wanted and may_follow(words[end:])
        ]
        if places:
            return places
    return []


def _rows(path: Path, found: _Headings, naming: list[str]) -> Iterator[Row]:
    """Those under the headings. Blank rows, totals and repeats of the headings are no data."""
    typed, places = found.typed, {key: each[0][0] for key, each in found.found.items()}
    uses, labelled = Counter[str](), {}
    for place, heading in enumerate(typed):
        uses[heading] += 1
        if heading:
            labelled[heading + f" {uses[heading]}" * (uses[heading] > 1)] = place
    headings = {key: typed[place] for key, place in places.items()}
    width, has_commas = max(labelled.values()) + 1, found.grid.delimiter == ","
    for line, given in enumerate(found.grid.rows[found.place + 1 :], found.place + 2):
        cells = given + [""] * (width + 1)
        first = next((cell for cell in cells[:width] if not _NO_TEXT.fullmatch(cell)), "")
        if not first or list(map(one_line, cells[:width])) == typed[:width]:
            continue
        wanted, labels = ({key: cells[place] for key, place in each.items()} for each in (places, labelled))
        row = Row(path, line, headings, wanted, labels)
        # A row that names a file is data, though its first label be `average`.
        if _TOTAL.fullmatch(first) and all(_is_in_totals(row.text(key), first) for key in naming):
            continue
        # An unquoted comma in a number moves every later value into the wrong column.
        if has_commas and any(cells[width:]):
            raise InputError(f"{path}: row {line} has more cells than there are headings")
        for key, place in places.items():
            rest = cells[place + 1]
            is_cut = rest == "000" or (rest.isdecimal() and len(given) > len(typed))
            if has_commas and is_cut and cells[place].lstrip("-").isdecimal():
                raise row.error(key, f"{cells[place]},{rest} may be one number; write it without the comma")
        yield row


def _is_in_totals(name: str, first: str) -> bool:
    """A spreadsheet's own row of totals may count the names."""
    return name in ("", first) or (name.isdecimal() and first.casefold().startswith("total"))


def _is_units_row(rows: list[Row], numeric: Collection[str]) -> bool:
    """Whether the first row names nothing, and has words where the others have numbers."""
    first, *others = rows
    texts = {heading: cell for heading, cell in first.labels.items() if not _NO_NUMBER.fullmatch(cell)}
    return (
        all(_UNITS_LABEL.fullmatch(first.text(key)) for key in first.cells.keys() - set(numeric))
        and not any(map(parse_quantity, texts.values()))
        and any(parse_quantity(row.labels[heading]) for heading in texts for row in others)
    )


def _take_units(row: Row, columns: Mapping[str, Column], units: dict[str, str]) -> None:
    for key, unit in units.items():
        below = _unit(row.text(key))
        if unit and below and _factor(below, unit, columns[key]) != 1:
            raise row.error(key, f"{row.text(key)} is not the unit of its heading")
        if below and not unit:
            units[key] = below
            row.headings[key] += f" ({row.text(key).strip('()[]')})"


def _complete_rows(rows: list[Row], columns: Mapping[str, Column], warnings: list[str]) -> list[Row]:
    needed = {key: column for key, column in columns.items() if column.required and not column.may_be_empty}
    blanks = {
        row.line: key
        for row in rows
        for key, column in needed.items()
        if (_NO_NUMBER if column.is_numeric else _NO_TEXT).fullmatch(row.text(key))
    }
    if not (kept := [row for row in rows if row.line not in blanks]):
        raise rows[0].error(blanks[rows[0].line], "it is empty, and no row is complete")
    if named := [f"row {line} (no {rows[0].headings[key]})" for line, key in blanks.items()]:
        warnings.append(f"{rows[0].path}: left out {some_of(named)}")
    return kept


def _quantity(cell: str) -> Quantity | None:
    quantity = parse_quantity(cell)
    if not (quantity and math.isfinite(quantity.value)):
        return None
    return quantity._replace(is_ambiguous=False) if isinstance(cell, StoredNumber) else quantity


def _read_columns(
    rows: list[Row],
    columns: Mapping[str, Column],
    stated: Mapping[str, str],
    usual_marks: set[str],
    warnings: list[str],
) -> dict[str, str]:
    """Fills in the rows' numbers. Returns each column's unit: the `stated` one, or else the first cell's."""
    filled = {
        key: [(row, _quantity(row.text(key))) for row in rows if not _NO_NUMBER.fullmatch(row.text(key))]
        for key in stated
    }
    marks = decimal_marks([each for column in filled.values() for _, each in column if each]) or usual_marks
    units = {}
    for key, cells in filled.items():
        column, first = columns[key], next((each.unit for _, each in cells if each and each.unit), "")
        unit = stated[key] or _unit(first)
        is_allowed = not column.units or unit in column.units
        if not cells or (column.may_be_label and not (is_allowed and any(each for _, each in cells))):
            continue
        try:
            numbers = _read_numbers(cells, key, column, stated[key], unit, marks)
        except InputError as error:
            if not column.may_be_label:
                raise
            warnings.append(f"{error}; so that column is only a label")
            continue
        if not is_allowed:
            allowed = ", ".join(name for name in column.units if 0 < len(name) < 4) or "left out"
            raise InputError(f"{rows[0].path}: column {rows[0].headings[key]}: its unit must be {allowed}")
        rows[0].headings[key] += f" ({first})" * (unit != stated[key])
        units[key] = unit
        for (row, _), number in zip(cells, numbers, strict=True):
            row.numbers[key] = number
    return units


def _read_numbers(
    cells: list[tuple[Row, Quantity | None]],
    key: str,
    column: Column,
    stated: str,
    unit: str,
    marks: set[str],
) -> list[float]:
    settle, numbers = settler([each for _, each in cells if each], marks), []
    for row, quantity in cells:
        if not quantity:
            raise row.error(key, f"{row.text(key)!r} is not a plain number")
        if (value := settle(quantity)) is None:
            readings = f"{quantity.value:g} or {1000 * quantity.value:.0f}"
            raise row.error(key, f"{row.text(key)} is ambiguous: it could be {readings}; write one of those")
        factor = _factor(_unit(quantity.unit) or stated, unit, column)
        # A bare number among others in feet may be in feet too, whatever the default is.
        if value and (factor is None or (factor != 1 and not (quantity.unit or stated))):
            raise row.error(key, f"{row.text(key)!r} is not in the column's unit, {unit}")
        numbers.append(value * (factor or 1))
    return numbers


def _tidy_numbers(rows: list[Row], heading: str, usual_marks: set[str]) -> None:
    """Rewrites a column of bare numbers, unless one is ambiguous. A label such as 007 keeps its digits."""
    cells = {row.labels[heading] for row in rows}
    quantities = {cell: _quantity(cell) for cell in cells if not _NO_NUMBER.fullmatch(cell)}
    # 1E2 is more likely a plot than a hundred.
    bare = {cell: each for cell, each in quantities.items() if each and not (each.unit or "E" in cell)}
    settle = settler(list(bare.values()), usual_marks)
    values = {cell: value for cell, each in bare.items() if (value := settle(each)) is not None}
    if not values or len(values) < len(quantities):
        return
    plain = {
        cell: str(cell) if PLAIN_NUMBER.fullmatch(cell) and float(cell) == value else f"{value:.15g}"
        for cell, value in values.items()
    }
    for row in rows:
        row.labels[heading] = plain.get(row.labels[heading], "")


def _factor(unit: str, wanted: str, column: Column) -> float | None:
    if unit in column.units and wanted in column.units:
        return column.units[unit] / column.units[wanted]
    return 1 if unit == wanted else None
