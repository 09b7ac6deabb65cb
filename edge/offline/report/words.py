"""A summary's figures in words, for the report and the terminal."""

from collections.abc import Iterator
from typing import Any

from edge.offline.fan import FAN_REASONS

UNKNOWN = "–"
PSI_PER_BAR = 14.5038

Entry = dict[str, Any]


def explain(reason: str) -> str:
    return FAN_REASONS.get(reason, reason)


def spectrum_figures(spectrum: Entry) -> dict[str, str]:
    def volume_under(name: str) -> str:
        return f"{'≥ ' if spectrum[f'{name}_lower_bound'] else ''}{spectrum[f'{name}_pct']:.1f}%"

    return {
        "Dv10": f"{spectrum['dv10_um']:.0f} µm",
        "Dv50": f"{spectrum['dv50_um']:.0f} µm",
        "Dv50, 95% interval": "{:.0f} to {:.0f} µm".format(*spectrum["dv50_ci_um"]),
        "Dv90": f"{spectrum['dv90_um']:.0f} µm",
        "D32": f"{spectrum['d32_um']:.0f} µm",
        "Span": f"{spectrum['span']:.2f}",
        "V100": volume_under("v100"),
        "V150": volume_under("v150"),
        "Small, medium, large thirds": "parted at {:.0f} and {:.0f} µm".format(*spectrum["thirds_um"]),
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


def recording_figures(recording: Entry) -> dict[str, str]:
    figures = {
        **condition_figures(recording["conditions"]),
        "Frames": f"{recording['frames']:,}",
        "Frame size": f"{recording['width']}×{recording['height']} px" + " (the first)" * recording["stills"],
        "Frame rate": recording["fps_note"],
        "Sightings": f"{recording['sightings']:,}",
    }
    if "plants" in recording:
        return figures | {"Plants": f"{recording['plants']:,}"}
    figures["Droplets accepted"] = f"{recording['droplets']:,}"
    figures["Scale"] = f"{recording['um_per_px']:.5g} µm/px" if recording["um_per_px"] else "none given"
    if recording["pixel_sizes"]:
        figures["Median diameter"] = f"{recording['pixel_sizes']['median_px']:.1f} px"
    if recording["mean_speed_m_s"] is not None:
        doubt = "" if recording["speeds_plausible"] else " (implausible)"
        figures["Mean speed"] = f"{recording['mean_speed_m_s']:.3g} m/s{doubt}"
    return figures


def describe_briefly(summary: Entry) -> Iterator[str]:
    for recording in summary["recordings"]:
        yield f"{recording['source']}: {_count(recording, summary['task'])} in {_count(recording, 'frames')}"
        figures = recording_figures(recording)
        for name in ("Frame rate", "Mean speed", "Median diameter"):
            if name in figures:
                yield f"  {name}: {figures[name]}"
        if summary["task"] == "droplets":
            yield from _spectra_briefly(recording)
    if "fan" in summary:
        yield "Whole fan:"
        yield from _spectra_briefly(summary["fan"])


def _count(entry: Entry, things: str) -> str:
    return f"{entry[things]:,} {things.removesuffix('s') if entry[things] == 1 else things}"


def _spectra_briefly(entry: Entry) -> Iterator[str]:
    for kind in ("flux", "spatial"):
        if entry.get(kind):
            figures = spectrum_figures(entry[kind])
            yield (
                f"  {kind.title()}: Dv10 {figures['Dv10']}, Dv50 {figures['Dv50']} "
                f"({figures['Dv50, 95% interval']}), Dv90 {figures['Dv90']}; "
                f"{figures['Class']} ({figures['Class basis']})"
            )
    for reason in entry["reasons"]:
        yield f"  Not valid: {explain(reason)}"
