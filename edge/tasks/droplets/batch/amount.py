"""How much spray there is: through the view, and for each unit of area and of volume."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.calibration.model import DepthOfField
from edge.core.frames import Array
from edge.tasks.droplets import focus

# Flux and concentration are means over a slab round the plane of focus. Each blur limit is read a few percent
# off, so the slab is the mean of those that hold these shares of the spray, or of as much as was calibrated.
_SLAB_SHARES = np.linspace(0.5, 0.85, 8)
# Where the thinnest slab holds more than this, it may reach beyond the spray, and would dilute it.
_MAX_SLAB_SHARE = 0.9
_MAX_SCALE_ERROR, _MAX_GAMMA_ERROR = 0.01, 0.1


@dataclass(frozen=True)
class Units:
    """From sums of weights, and of weights times volumes in px³, to physical figures."""

    um_per_px: float
    # For each frame, readable or not: the share that could be read, and the time over which a step is made.
    readable_share: float
    step_s: float

    def seconds(self, frames: Any) -> Any:
        return frames * self.readable_share * self.step_s

    def ml(self, volume_px3: Any) -> Any:
        return volume_px3 * (1e-4 * self.um_per_px) ** 3

    def rates(self, totals: dict[str, Any]) -> dict[str, Any]:
        """From the fields of one `Totals`, or columns of them."""
        seconds, ml = self.seconds(totals["frames"]), self.ml(totals["volume_px3"])
        return {"droplets_per_s": totals["number"] / seconds, "flow_ml_min": 60 * ml / seconds}


def middle_slab(
    depth: DepthOfField | None, shares: Array, um_per_px: float, gamma: float
) -> tuple[float, float] | str:
    """Its thickness in mm and the share of the spray in it, or else a key of AMOUNT_REASONS.

    `shares` has, for each size class, the share of the spray that lies within its depth of field.
    """
    if not depth:
        return "no_depth"
    if (
        abs(um_per_px / depth.um_per_px - 1) > _MAX_SCALE_ERROR
        or abs(gamma / depth.gamma - 1) > _MAX_GAMMA_ERROR
    ):
        return "depth_of_another_rig"
    depth_mm = np.interp(focus.BLUR_LIMITS_PX.round(2), depth.blur_px, depth.depth_mm, np.nan, np.nan)
    known = np.isfinite(depth_mm) & np.isfinite(shares)
    if not known.any() or shares[known][0] > _MAX_SLAB_SHARE:
        return "spray_too_thin"
    shares, depth_mm = shares[known], depth_mm[known]
    used = np.maximum(_SLAB_SHARES * min(shares[-1] / _SLAB_SHARES[-1], 1), shares[0])
    return float(np.interp(used, shares, depth_mm).mean()), float(used.mean())


def summarise_amount(
    in_view: Array,
    rates: dict[str, float],
    view_px: tuple[int, int],
    width_px: float,
    slab: tuple[float, float] | str,
    units: Units,
) -> dict[str, Any]:
    """`in_view` is the mean number of droplets in the view, and their volume in px³. Unknown is NaN."""
    slab_mm, share = (math.nan, math.nan) if isinstance(slab, str) else slab
    cm_per_px = 1e-4 * units.um_per_px
    per_cm2 = share / (width_px * cm_per_px * slab_mm / 10)
    per_cm3 = share / (math.prod(view_px) * cm_per_px**2 * slab_mm / 10)
    return {
        "droplets_in_view": in_view[0],
        **rates,
        "width_mm": 10 * width_px * cm_per_px,
        "slab_mm": slab_mm,
        "droplet_flux_per_cm2_s": rates["droplets_per_s"] * per_cm2,
        "liquid_flux_ml_cm2_s": rates["flow_ml_min"] / 60 * per_cm2,
        "concentration_per_cm3": in_view[0] * per_cm3,
        "liquid_ml_m3": 1e6 * units.ml(in_view[1]) * per_cm3,
    }
