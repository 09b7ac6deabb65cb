"""How each recording was taken. These are kept with the results, and change no measurement."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from edge.errors import InputError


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
                raise InputError(f"{_option(name)}: it must be a number above 0")
        if not all(map(math.isfinite, self.position_mm)):
            raise InputError("--position-mm: it must be a finite number")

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
                f"{_option(name)}: it is given {len(values)} times, for {len(recordings)} readable "
                "recording(s); give it once for all, or once for each"
            )

        columns = {name: spread(name, values) for name, values in asdict(self).items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
