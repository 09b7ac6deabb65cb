"""Arranges a summary into the report's sections."""

from dataclasses import dataclass, field
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from edge.offline.gallery import Shelf
from edge.offline.report import charts, words
from edge.offline.report.plot import Chart
from edge.offline.report.words import Entry
from edge.size_classes import Boundaries, Kind

KINDS: tuple[Kind, ...] = ("flux", "spatial")

# Column heading, then row heading, then the cell.
Figures = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Section:
    title: str
    # By caption.
    tables: dict[str, Figures]
    charts: list[Chart | None] = field(default_factory=list)
    # Holds `valid` and `reasons`, where the section has a spectrum to judge.
    verdict: Entry | None = None
    shelves: list[Shelf] = field(default_factory=list)
    note: str = ""


def render_report(summary: Entry, shelves: list[list[Shelf]], boundaries: Boundaries | None) -> str:
    """`shelves` holds each recording's gallery."""
    recordings = summary["recordings"]
    sections = []
    if "fan" in summary:
        sections.append(_fan(summary["fan"], recordings, boundaries))
    if len(recordings) > 1:
        sections.append(_comparison(recordings, boundaries))
    for recording, gallery in zip(recordings, shelves, strict=True):
        is_plants = summary["task"] == "plants"
        sections.append(
            _plants(recording, gallery) if is_plants else _droplets(recording, gallery, boundaries)
        )
    used = {
        "Options": {"": _worded(summary["settings"])},
        "Used for each recording": {each["source"]: _worded(each["learned"]) for each in recordings},
    }
    sections.append(Section("Settings", used))
    environment = Environment(
        loader=PackageLoader("edge.offline", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        summary=summary, sections=sections, explain=words.explain, row_names=_row_names, unknown=words.UNKNOWN
    )


def _droplets(recording: Entry, gallery: list[Shelf], boundaries: Boundaries | None) -> Section:
    spectra = {kind.title(): recording[kind] for kind in KINDS}
    drawn = [
        charts.histogram(spectra),
        *(
            charts.cumulative(
                {name: spectra[name] if name == kind.title() else None for name in spectra}, kind, boundaries
            )
            for kind in KINDS
        ),
        charts.speed_by_size({"": recording["speed_by_size"]}),
        charts.pixel_histogram({"": recording["pixel_sizes"]}),
    ]
    tables = {"Spectrum": _spectra(spectra), "Recording": {"": words.recording_figures(recording)}}
    no_flux = recording["spatial"] and not recording["flux"]
    note = (
        "There is no flux spectrum: the drops could not be followed from frame to frame." if no_flux else ""
    )
    return Section(recording["source"], tables, drawn, recording, gallery, note)


def _plants(recording: Entry, gallery: list[Shelf]) -> Section:
    tables = {
        "Recording": {"": words.recording_figures(recording)},
        "Plants by label": {
            "": {label: f"{count:,}" for label, count in recording["plants_by_label"].items()}
        },
    }
    note = "A tracked plant counts once. A sighting without a track counts as a plant of its own."
    return Section(recording["source"], tables, shelves=gallery, note=note)


def _comparison(recordings: list[Entry], boundaries: Boundaries | None) -> Section:
    def across(key: str) -> dict[str, Any]:
        return {recording["source"]: recording[key] for recording in recordings}

    overview = {recording["source"]: words.recording_figures(recording) for recording in recordings}
    if "plants" in recordings[0]:
        return Section("Side by side", {"Recordings": overview})
    for source, reasons in across("reasons").items():
        overview[source]["Valid"] = "no: " + ", ".join(reasons).replace("_", " ") if reasons else "yes"
    tables = {"Recordings": overview} | {f"{kind.title()} spectra": _spectra(across(kind)) for kind in KINDS}
    drawn = [
        *(charts.histogram(across(kind), f"Volume by size, {kind}") for kind in KINDS),
        *(charts.cumulative(across(kind), kind, boundaries) for kind in KINDS),
        charts.speed_by_size(across("speed_by_size")),
        charts.pixel_histogram(across("pixel_sizes")),
    ]
    return Section("Side by side", tables, drawn)


def _fan(fan: Entry, recordings: list[Entry], boundaries: Boundaries | None) -> Section:
    spectra = {"Flux": fan["flux"]}
    positions = {
        recording["source"]: words.condition_figures(recording["conditions"])
        | {"Share of the width": f"{width:.1%}"}
        for recording, width in zip(recordings, fan["widths"], strict=True)
    }
    drawn = [charts.histogram(spectra), charts.cumulative(spectra, "flux", boundaries)]
    note = "Each position counts by its flow of droplets and by the width that it stands for."
    return Section(
        "Whole fan", {"Spectrum": _spectra(spectra), "Positions": positions}, drawn, fan, note=note
    )


def _spectra(spectra: dict[str, Entry | None]) -> Figures:
    return {name: words.spectrum_figures(spectrum) if spectrum else {} for name, spectrum in spectra.items()}


def _worded(settings: Entry) -> dict[str, str]:
    return {
        name: f"{value:.5g}" if isinstance(value, float) else str(value)
        for name, value in settings.items()
        if value is not None
    }


def _row_names(figures: Figures) -> list[str]:
    return list(dict.fromkeys(name for column in figures.values() for name in column))
