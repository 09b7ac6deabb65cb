"""How soon each alarm comes, and how often one is false, with a simulated nozzle.

Time is the footage's own, so the figures do not depend on the machine. Each case runs once on drawn frames
through the real task, and on many seeds with the true drops.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

import numpy as np

from edge.core.frames import Frame
from edge.messages import Fields
from edge.sources.scenes import demo_scene

from .alarm_rig import AlarmRig, thinned
from .options import Options

_FIRST_SEED, _SEEDS = 7000, 5
_HEALTHY_S = 60
_LIMITS = {"size_class": ("medium", "extremely coarse"), "max_v100_pct": 3.0}
_BURST_S, _GAP_S = (0.03, 0.25), (0.1, 0.5)
# At these sizes against the scene's, Dv50 is on the boundary of medium and coarse.
_BOUNDARY_SIZE_RATIO = 0.885

_Start = Callable[..., AlarmRig]


def run(options: Options) -> dict[str, Any]:
    seeds = count(_FIRST_SEED)

    def starter(is_rendered: bool, thinning: float = 1) -> _Start:
        def start(**alarms: Any) -> AlarmRig:
            scene = thinned(replace(demo_scene(), seed=next(seeds)), thinning)
            return AlarmRig(scene, is_rendered, alarms=_LIMITS | alarms)

        return start

    if options.quick:
        return {"rendered": {"blocked": _continuous(starter(True), "blocked", "flow_lost")}}
    results: dict[str, Any] = {
        "rendered": _cases(starter(True)) | {"false_alarms": _healthy(starter(True), 8, True)}
    }
    for name, thinning in {"true_drops": 1, "true_drops_a_fifth_as_many": 0.2}.items():
        start = starter(False, thinning)
        results[name] = _ranges([_cases(start) for _ in range(_SEEDS)])
        runs = [_healthy(start, _HEALTHY_S) for _ in range(_SEEDS)]
        results[name]["false_alarms"] = {key: sum(each[key] for each in runs) for key in runs[0]}
    return results


def _cases(start: _Start) -> dict[str, Any]:
    return {
        "blocked": _continuous(start, "blocked", "flow_lost"),
        "95_pct_blocked": _continuous(start, "partly_blocked", "flow_lost"),
        "blocked_at_12_pct_duty": _continuous(start, "blocked", "flow_lost", duty=0.12),
        "blocked_in_bursts": _in_bursts(start, "blocked", "flow_lost", _BURST_S),
        "blocked_in_30_ms_bursts": _in_bursts(start, "blocked", "flow_lost", (0.03, 0.03)),
        "stuck_open": _continuous(start, "stuck_open", "leak", valve_open=False),
        "leaking": _continuous(start, "leaking", "leak", valve_open=False),
        "stuck_open_in_bursts": _in_bursts(start, "stuck_open", "leak", _BURST_S),
        "slow_to_close_in_bursts": _in_bursts(start, "slow_to_close", "valve_lag", _BURST_S),
        "slow_to_close_at_30_pct_duty": _continuous(start, "slow_to_close", "pulse_duty", duty=0.3),
        "half_the_rate": _wrong_rate(start),
        "dv50_up_20_pct": _size_fault(start, 1.2, "dv50_drift"),
        "step": _step(start, lambda rig: setattr(rig, "size_ratio", 1.5)),
        "pressure_doubled": _step(start, lambda rig: rig.command(pressure_bar=6)),
        "fine_then_very_coarse": _new_text(start),
        "on_a_boundary": _class_flips(start),
        "pulses": _pulse_errors(start),
    }


def _until(rig: AlarmRig, alarm: str, is_active: bool, max_s: float = 15) -> float | None:
    start_s = rig.now_s
    while (alarm in rig.active) != is_active:
        if rig.now_s - start_s > max_s:
            return None
        rig.play(0.1)
    return round(rig.now_s - start_s, 1)


def _continuous(start: _Start, fault: str, alarm: str, **commands: Any) -> dict[str, Any]:
    rig = start()
    rig.play(2)
    rig.command(**commands)
    rig.play(3)
    rig.command(simulated_fault=fault)
    raised_s = _until(rig, alarm, True)
    rig.command(simulated_fault="none")
    return {"raised_s": raised_s, "cleared_s": _until(rig, alarm, False), "others": _others(rig, alarm)}


def _in_bursts(start: _Start, fault: str, alarm: str, open_s: tuple[float, float]) -> dict[str, Any]:
    rig = start()
    starts_s = np.array(rig.bursts(40, open_s, _GAP_S))
    rig.play(8)
    fault_s = rig.now_s
    rig.command(simulated_fault=fault, is_reported=False)
    raised_s = _until(rig, alarm, True)
    bursts = raised_s and int(np.sum((starts_s > fault_s) & (starts_s < rig.now_s)))
    return {"raised_s": raised_s, "bursts": bursts, "others": _others(rig, alarm)}


def _wrong_rate(start: _Start) -> dict[str, Any]:
    rig = start()
    rig.command(duty=0.5, pwm_hz=20)
    rig.play(3)
    rig.command(pwm_hz=10, is_reported=False)
    return {"raised_s": _until(rig, "pulse_rate", True), "others": _others(rig, "pulse_rate")}


def _size_fault(start: _Start, ratio: float, alarm: str) -> dict[str, Any]:
    rig = start(baseline_dv50_um=demo_scene().spray.dv50_um)
    rig.play(4)
    rig.size_ratio = ratio
    raised_s = _until(rig, alarm, True, 40)
    rig.size_ratio = 1
    return {"raised_s": raised_s, "cleared_s": _until(rig, alarm, False, 40), "others": _others(rig, alarm)}


def _step(start: _Start, change: Callable[[AlarmRig], None]) -> dict[str, Any]:
    """How soon a valid window holds only the new spray, and the most of the old that a valid one holds."""
    rig = start()
    rig.command(pressure_bar=3)
    rig.play(5 + rig.rng.integers(10) / 10)
    change(rig)
    step_s = rig.now_s
    rig.play(8)
    valid = [each for each in rig.histograms if each["valid"] and each["t_s"] > step_s + 0.05]
    fresh_s = [each["t_s"] - step_s for each in valid if each["t_s"] - each["window_s"] >= step_s - 1e-3]
    new_shares = [(each["t_s"] - step_s) / each["window_s"] for each in valid]
    return {
        "followed_s": round(fresh_s[0], 1) if fresh_s else None,
        "worst_valid_blend_pct": round(100 * max(max(min(new, 1 - new) for new in new_shares), 0)),
    }


def _new_text(start: _Start) -> dict[str, Any]:
    rig = start(size_class=("coarse", "coarse"), max_v100_pct=None)
    rig.size_ratio, rig.flow_ratio = 0.5, 0.25
    _until(rig, "size_class", True)
    rig.size_ratio, rig.flow_ratio, step_s = 1.35, 1, rig.now_s
    times_s = [each["t_s"] for each in rig.play(15) if each["value"] == "very coarse"]
    return {"updated_s": round(times_s[0] - step_s, 1) if times_s else None}


def _class_flips(start: _Start) -> dict[str, Any]:
    rig = start()
    rig.size_ratio = _BOUNDARY_SIZE_RATIO
    rig.play(30)
    spectra = [each["flux"] for each in rig.histograms if each["valid"]]
    held = [each["size_class"] for each in spectra]
    unheld = [each["dv50_um"] >= each["class_boundaries_um"][2][1] for each in spectra]
    flips = (sum(a != b for a, b in pairwise(classes)) for classes in (held, unheld))
    return dict(zip(("flips_in_30_s", "crossings_in_30_s"), flips, strict=True))


def _pulse_errors(start: _Start) -> dict[str, Any]:
    """The simulated valve's pulses are 2 ms shorter than commanded."""
    rig, errors = start(), {}
    for rate_hz, duty in ((10, 0.12), (10, 0.5), (25, 0.5), (50, 0.5)):
        rig.command(duty=duty, pwm_hz=rate_hz)
        rig.play(3)
        pulses = rig.histograms[-1]["pulses"]
        is_measured = pulses and pulses["rate_hz"]
        errors[f"{rate_hz}_hz_{duty:.0%}"] = {
            "rate_error_pct": round(100 * (pulses["rate_hz"] / rate_hz - 1), 2) if is_measured else None,
            "duty_error_points": round(100 * (pulses["duty"] - duty + 0.002 * rate_hz))
            if is_measured
            else None,
        }
    rig.command(duty=1)
    rig.bursts(8, _BURST_S, _GAP_S)
    rig.play(8)
    pulses = rig.histograms[-1]["pulses"] or {}
    lags_s = {name: pulses.get(f"{name}_lag_s") for name in ("open", "close")}
    return errors | {f"{name}_lag_ms": lag_s and round(1e3 * lag_s) for name, lag_s in lags_s.items()}


