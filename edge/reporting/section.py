"""What a report is made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from edge.reporting.gallery import ReservoirSample
from edge.reporting.words import UNKNOWN, Entry

# Column heading, then row heading, then the cell. A lone column may have the heading "".
FigureTable = dict[str, dict[str, str]]

# Longer text may be broken over lines.
MAX_UNBROKEN_CHARS = 14
# What fits across A4, and the gap between columns.
_MAX_LINE_CHARS, _GAP_CHARS = 100, 2


@dataclass(frozen=True)
class Rows:
    """A table, row by row. Each row's first cell is its heading."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def by_name(cls, heading: str, rows: Mapping[str, Mapping[str, str]]) -> "Rows":
        """From row heading, then column heading, to the cell."""
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        cells = [[name, *(row.get(column, UNKNOWN) for column in columns)] for name, row in rows.items()]
        return cls([heading, *columns], cells)

    @classmethod
    def of(cls, table: "FigureTable | Rows") -> "Rows":
        if isinstance(table, Rows):
            return table
        names = dict.fromkeys(name for column in table.values() for name in column)
        return cls(
            ["", *table], [[name, *(each.get(name, UNKNOWN) for each in table.values())] for name in names]
        )

    def _widths(self) -> list[int]:
        """Of each column, in characters."""
        return [
            min(max(map(len, [*heading.split(), *cells])), MAX_UNBROKEN_CHARS) + _GAP_CHARS
            for heading, *cells in zip(self.headings, *self.rows, strict=True)
        ]

    @property
    def is_wide(self) -> bool:
        """Whether it needs more than half of the page's width."""
        return sum(self._widths()) > _MAX_LINE_CHARS / 2

    def parts(self) -> Iterator["Rows"]:
        """Tables that each fit on paper, and each have the rows' headings."""
        widths = self._widths()
        # The narrowest parts that are no more in number, so that no column is left by itself.
        splits = (_split(widths, limit) for limit in range(_MAX_LINE_CHARS // 2, _MAX_LINE_CHARS + 1))
        starts = min(splits, key=len)
        for first, end in pairwise(starts):
            headings, *rows = ([row[0], *row[first:end]] for row in (self.headings, *self.rows))
            yield Rows(headings, rows)


def _split(widths: list[int], max_chars: int) -> list[int]:
    """The column at which each part starts, and where the last ends. Column 0 goes with every part."""
    starts = [1]
    for end in range(2, len(widths) + 1):
        if end == len(widths) or widths[0] + sum(widths[starts[-1] : end + 1]) > max_chars:
            starts.append(end)
    return starts


@dataclass(frozen=True)
class Picture:
    """The page makes it smaller where it must, and enlarges it at a click."""

    jpeg: bytes | Path
    caption: str


@dataclass(frozen=True)
class Section:
    """Shown as: the verdict, the headline, the main picture and charts, the tables, and then the rest."""

    title: str
    # By caption. A row's heading that is also a section's title links to it.
    tables: Mapping[str, FigureTable | Rows]
    # The main ones first; None is passed over. A chart has a `title`, a `note`, the `series` of its legend,
    # and the name of the `TEMPLATE` in this folder that draws it as `chart`.
    charts: Sequence[Any] = ()
    # Holds `valid` and `reasons`, where the section has a result to judge.
    verdict: Entry | None = None
    galleries: Sequence[ReservoirSample] = ()
    # Before the charts or, where there is a headline, after them.
    note: str = ""
    pictures: Sequence[Picture] = ()
    # Sentences that stand out, under the verdict.
    notices: Sequence[str] = ()
    # The main figures, by label, in large type.
    headline: Mapping[str, str] = field(default_factory=dict)
    main_picture: Picture | None = None


@dataclass(frozen=True)
class Wording:
    title: str
    # What a verdict says when it is valid, and for each of its reasons when it is not.
    valid: str = ""
    reasons: Mapping[str, str] = field(default_factory=dict)
    # Explained at the foot of the page.
    terms: Mapping[str, str] = field(default_factory=dict)
