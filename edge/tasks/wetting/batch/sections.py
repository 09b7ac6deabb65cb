"""Wetting in words and charts, for the report and the terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge.reporting import words
from edge.reporting.page import Picture, Rows, Section, Wording
from edge.reporting.plot import MAX_BARS, MAX_COLOURS, BarChart, Bars, Chart, LineChart, Series
from edge.reporting.words import UNKNOWN, Entry
from edge.tasks.wetting.batch.cmc import CmcFit, describe_left_out
from edge.tasks.wetting.reasons import DOSE_REASONS, REASONS
from edge.tasks.wetting.series import nan_to_none

WORDING = Wording(
    "Wetting report",
    "The liquid was followed through the clip, and stays in view.",
    REASONS,
    {
        "Plateau": "From the first to the last moment at which the area is within 5% of its largest.",
        "Spreading rate": "The mean growth of the area from 10% to 90% of its largest.",
        "Lifetime": "How long the area is above 2% of its largest. ≥ marks a clip that starts or ends wet.",
        "Area × time": "The area under the curve: how much leaf is wet, for how long.",
        "Critical wetting concentration": "The last dose before the largest area jumps.",
        "CMC": "The critical micelle concentration, above which surface tension stops falling.",
    },
)
_AXES = {"t_s": "Time, s", "frame": "Frame", "area_mm2": "Wet area, mm²", "area_px": "Wet area, px"}


def clip(run: Entry, curve: Entry) -> Section:
    tables = {"Figures": {"": _details(run)}, "Recording": {"": words.recording_figures(run)}}
    peak = int(np.argmax(curve["area_px"])) if curve["area_px"].any() else None
    pictures = {
        point: Picture(jpeg, "Largest: " * (point == peak) + _caption(run, curve, point, number, source))
        for jpeg, point, number, source in curve["moments"]
    }
    chart = _curves("Wet area", [(curve, "", 0)], list(pictures))
    largest = pictures.pop(peak, None)
    return Section(
        run["source"],
        tables,
        [chart],
        run,
        pictures=list(pictures.values()),
        headline=_headline(run),
        main_picture=largest,
    )


def _caption(run: Entry, curve: Entry, point: int, number: int, source: str) -> str:
    at = {name: nan_to_none(curve[name][point]) for name in _AXES}
    area = _amount(at, "area_px", "px") if at["area_mm2"] is None else _amount(at, "area_mm2", "mm²")
    if run["stills"]:
        return f"{area} in {source}"
    time = "" if at["t_s"] is None else f"{_amount(at, 't_s', 's')}, "
    return f"{area} at {time}frame {number}"


def side_by_side(runs: list[Entry], curves: list[Entry]) -> Section:
    drawn = [
        (curve, run["source"], colour) if len(runs) <= MAX_COLOURS else (curve, "", 0)
        for colour, (run, curve) in enumerate(zip(runs, curves, strict=True))
    ]
    key, unit = ("px", "px") if any(run["um_per_px"] is None for run in runs) else ("mm2", "mm²")
    areas = {words.flagged_name(run): run[f"max_area_{key}"] or 0 for run in runs}
    bars = BarChart("Largest area", f"Largest area, {unit}", [Bars("", areas)], form=",.1f")
    charts = [_curves("Wet area", drawn), bars if len(runs) <= MAX_BARS else None]
    return Section("Side by side", {"Clips": _clips(runs)}, charts)


def _clips(runs: list[Entry]) -> Rows:
    rows = {
        run["source"]: {"Valid": words.validity(run)} | _headline(run) | words.labels(run) for run in runs
    }
    return Rows.by_name("Clip", rows)


def dose_series(series: Entry, runs: list[Entry], curves: list[Entry]) -> Section:
    drawn, table = [], {}
    for colour, dose in enumerate(series["doses"]):
        name = f"{dose['concentration']:g}"
        repeats = [
            curve
            for run, curve in zip(runs, curves, strict=True)
            if run["concentration"] == dose["concentration"]
        ]
        drawn += [(curve, "" if repeat else name, colour) for repeat, curve in enumerate(repeats)]
        table[name] = {
            "Clips": str(dose["clips"]),
            "× CMC": _amount(dose, "times_cmc", ""),
            **_main_figures(dose),
        }
    charts = [
        _against_dose(series, "Largest area", {"max_area_mm2": "mm²", "max_area_px": "px"}),
        _curves(f"Wet area, by {series['heading']}", drawn),
        _against_dose(series, "Lifetime", {"lifetime_s": "s"}),
        _against_dose(series, "Area × time", {"area_time_mm2_s": "mm²·s", "area_time_px_s": "px·s"}),
    ]
    tables = {"Mean ± standard deviation": Rows.by_name(series["heading"], table), "Clips": _clips(runs)}
    notices = [DOSE_REASONS[each] for each in series["reasons"]]
    return Section(
        words.whole_name("Dose series", series), tables, charts, notices=notices, headline=_findings(series)
    )


def micelles(fit: CmcFit) -> Section:
    series = [
        Series("Measured", fit.concentration.tolist(), fit.tension.tolist(), "dots"),
        Series("Two lines", *fit.lines, "line", 1),
    ]
    chart = Chart("Surface tension", fit.heading, "Surface tension", series, y_from=float(fit.tension.min()))
    figures = {"CMC": str(fit), "Points left out, as water": str(fit.points_left_out)}
    return Section("Critical micelle concentration", {}, [chart], headline=figures)


def lines(summary: Entry) -> Iterator[str]:
    for run in summary["runs"]:
        known = [f"{name.lower()} {text}" for name, text in _main_figures(run).items() if text != UNKNOWN]
        yield f"{run['source']}: " + ", ".join([words.count(run["frames"], "frames"), *known])
        yield from (f"  {REASONS[reason]}" for reason in run["reasons"])
    for series in summary["wholes"]:
        yield f"{words.whole_name('Dose series', series)}, by {series['heading']}:"
        yield from (f"  {name}: {text}" for name, text in _findings(series).items())
        yield from (f"  {DOSE_REASONS[reason]}" for reason in series["reasons"])
    if fit := summary["micelles"]:
        yield "CMC: {cmc:.4g} ± {cmc_se:.2g}".format(**fit) + describe_left_out(fit["points_left_out"])


def _amount(entry: Entry, name: str, unit: str) -> str:
    if entry[name] is None:
        return UNKNOWN
    numbers = [each for each in (entry[name], entry.get(f"{name}_sd")) if each is not None]
    texts = (
        np.format_float_positional(each, digits, fractional=False, trim="-")
        for each, digits in zip(numbers, (4, 2), strict=False)
    )
    return f"{' ± '.join(texts)} {unit}".strip()


def _main_figures(entry: Entry) -> dict[str, str]:
    """Of a clip or of a dose."""
    key, unit = ("px", "px") if entry["max_area_mm2"] is None else ("mm2", "mm²")
    bound = "≥ " if entry["lifetime_lower_bound"] and entry["lifetime_s"] is not None else ""
    return {
        "Largest area": _amount(entry, f"max_area_{key}", unit),
        "Lifetime": bound + _amount(entry, "lifetime_s", "s"),
        "Area × time": bound + _amount(entry, f"area_time_{key}_s", f"{unit}·s"),
    }


def _headline(run: Entry) -> dict[str, str]:
    return _main_figures(run) | {"Largest at": _amount(run, "t_max_s", "s")}


def _details(run: Entry) -> dict[str, str]:
    ends = [end for end in ("starts", "ends") if run[f"{end}_wet"]]
    return {
        "Wet from": _amount(run, "wet_from_s", "s"),
        "Plateau's area": _amount(run, "plateau_area_mm2", "mm²"),
        "Plateau from": _amount(run, "plateau_start_s", "s"),
        "Plateau until": _amount(run, "plateau_end_s", "s"),
        "Spreading rate": _amount(run, "spreading_rate_mm2_s", "mm²/s"),
        **({"The clip": f"{' and '.join(ends)} wet"} if ends else {}),
    }


def _findings(series: Entry) -> dict[str, str]:
    between = series["critical_wetting_between"]
    return {
        "Critical wetting concentration": "{:g} (the area jumps between that and {:g})".format(*between)
        if between
        else UNKNOWN,
        "Most area × time": _amount(series, "best_concentration", ""),
    }


def _curves(title: str, drawn: list[tuple[Entry, str, int]], pictured: Sequence[int] = ()) -> Chart | None:
    """Each curve with its name in the legend and its colour. Physical units are used if all have them.

    `pictured` are points of the first curve.
    """
    drawn = [each for each in drawn if len(each[0]["frame"])]
    x, y = (
        physical if all(np.isfinite(curve[physical]).all() for curve, _, _ in drawn) else plain
        for physical, plain in (("t_s", "frame"), ("area_mm2", "area_px"))
    )
    series = [
        Series(name, curve[x].tolist(), curve[y].tolist(), "line", colour) for curve, name, colour in drawn
    ]
    if pictured:
        curve = drawn[0][0]
        series.append(Series("Pictured", curve[x][pictured], curve[y][pictured], "points", 1))
    return LineChart(title, _AXES[x], _AXES[y], series) if series else None


def _against_dose(series: Entry, title: str, units: dict[str, str]) -> Chart | None:
    """In the first of the figures in `units` that every dose has."""
    listed: list[dict[str, Any]] = series["doses"]
    for name, unit in units.items():
        if listed and all(dose[name] is not None for dose in listed):
            x, y, spread = (
                [dose[key] or 0 for dose in listed] for key in ("concentration", name, f"{name}_sd")
            )
            note = "The mean of the repeats, and one standard deviation either way."
            cut_short = [f"{dose['concentration']:g}" for dose in listed if dose["lifetime_lower_bound"]]
            if cut_short and name.endswith("_s"):
                note += f" Only a lower bound at {', '.join(cut_short)}, where a clip starts or ends wet."
            return LineChart(
                title, series["heading"], f"{title}, {unit}", [Series("", x, y, "dots", 0, spread)], note
            )
    return None
