"""Sizes a reticle or beads of known diameters, as proof of a rig and its calibration."""

import datetime
import math
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from edge.calibration.model import ErrorAtBlur, ErrorAtSize, Verification, open_for_update, update_calibration
from edge.core.frames import Array
from edge.errors import InputError
from edge.reporting.summary import printable
from edge.sources.files.discovery import open_recording
from edge.tasks.droplets.reticle import find_dots
from edge.tasks.droplets.settings import DropletSettings

# For the smallest dots, an error of this much always passes.
_MIN_TOLERANCE_PX = 0.25
# In diameters. The smallest drops are in focus up to about 0.75.
_BLUR_EDGES = (0, 0.1, 0.2, 0.35, 0.8)
# A dot further than this factor from every known diameter is a stray, such as dirt.
_MAX_SIZE_RATIO = 1.5
_MAX_STRAY_VOLUME_SHARE = 0.2
# A range of blur with fewer sightings is shown, but not judged.
_MIN_JUDGED_SIGHTINGS = 5


def verify_sizes(
    target: Path, known_um: list[float], um_per_px: float | None, tolerance_pct: float, calibration: Path
) -> Verification:
    """Also records the result in the `calibration` file, which it makes if there is none."""
    with closing(open_recording(target)) as recording:
        size = recording.footage.width, recording.footage.height
        if not (um_per_px := um_per_px or open_for_update(calibration, *size).um_per_px):
            raise InputError(f"{calibration}: it holds no scale; measure one first, or give --um-per-px")
        settings = DropletSettings(
            um_per_px=um_per_px, calibration=calibration if calibration.exists() else None
        )
        found = find_dots(recording, settings).rows
    rows = {name: column[found["accepted"] > 0].astype(float) for name, column in found.items()}
    log_ratios = np.log(rows["diameter_um"][:, None] / known_um)
    nearest, is_known = (
        abs(log_ratios).argmin(axis=1),
        abs(log_ratios).min(axis=1) < math.log(_MAX_SIZE_RATIO),
    )
    error_pct = 100 * (rows["diameter_um"] / np.take(known_um, nearest) - 1)

    def errors(chosen: Array) -> dict[str, Any]:
        own = error_pct[chosen & is_known]
        figures = {"error_pct": np.median(own).round(2), "sd_pct": own.std().round(2)} if len(own) else {}
        return {"dots": np.count_nonzero(rows["counts"][chosen & is_known]), **figures}

    allowed_pct = np.maximum(tolerance_pct, 100 * _MIN_TOLERANCE_PX / rows["diameter_px"])

    def is_off(chosen: Array) -> bool:
        return bool(abs(np.median((error_pct / allowed_pct)[chosen & is_known])) > 1)

    by_size, by_blur, faults = [], [], []
    for index, size_um in enumerate(known_um):
        by_size.append(at_size := ErrorAtSize(diameter_um=size_um, **errors(nearest == index)))
        if at_size.error_pct is None:
            faults.append(f"no dot of {size_um:g} µm ({size_um / um_per_px:.1f} px) was found in focus")
        elif is_off(nearest == index):
            faults.append(f"{size_um:g} µm reads {at_size.error_pct:+.1f}%")
    blur = rows["blur_px"] / rows["diameter_px"]
    for low, high in pairwise(_BLUR_EDGES):
        chosen = (blur >= low) & (blur < high) & is_known
        by_blur.append(at_blur := ErrorAtBlur(blur=(low, high), **errors(chosen)))
        if chosen.sum() >= _MIN_JUDGED_SIGHTINGS and is_off(chosen):
            faults.append(f"dots with a blur of {low:g} to {high:g} read {at_blur.error_pct:+.1f}%")
    volume = rows["diameter_um"] ** 3
    if volume[~is_known].sum() > _MAX_STRAY_VOLUME_SHARE * volume.sum():
        stray_um = np.median(rows["diameter_um"][~is_known])
        faults.append(f"dots of about {stray_um:.0f} µm match no diameter given; check those and the scale")
    verification = Verification(
        passed=not faults,
        faults=faults,
        source=printable(target.name),
        date=datetime.date.today().isoformat(),
        um_per_px=um_per_px,
        tolerance_pct=tolerance_pct,
        by_size=by_size,
        by_blur=by_blur,
    )
    update_calibration(calibration, *size, verification=verification)
    return verification


def lines(verification: Verification) -> Iterator[str]:
    """For the terminal."""
    for heading, rows in (
        ("diameter", {f"{row.diameter_um:g} µm": row for row in verification.by_size}),
        ("blur/diameter", {"{:g} to {:g}".format(*row.blur): row for row in verification.by_blur}),
    ):
        yield f"{heading:14}{'dots':>6}{'error':>9}{'sd':>8}"
        for name, row in rows.items():
            figures = "" if row.error_pct is None else f"{row.error_pct:+8.1f}%{row.sd_pct:7.1f}%"
            yield f"  {name:12}{row.dots:6}{figures}"
    if verification.passed:
        yield f"PASS      every error is within {verification.tolerance_pct:g}% or {_MIN_TOLERANCE_PX} px"
    yield from (f"FAIL      {fault}" for fault in verification.faults)
