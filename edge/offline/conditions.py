"""How each recording was taken, from options or a sheet. These change no measurement."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.settings import option_name
from edge.core.spreadsheet import METRES_PER, Column
from edge.errors import InputError
from edge.reporting.words import PSI_PER_BAR

_BAR_PER = {"bar": 1, "psi": 1 / PSI_PER_BAR, "kpa": 0.01, "mpa": 10}
_MM_PER = {unit: 1000 * size for unit, size in METRES_PER.items()}


def _quantity(name: str, units: dict[str, float]) -> Column:
    return Column((name,), required=False, is_numeric=True, units=units, may_be_label=True)


CONDITION_COLUMNS = {
    "nozzle": Column(("nozzle",), required=False),
    "pressure_bar": _quantity("pressure", _BAR_PER),
    "distance_mm": _quantity("distance", _MM_PER),
    "position_mm": _quantity("position", _MM_PER),
}


@dataclass(frozen=True)
class Conditions:
    """Each holds nothing, one value for all the recordings, or one for each in the order given."""

    nozzle: Sequence[str] = ()
    pressure_bar: Sequence[float] = ()
    # From the nozzle to the view.
    distance_mm: Sequence[float] = ()
    # Across the fan.
    position_mm: Sequence[float] = ()

    def __post_init__(self) -> None:
        if isinstance(self.nozzle, str):
            raise TypeError("nozzle takes a list of names")
        for name in ("pressure_bar", "distance_mm"):
            if not all(0 < value < math.inf for value in getattr(self, name)):
                raise InputError(f"{option_name(name)}: it must be a number above 0")
        if not all(map(math.isfinite, self.position_mm)):
            raise InputError("--position-mm: it must be a finite number")

    def taking(self, keywords: dict[str, Any]) -> "Conditions":
        """Moves its own out of `keywords`. Each may be one value or several."""
        given = {name: keywords.pop(name) for name in asdict(self) if name in keywords}
        lists = {name: np.atleast_1d(each).tolist() for name, each in given.items() if each is not None}
        merged = replace(self, **lists)
        return replace(merged, nozzle=list(map(str, merged.nozzle)))

    @property
    def given(self) -> list[str]:
        return [name for name, values in asdict(self).items() if len(values)]

    def for_each(self, recordings: list[Path], inputs: list[Path], all_opened: bool) -> list[dict[str, Any]]:
        """A bad input keeps its place in the order, so that it never shifts the values of the others."""
        places = {path.resolve(): place for place, path in enumerate(inputs)}
        input_places = [places.get(path.resolve(), -1) for path in recordings]

        def spread(name: str, values: Sequence[Any]) -> list[Any]:
            if len(values) <= 1:
                return [values[0] if values else None] * len(recordings)
            if len(values) == len(inputs) and -1 not in input_places:
                return [values[place] for place in input_places]
            if len(values) == len(recordings) and all_opened:
                return list(values)
            raise InputError(
                f"{option_name(name)}: it is given {len(values)} times, for {len(recordings)} "
                "recording(s); give it once for all, or once for each"
            )

        columns = {name: spread(name, values) for name, values in asdict(self).items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def labels_of(conditions: dict[str, Any]) -> dict[str, str]:
    """As a sheet with these columns would give them."""
    known = {name: value for name, value in conditions.items() if value is not None}
    return {name: value if isinstance(value, str) else f"{value:.15g}" for name, value in known.items()}
