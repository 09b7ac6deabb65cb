"""The mean, scatter and pooled spectrum of each group of a study's results."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge.core.cells import parse_quantity
from edge.core.spectrum import BINS_PER_OCTAVE, bin_edges_um
from edge.core.spreadsheet import PLAIN_NUMBER, heading_key, heading_words, some_of
from edge.errors import InputError
from edge.reporting.words import Entry
from edge.tasks.tidy import Figure, TidyTable, is_valid, outcome_of, value_at

POOLED_FIGURES = ("dv10_um", "dv50_um", "dv90_um", "span")
# Why a row may be missing from its group's means. Each has a count, `n_` and its name.
LEFT_OUT = ("not_valid", "excluded", "lost", "failed")
# Numbers under these headings are names, as 11003 is: they make no axis, and plot 1.10 is not plot 1.1.
NAMING = re.compile(r"nozzle|treat|trt|plot|block|rep|tree|\b(id|no|run|row|results)\b", re.IGNORECASE)


def choose_headings(group_by: str | Sequence[str], headings: Sequence[str]) -> list[str]:
    """The headings that `--group-by` means. Any spelling will do, and a unit may be left off."""
    parts = group_by.split(",") if isinstance(group_by, str) else list(group_by)
    chosen = []
    while parts:
        # A heading may itself hold a comma, as in `Pressure, bar`.
        ends = (end for end in range(len(parts), 1, -1) if _spelled(",".join(parts[:end]), headings))
        end = next(ends, 1)
        name, parts = ",".join(parts[:end]).strip(), parts[end:]
        words = heading_words(name)
        found = _spelled(name, headings) or [
            each for each in headings if words and heading_words(each)[: len(words)] == words
        ]
        if len(found) != 1:
            known = f"the columns are {', '.join(headings)}" if headings else "give a --sheet that has it"
            raise InputError(f"--group-by {name!r}: no one column has that heading; {known}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _spelled(name: str, headings: Sequence[str]) -> list[str]:
    return (
        [name] if name in headings else [each for each in headings if heading_key(each) == heading_key(name)]
    )


def number_in(label: str) -> float | None:
    """That of `3` or `3 bar`."""
    quantity = parse_quantity(label)
    return (
        quantity.value if quantity and (PLAIN_NUMBER.fullmatch(label) or not quantity.is_ambiguous) else None
    )


def summarise_groups(rows: list[Entry], by: list[str], tidy: TidyTable, warnings: list[str]) -> list[Entry]:
    """`rows` are the results, and the sheet's rows that have none."""
    return [{"labels": labels, **_group(each, tidy)} for labels, each in members_of(rows, by, warnings)]


def members_of(
    rows: list[Entry], by: list[str], warnings: list[str]
) -> list[tuple[dict[str, str], list[Entry]]]:
    """Each group's labels and rows."""
    if others := [row["source"] for row in rows if not row["labels"].keys() >= set(by)]:
        warnings.append(f"these have no labels, and so are in no group: {some_of(others)}")
    rows = [row for row in rows if row["labels"].keys() >= set(by)]
    levels = [_levels(heading, [row["labels"][heading] for row in rows], warnings) for heading in by]
    members = defaultdict(list)
    for row in rows:
        key = tuple(each[row["labels"][heading]] for heading, each in zip(by, levels, strict=True))
        members[key].append(row)
    for heading in by:
        if blank := [row["source"] for row in rows if not row["labels"][heading] and row["source"]]:
            warnings.append(f"with no {heading}, these are grouped apart: {some_of(blank)}")
    return [
        ({heading: label for heading, (_, label) in zip(by, key, strict=True)}, each)
        for key, each in sorted(members.items())
    ]


def whole_of_group(group: Entry, wholes: list[Entry]) -> Entry:
    """The fan, swath or dose series that is made of just this group; or else nothing."""
    return next((whole for whole in wholes if whole["labels"] == group["labels"]), {})