def _healthy(start: _Start, seconds: int, is_rendered: bool = False) -> dict[str, int]:
    """The alarms that each way of using a sound nozzle raises, from a full spray and back to one."""
    counts = {"seconds": 0, "false_fresh_windows": 0}
    for name, use in _sound_uses(seconds, is_rendered):
        rig = start()
        rig.play(3)
        use(rig)
        rig.play(seconds)
        rig.corrupt, rig.flow_ratio = lambda frame: frame, 1
        rig.command(valve_open=True, duty=1)
        rig.play(3)
        counts[name] = _others(rig, None)
        counts["seconds"] += round(rig.now_s)
        if name in ("steady", "bursts"):
            counts["false_fresh_windows"] += _fresh_windows(rig.histograms[4:-3])
    return counts


def _sound_uses(seconds: int, is_rendered: bool) -> Iterator[tuple[str, Callable[[AlarmRig], Any]]]:
    def corrupted(corrupt: Callable[[Frame], Frame]) -> Callable[[AlarmRig], None]:
        return lambda rig: setattr(rig, "corrupt", corrupt)

    def pulsed_bursts(rig: AlarmRig) -> None:
        rig.command(duty=0.4, pwm_hz=25)
        rig.bursts(seconds, _BURST_S, _GAP_S)

    def edges(rig: AlarmRig) -> None:
        rig.bursts(seconds, (0.012, 0.012), (0.088, 0.088))

    yield "steady", lambda rig: None
    yield "bursts", lambda rig: rig.bursts(seconds, _BURST_S, _GAP_S)
    yield "30_ms_bursts_far_apart", lambda rig: rig.bursts(seconds, (0.03, 0.03), (0.1, 3))
    yield "pulsed_bursts", pulsed_bursts
    yield "12_pct_duty", lambda rig: rig.command(duty=0.12, pwm_hz=10)
    yield "12_pct_duty_as_edges", edges
    yield "12_pct_duty_unreported", lambda rig: rig.command(duty=0.12, is_reported=False)
    yield "shut_off", lambda rig: rig.command(valve_open=False)
    yield "flow_halved", lambda rig: setattr(rig, "flow_ratio", 0.5)
    if is_rendered:
        yield "darkness", corrupted(lambda frame: frame * 0)
        yield "white_out", corrupted(lambda frame: frame | 255)


def _others(rig: AlarmRig, alarm: str | None) -> int:
    return sum(each["active"] and not each["update"] and each["alarm"] != alarm for each in rig.alarms)


def _fresh_windows(histograms: list[Fields]) -> int:
    """A sliding window never shrinks by much."""
    return sum(later["window_s"] < 0.5 * earlier["window_s"] for earlier, later in pairwise(histograms))


def _ranges(runs: list[Any]) -> Any:
    """Of each figure over the seeds: the least, the median, the most, and how often there was none."""
    if isinstance(runs[0], dict):
        return {key: _ranges([each[key] for each in runs]) for key in runs[0]}
    values = [value for value in runs if value is not None]
    figures = (
        dict(zip(("min", "median", "max"), np.percentile(values, [0, 50, 100]).tolist(), strict=True))
        if values
        else {}
    )
    return figures | ({"none": len(runs) - len(values)} if len(values) < len(runs) else {})
