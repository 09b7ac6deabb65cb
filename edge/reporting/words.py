"""A summary's figures in words, for the report and the terminal."""

from typing import Any

from edge.core.frames import Footage
from edge.core.spreadsheet import heading_key

UNKNOWN = "–"
PSI_PER_BAR = 14.5038
_RATE_SOURCES = {
    "option": "given by --fps",
    "header": "from the camera's own header",
    "container": "from the video container, which often holds only the playback rate",
    "simulator": "from the simulator",
}
_CONDITION_UNITS = ("", "bar", "psi", "mm")
_ROSIN_RAMMLER = "X {rosin_rammler_um:.0f} µm, n {rosin_rammler_n:.2f}, gap {rosin_rammler_misfit_pct:.1f}%"

Entry = dict[str, Any]


def spectrum_figures(spectrum: Entry) -> dict[str, str]:
    def volume_under(name: str) -> str:
        return f"{'≥ ' if spectrum[f'{name}_lower_bound'] else ''}{spectrum[f'{name}_pct']:.1f}%"

    return {
        "Dv10": f"{spectrum['dv10_um']:.0f} µm",
        "Dv50": f"{spectrum['dv50_um']:.0f} µm",
        "Dv50, 95% interval": "{:.0f} to {:.0f} µm".format(*spectrum["dv50_ci_um"]),
        "Dv90": f"{spectrum['dv90_um']:.0f} µm",
        # Older summaries have only D32.
        **{
            f"D{pq}": f"{spectrum[key]:.0f} µm" for pq in (10, 30, 32, 43) if (key := f"d{pq}_um") in spectrum
        },
        "Span": f"{spectrum['span']:.2f}",
        "V100": volume_under("v100"),
        "V150": volume_under("v150"),
        "Small, medium, large thirds": "parted at {:.0f} and {:.0f} µm".format(*spectrum["thirds_um"]),
        "Rosin-Rammler": _ROSIN_RAMMLER.format(**spectrum) if spectrum.get("rosin_rammler_n") else UNKNOWN,
        "Class": spectrum["size_class"] or UNKNOWN,
        "Class basis": spectrum["class_basis"] or UNKNOWN,
        "Measurable range": "{:.0f} to {:.0f} µm".format(*spectrum["range_um"]),
        "Droplets sized": f"{spectrum['droplets']:,}",
    }


def condition_figures(conditions: Entry) -> dict[str, str]:
    wording = {
        "nozzle": ("Nozzle", str),
        "pressure_bar": ("Pressure", lambda bar: f"{bar:g} bar ({bar * PSI_PER_BAR:.1f} psi)"),
        "distance_mm": ("Distance", "{:g} mm".format),
        "position_mm": ("Position", "{:g} mm".format),
    }
    return {
        title: word(conditions[key]) for key, (title, word) in wording.items() if conditions[key] is not None
    }


def circumstances(recording: Entry) -> dict[str, str]:
    """Its conditions, and the user's other labels. Those that only repeat a condition are left out."""
    figures = condition_figures(recording["conditions"])
    repeats = {heading_key(f"{title} {unit}") for title in figures for unit in _CONDITION_UNITS}
    return figures | {
        name: text for name, text in labels(recording).items() if heading_key(name) not in repeats
    }


def recording_figures(recording: Entry) -> dict[str, str]:
    return {
        **circumstances(recording),
        "Frames": f"{recording['frames']:,}",
        "Frame size": f"{recording['width']}×{recording['height']} px" + " (the first)" * recording["stills"],
        "Frame rate": recording["fps_note"],
    }


def validity(entry: Entry) -> str:
    """For a table's column "Valid"."""
    if entry.get("excluded"):
        return "excluded"
    reasons = ", ".join(entry.get("reasons") or ()).replace("_", " ")
    return f"no: {reasons}" if reasons else "yes"


def flagged_name(entry: Entry) -> str:
    """For a chart, which has no column for validity."""
    return str(entry["source"]) + " (not valid)" * (not entry["valid"])


def labels(entry: Entry) -> dict[str, str]:
    """The user's own, by their headings in the sheet."""
    return {heading: text for heading, text in (entry.get("labels") or {}).items() if text}


def whole_name(title: str, whole: Entry) -> str:
    """Of a group's fan, swath or dose series."""
    return " of ".join(filter(None, [title, ", ".join(labels(whole).values())]))


def headline(recording: Entry, things: str) -> str:
    """`things` is a key of the recording that holds a count."""
    return (
        f"{recording['source']}: {count(recording[things], things)} in {count(recording['frames'], 'frames')}"
    )


def count(number: int, things: str) -> str:
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def describe_rate(footage: Footage) -> str:
    if footage.saved_fps and footage.fps_source == "option":
        return f"{footage.saved_fps:.5g} fps, by the pictures' numbers; --fps gives {footage.fps:g}"
    if footage.saved_fps:
        taken = f"the header gives {footage.fps:g} fps"
        return f"{footage.saved_fps:.5g} fps, at which the camera says that it saved frames; {taken}"
    if footage.fps and footage.fps_source:
        return f"{footage.fps:g} fps, {_RATE_SOURCES[footage.fps_source]}"
    return "none, so the pictures are unrelated stills" if footage.stills else "unknown; give it with --fps"
