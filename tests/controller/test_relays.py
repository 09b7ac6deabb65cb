"""The installed controller and the real libgpiod, on a stand-in for the kernel's GPIO device."""

import os
import signal
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

import pytest

from ..waiting import wait_for

LINES = [4, "P7"]
ALWAYS = [(1, 0, 1e9)]
TARGETS, BROADCAST = 'targets = "row"\n', 'broadcast = true\ndroplets = ["left"]\n'


@pytest.mark.parametrize("active_low", [False, True])
def test_a_pin_is_active_only_within_its_window(daemon, chip, launch, active_low):
    off, on = int(active_low), int(not active_low)
    config = TARGETS + chip.table(LINES, active_low) + "heartbeat_line = 9"
    controller = launch(config, chip)
    wait_for(lambda: "ready" in controller.printed())
    open_s = time.monotonic() + 0.2
    daemon.windows = [(1, open_s, open_s + 0.6)]
    wait_for(lambda: time.monotonic() > open_s + 0.6 and chip.level(7) == off)
    (_, first), (opened_s, level), *_ = chip.edges(7)
    assert (first, level) == (off, on) and open_s <= opened_s < open_s + 0.6
    assert [level for _, level in chip.edges(4)] == [off] and len(chip.edges(9)) > 4
    wait_for(lambda: daemon.latest("valves") == [False, False])
    sent = [report for _, report in daemon.reports if "valves" in report]
    assert {tuple(each["valves"]) for each in sent} == {(False, False), (False, True)}
    assert {each["pipeline"] for each in sent} == {"row"}


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL", "SIGSTOP"])
def test_any_signal_closes_the_valves_and_says_so(daemon, chip, launch, name):
    daemon.windows = ALWAYS
    controller = launch(TARGETS + chip.table(LINES, active_low=True), chip)
    wait_for(lambda: chip.level(7) == 0 and daemon.latest("valves") == [False, True])
    controller.send_signal(getattr(signal, name))
    wait_for(lambda: chip.level(7) == 1 and daemon.latest("valves") == [False, False])
    if name == "SIGSTOP":
        controller.send_signal(signal.SIGCONT)
        wait_for(lambda: chip.level(7) == 0 and daemon.latest("valves") == [False, True])
    elif name == "SIGKILL":
        wait_for(lambda: "its guard has closed the valves" in controller.printed())
        launch(TARGETS + chip.table(LINES, active_low=True), chip)
        wait_for(lambda: chip.level(7) == 0)
    else:
        assert controller.wait(60) == 0 and chip.level(7) == 1


def test_it_does_not_run_without_its_guard_or_its_chip(daemon, chip, launch):
    daemon.windows = ALWAYS
    controller = launch(TARGETS + chip.table(LINES), chip)
    wait_for(lambda: chip.level(7) == 1)
    second = launch(TARGETS + chip.table(LINES), chip)
    assert second.wait(60) == 2 and "cannot take lines 4, P7: Device or resource busy" in second.printed()
    guard = Path(f"/proc/{controller.pid}/task/{controller.pid}/children").read_text()
    os.kill(int(guard), signal.SIGKILL)
    assert controller.wait(60) == 1 and chip.level(7) == 0 and "guard" in controller.printed()

    controller = launch(TARGETS + chip.table(LINES), chip)
    wait_for(lambda: chip.level(7) == 1)
    chip.log.unlink()
    assert controller.wait(60) == 1 and "the relays cannot be set: No such device" in controller.printed()


def test_each_fault_closes_the_valves_until_it_is_over(daemon, chip, receiver, launch):
    controller = launch(BROADCAST + chip.table(LINES) + f'[receiver]\nserial = "{receiver.path}"', chip)
    for part, name, value, told in [
        (daemon, "origin", "replay", "origin replay"),
        (daemon, "state", "waiting", "left is waiting"),
        (daemon, "is_publishing", False, "no word from pipeline left"),
        (daemon, "is_answering", False, "did not answer"),
        (receiver, "has_fix", False, "no position"),
        (receiver, "speed_m_s", 0.05, "not moving forward"),
        (receiver, "heading_deg", 180.0, "not moving forward"),
    ]:
        wait_for(lambda: chip.level(4) == chip.level(7) == 1 and controller.printed().endswith("ready\n"))
        before, start = getattr(part, name), len(controller.printed())
        setattr(part, name, value)
        wait_for(lambda told=told, start=start: told in controller.printed()[start:])
        assert chip.level(4) == chip.level(7) == 0
        setattr(part, name, before)


def test_a_plan_for_another_boom_opens_nothing(daemon, chip, launch):
    daemon.windows, daemon.nozzles = ALWAYS, 3
    controller = launch(TARGETS + chip.table(LINES), chip)
    wait_for(lambda: "the plan is for 3 nozzles, but relays.lines has 2" in controller.printed())
    assert len(chip.edges(7)) == 1


def test_pulses_reach_the_pins_and_the_duty_reaches_the_daemon(daemon, chip, launch):
    launch(BROADCAST + chip.table(LINES) + "[pwm]\nhz = 5\nduty = 0.25\n[pressure]\nbar = 2.5", chip)
    wait_for(lambda: len(chip.edges(4)) > 16)
    times_s = [t_s for t_s, _ in chip.edges(4)[1:16]]
    spans_s = [later - earlier for earlier, later in pairwise(times_s)]
    assert median(spans_s[::2]) < median(spans_s[1::2])
    keys = ("valve_open", "duty", "pwm_hz", "pressure_bar")
    wait_for(lambda: [daemon.latest(key) for key in keys] == [True, 0.25, 5, 2.5])


@pytest.mark.parametrize(("lines", "told"), [([4, 4], "repeats"), (["Q1"], "lines Q1"), ([32], "range")])
def test_a_wrong_line_is_named_and_no_pin_is_touched(chip, launch, lines, told):
    controller = launch(TARGETS + chip.table(lines), chip)
    assert controller.wait(60) == 2 and told in controller.printed() and not chip.edges(4)
