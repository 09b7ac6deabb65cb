"""For the report: how much spray there was, when, and where across a fan. Older summaries lack these."""

import numpy as np

from edge.reporting import words
from edge.reporting.plot import Chart, LineChart, Series
from edge.reporting.words import Entry
from edge.tasks.droplets.reasons import AMOUNT_REASONS

TERMS = {
    "Droplets a second, flow": "Through the view, at every depth, of the sizes in the measurable range. "
    "Pauses are left out. ≥ marks a spray that may be deeper than the camera can size.",
    "Liquid flux, concentration": "Means over a slab round the plane of focus, inside the spray. Its "
    "thickness comes from edge calibrate depth.",
    "Spray angle, overlap CV": "The angle between the places where the flow falls to a tenth of its peak; "
    "and the unevenness under a boom of such nozzles, as standard deviation over mean.",
}
_THROUGH_THE_VIEW = {"droplets_per_s": ("Droplets a second", ""), "flow_ml_min": ("Flow", " mL/min")}
_IN_THE_SLAB = {
    "liquid_flux_ml_cm2_s": ("Liquid flux", " mL/(cm² s)"),
    "droplet_flux_per_cm2_s": ("Droplet flux", " /(cm² s)"),
    "concentration_per_cm3": ("Concentration", " /cm³"),
    "liquid_ml_m3": ("Liquid in the air", " mL/m³"),
    "slab_mm": ("Slab", " mm"),
}


def _three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def amount_figures(recording: Entry) -> dict[str, str]:
    amount = recording.get("amount") or {}
    return {
        title: "≥ " * (amount["lower_bound"] and key in _THROUGH_THE_VIEW) + _three_digits(amount[key]) + unit
        for key, (title, unit) in (_THROUGH_THE_VIEW | _IN_THE_SLAB).items()
        if amount.get(key) is not None
    }


def why_absent(recording: Entry) -> list[str]:
    return [AMOUNT_REASONS[reason] for reason in (recording.get("amount") or {}).get("absent", ())]


def rejected_figures(recording: Entry) -> dict[str, str]:
    shares = recording.get("rejected_pct", {}) if recording["sightings"] else {}
    return {cause.replace("_", " ").capitalize(): f"{share:.1f}%" for cause, share in shares.items()}


def change_notices(recording: Entry) -> list[str]:
    if not (change := recording.get("change")):
        return []
    when = f"frame {change['frame']:,}" if change["t_s"] is None else f"{change['t_s']:.3g} s"
    parts = []
    if None not in (change["dv50_before_um"], change["dv50_after_um"]):
        parts.append(f"Dv50 from {change['dv50_before_um']:.0f} to {change['dv50_after_um']:.0f} µm")
    if change["flow_change_pct"] is not None:
        parts.append(f"the amount of liquid by {change['flow_change_pct']:+.0f}%")
    return [f"The spray changed at about {when}: {', and '.join(parts)}."]


def time_charts(recording: Entry) -> list[Chart]:
    table = {name: np.array(column, float) for name, column in (recording.get("over_time") or {}).items()}
    if len(table.get("start_s", ())) < 2:
        return []
    t_s = ((table["start_s"] + table["end_s"]) / 2).tolist()
    note = f"Each point rests on about {table['droplets'].mean():,.0f} droplets."
    kind = "Flux" if recording["flux"] else "Spatial"
    return [
        LineChart(
            f"{title} against time", "Time, s", axis, [Series("", t_s, table[key].tolist(), "dots")], note
        )
        for key, title, axis in (
            ("dv50_um", f"{kind} Dv50", "Dv50, µm"),
            ("flow_ml_min", "Flow", "Flow through the view, mL/min"),
        )
        if np.isfinite(table[key]).any()
    ]


def fan_figures(fan: Entry) -> dict[str, str]:
    if fan.get("overlap_cv_pct") is None:
        return {}
    at_least = "" if fan["edges_reached"] else "≥ "
    figures = {f"Overlap CV at {fan['nozzle_spacing_mm']:g} mm": f"{fan['overlap_cv_pct']:.1f}%"}
    if fan["spray_angle_deg"] is not None:
        figures["Spray angle"] = f"{at_least}{fan['spray_angle_deg']:.0f}°"
    if fan["flow_ml_min"] is not None:
        figures["Flow"] = f"{at_least}{_three_digits(fan['flow_ml_min'])} mL/min"
    return figures


def fan_notices(fan: Entry) -> list[str]:
    if not fan.get("volume_shares"):
        return []
    if fan["edges_reached"] is None:
        return ["For the spray angle and the overlap CV, give --position-mm for three or more places."]
    notices = {
        "For the spray angle, give one --distance-mm for all positions.": fan["spray_angle_deg"] is None,
        "An outermost position has over a tenth of the peak flow, so the fan is wider than was recorded, and "
        "the overlap CV is a rough figure. Record positions further out.": not fan["edges_reached"],
    }
    return [text for text, applies in notices.items() if applies]


def position_figures(fan: Entry, recordings: list[Entry]) -> dict[str, dict[str, str]]:
    shares = fan.get("volume_shares") or [None] * len(recordings)
    return {
        recording["source"]: words.condition_figures(recording["conditions"])
        | {
            "Share of the volume": words.UNKNOWN if share is None else f"{share:.1%}",
            "Flux Dv50": f"{recording['flux']['dv50_um']:.0f} µm" if recording["flux"] else words.UNKNOWN,
        }
        for recording, share in zip(recordings, shares, strict=True)
    }


def pattern_chart(fan: Entry, recordings: list[Entry]) -> Chart | None:
    position_mm = [recording["conditions"]["position_mm"] for recording in recordings]
    if not fan.get("volume_shares") or None in position_mm or len(set(position_mm)) < 2:
        return None
    places_mm, index = np.unique(position_mm, return_inverse=True)
    flow = np.bincount(index, fan["volume_shares"]) / np.bincount(index, fan["widths"])
    series = [Series("", places_mm.tolist(), (100 * flow / flow.max()).tolist(), "dots")]
    return LineChart("Flow across the fan", "Position, mm", "Flow, % of the peak", series, start=None)
