"""A dose series: what the clips' figures say of the surfactant."""

import numpy as np

from edge.core.frames import Array
from edge.reporting.words import Entry
from edge.tasks.wetting.reasons import DOSE_REASONS

AVERAGED = ("max_area_mm2", "max_area_px", "lifetime_s", "area_time_mm2_s", "area_time_px_s")
# A sudden rise adds at least this share to the area. It includes the steps just before the largest that are
# at least this share of it.
_MIN_RISE_SHARE, _MIN_STEP_SHARE = 0.25, 1 / 3
# With any other reason a clip's figures may be wrong either way.
_ONLY_NULL_OR_LOW = {"no_scale", "no_time_base", "leaves_view", "still_spreading"}


def summarise_doses(heading: str, listed: int, runs: list[Entry], cmc: float | None) -> Entry:
    """`runs` are those of the `listed` clips that were measured, each with its `concentration`."""
    wet = [run for run in runs if run["max_area_px"] is not None]
    sound = [run for run in wet if _ONLY_NULL_OR_LOW.issuperset(run["reasons"])]
    # A doubtful clip is used only where its dose has no other.
    covered = {run["concentration"] for run in sound}
    used = sound + [run for run in wet if run["concentration"] not in covered]
    doses = [
        _dose(concentration, [run for run in used if run["concentration"] == concentration], cmc)
        for concentration in sorted({run["concentration"] for run in used})
    ]
    onset = _sudden_rise(doses) if len(doses) >= 3 else None
    is_timed = doses and all(dose["area_time_px_s"] is not None for dose in doses)
    best = max(doses, key=lambda dose: dose["area_time_px_s"]) if is_timed else None
    applies = {
        "too_few_doses": len(doses) < 3,
        "no_sudden_rise": len(doses) >= 3 and onset is None,
        "no_time_base": doses and not is_timed,
        "cut_short": best and any(dose["lifetime_lower_bound"] for dose in doses if dose is not best),
        "leaves_view": any("leaves_view" in run["reasons"] for run in used),
        "dose_not_valid": len(sound) < len(used),
        "clips_missing": len(used) < listed,
    }
    bracket = None if onset is None else [dose["concentration"] for dose in doses[onset : onset + 2]]
    return {
        "heading": heading,
        "doses": doses,
        "critical_wetting_concentration": bracket and bracket[0],
        "critical_wetting_between": bracket,
        "best_concentration": best and best["concentration"],
        "reasons": [reason for reason in DOSE_REASONS if applies[reason]],
    }


def _dose(concentration: float, runs: list[Entry], cmc: float | None) -> Entry:
    dose = {"concentration": concentration, "times_cmc": cmc and concentration / cmc, "clips": len(runs)}
    for name in AVERAGED:
        values = [run[name] for run in runs]
        is_known = None not in values
        dose[name] = float(np.mean(values)) if is_known else None
        dose[f"{name}_sd"] = float(np.std(values, ddof=1)) if is_known and len(values) > 1 else None
    return dose | {"lifetime_lower_bound": any(run["lifetime_lower_bound"] for run in runs)}


def _sudden_rise(doses: list[Entry]) -> int | None:
    """The index of the last dose before the area's largest rise, or None if that rise is not significant."""
    area: Array = np.array([dose["max_area_px"] for dose in doses])
    steps = np.diff(area)
    onset = largest = int(steps.argmax())
    while onset and steps[onset - 1] > _MIN_STEP_SHARE * steps[largest]:
        onset -= 1
    ends = doses[onset], doses[largest + 1]
    error = np.sqrt(sum((dose["max_area_px_sd"] or 0) ** 2 / dose["clips"] for dose in ends))
    rise = area[largest + 1] - area[onset]
    return onset if onset and rise > max(_MIN_RISE_SHARE * area[onset], 2 * error) else None
