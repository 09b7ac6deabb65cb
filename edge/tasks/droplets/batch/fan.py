"""Recordings taken at positions across one fan, merged into the whole fan's flux."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.core.size_classes import Boundaries, classify
from edge.tasks.droplets.fan import merge_fan
from edge.tasks.droplets.measurement import Measurement
from edge.tasks.droplets.reasons import FAN_REASONS, MIN_DROPLETS, REASONS

# Positions past a fan's edge may have too few drops to track. They may hold up to this share of all drops.
_MAX_UNTRACKED_SHARE = 0.01


def fan_widths(position_mm: Sequence[float | None]) -> list[float]:
    """The share of the fan that each position stands for: from midway to one neighbour to the next.

    Without positions the steps are even. Repeats of one position divide its share.
    """
    known = range(len(position_mm)) if None in position_mm else position_mm
    places, index, repeats = np.unique(np.array(known, float), return_inverse=True, return_counts=True)
    widths = ((np.gradient(places) if len(places) > 1 else np.ones(1)) / repeats)[index]
    return (widths / widths.sum()).tolist()


def summarise_fan(
    summaries: list[dict[str, Any]],
    measurements: list[Measurement],
    complete: bool,
    boundaries: Boundaries | None,
) -> dict[str, Any]:
    widths = fan_widths([summary["conditions"]["position_mm"] for summary in summaries])
    reasons = {reason for each in measurements for reason in each.reasons} - {"no_spray", "too_few_drops"}
    if not complete:
        reasons.add("position_missing")
    if _flux_unknown(summaries):
        reasons.add("position_without_flux")
    flux = merge_fan(measurements, widths) if reasons <= REASONS.keys() else None
    # A position near the fan's edge is rightly thin or empty; only the whole must hold enough.
    if all("no_spray" in each.reasons for each in measurements):
        reasons.add("no_spray")
    elif sum(summary["droplets"] for summary in summaries) < MIN_DROPLETS:
        reasons.add("too_few_drops")
    return {
        "flux": flux and classify(flux, "flux", boundaries).to_dict(),
        "valid": flux is not None and not reasons,
        "reasons": [reason for reason in FAN_REASONS if reason in reasons],
        "widths": widths,
    }


def _flux_unknown(summaries: list[dict[str, Any]]) -> bool:
    in_view = [summary["sightings"] / summary["frames"] for summary in summaries]
    untracked = (summary["spatial"] and not summary["flux"] for summary in summaries)
    missed = sum(drops for drops, flag in zip(in_view, untracked, strict=True) if flag)
    # Droplets per frame cannot be added to droplets per second.
    mixed_rates = len({summary["fps"] is None for summary in summaries}) > 1
    return mixed_rates or missed > _MAX_UNTRACKED_SHARE * sum(in_view)
