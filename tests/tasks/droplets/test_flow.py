"""The alarms and the figures that follow the valve, on the simulator's true drops."""

from dataclasses import replace

import numpy as np
import pytest
from edge.bench.alarm_rig import AlarmRig, thinned

from edge.sources.scenes import demo_scene

BURST_S, GAP_S = (0.03, 0.25), (0.1, 0.5)


def start(seed=0, thinning=1, fps=1000, **settings):
    return AlarmRig(thinned(replace(demo_scene(), seed=seed, fps=fps), thinning), **settings)


def raised(alarms):
    return [each["alarm"] for each in alarms if each["active"]]


@pytest.mark.parametrize(
    ("open_s", "closed_s"), [(BURST_S, GAP_S), ((0.03, 0.03), (0.07, 0.07)), ((0.03, 0.06), (0.5, 1.5))]
)
@pytest.mark.parametrize("fault", ["blocked", "partly_blocked"])
def test_a_blockage_in_bursts_shows_within_ten_whatever_the_period(open_s, closed_s, fault):
    rig = start(histogram={"period_s": 5})
    starts_s = np.array(rig.bursts(16, open_s, closed_s))
    assert rig.play(4) == []
    rig.command(simulated_fault=fault, is_reported=False)
    (alarm,) = rig.play(12)
    assert alarm["alarm"] == "flow_lost" and np.sum((starts_s > 4) & (starts_s < alarm["t_s"])) <= 10


@pytest.mark.parametrize(("open_s", "closed_s"), [(BURST_S, GAP_S), ((0.03, 0.03), (0.15, 0.2))])
def test_a_nozzle_that_is_blocked_from_the_first_burst_shows_within_ten(open_s, closed_s):
    rig = start()
    rig.command(-1, simulated_fault="blocked", is_reported=False)
    starts_s = np.array(rig.bursts(9, open_s, closed_s))
    (alarm,) = rig.play(5)
    assert alarm["alarm"] == "flow_lost" and np.sum(starts_s < alarm["t_s"]) <= 10
    rig.command(simulated_fault="none", is_reported=False)
    assert len(rig.play(4)) == 1 and not rig.active


def test_a_spray_so_thin_that_most_bursts_are_empty_is_not_blocked():
    rig = start(thinning=0.005, fps=500)
    rig.play(1)
    rig.bursts(40, (0.03, 0.03), (0.15, 0.2))
    assert rig.play(40) == []


@pytest.mark.parametrize("told", ["duty", "edges", "both", "nothing"])
def test_a_nozzle_at_12_pct_duty_is_sound_until_it_blocks(told):
    rig = start()
    rig.play(2)
    if told in ("edges", "both"):
        rig.bursts(12, (0.012, 0.012), (0.088, 0.088))
    if told == "both":
        rig.tell(duty=0.12)
    elif told != "edges":
        rig.command(duty=0.12, is_reported=told == "duty")
    assert rig.play(7) == []
    pulses = rig.histograms[-1]["pulses"]
    assert pulses["rate_hz"] == pytest.approx(10, rel=0.01) and pulses["duty"] == pytest.approx(0.1, abs=0.05)
    rig.command(simulated_fault="blocked", is_reported=False)
    assert raised(rig.play(4)) == ["flow_lost"]


@pytest.mark.parametrize("seed", range(3))
def test_in_a_thin_spray_the_rhythm_tells_unreported_pulses_from_a_blockage(seed):
    rig = start(seed, thinning=0.2, fps=2000)
    rig.play(3)
    rig.command(duty=0.12, is_reported=False)
    assert rig.play(10) == []
    rig.command(duty=1, simulated_fault="partly_blocked", is_reported=False)
    assert raised(rig.play(6)) == ["flow_lost"]


def test_a_spurt_does_not_clear_a_blockage():
    rig = start()
    rig.play(2)
    for fault, seconds in (("blocked", 2), ("none", 0.2), ("blocked", 3)):
        rig.command(simulated_fault=fault)
        rig.play(seconds)
    assert len(rig.alarms) == 1 and rig.active == {"flow_lost"}


@pytest.mark.parametrize("closing", [{"valve_open": False}, {"duty": 0}])
@pytest.mark.parametrize(("fault", "sound_s"), [("stuck_open", 0), ("stuck_open", 2), ("leaking", 2)])
def test_a_leak_is_raised_within_3_s_and_leaves_the_usual_flow_alone(closing, fault, sound_s):
    rig = start()
    rig.play(sound_s)
    rig.command(simulated_fault=fault, **closing)
    assert raised(rig.play(2.5)) == ["leak"]
    rig.play(3)
    rig.command(simulated_fault="none")
    assert [(each["alarm"], each["active"]) for each in rig.play(3)] == [("leak", False)]
    rig.command(valve_open=True, duty=1)
    assert rig.play(3) == []


def test_a_valve_that_never_closed_between_bursts_leaks_and_is_sound_once_mended():
    rig = start()
    rig.command(simulated_fault="stuck_open")
    rig.bursts(16, (0.03, 0.05), GAP_S)
    assert raised(rig.play(3)) == ["leak"]
    rig.play(5)
    rig.command(simulated_fault="none", is_reported=False)
    assert raised(rig.play(8)) == [] and not rig.active


