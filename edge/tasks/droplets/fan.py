"""Merges recordings made at positions across one fan."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge.core.spectrum import Spectrum, build_spectrum
from edge.tasks.droplets.accumulator import BIN_OCTAVES
from edge.tasks.droplets.measurement import Measurement
from edge.tasks.droplets.spectra import SIZE_MARGIN


def merge_fan(measurements: Sequence[Measurement], widths: Iterable[float]) -> Spectrum | None:
    """The whole fan's flux. Each position counts by its rate of flow and by the width it stands for."""
    parts = [
        (m.flux_sample, m.flux, width)
        for m, width in zip(measurements, widths, strict=True)
        if m.flux_sample and m.flux
    ]
    if not parts:
        return None
    return build_spectrum(
        np.concatenate([sample.diameter_um for sample, _, _ in parts]),
        np.concatenate([sample.rate_per_s_um * width for sample, _, width in parts]),
        (max(flux.range_um[0] for _, flux, _ in parts), min(flux.range_um[1] for _, flux, _ in parts)),
        np.concatenate([sample.count for sample, _, _ in parts]),
        size_margin=SIZE_MARGIN,
        pooled_octaves=BIN_OCTAVES,
    )
