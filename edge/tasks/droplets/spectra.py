"""From accumulated sums to the flux and spatial spectra, and whether they can be trusted."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from edge.core.frames import Array
from edge.core.size_classes import Boundaries, Kind, classify
from edge.core.spectrum import Cumulative, Spectrum, build_spectrum
from edge.tasks.droplets import focus
from edge.tasks.droplets.accumulator import (
    BIN_OCTAVES,
    BINS,
    BINS_PER_CLASS,
    GROUPS,
    SpectrumAccumulator,
    Sum,
)
from edge.tasks.droplets.fit import hides_fines, misfit_reasons
from edge.tasks.droplets.measurement import FluxSample, Measurement
from edge.tasks.droplets.reasons import MIN_DROPLETS

# With less of the volume tracked than this, the speeds that flux needs would be mostly guessed.
_MIN_TRACKED_SHARE = 0.6
# Student's t at 95%, with GROUPS - 1 degrees of freedom.
_T_95 = 2.13
# The 95% bound on the bias of the sizing and the depth correction, over simulated optics.
SIZE_MARGIN = 0.015


@dataclass(frozen=True)
class Scales:
    um_per_px: float | None
    # The time over which a step is made: a frame's, a double frame's delay, or for stills the exposure.
    step_s: float | None
    boundaries: Boundaries | None = None
    # The footage's own reasons that no result is valid.
    doubts: tuple[str, ...] = ()
    exposure_s: float | None = None


def measure(accumulator: SpectrumAccumulator, scales: Scales) -> Measurement:
    total = accumulator.sums.sum(axis=1)
    all_blurs = accumulator.blurs.sum(axis=0)
    # Row 0 is the whole sample; each further row leaves one group out.
    depths, measurable = focus.sampled_depths(
        np.concatenate([all_blurs[None], all_blurs - accumulator.blurs]).clip(min=0),
        accumulator.seen["past_limit"] > 0,
    )
    first_class = int(measurable[0].argmax())
    in_range = np.repeat(measurable[0], BINS_PER_CLASS) & (total[Sum.NUMBER] > 0)
    range_px = focus.CLASS_EDGES_PX[[first_class, max(accumulator.size_classes, first_class + 1)]]
    if not in_range.any():
        return Measurement(None, None, _reasons(accumulator, scales, None, range_px))
    volumes = np.concatenate([total[Sum.VOLUME, None], total[Sum.VOLUME] - accumulator.sums[Sum.VOLUME]])
    volumes = (volumes / np.repeat(depths, BINS_PER_CLASS, axis=1))[:, in_range]
    diameter_px = np.cbrt(total[Sum.VOLUME, in_range] / total[Sum.NUMBER, in_range])
    reasons = _reasons(accumulator, scales, Cumulative(diameter_px, volumes[0]), range_px)
    if scales.um_per_px is None:
        return Measurement(None, None, reasons)

    diameter_um, count = diameter_px * scales.um_per_px, total[Sum.DROPLETS, in_range]
    smallest_um, largest_um = (range_px * scales.um_per_px).tolist()

    def spectrum(kind: Kind, volumes: Array) -> Spectrum | None:
        margin = _median_share_margin(volumes) * accumulator.laps**0.5
        built = build_spectrum(
            diameter_um,
            volumes[0] / diameter_um**3,
            (smallest_um, largest_um),
            count,
            margin,
            SIZE_MARGIN,
            BIN_OCTAVES,
        )
        if built and hides_fines(accumulator.seen):
            built = replace(built, v100_lower_bound=True, v150_lower_bound=True)
        return built and classify(built, kind, scales.boundaries)

    spatial, own_depths = spectrum("spatial", volumes), np.where(measurable[0], depths[0], np.inf)
    if (
        total[Sum.TRACKED_VOLUME].sum() < _MIN_TRACKED_SHARE * total[Sum.VOLUME].sum()
        or not total[Sum.SPEED].any()
    ):
        return Measurement(None, spatial, reasons, depths=own_depths)
    # A sighting stands for as much of a crossing as its step is long. Unlike counting tracks, that stays
    # unbiased when frames are dropped or a track breaks.
    all_sums = np.concatenate([total[:, None], total[:, None] - accumulator.sums], axis=1)
    steps_px = _mean_steps(all_sums[Sum.SPEED], all_sums[Sum.TRACKED_VOLUME])
    flux_volumes = volumes * steps_px[:, in_range]
    exposed_s = max(accumulator.frames - accumulator.seen["lost"], 1) * (scales.step_s or 1)
    sample = FluxSample(diameter_um, flux_volumes[0] / diameter_px**3 / exposed_s / scales.um_per_px, count)
    return Measurement(
        spectrum("flux", flux_volumes),
        spatial,
        reasons,
        _speed_by_size(total, scales),
        sample,
        own_depths,
        steps_px[0],
    )


def _mean_steps(speeds: Array, tracked: Array) -> Array:
    """Each bin's mean step. A bin without tracks takes it from its neighbours."""
    known = tracked[0] > 0
    filled = np.interp(np.arange(BINS), np.flatnonzero(known), speeds[0, known] / tracked[0, known])
    enough = tracked > 1e-6 * tracked[0]
    return np.where(enough, speeds / np.where(enough, tracked, 1), filled)


