"""A study's tables: the tidy one, with a row for each result, and those of its groups."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import Any

from edge.core.spreadsheet import PLAIN_NUMBER
from edge.offline.groups import POOLED_FIGURES, summarise_groups, whole_of_group
from edge.reporting.output import Output
from edge.reporting.summary import plain_json
from edge.reporting.words import Entry
from edge.tasks.tidy import TidyTable, is_valid, outcome_of, value_at

_GROUPS, _SPECTRA = "groups.csv", "group_spectra.csv"


def table_names(tidy: TidyTable, by: list[str]) -> list[str]:
    return [tidy.name] + [_GROUPS] * bool(by) + [_SPECTRA] * bool(by and tidy.spectra)


def study_rows(results: list[Entry], absent: list[Entry]) -> list[Entry]:
    """In the sheet's order. `absent` are its rows that have no result."""
    rows: list[Entry] = plain_json([*results, *absent])
    # Compared results each have a sheet of their own.
    folders = list(dict.fromkeys(row["labels"].get("results") for row in rows))
    rows.sort(key=lambda row: (folders.index(row["labels"].get("results")), row.get("sheet_row", math.inf)))
    return rows


def write_study_tables(
    rows: list[Entry], wholes: list[Entry], by: list[str], tidy: TidyTable, output: Output
) -> Entry:
    """Returns keys for the summary."""
    warnings: list[str] = []
    groups = summarise_groups(rows, by, tidy, warnings) if by else []
    owned = [whole_of_group(group, wholes) for group in groups]
    group_rows = [
        (group["labels"], _group_row(group) | (_whole_row(whole, tidy) if any(owned) else {}))
        for group, whole in zip(groups, owned, strict=True)
    ]
    write_labelled(tidy.name, [(row["labels"], _tidy_row(row, tidy)) for row in rows], output, tidy)
    write_labelled(_GROUPS, group_rows, output)
    write_labelled(_SPECTRA, [(group["labels"], row) for group in groups for row in _bin_rows(group)], output)
    return {"groups": groups, "warnings": warnings}


def _tidy_row(row: Entry, tidy: TidyTable) -> Entry:
    outcome = outcome_of(row)
    # An excluded card's figures stay out, so that no mean of a column takes them in.
    known = row if outcome == "measured" else {}
    figures = {tidy.column(each.key): value_at(known, each.key) for each in tidy.figures}
    return {
        **{key: row.get(key) for key in ("source", *tidy.identity)},
        **{name: None if value is None else float(value) for name, value in figures.items()},
        "outcome": outcome,
        "valid": bool(known) and is_valid(known),
        "reasons": " ".join(known.get("reasons", ())),
        **{tidy.column(key): value_at(known, key) for key in tidy.details},
    }


def _group_row(group: Entry) -> Entry:
    return {name: value for name, value in group.items() if name not in ("labels", "pooled")} | {
        f"{key}_pooled_{name}".removeprefix("spectrum_"): spectrum and spectrum[name]
        for key, spectrum in group["pooled"].items()
        for name in POOLED_FIGURES
    }


def _whole_row(whole: Entry, tidy: TidyTable) -> Entry:
    figures = {tidy.column(each.key): value_at(whole, each.key) for each in tidy.whole_figures}
    reasons = " ".join(tidy.whole_doubts(whole)) if whole else ""
    return {f"{tidy.whole}_{name}": value for name, value in (figures | {"reasons": reasons}).items()}


def _bin_rows(group: Entry) -> Iterator[Entry]:
    for key, spectrum in group["pooled"].items():
        edges_um = spectrum["edges_um"] if spectrum else []
        for at, (from_um, to_um) in enumerate(pairwise(edges_um)):
            own = {name: spectrum[name][at] for name in ("count", "volume_fraction")}
            yield {"spectrum": key, "from_um": from_um, "to_um": to_um, **own}


def write_labelled(
    name: str, rows: list[tuple[dict[str, str], Entry]], output: Output, tidy: TidyTable | None = None
) -> None:
    """The labels go before the figures. One whose heading is a figure's too is kept only if they differ."""
    if not rows:
        return
    columns = {}
    for heading in dict.fromkeys(heading for labels, _ in rows for heading in labels):
        if heading not in rows[0][1]:
            columns[heading] = heading
        elif any(_differ(_cell(labels.get(heading, "")), row[heading]) for labels, row in rows):
            columns[f"sheet_{heading}"] = heading
    leading = ("source", *tidy.identity) if tidy else ()
    table = [
        dict.fromkeys(leading)
        | {column: _cell(labels.get(heading, "")) for column, heading in columns.items()}
        | row
        for labels, row in rows
    ]
    output.open_table(name)
    output.table(name).write_rows(table)


def _cell(label: str) -> Decimal | str | None:
    """A Decimal is written as it was typed, and gets no apostrophe for its minus sign."""
    return (
        Decimal(label) if PLAIN_NUMBER.fullmatch(label) and f"{Decimal(label):f}" == label else label or None
    )


def _differ(label: Decimal | str | None, value: Any) -> bool:
    if label is None or value is None:
        return False
    return not (
        math.isclose(label, value)
        if isinstance(label, Decimal) and not isinstance(value, str)
        else label == value
    )
