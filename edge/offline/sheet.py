"""The user's sheet of a study: a row for each input, with its settings and labels."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from edge.core.settings import option_name, options_of, with_options
from edge.core.spreadsheet import Column, Row, Sheet, heading_key
from edge.errors import InputError, one_line
from edge.models import MODELS
from edge.offline.conditions import CONDITION_COLUMNS
from edge.sources.files.pages import split_page
from edge.tasks import TASKS
from edge.tasks.study import Study

_FILE_NAMES = "file,file name,clip,recording,video,source,picture,photo,image,scan,path,folder,name,card,id"
_COLUMNS = {
    "file": Column(_FILE_NAMES.split(","), may_be_empty=True),
    "folder": Column(("folder", "directory"), required=False),
    "exclude": Column(("exclude", "excluded", "omit", "skip", "left out"), required=False),
    "include": Column(("include", "included", "use"), required=False),
    "lost": Column(("lost",), required=False),
    "status": Column(("status",), required=False),
}
_PLACE_COLUMNS = {
    "card": Column(("card", "card number", "card no"), required=False),
    "page": Column(("page", "page number", "page no"), required=False),
}
_NO = {"no", "n", "0", "false", "f", "nein", "non", "falsch", "faux"}
_LOST = {"lost", "missing"}

_MICROSECONDS = {"": 1, "us": 1, "ns": 1e-3, "ms": 1e3, "s": 1e6}
_SCALE_UNITS = ("um/px", "um/pixel", "um per px", "um per pixel")
_SCALE_WORDS = ("", "scale", "resolution", "pixel size")
# By setting: its other headings, and its units.
_OTHER_NAMES = {
    "um_per_px": tuple(f"{word} {unit}" for word in _SCALE_WORDS for unit in _SCALE_UNITS),
    "fps": ("frame rate", "frames per second"),
    "dpi": ("resolution dpi",),
}
_UNITS: dict[str, dict[str, float]] = {
    "um_per_px": dict.fromkeys(("", "um", "um px"), 1),
    "fps": dict.fromkeys(("", "fps", "hz"), 1),
    "dpi": dict.fromkeys(("", "dpi"), 1),
    "pairs": _MICROSECONDS,
}
# The first two outrank the others, so a row's own scale must also take the place of the command's.
_SCALES = ("um_per_px", "dpi", "calibration", "card_mm")


@dataclass(frozen=True, eq=False)
class Listing:
    """What one row says of an input."""

    row: Row
    # Empty where the row names no file.
    name: str
    # Which page of the file, and which card, counted from 1.
    page: int | None
    card: int | None
    # `lost` or `excluded`, where the row says so.
    mark: str | None
    settings: dict[str, Any]
    conditions: dict[str, Any]
    # By heading: every cell but the name.
    labels: dict[str, str]

    def error(self, cause: str) -> InputError:
        return self.row.error("file", cause)


def read_listings(path: Path, study: Study) -> tuple[Sheet, list[Listing]]:
    model = TASKS[study.settings.task].settings.load()
    settings = {
        name: _setting_column(name, model.model_fields[name].annotation) for name in options_of(model)
    }
    places = _PLACE_COLUMNS if study.TIDY.has_rows_by_picture else {}
    sheet = study.read_sheet(path, _COLUMNS | places | CONDITION_COLUMNS | settings)
    return sheet, [_listing(row, sheet, settings, study) for row in sheet.rows]


def settings_with(base: Any, listings: Iterable[Listing]) -> Any:
    """The command's settings, under those of the rows of one file."""
    own: dict[str, Any] = {}
    for listing in listings:
        for name, value in listing.settings.items():
            if own.setdefault(name, value) != value:
                raise listing.row.error(name, f"an earlier row gives {listing.name} another value")
    if own.keys() & _SCALES:
        own = dict.fromkeys(_SCALES[:2]) | own
    return base.model_copy(update=own) if own else base


def _is_number(annotation: Any) -> bool:
    parts = get_args(annotation)
    return annotation in (int, float) or (
        bool(parts) and getattr(annotation, "__origin__", None) is not tuple and _is_number(parts[0])
    )


def _setting_column(name: str, annotation: Any) -> Column:
    names = (name, *_OTHER_NAMES.get(name, ()))
    return Column(names, required=False, is_numeric=_is_number(annotation), units=_UNITS.get(name, {"": 1}))


def _listing(row: Row, sheet: Sheet, settings: dict[str, Column], study: Study) -> Listing:
    def number(key: str, column: Column) -> float | None:
        return row.numbers[key] * column.units[sheet.units[key]] if key in row.numbers else None

    def whole(key: str) -> int | None:
        # A `card` column gives a card's number only beside a file column, and may hold labels instead.
        is_number = row.headings.get(key) != row.headings["file"] and row.text(key).isdecimal()
        return int(row.text(key)) if is_number else None

    def values(columns: dict[str, Column]) -> dict[str, Any]:
        cells = {
            key: number(key, each) if each.is_numeric else row.text(key) for key, each in columns.items()
        }
        return {key: value for key, value in cells.items() if value not in (None, "")}

    name, page = row.text("file").strip('"').replace("\\", "/"), None
    if "\0" in name:
        raise row.error("file", "it names no file")
    if (split := split_page(Path(name)))[1] is not None:
        name, page = str(split[0]), split[1] + 1
    name = "" if name.casefold() in _LOST else name
    if name and row.text("folder") and row.headings["folder"] != row.headings["file"]:
        name = str(Path(row.text("folder").replace("\\", "/"), name))
    # A broken formula must not pass for an empty cell, which would give the command's value.
    for key in settings.keys() & row.cells.keys():
        if row.text(key).startswith("#"):
            raise row.error(key, f"it holds the error {row.text(key)}")
    own = {key: _setting(row, key, value, study.settings) for key, value in values(settings).items()}
    labels = {
        heading: one_line(cell) for heading, cell in row.labels.items() if heading != row.headings["file"]
    }
    mark = _mark(row) or (None if name else "lost")
    return Listing(
        row, name, page or whole("page"), whole("card"), mark, own, values(CONDITION_COLUMNS), labels
    )


def _mark(row: Row) -> str | None:
    exclude, include, lost, status = (
        heading_key(row.text(key)) or row.text(key) for key in ("exclude", "include", "lost", "status")
    )
    if (lost and lost not in _NO) or {exclude, status} & _LOST:
        return "lost"
    is_excluded = (exclude and exclude not in _NO) or include in _NO or status in ("exclude", "excluded")
    return "excluded" if is_excluded else None


def _setting(row: Row, name: str, cell: Any, base: Any) -> Any:
    try:
        value = getattr(with_options(type(base)(task=base.task), {name: cell}), name)
    except InputError as error:
        if isinstance(cell, str) and cell != cell.lower():
            return _setting(row, name, cell.lower(), base)
        raise row.error(name, str(error).removeprefix(option_name(name)).lstrip(": ")) from None
    if not isinstance(value, Path) or (name == "model" and cell in MODELS):
        return value
    if name == "model" and cell.lower() in MODELS:
        return Path(cell.lower())
    # As in a config file, a relative path starts at the sheet's own folder.
    for path in (row.path.parent / cell.replace("\\", "/"), value):
        if os.path.exists(path):  # noqa: PTH110
            return path
    raise row.error(name, f"there is no file {cell}; if the column is only a label, give it another heading")
