"""Whether the spectrum code reproduces a commercial instrument, given its drops and probe volumes.

The runs are the Oxford Lasers VisiSize P15's, of the six ASABE reference nozzles (B. Fritz, USDA-ARS).
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.spectrum import Spectrum, build_spectrum

from .options import Options

_PERCENTILES = (10, 50, 90)
# Our names for the figures of a report. Its volume density is mm³ of liquid in a mm³.
_REPORTED = {
    "d10_um": "Arithmetic mean",
    "d30_um": "Volume mean",
    "d32_um": "Sauter mean",
    "d43_um": "Volume-weighted mean",
    "liquid_share": "Volume density",
    "frames": "Video frames",
}


@dataclass(frozen=True)
class VisiSizeRun:
    # The file's stem: pressure in psi, run number and nozzle, joined by hyphens.
    name: str
    # One entry for each drop that the instrument accepted in a still frame, so they are a spatial sample.
    diameter_um: Array
    speed_m_s: Array
    # The volume in which a drop of that size would have been accepted. It stands for 1 / this of the spray.
    probe_volume_mm3: Array
    # The instrument's own Dv10, Dv50 and Dv90.
    reported_dv_um: tuple[float, ...]
    # By the keys of _REPORTED.
    reported: dict[str, float]


def read_runs(folder: Path) -> list[VisiSizeRun]:
    return [_read_run(path) for path in sorted(folder.glob("*.vsp"))]


def _read_run(path: Path) -> VisiSizeRun:
    # Frame, particle, diameter, speed, ...
    drops = np.array(re.findall(r"^\d+\t\d+\t(\S+)\t(\S+)", path.read_text("latin-1"), re.MULTILINE), float)
    report = path.with_suffix(".txt").read_text("latin-1")
    table = report.partition('"PROBE VOLUME"')[2].partition("Size-Velocity")[0]
    # Lower edge, upper edge, count, probe volume, ...
    lower, upper, _, volume = np.loadtxt(table.splitlines()[1:], delimiter=",", usecols=range(4), unpack=True)
    reported = dict(re.findall(r'^"(\d+)%"\t(\S+)', report, re.MULTILINE))
    diameter_um, speed_m_s = drops.T
    probe_volume_mm3 = np.interp(diameter_um, (lower + upper) / 2, volume)
    dv_um = tuple(float(reported[str(share)]) for share in _PERCENTILES)
    others = {name: float(re.findall(rf'"{label}"\t(\S+)', report)[0]) for name, label in _REPORTED.items()}
    return VisiSizeRun(path.stem, diameter_um, speed_m_s, probe_volume_mm3, dv_um, others)


def _spectrum(run: VisiSizeRun, weighted: bool) -> Spectrum:
    weight = 1 / run.probe_volume_mm3 if weighted else np.ones(len(run.diameter_um))
    spectrum = build_spectrum(run.diameter_um, weight, (run.diameter_um.min(), run.diameter_um.max()))
    assert spectrum is not None
    return spectrum


def mean_errors_pct(run: VisiSizeRun) -> dict[str, float]:
    """Of the mean diameters and the concentration. The instrument's D43 leaves out its probe volumes."""
    spectrum = _spectrum(run, weighted=True)
    per_mm3 = (1 / run.probe_volume_mm3).sum() / run.reported["frames"]
    ours = {
        **{name: getattr(spectrum, name) for name in ("d10_um", "d30_um", "d32_um")},
        "d43_um": _spectrum(run, weighted=False).d43_um,
        "liquid_share": per_mm3 * np.pi / 6 * (spectrum.d30_um / 1000) ** 3,
    }
    return {name: 100 * (value / run.reported[name] - 1) for name, value in ours.items()}


def errors_pct(runs: list[VisiSizeRun], weighted: bool = True) -> Array:
    """Our Dv10, Dv50 and Dv90 against the instrument's: a row a run."""
    rows = []
    for each in runs:
        spectrum = _spectrum(each, weighted)
        rows.append(np.divide((spectrum.dv10_um, spectrum.dv50_um, spectrum.dv90_um), each.reported_dv_um))
    return 100 * (np.array(rows) - 1)


def run(options: Options) -> dict[str, Any]:
    runs = read_runs(options.data / "reference-nozzles") if options.data else []
    if not runs:
        return {"skipped": "needs the reference-nozzles folder of real footage"}
    weighted, unweighted = np.abs(errors_pct(runs)), np.abs(errors_pct(runs, weighted=False))
    means = [mean_errors_pct(each) for each in runs]
    return {
        "runs": len(runs),
        "droplets": sum(len(each.diameter_um) for each in runs),
        "max_error_pct": {name: max(abs(each[name]) for each in means) for name in means[0]},
    } | {
        f"dv{share}": {
            "median_error_pct": float(np.median(weighted[:, column])),
            "max_error_pct": float(weighted[:, column].max()),
            "median_error_without_probe_volumes_pct": float(np.median(unweighted[:, column])),
        }
        for column, share in enumerate(_PERCENTILES)
    }
