"""A summary of droplets as the report's sections, and as lines for the terminal."""

import math
from collections.abc import Iterator

from edge.core.size_classes import KINDS, Boundaries
from edge.reporting import spectrum_charts, words
from edge.reporting.page import FigureTable, Picture, Rows, Section, Wording
from edge.reporting.words import Entry
from edge.tasks.droplets.batch import amount_sections as amounts
from edge.tasks.droplets.batch.comparison import comparison
from edge.tasks.droplets.batch.hardware_log import MAX_PICTURES
from edge.tasks.droplets.reasons import FAN_REASONS
from edge.tasks.study import Measured

# With more, each has only its main charts, so that the report can still be mailed.
_MAX_FULL_RECORDINGS = 24

WORDING = Wording(
    "Droplet report",
    "No fault was found in the footage, and there are enough droplets.",
    FAN_REASONS,
    {
        "Flux, spatial": "Flux counts each droplet once: what leaves the nozzle. Spatial weights by time in "
        "view: what laser diffraction sees. Both are corrected for depth of field and the border.",
        "Dv10, Dv50, Dv90, span, D32": "The diameters under which 10, 50 and 90% of the volume lies. Span is "
        "(Dv90 − Dv10) / Dv50. D32 is the Sauter mean diameter.",
        "D10, D30, D43": "The mean diameter; that of a drop of the mean volume; and the mean by volume.",
        "Rosin-Rammler": "The fit of 1 − exp(−(d / X)ⁿ) to the cumulative volume from Dv10 to Dv90, with its "
        "largest gap in percent of the volume.",
        **amounts.TERMS,
        "V100, V150": "The share of the volume under 100 and 150 µm, which drifts. ≥ marks a lower bound: "
        "the spray goes on below the measurable range.",
        "Thirds": "The two diameters that part the droplets into three equal numbers.",
        "Class": "The finer of the Dv10 and Dv50 classes, after ASABE S572.3. It is indicative until "
        "edge calibrate has recorded your own reference nozzles.",
        "Hardware": "The nozzle, its sheet and ligaments, a ruler, and what is unlit. Each is found in the "
        "footage, and the spectra are corrected for the area that it hides.",
        "Gallery": "The largest accepted drops, then random samples that favour large ones. Each has its own "
        "magnification and contrast. The circle is the measured diameter. Point at a picture for its file, "
        "frame and position.",
    },
)


def sections(summary: Entry, measured: list[Measured], boundaries: Boundaries | None) -> Iterator[Section]:
    recordings = summary["recordings"]
    by_source = {each["source"]: each for each in recordings}
    for fan in summary["wholes"]:
        yield _fan(fan, [by_source[source] for source in fan["sources"]], boundaries)
    if len(recordings) > 1:
        yield comparison(recordings, boundaries)
    for recording, own in zip(recordings, measured, strict=True):
        yield _recording(recording, own, boundaries, is_brief=len(recordings) > _MAX_FULL_RECORDINGS)


def lines(summary: Entry) -> Iterator[str]:
    for recording in summary["recordings"]:
        yield words.headline(recording, "droplets")
        figures = _figures(recording)
        for name in ("Frame rate", "Mean speed", "Median diameter", "Left out as hardware", "Verification"):
            if name in figures:
                yield f"  {name}: {figures[name]}"
        yield from _in_one_line(amounts.amount_figures(recording))
        yield from _spectra_briefly(recording)
        yield from (f"  {text}" for text in amounts.change_notices(recording))
    yield from dict.fromkeys(text for each in summary["recordings"] for text in amounts.why_absent(each))
    for fan in summary["wholes"]:
        yield f"{words.whole_name('Whole fan', fan)}:"
        yield from _spectra_briefly(fan)
        if shares := fan.get("volume_shares"):
            yield "  Shares of the volume: " + ", ".join(f"{share:.1%}" for share in shares)
        yield from _in_one_line(amounts.fan_figures(fan))
        yield from (f"  {text}" for text in amounts.fan_notices(fan))


def _in_one_line(figures: dict[str, str]) -> list[str]:
    return ["  " + "; ".join(f"{name}: {text}" for name, text in figures.items())] if figures else []


