"""The log's report: one self-contained page, in the style of `edge analyze`'s."""

from edge.core.size_classes import KINDS, SIZE_CLASSES, Kind
from edge.messages import Fields
from edge.records.applied.sections import TERMS, shift_section
from edge.records.applied.shift import Shift
from edge.records.summary import CardHistory, LogSummary, SpectrumHistory
from edge.records.words import clock, duration, last_of, origin_notices
from edge.reporting import spectrum_charts, words
from edge.reporting.page import FigureTable, Rows, Section, Wording, render_page
from edge.reporting.plot import Chart, LineChart, Series

# A pipeline and an origin, so that simulated spray is never added to real.
Source = tuple[str, str]


def log_report(
    shifts: dict[Source, Shift],
    summaries: dict[Source, LogSummary],
    cards: dict[Source, CardHistory],
    errors: list[str],
    warnings: list[str],
) -> str:
    sections = [
        *(shift_section(*source, shift) for source, shift in shifts.items()),
        *(_spray_section(*source, summary) for source, summary in summaries.items()),
        *(_card_section(*source, history) for source, history in cards.items()),
    ]
    wording = Wording("Spray log", terms=TERMS if any(each.nozzles for each in shifts.values()) else {})
    note = "Every record is in the CSV files. Lengths of time are hours:minutes:seconds."
    return render_page(wording, sections, errors, warnings, note=note, error_lead="Not read")


def _spray_section(name: str, origin: str, summary: LogSummary) -> Section:
    tables: dict[str, FigureTable | Rows] = {
        caption: {"": rows} for caption, rows in _figures(summary).items()
    }
    tables[last_of("Alarms", len(summary.alarms), summary.alarm_count)] = Rows(
        ["UTC", "Logged time", "Alarm", "What"],
        [
            [
                clock(alarm["t_publish_ns"]),
                duration(at_s),
                f"{alarm['alarm']} {'raised' if alarm['active'] else 'cleared'}",
                alarm["text"],
            ]
            for at_s, alarm in summary.alarms
        ],
    )
    tables[last_of("Runs of the daemon", len(summary.runs), summary.run_count)] = Rows(
        ["From, UTC", "To, UTC", "Logged time", "run_id"],
        [
            [
                clock(run.first_ns),
                clock(run.last_ns),
                f"{duration(run.from_s)} to {duration(run.to_s)}",
                run.run_id,
            ]
            for run in summary.runs
        ],
    )
    note = "Logged time is that of measuring, without the gaps between runs."
    note += " No alarm was raised or cleared in these records." * (not summary.alarms)
    return Section(
        f"{name} ({origin}): spray", tables, _charts(summary), note=note, notices=origin_notices(origin)
    )


def _card_section(name: str, origin: str, history: CardHistory) -> Section:
    def row(card: Fields) -> list[str]:
        sized = (
            format(card[key], form) if card["valid"] and card[key] is not None else words.UNKNOWN
            for key, form in (("stains_per_cm2", ".1f"), ("dv50_um", ".0f"), ("litres_per_ha", ".1f"))
        )
        coverage = f"{card['coverage_pct']:.1f}" if card.get("coverage_valid", True) else words.UNKNOWN
        reasons = ", ".join(card["reasons"]).replace("_", " ")
        return [
            clock(card["t_publish_ns"]),
            str(card["card"]),
            coverage,
            *sized,
            reasons,
        ]

    headings = ["UTC", "Card", "Coverage, %", "Stains a cm²", "Dv50, µm", "L/ha", "Not valid because"]
    table = {
        last_of("Cards", len(history.latest), history.count): Rows(headings, list(map(row, history.latest)))
    }
    return Section(f"{name} ({origin}): cards", table, notices=origin_notices(origin))


def _share(seconds: float, whole_s: float) -> str:
    return f"{duration(seconds)} ({seconds / whole_s:.1%})" if whole_s else words.UNKNOWN


def _figures(summary: LogSummary) -> dict[str, dict[str, str]]:
    """By caption, then by row."""
    tables = {
        "Log": {
            "First record, UTC": clock(summary.first_ns or 0),
            "Last record, UTC": clock(summary.runs[-1].last_ns),
            "Histograms": f"{summary.histograms:,}",
            "Logged time": duration(summary.logged_s),
            "Valid": _share(summary.valid_s, summary.logged_s),
        },
        "Not valid, by reason": {
            reason.replace("_", " "): _share(seconds, summary.logged_s)
            for reason, seconds in sorted(summary.reason_s.items(), key=lambda item: -item[1])
        },
    }
    for kind in KINDS:
        if spectra := summary.spectra.get(kind):
            tables[f"{kind.title()}, mean of valid windows"] = _spectra_figures(spectra)
    tables["Alarms raised"] = {name: f"{count:,}" for name, count in summary.raised.items() if count}
    return tables


def _spectra_figures(spectra: SpectrumHistory) -> dict[str, str]:
    means = spectra.means()
    return {
        **{f"Dv{share}": f"{means[f'dv{share}_um']:.0f} µm" for share in (10, 50, 90)},
        "V100": f"{'≥ ' * spectra.v100_lower_bound}{means['v100_pct']:.1f}%",
        **{
            f"Time {name}": _share(spectra.class_s[name], spectra.seconds)
            for name in SIZE_CLASSES
            if name in spectra.class_s
        },
        "Class basis": ", ".join(sorted(spectra.bases)),
    }


def _charts(summary: LogSummary) -> list[Chart | None]:
    if not summary.spectra:
        return []
    units = (("hours", 3600), ("minutes", 60))
    unit, unit_s = next((each for each in units if summary.logged_s > 3 * each[1]), ("seconds", 1))
    trends = {kind: summary.spectra[kind].trends() for kind in KINDS if kind in summary.spectra}

    def dots(name: str, kind: Kind, key: str, colour: int) -> Series:
        return Series(
            name, (trends[kind]["at_s"] / unit_s).tolist(), trends[kind][key].tolist(), "points", colour
        )

    def chart(title: str, y_title: str, series: list[Series]) -> Chart:
        note = "Each dot is a mean of valid windows. There are no dots where none was valid."
        return LineChart(title, f"Logged time, {unit}", y_title, series, note, end=summary.logged_s / unit_s)

    sizes = [
        chart(
            f"Sizes over time, {kind}",
            spectrum_charts.DIAMETER_UM,
            [
                dots(f"Dv{share}", kind, f"dv{share}_um", colour)
                for share, colour in ((90, 3), (50, 6), (10, 2))
            ],
        )
        for kind in trends
    ]
    fines = [dots(kind.title(), kind, "v100_pct", KINDS.index(kind)) for kind in trends]
    means = {
        kind.title(): summary.spectra[kind].mean_spectrum() if kind in trends else None for kind in KINDS
    }
    return [
        *sizes,
        chart("Fines over time", "V100, %", fines),
        spectrum_charts.histogram(means, "Mean volume by size"),
    ]
