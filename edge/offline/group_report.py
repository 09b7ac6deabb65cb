"""A study's groups in words and charts, for the report and the terminal."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge.offline.groups import LEFT_OUT, NAMING, number_in, whole_of_group
from edge.reporting.plot import MAX_COLOURS, BarChart, Bars, Chart, LineChart, Series
from edge.reporting.section import Rows, Section
from edge.reporting.spectrum_charts import DIAMETER_UM, cumulative_curves
from edge.reporting.words import UNKNOWN, Entry, validity
from edge.tasks.tidy import Figure, TidyTable, is_valid, value_at


def group_sections(summary: Entry, tidy: TidyTable) -> Iterator[Section]:
    if groups := summary["groups"]:
        by, figures = list(groups[0]["labels"]), _main_figures(groups, tidy)
        wholes = {_name(group, by): whole_of_group(group, summary["wholes"]) for group in groups}
        table = {
            _name(group, by): {
                "n": str(group["n"]),
                **{_title(figure): _mean(group, figure, tidy) for figure in figures[:1]},
                **{f"{figure.title}, CV": _cv(group, figure, tidy) for figure in figures[:1]},
                **{_title(figure): _mean(group, figure, tidy) for figure in figures[1:]},
                "Left out": _left_out(group) or UNKNOWN,
            }
            for group in groups
        }
        charts: list[Any] = list(_whole_charts(wholes, tidy))
        charts += (_chart(groups, by, figure, tidy) for figure in figures)
        charts += (chart for key in tidy.spectra for chart in _pooled_charts(groups, by, key))
        tables = {"Mean ± standard deviation": Rows.by_name(", ".join(by), table)}
        own = {name: _whole_figures(whole, tidy) for name, whole in wholes.items() if whole}
        tables[f"Each group's {tidy.whole.replace('_', ' ')}"] = Rows.by_name(", ".join(by), own)
        note = "A figure that is not valid is left out of its mean. All the figures are in groups.csv."
        notices = [] if figures else ["No group has a valid figure. Each result says why."]
        yield Section("Groups", tables, charts, note=note, notices=notices)


def absent_sections(summary: Entry) -> Iterator[Section]:
    rows = [
        [str(row["sheet_row"]), row["source"] or UNKNOWN, row["outcome"], _name(row, list(row["labels"]))]
        for row in summary["not_measured"]
    ]
    if rows:
        yield Section("Rows with no result", {"From the sheet": Rows(["Row", "File", "Why", "Labels"], rows)})


def results_section(results: list[Entry], tidy: TidyTable) -> Section:
    """For a comparison, which has none of the task's own sections."""
    figures = [each for each in tidy.figures if each.is_main]
    rows = [
        [
            " ".join([row["source"], *(f"{key} {row[key]}" for key in tidy.identity)]),
            *(_number(value_at(row, each.key)) + "*" * (not each.stands(row)) for each in figures),
            validity(row),
        ]
        for row in results
    ]
    table = Rows(["Source", *map(_title, figures), "Valid"], rows)
    return Section("Each result", {"Figures": table}, note="A figure marked * is not valid.")


def group_lines(summary: Entry, tidy: TidyTable) -> Iterator[str]:
    if groups := summary["groups"]:
        by, figures = list(groups[0]["labels"]), _main_figures(groups, tidy)[:2]
        yield f"Groups by {', '.join(by)}:"
        for group in groups:
            means = [
                f"{each.title} {_mean(group, each, tidy, each.unit)}"
                for each in figures
                if _of(group, each, tidy, "n")
            ]
            left_out = _left_out(group)
            yield (
                f"  {_name(group, by)}: "
                + ", ".join([f"n {group['n']}", *means])
                + f"; {left_out}" * bool(left_out)
            )


def _main_figures(groups: list[Entry], tidy: TidyTable) -> list[Figure]:
    known = [each for each in tidy.figures if any(_of(group, each, tidy, "n") for group in groups)]
    return [each for each in known if each.is_main] or known


def _of(group: Entry, figure: Figure, tidy: TidyTable, statistic: str) -> Any:
    return group.get(f"{tidy.column(figure.key)}_{statistic}")


def _name(group: Entry, by: list[str]) -> str:
    return ", ".join(group["labels"][heading] or UNKNOWN for heading in by)


def _title(figure: Figure) -> str:
    return ", ".join(filter(None, (figure.title, figure.unit)))


def _number(value: float | None, like: float | None = None) -> str:
    """To as many decimals as give `like` three significant digits."""
    if value is None:
        return UNKNOWN
    return f"{value:.{max(2 - math.floor(math.log10(abs(like or value or 100))), 0)}f}"


