"""Checks on a spectrum. Each finds a fault, or its absence, only when the whole interval shows it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from edge.core.size_classes import DEAD_BAND, SIZE_CLASSES, class_number
from edge.tasks.droplets.alarms.baseline import Baseline
from edge.tasks.droplets.alarms.result import CheckResult, verdict

# A 95% interval misses one time in twenty, so a spray that sits on its limit would flap without a dead band.
_FINES_CLEAR_SHARE = 0.8
_DRIFT_CLEAR_SHARE = 0.6


@dataclass(frozen=True)
class SpectrumEvidence:
    kind: Literal["flux", "spatial"]
    spectrum: Mapping[str, Any]
    # Much of the spray is outside the optics' range, so its true sizes are bounded on one side only.
    may_be_finer: bool
    may_be_coarser: bool

    @property
    def margins(self) -> tuple[float, float]:
        """How far the true Dv50 may lie below and above the measured one, as log ratios."""
        dv50_um = self.spectrum["dv50_um"]
        below, above = (abs(math.log(end / dv50_um)) for end in self.spectrum["dv50_ci_um"])
        return math.inf if self.may_be_finer else below, math.inf if self.may_be_coarser else above


def check_class(evidence: SpectrumEvidence, band: tuple[str, str]) -> CheckResult:
    spectrum = evidence.spectrum

    def rank(log_ratio: float) -> int:
        dv10_um, dv50_um = (spectrum[name] * math.exp(log_ratio) for name in ("dv10_um", "dv50_um"))
        return class_number(dv10_um, dv50_um, spectrum["class_boundaries_um"])

    below, above = evidence.margins
    low, high = sorted(SIZE_CLASSES.index(name) for name in band)
    outside = (rank(above) < low or rank(-below) > high) and not low <= spectrum["size_class_number"] <= high
    inside = low <= rank(-below - DEAD_BAND) and rank(above + DEAD_BAND) <= high
    size_class, limit = spectrum["size_class"], [SIZE_CLASSES[low], SIZE_CLASSES[high]]
    return CheckResult(
        verdict(outside, inside),
        f"The spray is {size_class}; the band is {limit[0]} to {limit[1]}.",
        size_class,
        limit,
        evidence.kind,
    )


def check_fines(evidence: SpectrumEvidence, limit_pct: float) -> CheckResult:
    spectrum = evidence.spectrum
    v100_pct, smallest_um = spectrum["v100_pct"], spectrum["range_um"][0]
    fines = sum(n for edge, n in zip(spectrum["edges_um"], spectrum["count"], strict=False) if edge < 100)
    # V100 has two errors: that of counting the fines, and that of the total volume, about twice Dv50's.
    counting = 2.5 / math.sqrt(max(fines, 1))
    below, above = evidence.margins
    least = v100_pct * math.exp(-math.hypot(2 * above, counting))
    most = v100_pct * math.exp(math.hypot(2 * below, counting)) if below < math.inf else math.inf
    if spectrum["v100_lower_bound"]:
        # In the fine tail, the volume under a diameter grows about as its cube.
        seen_share = 1 - (smallest_um / 100) ** 3
        most = most / seen_share if seen_share > 0 else math.inf
    at_least = "at least " if spectrum["v100_lower_bound"] else ""
    return CheckResult(
        verdict(least > limit_pct, most < limit_pct and v100_pct < _FINES_CLEAR_SHARE * limit_pct),
        f"V100 is {at_least}{v100_pct:.1f}%; the limit is {limit_pct:g}%.",
        v100_pct,
        limit_pct,
        evidence.kind,
    )


def check_drift(evidence: SpectrumEvidence, baseline: Baseline, limit_pct: float) -> CheckResult:
    dv50_um = evidence.spectrum["dv50_um"]
    drift = math.log(dv50_um / baseline.dv50_um)
    low, high = math.log(1 - limit_pct / 100), math.log(1 + limit_pct / 100)
    below, above = evidence.margins
    risen = drift - math.hypot(below, baseline.margin) > high
    fallen = drift + math.hypot(above, baseline.margin) < low
    inside = low < drift - below and drift + above < high
    drift_pct = 100 * math.expm1(drift)
    return CheckResult(
        verdict(risen or fallen, inside and abs(drift_pct) < _DRIFT_CLEAR_SHARE * limit_pct),
        f"Dv50 is {dv50_um:.0f} µm, {drift_pct:+.0f}% from its baseline of {baseline.dv50_um:.0f} µm.",
        drift_pct,
        limit_pct,
        evidence.kind,
    )
