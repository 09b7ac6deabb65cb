"""Recordings taken at positions across one fan: the whole fan's flux, and how its liquid is spread."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.overlap import cv_pct
from edge.core.size_classes import Boundaries, classify
from edge.core.spreadsheet import heading_key
from edge.tasks.droplets import focus
from edge.tasks.droplets.fan import merge_fan
from edge.tasks.droplets.measurement import Measurement
from edge.tasks.droplets.reasons import FAN_REASONS, MIN_DROPLETS, REASONS
from edge.tasks.study import Measured

# Positions past a fan's edge may have too few drops to track. They may hold up to this share of all drops.
_MAX_UNTRACKED_SHARE = 0.01
# The fan's edges lie where the flow falls to this share of its peak.
_EDGE_SHARE = 0.1
_MIN_PLACES = 3
# A gauge's readings of one setting lie within this ratio.
_MAX_PRESSURE_RATIO = 1.1


def fan_widths(position_mm: Sequence[float | None]) -> Array:
    """The width that each position stands for: from midway to one neighbour to the next.

    Without positions the steps are even. Repeats of one position divide its width.
    """
    known = range(len(position_mm)) if None in position_mm else position_mm
    places, index, repeats = np.unique(np.array(known, float), return_inverse=True, return_counts=True)
    return ((np.gradient(places) if len(places) > 1 else np.ones(1)) / repeats)[index]


def summarise_fan(
    recordings: list[Measured],
    measurements: list[Measurement],
    complete: bool,
    boundaries: Boundaries | None,
    spacing_mm: float,
) -> dict[str, Any]:
    summaries = [recording.summary for recording in recordings]
    position_mm = [summary["conditions"]["position_mm"] for summary in summaries]
    widths = fan_widths(position_mm)
    reasons = {reason for summary in summaries for reason in summary["reasons"]} - {
        "no_spray",
        "too_few_drops",
    }
    if not complete:
        reasons.add("position_missing")
    if _are_several_sprays([summary["conditions"] for summary in summaries]):
        reasons.add("several_sprays")
    if _flux_unknown(summaries):
        reasons.add("position_without_flux")
    factors, sees_all = _across_the_traverse([recording.kept for recording in recordings], measurements)
    flux = merge_fan(measurements, widths * factors) if reasons <= REASONS.keys() else None
    # A position near the fan's edge is rightly thin or empty; only the whole must hold enough.
    if all("no_spray" in each.reasons for each in measurements):
        reasons.add("no_spray")
    elif sum(summary["droplets"] for summary in summaries) < MIN_DROPLETS:
        reasons.add("too_few_drops")
    fan: dict[str, Any] = {
        "flux": flux and classify(flux, "flux", boundaries).to_dict(),
        "valid": flux is not None and not reasons,
        "reasons": [reason for reason in FAN_REASONS if reason in reasons],
        "widths": widths / widths.sum(),
        **dict.fromkeys(
            ["volume_shares", "flow_ml_min", "spray_angle_deg", "overlap_cv_pct", "edges_reached"]
        ),
        "nozzle_spacing_mm": spacing_mm,
    }
    if not flux:
        return fan
    flow = factors * [_flow_ml_min_mm(each) for each in measurements]
    fan["volume_shares"] = flow * widths / (flow @ widths)
    if None not in position_mm and len(set(position_mm)) >= _MIN_PLACES:
        distances_mm = {summary["conditions"]["distance_mm"] for summary in summaries}
        fan |= pattern_figures(
            np.array(position_mm), flow, distances_mm.pop() if len(distances_mm) == 1 else None, spacing_mm
        )
        amounts = [summary["amount"] for summary in summaries if summary["flux"]]
        if sees_all and not any("no_frame_rate" in amount["absent"] for amount in amounts):
            fan["flow_ml_min"] = flow @ widths
    return fan


def pattern_figures(
    position_mm: Array, flow: Array, distance_mm: float | None, spacing_mm: float
) -> dict[str, Any]:
    """The spray angle and the overlap CV, from the flow for each unit of width at each position."""
    x_mm, index, repeats = np.unique(position_mm, return_inverse=True, return_counts=True)
    flow = np.bincount(index, flow) / repeats
    # The nozzle is taken to be over the middle of its liquid.
    x_mm = x_mm - np.average(x_mm, weights=flow * np.gradient(x_mm))
    level = _EDGE_SHARE * flow.max()
    first, last = np.flatnonzero(flow > level)[[0, -1]]
    outside_and_in = [max(first - 1, 0), first], [min(last + 1, len(flow) - 1), last]
    left_mm, right_mm = (np.interp(level, flow[pair], x_mm[pair]) for pair in outside_and_in)
    angle = distance_mm and math.atan(right_mm / distance_mm) - math.atan(left_mm / distance_mm)
    # The flow is taken to end one step beyond the last position.
    padded_mm = np.pad(x_mm, 1, "reflect", reflect_type="odd")
    return {
        "spray_angle_deg": angle and math.degrees(angle),
        "overlap_cv_pct": cv_pct(padded_mm, np.pad(flow, 1), spacing_mm, is_mirrored=False),
        "edges_reached": bool(first > 0 and last < len(flow) - 1),
    }


def _across_the_traverse(kept: list[dict[str, Any]], measurements: list[Measurement]) -> tuple[Array, bool]:
    """What turns each position's flux into that through the line of the traverse, as a patternator takes it.

    Also gives whether that is over the spray's whole depth. If not, it is over one slab for all.
    """
    blurs = np.sum([own["blurs"] for own in kept], axis=(0, 1))
    deepest, sees_all = focus.deepest_class(blurs, "past_limit" in kept[0]["seen"])
    factors = np.zeros((len(kept), 2))
    for row, own, each in zip(factors, kept, measurements, strict=True):
        if each.flux and each.depths is not None:
            row[:] = np.nan_to_num(own["across_xy"] * (each.depths[deepest] if sees_all else 1), posinf=0)
    # The nozzle's axis is the picture's axis along which more of the liquid moves.
    flows = [_flow_ml_min_mm(each) for each in measurements]
    return factors[:, np.argmax(flows @ factors)], sees_all


def _flow_ml_min_mm(measurement: Measurement) -> float:
    sample = measurement.flux_sample
    return 60e3 * float(sample.rate_per_s_um @ (1e-4 * sample.diameter_um) ** 3) * np.pi / 6 if sample else 0


def _are_several_sprays(conditions: list[dict[str, Any]]) -> bool:
    nozzles = {heading_key(each["nozzle"]) for each in conditions if each["nozzle"]}
    pressures = [each["pressure_bar"] for each in conditions if each["pressure_bar"]] or [1]
    return len(nozzles) > 1 or max(pressures) > _MAX_PRESSURE_RATIO * min(pressures)


def _flux_unknown(summaries: list[dict[str, Any]]) -> bool:
    in_view = [summary["sightings"] / summary["frames"] for summary in summaries]
    untracked = (summary["spatial"] and not summary["flux"] for summary in summaries)
    missed = sum(drops for drops, flag in zip(in_view, untracked, strict=True) if flag)
    # Droplets per frame cannot be added to droplets per second.
    mixed_rates = len({summary["fps"] is None for summary in summaries}) > 1
    return mixed_rates or missed > _MAX_UNTRACKED_SHARE * sum(in_view)
