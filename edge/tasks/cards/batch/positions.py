"""Where the cards of a field trial lay, from the user's sheet."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge.core.spreadsheet import METRES_PER, Column, MissingHeadings, Sheet, read_sheet, some_of
from edge.errors import InputError
from edge.reporting.words import Entry

_X_NAMES = ("x position", "x pos", "x", "across position", "across")
# In a canopy these number the places, so without --positions they need a unit of length.
_LOOSE_X_NAMES = ("position", "location", "offset")
_TRIAL_X_NAMES = (*_X_NAMES[:3], "position", "location", *_X_NAMES[3:], "offset", "distance")
_Y_NAMES = ("y position", "y pos", "y", "along position", "along")
_UNITS = {"": 1.0, **METRES_PER}
_MAX_POSITION_M = 1e7


@dataclass(frozen=True)
class Positions:
    sheet: Sheet
    # By the row's number: across the swath, and along the pass.
    places_m: dict[int, tuple[float, float]]
    # The sheet's unit across the swath, which the report uses too.
    unit: str

    @property
    def metres_a_unit(self) -> float:
        return METRES_PER[self.unit]


def read_with_positions(
    path: Path, columns: Mapping[str, Column], is_trial: bool
) -> tuple[Sheet, Positions | None]:
    """A sheet need have no positions, unless it `is_trial`."""

    def optional(names: tuple[str, ...], units: Mapping[str, float]) -> Column:
        return Column(names, required=False, is_numeric=True, units=units, may_be_label=not is_trial)

    if is_trial:
        own = {"x": Column(_TRIAL_X_NAMES, is_numeric=True, units=_UNITS)}
    else:
        own = {"x": optional(_X_NAMES, _UNITS), "loose_x": optional(_LOOSE_X_NAMES, METRES_PER)}
    try:
        sheet = read_sheet(path, {**columns, **own, "y": optional(_Y_NAMES, _UNITS)})
    except MissingHeadings as error:
        raise InputError(f"{error}" + ". For a trial with no swath, use --sheet" * is_trial) from None
    x = "x" if "x" in sheet.units else "loose_x"
    x_unit, y_unit = sheet.units.get(x, ""), sheet.units.get("y", "")
    units = {x: x_unit or y_unit or "m", "y": y_unit or x_unit}
    places_m = {}
    for row in sheet.rows:
        if all(key in row.numbers for key in (x, *sheet.units.keys() & {"y"})):
            x_m, y_m = (round(row.numbers.get(key, 0) * _UNITS[unit], 6) for key, unit in units.items())
            if max(abs(x_m), abs(y_m)) > _MAX_POSITION_M:
                raise row.error(x if abs(x_m) > abs(y_m) else "y", "it is too far away")
            places_m[row.line] = x_m, y_m
    if len(set(places_m.values())) > 1:
        return sheet, Positions(sheet, places_m, units[x])
    if is_trial:
        raise InputError(f"{path}: a trial needs cards at two positions or more")
    return sheet, None


def place_cards(positions: Positions, cards: list[Entry]) -> tuple[list[str], list[str]]:
    """Gives each card its row's `x_m` and `y_m`. Returns errors and warnings."""
    counts = Counter(card.get("sheet_row") for card in cards)
    for card in cards:
        if counts[line := card.get("sheet_row", 0)] == 1 and line in positions.places_m:
            card["x_m"], card["y_m"] = positions.places_m[line]
    rows = positions.sheet.rows
    errors = [
        str(
            row.error(
                "file", f"{row.text('file')} could be any of {counts[row.line]} cards; add a column `card`"
            )
        )
        for row in rows
        if counts[row.line] > 1 and row.line in positions.places_m
    ]
    unplaced = [row.text("file") for row in rows if counts[row.line] and row.line not in positions.places_m]
    warning = f"{positions.sheet.path}: with no position, these are not in the trial: {some_of(unplaced)}"
    return errors, [warning] * bool(unplaced)