@pytest.mark.parametrize("seed", range(4))
def test_a_valve_that_sticks_open_for_a_while_teaches_no_delay(seed):
    rig = start(seed, thinning=0.2, fps=500)
    rig.play(2)
    rig.command(simulated_fault="stuck_open", valve_open=False)
    rig.play(3)
    rig.command(simulated_fault="none")
    rig.play(5)
    assert not any(each["pulses"] for each in rig.histograms)


def test_a_blockage_and_a_leak_leave_no_false_lag_behind():
    rig = start()
    rig.bursts(16, BURST_S, GAP_S)
    for fault in ("none", "blocked", "stuck_open", "none"):
        rig.command(simulated_fault=fault, is_reported=False)
        rig.play(4)
    rig.command(valve_open=True)
    rig.play(6)
    assert raised(rig.alarms) == ["flow_lost", "leak"]
    lags_s = [(each["pulses"] or {}).get(key) for each in rig.histograms for key in ("open_lag_s", "delay_s")]
    assert all(0.015 < lag_s < 0.04 for lag_s in lags_s if lag_s is not None)


@pytest.mark.parametrize("late_s", [-0.04, 0, 0.15, 0.4])
def test_the_delay_is_learned_and_no_delay_raises_an_alarm(late_s):
    rig = start()
    rig.added_delay_s = late_s
    rig.play(1)
    rig.bursts(12, BURST_S, GAP_S)
    assert rig.play(12) == []
    pulses = rig.histograms[-1]["pulses"]
    # The valve's own lags and the large drops' flight, less the reports' latency.
    assert pulses["open_lag_s"] == pytest.approx(late_s + 0.025, abs=0.005)
    assert pulses["close_lag_s"] == pytest.approx(late_s + 0.023, abs=0.005)
    assert pulses["delay_s"] == pytest.approx(late_s + 0.024, abs=0.005)


def test_pulses_that_start_with_each_burst_pass_for_no_lag():
    rig = start()
    rig.tell(duty=0.2, valve_open=False)
    rig.command(valve_open=False, is_reported=False)
    for _ in range(20):
        rig.tell(valve_open=True)
        for after_s, is_open in ((0, True), (0.02, False), (0.1, True), (0.12, False)):
            rig.command(after_s, valve_open=is_open, is_reported=False)
        rig.play(0.2)
        rig.tell(valve_open=False)
        rig.play(0.3)
    assert rig.alarms == [] and (rig.histograms[-1]["pulses"] or {}).get("close_lag_s") is None


def test_lags_that_differ_or_grow_raise_an_alarm():
    for spoil in (
        lambda rig: rig.command(simulated_fault="slow_to_close"),
        lambda rig: setattr(rig, "added_delay_s", 0.06),
    ):
        rig = start()
        rig.bursts(10, BURST_S, GAP_S)
        assert rig.play(10) == []
        spoil(rig)
        rig.bursts(12, BURST_S, GAP_S)
        assert raised(rig.play(12))[:1] == ["valve_lag"] and rig.active == {"valve_lag"}


@pytest.mark.parametrize(
    ("fault", "alarm"),
    [
        ({"pwm_hz": 15}, "pulse_rate"),
        ({"duty": 0.6}, "pulse_duty"),
        ({"simulated_fault": "slow_to_close"}, "pulse_duty"),
        ({"simulated_fault": "stuck_open"}, "pulse_duty"),
    ],
)
def test_pulses_that_stray_from_their_command_raise_an_alarm(fault, alarm):
    rig, sound = start(), {"duty": 0.3, "pwm_hz": 10, "simulated_fault": "none"}
    rig.command(**sound)
    assert rig.play(4) == []
    rig.command(**fault, is_reported=False)
    rig.play(6)
    assert rig.active == {alarm}
    rig.command(**sound)
    rig.play(6)
    assert not rig.active


def test_an_alarm_on_the_pulse_rate_ends_with_the_pulses():
    rig = start()
    rig.command(duty=0.5, pwm_hz=25, is_reported=False)
    rig.tell(duty=0.5, pwm_hz=10)
    assert raised(rig.play(6)) == ["pulse_rate"]
    rig.command(duty=1)
    assert [each["text"] for each in rig.play(7)] == ["The spray is steady, as commanded."] and not rig.active


@pytest.mark.parametrize("thinning", [0.02, 0.1, 1])
def test_a_steady_spray_has_no_pulses_however_thin(thinning):
    rig = start(thinning=thinning, fps=500)
    assert rig.play(40) == [] and not any(each["pulses"] for each in rig.histograms)


def test_a_slow_camera_shows_a_blockage_and_a_leak_but_no_pulses():
    rig = start(fps=30, thinning=2)
    rig.command(duty=0.5, pwm_hz=23)
    assert rig.play(8) == [] and not any(each["pulses"] for each in rig.histograms)
    rig.command(simulated_fault="blocked")
    assert raised(rig.play(3)) == ["flow_lost"]
    rig.command(simulated_fault="stuck_open", valve_open=False)
    assert raised(rig.play(3)) == ["leak"]
