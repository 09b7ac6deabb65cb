"""The size class loop round the simulated nozzle and the droplets task, in the footage's own time."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edge.controller.config import load_config
from edge.controller.set_point import SetPoint
from edge.sources.scenes import demo_scene
from edge.sources.simulator.nozzle import RATED_BAR

from .alarm_rig import AlarmRig
from .options import Options

# How the simulated nozzle's sizes go with its pressure and its duty.
_PRESSURE_EXPONENT, _DUTY_EXPONENT = -1 / 3, -0.1
_SEEDS, _STEP_S = (9100, 9101, 9102), 0.1
_SETTLED_SHARE = 0.05


class Case(NamedTuple):
    bar: float
    size_class: str = "coarse"
    # The duty at the start, where that holds the class.
    duty: float | None = None
    # Unknown to the controller: a change of all sizes after 4 s, and the nozzle's answer to pressure.
    size_ratio: float = 1.0
    exponent: float = _PRESSURE_EXPONENT
    seconds: float = 12.0


CASES = {
    "from 1.2 bar to coarse": Case(1.2),
    "from 7 bar to coarse": Case(7),
    "from 3 bar to medium": Case(3, "medium"),
    "from 3 bar to very coarse": Case(3, "very coarse"),
    "drops grow by a quarter": Case(3, size_ratio=1.25, seconds=16),
    "from 1.5 bar, with sizes as pressure^-0.5": Case(1.5, exponent=-0.5),
    "from duty 0.2 to coarse": Case(3, duty=0.2),
}


def hold_classes(options: Options) -> dict[str, Any]:
    cases = {"quick": Case(1.2, seconds=5)} if options.quick else CASES
    figures = {}
    for name, case in cases.items():
        runs = [_follow(case, seed) for seed in _SEEDS[: 1 if options.quick else None]]
        figures[name] = {key: [each[key] for each in runs] for key in runs[0]}
    return figures


def _follow(case: Case, seed: int) -> dict[str, Any]:
    """Times run from the start of the spray, or from the change in it."""
    settings: dict[str, Any] = {"broadcast": True, "droplets": ["main"], "size_class": case.size_class}
    settings["pressure"] = {"bar": case.bar, "min_bar": 0.6, "max_bar": 10}
    if case.duty:
        settings |= {"hold_by": "duty", "size_exponent": _DUTY_EXPONENT, "pwm": {"hz": 10, "duty": case.duty}}
    set_point = SetPoint(load_config(None, settings))
    rig = AlarmRig(replace(demo_scene(), seed=seed), is_rendered=True)
    start_s, sizes = 4.0 * (case.size_ratio != 1), []
    while rig.now_s < case.seconds:
        bar, duty, seen = set_point.pressure_bar or 0, set_point.duty or 1, len(rig.histograms)
        rig.size_ratio = (bar / RATED_BAR) ** (case.exponent - _PRESSURE_EXPONENT)
        if rig.now_s >= start_s:
            rig.size_ratio *= case.size_ratio
            sizes.append(
                (rig.now_s - start_s, rig.size_ratio * bar**_PRESSURE_EXPONENT * duty**_DUTY_EXPONENT)
            )
        rig.command(valve_open=True, pressure_bar=bar, duty=duty)
        rig.play(_STEP_S)
        for histogram in rig.histograms[seen:]:
            set_point.correct(histogram, rig.now_s)
        set_point.ramp(rig.now_s)
    classes = [(each["t_s"], each["flux"]["size_class"]) for each in rig.histograms if each["valid"]]
    outside_s = max((t_s for t_s, size_class in classes if size_class != case.size_class), default=start_s)
    return {
        **step_response(sizes),
        "published_in_class_s": next((t_s - start_s for t_s, _ in classes if t_s > outside_s), None),
        "last_bar": set_point.pressure_bar,
        "last_dv50_um": rig.histograms[-1]["flux"]["dv50_um"],
    }


def step_response(sizes: list[tuple[float, float]]) -> dict[str, float]:
    """From times and true drop sizes, which follow from the settings and so have no sampling noise."""
    times_s, size = np.transpose(sizes)
    errors = size / size[-1] - 1
    return {
        "settling_s": float(times_s[np.abs(errors) > _SETTLED_SHARE].max(initial=0)),
        "overshoot_pct": abs(float(100 * (errors / errors[0]).min())) if errors[0] else math.nan,
    }
