"""Writes a complete recording's droplets, and adds up how much spray came, and when."""

import math
from typing import Any

import numpy as np

from edge.calibration.model import DepthOfField
from edge.reporting.output import Output
from edge.tasks.droplets import focus
from edge.tasks.droplets.batch.amount import Units, middle_slab, summarise_amount
from edge.tasks.droplets.batch.results import DROPLET_SPOOL, kept_accumulator
from edge.tasks.droplets.batch.tables import droplet_columns, repeated
from edge.tasks.droplets.batch.time_series import TimeSeries
from edge.tasks.droplets.batch.weights import DropletWeights, in_blocks
from edge.tasks.droplets.reasons import MIN_DROPLETS
from edge.tasks.droplets.spectra import Scales, measure
from edge.tasks.study import Measured

_OVER_TIME = ("start_s", "end_s", "droplets", "dv50_um", "droplets_per_s", "flow_ml_min")


def follow_droplets(
    recording: Measured, output: Output, scales: Scales, depth: DepthOfField | None
) -> dict[str, Any]:
    """Gives keys for the recording's summary, and keeps `across_xy` for a fan."""
    footage, settings, timeline = (
        recording.footage,
        recording.input.settings,
        recording.input.recording.timeline,
    )
    accumulator = kept_accumulator(recording.kept)
    measurement, frames, seen = measure(accumulator, scales), accumulator.frames, accumulator.seen
    view_px = (settings.roi or (footage.width, footage.height))[-2:]
    deepest, sees_all = focus.deepest_class(accumulator.blurs.sum(axis=0), seen["past_limit"] > 0)
    weights = DropletWeights(measurement, deepest, view_px, in_blocks(output.spooled(DROPLET_SPOOL)))
    weight = "flux_weight" if measurement.flux else "spatial_weight"
    series, in_view = TimeSeries(timeline, frames, footage.frame_rate, weight), np.zeros(2)
    for rows in map(weights.weigh, in_blocks(output.spooled(DROPLET_SPOOL))):
        output.table("droplets.csv").write(droplet_columns(rows, timeline, footage.frame_rate))
        if measurement.spatial:
            series.add(rows)
            in_view += rows["spatial_weight"].sum(), np.pi / 6 * rows["spatial_weight"] @ rows["true_px"] ** 3
    spraying = series.totals(series.spraying()).frames
    # What turns the spectrum's flux into that across an upright or a level line, while it sprayed.
    recording.kept["across_xy"] = weights.along_xy * frames / spraying

    figures: dict[str, Any] = dict.fromkeys(["amount", "over_time", "steady", "change"])
    over_time = {name: np.empty(0, int if name == "droplets" else float) for name in _OVER_TIME}
    if scales.um_per_px and measurement.depths is not None:
        # Frames that cannot be read hold no droplets, so a long run of them is already among the pauses.
        unused = seen["lost"] + recording.kept.get("copies", 0) - (frames - spraying)
        used = int(np.clip(spraying - unused, 1, spraying))
        no_rate = _why_no_rate(recording, scales)
        units = Units(scales.um_per_px, used / spraying, math.nan if no_rate else scales.step_s or math.nan)
        shares = measurement.depths / measurement.depths[deepest]
        slab = middle_slab(depth, shares, scales.um_per_px, recording.summary["learned"]["gamma"])
        rates = units.rates(series.totals()._replace(frames=spraying)._asdict())
        figures["amount"] = {
            "frames": used,
            "seconds": units.seconds(spraying),
            **summarise_amount(in_view / used, rates, view_px, weights.width_px, slab, units),
            "lower_bound": not sees_all,
            "absent": [reason for reason in (no_rate, slab) if isinstance(reason, str)],
        }
        if not footage.stills or settings.pairs:
            change = series.change(scales.um_per_px)
            is_known = change or accumulator.droplets >= MIN_DROPLETS
            figures |= {"steady": not change if is_known else None, "change": change}
        if footage.frame_rate:
            each = series.intervals()
            each |= units.rates(each) | {"dv50_um": each["dv50_px"] * scales.um_per_px}
            figures["over_time"] = over_time = {name: each[name] for name in _OVER_TIME}
    source = repeated(recording.summary["source"], len(over_time["start_s"]))
    output.table("over_time.csv").write({"source": source, **over_time})
    return figures


def _why_no_rate(recording: Measured, scales: Scales) -> str | None:
    """A key of AMOUNT_REASONS, where nothing can be given for each second."""
    footage, summary = recording.footage, recording.summary
    if not summary["flux"]:
        return "no_speeds"
    is_timed = footage.frame_rate or recording.input.settings.pairs or (footage.stills and scales.step_s)
    is_playback_rate = footage.fps_source == "container" and summary["speeds_plausible"] is False
    return None if is_timed and not is_playback_rate else "no_frame_rate"