def _median_share_margin(volumes: Array) -> float:
    """Jackknifes the volume share under Dv50, which, unlike Dv50 itself, is smooth enough for that."""
    under = (volumes[0].cumsum() - volumes[0] / 2 < volumes[0].sum() / 2).astype(float)
    shares = volumes[1:] @ under / np.maximum(volumes[1:].sum(axis=1), 1e-300)
    return _T_95 * float(np.sqrt((GROUPS - 1) * shares.var()))


def _speed_by_size(total: Array, scales: Scales) -> dict[str, list[float]] | None:
    if scales.step_s is None or scales.um_per_px is None:
        return None
    sums = total.reshape(len(Sum), focus.CLASSES, BINS_PER_CLASS).sum(axis=2)
    sums = sums[:, sums[Sum.TRACKED_VOLUME] > 0]
    mean, mean_square = sums[[Sum.SPEED, Sum.SPEED_SQUARED]] / sums[Sum.TRACKED_VOLUME]
    to_m_s = scales.um_per_px * 1e-6 / scales.step_s
    return {
        "diameter_um": (np.cbrt(sums[Sum.VOLUME] / sums[Sum.NUMBER]) * scales.um_per_px).tolist(),
        "speed_m_s": (mean * to_m_s).tolist(),
        "sd_m_s": (np.sqrt(np.maximum(mean_square - mean**2, 0)) * to_m_s).tolist(),
        "droplets": sums[Sum.DROPLETS].round().astype(int).tolist(),
    }


def _too_smeared(seen: Counter[str]) -> bool:
    unsized, unsized_px2 = (seen[key] - seen[f"sized_{key}"] for key in ("streaks", "streaks_px2"))
    # By number for slow fines, and by area for a few fast, large drops.
    return (
        unsized > 20 and (unsized > 0.15 * seen["spots"] or unsized_px2 > 0.35 * seen["spots_px2"])
    ) or seen["overlong"] > 0.25 * seen["long_outlines"] + 3


def _reasons(
    accumulator: SpectrumAccumulator, scales: Scales, by_volume: Cumulative | None, range_px: Array
) -> list[str]:
    seen, frames = accumulator.seen, max(accumulator.frames, 1)
    readable = max(frames - seen["lost"], 1)
    # Only a version-2 network gives the evidence for these, and it alone counts drops past their blur limit.
    misfits = misfit_reasons(seen) if seen["past_limit"] else []
    streaky = _too_smeared(seen) or "motion_smear" in misfits
    faults = {
        "no_scale": scales.um_per_px is None,
        "no_spray": not accumulator.sightings and not streaky and seen["lost"] < frames / 2,
        "too_few_drops": accumulator.sightings and accumulator.droplets < MIN_DROPLETS,
        "too_dense": seen["covered_ppm"] / readable > 0.15e6 or seen["crowded"] > 0.05 * frames,
        "too_fine": by_volume
        and (
            by_volume.diameter_at(0.1) < 1.3 * range_px[0] or by_volume.diameter_at(0.5) < 2.3 * range_px[0]
        ),
        "too_coarse": seen["oversized"] > 0.01 * accumulator.sightings + 2
        or (by_volume and by_volume.diameter_at(0.9) > 0.8 * range_px[1]),
        "motion_smear": streaky,
        **dict.fromkeys(misfits, True),
        "clipping": seen["clipped"] > 0.1 * frames,
        "lost_focus": not streaky
        and (
            range_px[0] > 2 * focus.MIN_DIAMETER_PX
            or seen["in_focus"] < 0.1 * accumulator.sightings - 3
            or focus.nothing_is_sharp(accumulator.blurs.sum(axis=0))
        ),
        "fouled_window": seen["fouled"] > 0.1 * frames,
        "view_lost": seen["lost"] - seen["crowded"] > 0.05 * frames,
    }
    return [reason for reason, applies in faults.items() if applies] + list(scales.doubts)
