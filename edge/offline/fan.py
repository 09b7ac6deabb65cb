"""Recordings taken at positions across one fan, merged into the whole fan's flux."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.offline.droplets import DropletResults
from edge.size_classes import Boundaries, classify
from edge.tasks.droplets.measurement import REASONS

FAN_REASONS = {
    **REASONS,
    "position_missing": "An input could not be measured, so part of the fan is missing.",
    "position_without_flux": "At some position the drops could not be followed, so its flux is unknown.",
}


def fan_widths(position_mm: Sequence[float | None]) -> list[float]:
    """The share of the fan that each position stands for: from midway to one neighbour to the next.

    Without positions the steps are even. Repeats of one position divide its share.
    """
    known = range(len(position_mm)) if None in position_mm else position_mm
    places, index, repeats = np.unique(np.array(known, float), return_inverse=True, return_counts=True)
    widths = ((np.gradient(places) if len(places) > 1 else np.ones(1)) / repeats)[index]
    return (widths / widths.sum()).tolist()


def summarise_fan(
    positions: Sequence[DropletResults], complete: bool, boundaries: Boundaries | None
) -> dict[str, Any]:
    from edge.tasks.droplets.fan import merge_fan

    measurements = [position.measurement for position in positions]
    widths = fan_widths([position.given.conditions["position_mm"] for position in positions])
    # A position past the fan's edge is rightly empty.
    sprayed = [each for each in measurements if "no_spray" not in each.reasons] or measurements
    reasons = {reason for each in sprayed for reason in each.reasons}
    if any("too_few_drops" not in each.reasons for each in sprayed):
        reasons.discard("too_few_drops")
    if any(each.spatial and not each.flux for each in sprayed):
        reasons.add("position_without_flux")
    if not complete:
        reasons.add("position_missing")
    flux = merge_fan(measurements, widths) if reasons <= REASONS.keys() else None
    return {
        "flux": flux and classify(flux, "flux", boundaries).to_dict(),
        "valid": flux is not None and not reasons,
        "reasons": [reason for reason in FAN_REASONS if reason in reasons],
        "widths": widths,
    }
