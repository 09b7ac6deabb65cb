"""How a task declares its tidy table, which has a row for each recording, card or clip.

The same declaration gives groups.csv and the report's charts of groups.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from edge.reporting.words import Entry


def is_valid(entry: Entry) -> bool:
    return bool(entry.get("valid", True))


def outcome_of(row: Entry) -> str:
    """`measured`, `excluded`, `lost` or `failed`."""
    return str(row.get("outcome") or ("excluded" if row.get("excluded") else "measured"))


def value_at(entry: Entry, key: str) -> Any:
    """A key with dots, as `flux.dv50_um`, reaches inside. None where any part is missing."""
    value: Any = entry
    for part in key.split("."):
        value = value.get(part) if value else None
    return value


@dataclass(frozen=True)
class Figure:
    """A number that groups average."""

    # In the entry. Its column is named the same, with `_` for each dot.
    key: str
    title: str
    unit: str = ""
    # Main figures are in the report's table and charts of groups.
    is_main: bool = False
    # Whether an entry's value may go into a mean.
    stands: Callable[[Entry], bool] = is_valid
    # The key of a flag which says that the value is only a lower bound.
    bound: str | None = None


@dataclass(frozen=True)
class TidyTable:
    """Its columns are `source`, the `identity`, the labels, the figures, the verdict and the `details`."""

    name: str = "recordings.csv"
    figures: Sequence[Figure] = ()
    # Keys of the entry.
    details: Sequence[str] = ("frames", "fps")
    identity: Sequence[str] = ()
    # By key, the column, where it is not named the same.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Keys of the spectra that groups pool.
    spectra: Sequence[str] = ()
    # Whether a folder of stills gives rows for each picture, rather than one for them all.
    has_rows_by_picture: bool = False
    # What results at several places may make up together, such as a swath: see `Study.whole_of`. These give
    # its name in groups.csv, its key in the summary, what a place is called, its figures and its doubts.
    whole: str = ""
    whole_key: str = ""
    place: str = "position"
    whole_figures: Sequence[Figure] = ()
    whole_doubts: Callable[[Entry], list[str]] = itemgetter("reasons")

    def column(self, key: str) -> str:
        return self.renamed.get(key) or key.replace(".", "_")