def _levels(heading: str, labels: list[str], warnings: list[str]) -> dict[str, tuple[float, str]]:
    """For each label, its rank and its first spelling. Numbers rise, and words keep the sheet's order."""
    first: dict[Any, str] = {}
    spellings = {label: first.setdefault(_level(label, heading), label) for label in dict.fromkeys(labels)}
    if merged := [f"{label!r} as {usual!r}" for label, usual in spellings.items() if label != usual]:
        warnings.append(f"{heading}: groups take {some_of(merged)}")
    numbers = {label: number_in(label) for label in first.values()}
    ranks = numbers if None not in numbers.values() else {label: rank for rank, label in enumerate(numbers)}
    return {label: (ranks[usual] or 0, usual) for label, usual in spellings.items()}


def _level(label: str, heading: str) -> Any:
    is_number = label.isdecimal() if NAMING.search(heading) else PLAIN_NUMBER.fullmatch(label)
    return float(label) if is_number else "".join(label.casefold().split())


def _group(rows: list[Entry], tidy: TidyTable) -> Entry:
    counts = Counter(map(outcome_of, rows))
    rows = [row for row in rows if outcome_of(row) == "measured"]
    counts["not_valid"] = sum(not all(each.stands(row) for each in tidy.figures) for row in rows)
    group: Entry = {
        "n": sum(is_valid(row) or any(_counts(row, each) for each in tidy.figures) for row in rows),
        **{f"n_{cause}": counts[cause] for cause in LEFT_OUT},
    }
    for figure in tidy.figures:
        group |= {f"{tidy.column(figure.key)}_{name}": value for name, value in _statistics(rows, figure)}
    valid = list(filter(is_valid, rows))
    pooled = {key: _pooled([each for row in valid if (each := value_at(row, key))]) for key in tidy.spectra}
    return group | {"pooled": pooled}


def _counts(row: Entry, figure: Figure) -> bool:
    return figure.stands(row) and value_at(row, figure.key) is not None


def _statistics(rows: list[Entry], figure: Figure) -> Iterator[tuple[str, Any]]:
    rows = [row for row in rows if _counts(row, figure)]
    values = np.array([value_at(row, figure.key) for row in rows], float)
    mean = float(values.mean()) if rows else None
    sd = float(values.std(ddof=1)) if len(rows) > 1 else None
    yield from {
        "mean": mean,
        "sd": sd,
        "cv_pct": 100 * sd / abs(mean) if mean and sd is not None else None,
    }.items()
    yield "n", len(rows)
    if figure.bound:
        yield "lower_bound", any(value_at(row, figure.bound) for row in rows)


def _pooled(spectra: list[Entry]) -> Entry | None:
    """As if they were one sample: each counts by the volume of the droplets that were sized in it."""
    if not spectra:
        return None
    # All bins come from one series, so they line up.
    half_bin = 2 ** (0.5 / BINS_PER_OCTAVE)
    smallest_um, largest_um = (
        pick(each["edges_um"][end] for each in spectra) for pick, end in ((min, 0), (max, -1))
    )
    edges_um = bin_edges_um(smallest_um * half_bin, largest_um / half_bin)
    count, volume = np.zeros((2, len(edges_um) - 1))
    for each in spectra:
        centres_um = np.array(each["edges_um"][:-1]) * half_bin
        bins = np.searchsorted(edges_um, centres_um) - 1
        count[bins] += each["count"]
        volume[bins] += np.multiply(each["volume_fraction"], np.maximum(each["count"] @ centres_um**3, 1))
    shares = np.append(0, volume.cumsum()) / volume.sum()
    dv10_um, dv50_um, dv90_um = np.exp(np.interp((0.1, 0.5, 0.9), shares, np.log(edges_um))).tolist()
    return {
        "edges_um": edges_um.round(2).tolist(),
        "count": count.astype(int).tolist(),
        "volume_fraction": (volume / volume.sum()).tolist(),
        **dict(zip(POOLED_FIGURES, (dv10_um, dv50_um, dv90_um, (dv90_um - dv10_um) / dv50_um), strict=True)),
    }
