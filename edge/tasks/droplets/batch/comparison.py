"""The report's section that sets recordings of droplets side by side, a row for each."""

import math
from typing import Any

from edge.core.size_classes import KINDS, Boundaries, Kind
from edge.reporting import spectrum_charts, words
from edge.reporting.plot import MAX_BARS, MAX_COLOURS, BarChart, Bars, LineChart, Series
from edge.reporting.section import Rows, Section
from edge.reporting.words import Entry
from edge.tasks.droplets.batch.amount_sections import amount_figures

_SPECTRUM_COLUMNS = ("Dv10", "Dv50", "Dv50, 95% interval", "Dv90", "Span", "V100", "Class")


def comparison(recordings: list[Entry], boundaries: Boundaries | None) -> Section:
    def across(key: str) -> dict[str, Any]:
        return {recording["source"]: recording[key] for recording in recordings}

    kinds = [kind for kind in KINDS if any(across(kind).values())]
    tables = {f"{kind.title()} spectra": _spectra(recordings, kind) for kind in kinds}
    tables["Recordings"] = Rows.by_name("Recording", {each["source"]: _figures(each) for each in recordings})
    drawn: list[Any] = [_medians(recordings, kind) for kind in kinds[:1]]
    if len(recordings) <= MAX_COLOURS:
        drawn += [
            *(spectrum_charts.cumulative(across(kind), kind, boundaries) for kind in kinds),
            *(spectrum_charts.histogram(across(kind), f"Volume by size, {kind}") for kind in kinds),
            spectrum_charts.speed_by_size(across("speed_by_size")),
            spectrum_charts.pixel_histogram(across("pixel_sizes")),
        ]
    return Section("Side by side", tables, drawn)


def _spectra(recordings: list[Entry], kind: Kind) -> Rows:
    rows = {}
    for recording in recordings:
        figures = words.spectrum_figures(recording[kind]) if recording[kind] else {}
        cells = {name: figures.get(name, words.UNKNOWN) for name in _SPECTRUM_COLUMNS}
        rows[recording["source"]] = {"Valid": "yes" if recording["valid"] else "no"} | cells
    return Rows.by_name("Recording", rows)


def _figures(recording: Entry) -> dict[str, str]:
    speed_m_s = recording["mean_speed_m_s"]
    return {
        "Valid": words.validity(recording),
        **words.circumstances(recording),
        "Droplets": f"{recording['droplets']:,}",
        **({} if speed_m_s is None else {"Mean speed": f"{speed_m_s:.3g} m/s"}),
        **amount_figures(recording),
    }


def _medians(recordings: list[Entry], kind: Kind) -> BarChart | LineChart:
    title = f"{kind.title()} Dv50"
    if len(recordings) <= MAX_BARS:
        medians = {words.flagged_name(each): each[kind]["dv50_um"] for each in recordings if each[kind]}
        return BarChart(title, "Dv50, µm", [Bars("", medians)], form=".0f")
    series = [
        Series(
            name,
            range(1, len(recordings) + 1),
            [
                each[kind]["dv50_um"] if each[kind] and each["valid"] == valid else math.nan
                for each in recordings
            ],
            "points",
            colour,
        )
        for name, valid, colour in (("Valid", True, 0), ("Not valid", False, 4))
    ]
    return LineChart(title, "Recording, in the table's order", "Dv50, µm", series)
