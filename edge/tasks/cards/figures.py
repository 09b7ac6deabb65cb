"""A card's figures from its stains, and whether they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.frames import Array
from edge.core.spectrum import Spectrum, build_spectrum
from edge.tasks.cards.reasons import COVERAGE_REASONS, MAX_COVERAGE_PCT, MIN_DPI
from edge.tasks.cards.scale import CardScale
from edge.tasks.cards.spread import spread_equation

_L_HA_PER_UL_CM2 = 100
# The diameters that the splitter can measure.
_STAIN_RANGE_PX = np.array([3.0, 200.0])

# The recommended minimum of stains per cm², by product.
DENSITY_GUIDE = {"insecticide": 20, "pre_emergence_herbicide": 20, "contact_herbicide": 30, "fungicide": 50}


@dataclass(frozen=True)
class Deposit:
    """What was seen on a card, in the pixels of its front view."""

    # The measured area, without the rim, staples and holders.
    area_px: float
    covered_px: float
    stain_px: Array
    # Each stain's weight in the spectrum, from `edge_weights`.
    weight: Array


@dataclass(frozen=True)
class CardFigures:
    """Sizes, density and volume are None without a scale, and only indicative unless `valid`."""

    coverage_pct: float
    # It may hold where `valid` does not.
    coverage_valid: bool
    stains: int
    stains_per_cm2: float | None
    dv10_um: float | None
    dv50_um: float | None
    dv90_um: float | None
    span: float | None
    ul_per_cm2: float | None
    litres_per_ha: float | None
    valid: bool
    # Keys of REASONS.
    reasons: list[str]
    # By the keys of DENSITY_GUIDE; None unless valid.
    meets_guide: dict[str, bool] | None
    area_cm2: float | None
    um_per_px: float | None
    dpi: float | None
    scale_source: str | None
    spread: str
    spectrum: Spectrum | None


def edge_weights(stain_px: Array, is_whole: Array, width: int, height: int) -> Array:
    """The Miles-Lantuéjoul correction: 0 for a cut stain, else 1 / the chance that its size is not cut."""
    uncut_probability = np.maximum(1 - stain_px / width, 0.5) * np.maximum(1 - stain_px / height, 0.5)
    return is_whole / uncut_probability


def compute_figures(
    deposit: Deposit, scale: CardScale, spread: str, doubts: Sequence[str] = ()
) -> CardFigures:
    coverage_pct, stains = 100 * deposit.covered_px / deposit.area_px, len(deposit.stain_px)
    faults = {
        "no_scale": scale.um_per_px is None,
        "wrong_shape": scale.is_misfit,
        "scale_conflict": scale.is_disputed,
        "high_coverage": coverage_pct > MAX_COVERAGE_PCT,
        # A scale from the card's size is itself only good to a percent.
        "low_resolution": scale.dpi is not None and scale.dpi < 0.99 * MIN_DPI,
    }
    reasons = [reason for reason, applies in faults.items() if applies] + list(doubts)
    area_cm2 = density = ul_per_cm2 = spectrum = meets_guide = None
    if scale.um_per_px:
        to_droplet = spread_equation(spread)
        droplet_um = to_droplet(deposit.stain_px * scale.um_per_px)
        min_um, max_um = to_droplet(_STAIN_RANGE_PX * scale.um_per_px).tolist()
        spectrum = build_spectrum(droplet_um, deposit.weight, (min_um, max_um), np.sign(deposit.weight))
        area_cm2 = deposit.area_px * (scale.um_per_px / 1e4) ** 2
        density = stains / area_cm2
        volume_ul = float(deposit.weight @ droplet_um**3) * np.pi / 6 / 1e9
        ul_per_cm2 = volume_ul / area_cm2
        if not reasons:
            meets_guide = {use: density >= minimum for use, minimum in DENSITY_GUIDE.items()}
    return CardFigures(
        coverage_pct=coverage_pct,
        coverage_valid=COVERAGE_REASONS.keys().isdisjoint(reasons),
        stains=stains,
        stains_per_cm2=density,
        dv10_um=spectrum.dv10_um if spectrum else None,
        dv50_um=spectrum.dv50_um if spectrum else None,
        dv90_um=spectrum.dv90_um if spectrum else None,
        span=spectrum.span if spectrum else None,
        ul_per_cm2=ul_per_cm2,
        litres_per_ha=ul_per_cm2 and _L_HA_PER_UL_CM2 * ul_per_cm2,
        valid=not reasons,
        reasons=reasons,
        meets_guide=meets_guide,
        area_cm2=area_cm2,
        um_per_px=scale.um_per_px,
        dpi=scale.dpi,
        scale_source=scale.source,
        spread=spread,
        spectrum=spectrum,
    )
