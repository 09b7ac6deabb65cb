"""The charts of a droplet report. Each takes named entries of the summary, and is None without data."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from edge.core.size_classes import Boundaries, Kind, reference_boundaries
from edge.reporting.plot import Chart, Series
from edge.reporting.words import Entry

DIAMETER_UM = "Diameter, µm"
CLASS_CODES = ("VF", "F", "M", "C", "VC", "XC", "UC")


def _present(entries: dict[str, Entry | None]) -> Iterator[tuple[int, str, Entry]]:
    """Colours go by place, so that an entry has the same one in every chart."""
    return ((colour, name, entry) for colour, (name, entry) in enumerate(entries.items()) if entry)


def _filled(spectrum: Entry) -> tuple[list[float], list[float]]:
    """Edges and percentages, without the empty bins at either end."""
    filled = np.flatnonzero(spectrum["volume_fraction"])
    first, end = filled[0], filled[-1] + 1
    return spectrum["edges_um"][first : end + 1], [
        100 * share for share in spectrum["volume_fraction"][first:end]
    ]


def histogram(spectra: dict[str, Entry | None], title: str = "Volume by size") -> Chart | None:
    series = [
        Series(name, *_filled(spectrum), "area", colour) for colour, name, spectrum in _present(spectra)
    ]
    return Chart(title, DIAMETER_UM, "Share of volume, %", series) if series else None


def cumulative_curves(spectra: dict[str, Entry | None]) -> list[Series]:
    curves = []
    for colour, name, spectrum in _present(spectra):
        edges_um, percent = _filled(spectrum)
        curves.append(Series(name, edges_um, [0, *np.cumsum(percent).tolist()], "line", colour))
    return curves


def cumulative(spectra: dict[str, Entry | None], kind: Kind, boundaries: Boundaries | None) -> Chart | None:
    if not (curves := cumulative_curves(spectra)):
        return None
    rows = reference_boundaries(kind, boundaries)
    guides = [Series("", row, (10, 50, 90), "guide") for row in rows]
    # Each class is named between its boundaries' tops.
    tops_um = [rows[0][2] / 1.6, *(row[2] for row in rows), rows[-1][2] * 1.6]
    labels = [
        (math.sqrt(a * b), 92.0, code) for (a, b), code in zip(pairwise(tops_um), CLASS_CODES, strict=True)
    ]
    basis = (
        "your reference nozzles" if kind in (boundaries or {}) else "published reference nozzles (indicative)"
    )
    note = f"Dashed: the class boundaries, very fine (VF) to ultra coarse (UC), from {basis}."
    return Chart(f"Cumulative volume, {kind}", DIAMETER_UM, "Volume under, %", guides + curves, note, labels)


def speed_by_size(tables: dict[str, Entry | None]) -> Chart | None:
    alone = len(tables) == 1
    series = [
        Series(
            name,
            table["diameter_um"],
            table["speed_m_s"],
            "dots",
            colour,
            [sd or 0 for sd in table["sd_m_s"]] if alone else (),
        )
        for colour, name, table in _present(tables)
        if table["diameter_um"]
    ]
    note = "The mean for each size" + (", and one standard deviation either way." if alone else ".")
    return Chart("Speed against size", DIAMETER_UM, "Speed, m/s", series, note) if series else None


def pixel_histogram(tables: dict[str, Entry | None]) -> Chart | None:
    series = [
        Series(
            name,
            table["edges_px"],
            (100 * np.divide(table["count"], sum(table["count"]))).tolist(),
            "area",
            colour,
        )
        for colour, name, table in _present(tables)
    ]
    note = "A plain count, not corrected for depth of field or time in view. Give a scale for a spectrum."
    return Chart("Accepted sightings by size", "Diameter, px", "Share, %", series, note) if series else None
