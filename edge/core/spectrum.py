"""A droplet-size spectrum and its statistics, from weighted diameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.core.frames import Array

BINS_PER_OCTAVE = 8
# The tails are left out of a Rosin-Rammler fit: one is cut by the optics, and the other is a few drops.
_FITTED_SHARES = np.linspace(0.1, 0.9, 17)


@dataclass(frozen=True)
class Spectrum:
    edges_um: list[float]
    # Droplets measured in each bin, before any weighting.
    count: list[int]
    volume_fraction: list[float]
    droplets: int
    dv10_um: float
    dv50_um: float
    dv90_um: float
    dv50_ci_um: tuple[float, float]
    d10_um: float
    d30_um: float
    d32_um: float
    d43_um: float
    span: float
    v100_pct: float
    v150_pct: float
    # True where drops too small for the optics would add to the figure.
    v100_lower_bound: bool
    v150_lower_bound: bool
    range_um: tuple[float, float]
    # The diameters that part the droplets, by number, into small, medium and large thirds.
    thirds_um: tuple[float, float]
    # The fit of 1 - exp(-(d / X)^n) to the cumulative volume: X, n, and its largest gap. None for one size.
    rosin_rammler_um: float | None
    rosin_rammler_n: float | None
    rosin_rammler_misfit_pct: float | None
    size_class: str | None = None
    class_basis: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class Cumulative:
    """The share of a total that lies under each diameter."""

    def __init__(self, diameter_um: Array, amount: Array) -> None:
        order = np.argsort(diameter_um, kind="stable")
        order = order[amount[order] > 0]
        self._diameter_um = diameter_um[order]
        self._share = (np.cumsum(amount[order]) - amount[order] / 2) / amount.sum()

    def diameter_at(self, share: float) -> float:
        return float(np.interp(share, self._share, self._diameter_um))

    def share_under(self, diameter_um: float) -> float:
        return float(np.interp(diameter_um, self._diameter_um, self._share, left=0, right=1))

    def rosin_rammler(self) -> tuple[float, float, float] | tuple[None, None, None]:
        """X, n and the largest gap in percent, from the straight line of ln d against ln(-ln(1 - share))."""
        diameter_um = np.interp(_FITTED_SHARES, self._share, self._diameter_um)
        if diameter_um[-1] < 1.01 * diameter_um[0]:
            return None, None, None
        slope, intercept = np.polyfit(np.log(-np.log1p(-_FITTED_SHARES)), np.log(diameter_um), 1)
        fitted = -np.expm1(-np.exp((np.log(diameter_um) - intercept) / slope))
        return float(np.exp(intercept)), float(1 / slope), 100 * float(abs(fitted - _FITTED_SHARES).max())


def bin_edges_um(smallest_um: float, largest_um: float) -> Array:
    """Edges from one fixed series through 100 µm, so that spectra from any optics line up."""
    low, high = np.log2(np.array([smallest_um, largest_um]) / 100) * BINS_PER_OCTAVE
    return 100 * 2 ** (np.arange(np.floor(low), np.floor(high) + 2) / BINS_PER_OCTAVE)


def _binned(diameter_um: Array, span_octaves: Array, amount: Array, edges_um: Array) -> Array:
    """An entry that straddles an edge is shared, or all the bins would be up to half a span off."""
    # A span is under a bin wide, so its two ends lie in one bin or in neighbours.
    place, last = np.log2(np.maximum(diameter_um / edges_um[0], 1)) * BINS_PER_OCTAVE, len(edges_um) - 2
    span = np.maximum(span_octaves * BINS_PER_OCTAVE, 1e-9)
    upper = np.floor(place + span / 2)
    over = np.minimum((place + span / 2 - upper) / span, 1)
    bins = np.concatenate([upper - 1, upper]).clip(0, last).astype(np.intp)
    return np.bincount(bins, np.concatenate([amount * (1 - over), amount * over]), last + 1)


def build_spectrum(
    diameter_um: Array,
    weight: Array,
    range_um: tuple[float, float],
    count: Array | None = None,
    median_share_margin: float | None = None,
    size_margin: float = 0.0,
    pooled_octaves: float = 0.0,
) -> Spectrum | None:
    """The spectrum of drops that each stand for `weight` drops of the spray; None when there are none.

    An entry may pool `count` droplets whose sizes span `pooled_octaves`. `median_share_margin` is the 95%
    margin of the volume share under Dv50; without it the entries are taken as independent drops.
    `size_margin` is the relative 95% margin of the sizing itself.
    """
    volume = weight * diameter_um**3
    if not volume.sum() > 0:
        return None
    count = np.ones(len(diameter_um)) if count is None else count
    by_volume, by_number = Cumulative(diameter_um, volume), Cumulative(diameter_um, weight)
    dv10, dv50, dv90 = (by_volume.diameter_at(share) for share in (0.1, 0.5, 0.9))
    if median_share_margin is None:
        median_share_margin = (
            1.96 * 0.5 * float(np.linalg.norm(volume / np.maximum(count, 1) ** 0.5) / volume.sum())
        )
    below, above = (
        float(np.hypot(np.log(by_volume.diameter_at(0.5 + side * median_share_margin) / dv50), size_margin))
        for side in (-1, 1)
    )
    seen_um = diameter_um[volume > 0]
    edges = bin_edges_um(min(range_um[0], seen_um.min()), max(range_um[1], seen_um.max()))
    # If drops are seen near the optics' lower limit, there are smaller ones that are not.
    fines_missed = by_number.share_under(1.25 * range_um[0]) > 0.01
    moments = [float(weight @ diameter_um**power) for power in range(5)]
    fitted_um, fitted_n, misfit_pct = by_volume.rosin_rammler()
    spans = pooled_octaves * (count > 1)
    return Spectrum(
        edges_um=edges.round(2).tolist(),
        count=np.diff(_binned(diameter_um, spans, count, edges).cumsum().round(), prepend=0)
        .astype(int)
        .tolist(),
        volume_fraction=(_binned(diameter_um, spans, volume, edges) / volume.sum()).tolist(),
        droplets=round(float(count.sum())),
        dv10_um=dv10,
        dv50_um=dv50,
        dv90_um=dv90,
        dv50_ci_um=(dv50 * float(np.exp(-below)), dv50 * float(np.exp(above))),
        d10_um=moments[1] / moments[0],
        d30_um=(moments[3] / moments[0]) ** (1 / 3),
        d32_um=moments[3] / moments[2],
        d43_um=moments[4] / moments[3],
        span=(dv90 - dv10) / dv50,
        v100_pct=100 * by_volume.share_under(100),
        v150_pct=100 * by_volume.share_under(150),
        v100_lower_bound=fines_missed or range_um[0] >= 100,
        v150_lower_bound=fines_missed or range_um[0] >= 150,
        range_um=range_um,
        thirds_um=(by_number.diameter_at(1 / 3), by_number.diameter_at(2 / 3)),
        rosin_rammler_um=fitted_um,
        rosin_rammler_n=fitted_n,
        rosin_rammler_misfit_pct=misfit_pct,
    )
