"""The rows that logged messages give in each CSV file."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.size_classes import KINDS
from edge.messages import Fields
from edge.reporting.output import Output
from edge.reporting.table import text_column

_BATCH_ROWS = 4096
_EPOCH = datetime(1970, 1, 1)

_FIGURES = ("dv10_um", "dv50_um", "dv90_um", "d32_um", "span", "v100_pct", "v150_pct")
_PULSE_FIGURES = ("rate_hz", "duty", "open_lag_s", "close_lag_s")
_ORIGIN = {"time_utc": str, "t_capture_ns": int, "pipeline": str, "origin": str, "run_id": str, "seq": int}
# For each file, its columns and their types.
COLUMNS: dict[str, dict[str, type]] = {
    "histograms.csv": {
        **_ORIGIN,
        **{"recording": str, "window_s": float, "frames": int, "valid": int, "reasons": str},
        **{"spectrum": str, "droplets": int, **dict.fromkeys(_FIGURES, float)},
        **{"dv50_low_um": float, "dv50_high_um": float, "v100_lower_bound": int, "v150_lower_bound": int},
        **{"size_class": str, "class_basis": str, "pressure_bar": float},
        **{f"pulse_{name}": float for name in _PULSE_FIGURES},
    },
    "alarms.csv": {
        **_ORIGIN,
        **{"alarm": str, "active": int, "spectrum": str, "value_pct": float, "limit_pct": float},
        **{"size_class": str, "allowed_classes": str, "text": str, "update": int},
        **{"value_ms": float, "limit_ms": float},
    },
    "cards.csv": {
        **_ORIGIN,
        **{
            "card": int,
            "valid": int,
            "reasons": str,
            "coverage_pct": float,
            "coverage_valid": int,
            "stains": int,
        },
        **dict.fromkeys(
            ["stains_per_cm2", "dv10_um", "dv50_um", "dv90_um", "litres_per_ha", "area_cm2"], float
        ),
    },
    "bins.csv": {
        **{"pipeline": str, "run_id": str, "seq": int, "valid": int, "spectrum": str},
        **{"from_um": float, "to_um": float, "count": int, "volume_pct": float},
    },
}


def utc(t_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=t_ns // 1000)


def _time(message: Fields) -> Fields:
    return {"time_utc": utc(message["t_publish_ns"]).isoformat(" ", "milliseconds")}


def histogram_rows(message: Fields) -> Iterable[Fields]:
    """One for each spectrum. A window without any still has a row, to say why."""
    window = message | _time(message) | {"reasons": " ".join(message["reasons"])}
    if pulses := message.get("pulses"):
        window |= {f"pulse_{name}": pulses.get(name) for name in _PULSE_FIGURES}
    return [
        window
        | spectrum
        | dict(zip(("dv50_low_um", "dv50_high_um"), spectrum["dv50_ci_um"], strict=True), spectrum=kind)
        for kind in KINDS
        if (spectrum := message[kind])
    ] or [window]


def alarm_rows(message: Fields) -> Iterable[Fields]:
    value, limit = message["value"], message["limit"]
    unit = "ms" if message["alarm"] == "valve_lag" else "pct"
    own = {"size_class" if isinstance(value, str) else f"value_{unit}": value}
    own |= {"allowed_classes": " to ".join(limit)} if isinstance(limit, list) else {f"limit_{unit}": limit}
    return [{"update": False} | message | _time(message) | own]


def card_rows(message: Fields) -> Iterable[Fields]:
    return [{"coverage_valid": True} | message | _time(message) | {"reasons": " ".join(message["reasons"])}]


def bin_rows(message: Fields) -> Iterable[Fields]:
    window = {name: message[name] for name in ("pipeline", "run_id", "seq", "valid")}
    for kind in KINDS:
        if spectrum := message[kind]:
            bins = zip(
                pairwise(spectrum["edges_um"]), spectrum["count"], spectrum["volume_fraction"], strict=True
            )
            for (from_um, to_um), count, share in bins:
                if count or share:
                    figures = {"from_um": from_um, "to_um": to_um, "count": count, "volume_pct": 100 * share}
                    yield {**window, "spectrum": kind, **figures}


class RowWriter:
    """Gathers rows into the batches of columns that a Table takes."""

    def __init__(self, output: Output, name: str) -> None:
        output.open_table(name)
        self._table, self._columns = output.table(name), COLUMNS[name]
        self._cells: list[list[Any]] = [[] for _ in self._columns]

    def add(self, row: Fields) -> None:
        for cells, name in zip(self._cells, self._columns, strict=True):
            cells.append(row.get(name))
        if len(self._cells[0]) >= _BATCH_ROWS:
            self.flush()

    def flush(self) -> None:
        columns = zip(self._columns.items(), self._cells, strict=True)
        self._table.write({name: _column(kind, cells) for (name, kind), cells in columns})
        self._cells = [[] for _ in self._columns]


def _column(kind: type, cells: list[Any]) -> Array:
    """A Table leaves a cell empty for NaN and for a negative whole number."""
    if kind is str:
        return text_column((cell or "" for cell in cells), np.arange(len(cells)))
    if kind is int:
        return np.array([-1 if cell is None else cell for cell in cells], np.int64)
    return np.array(cells, np.float64)