def _recording(
    recording: Entry, measured: Measured, boundaries: Boundaries | None, is_brief: bool
) -> Section:
    spectra = {kind.title(): recording[kind] for kind in KINDS}
    drawn = [
        spectrum_charts.histogram(spectra) or spectrum_charts.pixel_histogram({"": recording["pixel_sizes"]}),
        *amounts.time_charts(recording),
    ]
    if not is_brief:
        cumulative = [
            spectrum_charts.cumulative(
                dict.fromkeys(spectra) | {kind.title(): recording[kind]}, kind, boundaries
            )
            for kind in KINDS
        ]
        drawn[1:1] = cumulative[:1]
        drawn += [*cumulative[1:], spectrum_charts.speed_by_size({"": recording["speed_by_size"]})]
    tables = {"Spectrum": _spectra(spectra), "Recording": {"": _figures(recording)}}
    more = {
        "How much": amounts.amount_figures(recording),
        "Sightings rejected": amounts.rejected_figures(recording),
    }
    tables |= {caption: {"": figures} for caption, figures in more.items() if figures}
    no_flux = recording["spatial"] and not recording["flux"]
    note = (
        "There is no flux spectrum: the drops could not be followed from frame to frame." if no_flux else ""
    )
    pictures = [Picture(*each) for each in measured.kept["hardware_pictures"][:MAX_PICTURES]]
    return Section(
        recording["source"],
        tables,
        drawn[:2] if is_brief else drawn,
        recording,
        measured.galleries,
        " ".join([note, *amounts.why_absent(recording)]).strip(),
        pictures,
        amounts.change_notices(recording),
        _headline(recording),
    )


def _headline(entry: Entry) -> dict[str, str]:
    for kind in KINDS:
        if spectrum := entry.get(kind):
            figures = words.spectrum_figures(spectrum)
            return {
                f"{kind.title()} Dv50": figures["Dv50"],
                "Class" + " (indicative)" * (spectrum["class_basis"] == "indicative"): figures["Class"],
                **{name: figures[name] for name in ("Dv10", "Dv90", "Span", "V100")},
            }
    sizes = entry.get("pixel_sizes")
    return {"Median diameter": f"{sizes['median_px']:.1f} px"} if sizes else {}


def _fan(fan: Entry, recordings: list[Entry], boundaries: Boundaries | None) -> Section:
    spectra = {"Flux": fan["flux"]}
    tables: dict[str, FigureTable | Rows] = {
        "Positions": Rows.by_name("Recording", amounts.position_figures(fan, recordings)),
        "Spectrum": _spectra(spectra),
    }
    drawn = [
        amounts.pattern_chart(fan, recordings),
        spectrum_charts.histogram(spectra),
        spectrum_charts.cumulative(spectra, "flux", boundaries),
    ]
    note = "Each position counts by its flow across the traverse, and by the width that it stands for."
    notices, headline = amounts.fan_notices(fan), _headline(fan) | amounts.fan_figures(fan)
    return Section(
        words.whole_name("Whole fan", fan), tables, drawn, fan, note=note, notices=notices, headline=headline
    )


def _spectra(spectra: dict[str, Entry | None]) -> FigureTable:
    return {name: words.spectrum_figures(spectrum) if spectrum else {} for name, spectrum in spectra.items()}


def _figures(recording: Entry) -> dict[str, str]:
    figures = words.recording_figures(recording) | {
        "Sightings": f"{recording['sightings']:,}",
        "Droplets accepted": f"{recording['droplets']:,}",
    }
    figures["Scale"] = f"{recording['um_per_px']:.5g} µm/px" if recording["um_per_px"] else "none given"
    if recording["verification"]:
        figures["Verification"] = _verification(recording["verification"], recording["um_per_px"])
    if recording["hardware_pct"]:
        figures["Left out as hardware"] = f"{recording['hardware_pct']:.1f}% of the view"
    if recording["pixel_sizes"]:
        figures["Median diameter"] = f"{recording['pixel_sizes']['median_px']:.1f} px"
    if recording["mean_speed_m_s"] is not None:
        doubt = "" if recording["speeds_plausible"] else " (implausible)"
        figures["Mean speed"] = f"{recording['mean_speed_m_s']:.3g} m/s{doubt}"
    return figures


def _verification(record: Entry, um_per_px: float | None) -> str:
    rows, when = record["by_size"], f"{record['source']}, {record['date']}"
    if not math.isclose(record["um_per_px"], um_per_px or 0, rel_tol=0.005):
        return f"does not apply: it was at {record['um_per_px']:.5g} µm/px ({when})"
    if not record["passed"]:
        return f"FAILED: {'; '.join(record['faults'])} ({when})"
    sizes = " to ".join(dict.fromkeys(f"{rows[end]['diameter_um']:g}" for end in (0, -1)))
    return f"passed: {sizes} µm within {max(abs(row['error_pct'] or 0) for row in rows):.1f}% ({when})"


def _spectra_briefly(entry: Entry) -> Iterator[str]:
    for kind in KINDS:
        if entry.get(kind):
            figures = words.spectrum_figures(entry[kind])
            yield (
                f"  {kind.title()}: Dv10 {figures['Dv10']}, Dv50 {figures['Dv50']} "
                f"({figures['Dv50, 95% interval']}), Dv90 {figures['Dv90']}; "
                f"{figures['Class']} ({figures['Class basis']})"
            )
    for reason in entry["reasons"]:
        yield f"  Not valid: {FAN_REASONS[reason]}"