def _mean(group: Entry, figure: Figure, tidy: TidyTable, unit: str = "") -> str:
    mean, sd, count, is_bound = (
        _of(group, figure, tidy, name) for name in ("mean", "sd", "n", "lower_bound")
    )
    text = "≥ " * bool(is_bound) + " ± ".join([_number(mean), *([] if sd is None else [_number(sd, mean)])])
    return f"{text} {unit}".strip() + f" (n {count})" * (0 < count < group["n"])


def _whole_figures(whole: Entry, tidy: TidyTable) -> dict[str, str]:
    reasons = ", ".join(tidy.whole_doubts(whole)).replace("_", " ")
    doubts = {"Doubts": reasons} if reasons else {}
    values = {_title(each): value_at(whole, each.key) for each in tidy.whole_figures}
    return {title: _number(value) for title, value in values.items() if value is not None} | doubts


def _whole_charts(wholes: dict[str, Entry], tidy: TidyTable) -> Iterator[BarChart]:
    """They come first: a fan's Dv50 is not the mean of its positions'."""
    for figure in filter(lambda each: each.is_main, tidy.whole_figures):
        values = {
            name + " (not valid)" * (not is_valid(whole)): value
            for name, whole in wholes.items()
            if (value := value_at(whole, figure.key)) is not None
        }
        if values:
            yield BarChart(figure.title, _title(figure), [Bars("", values)], form=".4g")


def _cv(group: Entry, figure: Figure, tidy: TidyTable) -> str:
    cv_pct = _of(group, figure, tidy, "cv_pct")
    return UNKNOWN if cv_pct is None else f"{cv_pct:.1f}%"


def _left_out(group: Entry) -> str:
    return ", ".join(
        f"{group[f'n_{each}']} {each.replace('_', ' ')}" for each in LEFT_OUT if group[f"n_{each}"]
    )


def _axis(groups: list[Entry], by: list[str]) -> str | None:
    """The last heading over a quantity."""
    for heading in reversed(by):
        numbers = {number_in(group["labels"][heading]) for group in groups}
        # 3 bar and 40 psi lie on no one axis.
        units = {"".join(filter(str.isalpha, group["labels"][heading])).casefold() for group in groups} - {""}
        if len(numbers) > 1 and None not in numbers and len(units) < 2 and not NAMING.search(heading):
            return heading
    return None


def _parted(groups: list[Entry], by: list[str]) -> dict[str, list[Entry]]:
    parts = defaultdict(list)
    for group in groups:
        parts[_name(group, by)].append(group)
    return parts


def _chart(groups: list[Entry], by: list[str], figure: Figure, tidy: TidyTable) -> LineChart | BarChart:
    def values(members: list[Entry], statistic: str) -> list[float]:
        return np.array([_of(group, figure, tidy, statistic) for group in members], float).tolist()

    axis, note = _axis(groups, by), "The mean, and one standard deviation either way."
    note += " Those marked ≥ in the table are lower bounds." * any(
        _of(each, figure, tidy, "lower_bound") for each in groups
    )
    curves = _parted(groups, [heading for heading in by if heading != axis])
    if axis and len(curves) <= MAX_COLOURS:
        lines = [
            Series(
                name,
                [number_in(each["labels"][axis]) or 0 for each in members],
                values(members, "mean"),
                "dots",
                colour,
                values(members, "sd"),
            )
            for colour, (name, members) in enumerate(curves.items())
        ]
        return LineChart(f"{figure.title} against {axis}", axis, _title(figure), lines, note, start=None)
    # The last heading gives the colours, unless it is the only one or has too many labels.
    coloured = by[-1:] if len(by) > 1 and len(_parted(groups, by[-1:])) <= MAX_COLOURS else []
    bars = []
    for colour, (name, members) in enumerate(_parted(groups, coloured).items()):
        means, sds = (
            {
                _name(group, by[: len(by) - len(coloured)]): value
                for group in members
                if (value := _of(group, figure, tidy, statistic)) is not None
            }
            for statistic in ("mean", "sd")
        )
        bars.append(Bars(name, means, colour, sds))
    form = ".0f" if np.nanmax(values(groups, "mean")) >= 100 else ".3g"
    return BarChart(f"{figure.title} by {' and '.join(by)}", _title(figure), bars, note, form)


def _pooled_charts(groups: list[Entry], by: list[str], key: str) -> Iterator[Chart]:
    """One chart; or, where colours would run out, one for each label under the first heading."""
    groups = [group for group in groups if group["pooled"][key]]
    parts = _parted(groups, by[:1] if len(groups) > MAX_COLOURS else [])
    for part, members in parts.items() if len(parts) <= MAX_COLOURS else ():
        curves = cumulative_curves({_name(group, by): group["pooled"][key] for group in members})
        title = ", ".join(filter(None, ["Pooled spectra", key.replace("spectrum", ""), part]))
        yield Chart(title, DIAMETER_UM, "Volume under, %", curves)
