"""The size class loop, on a nozzle that is a power law."""

import math
import re
import subprocess

import numpy as np
import pytest

from edge.controller.config import load_config
from edge.controller.set_point import SetPoint
from edge.core.size_classes import SIZE_CLASSES, reference_boundaries
from edge.errors import InputError

from ..waiting import wait_for

BOUNDARIES = reference_boundaries("flux")
HOLD = {"broadcast": True, "droplets": ["left"]}
PRESSURE = {"bar": 3, "min_bar": 0.05, "max_bar": 200, "bar_per_s": 100}


def histogram(dv50_um, window_s=1.0, interval=0.03, span=0.5):
    by_dv10, by_dv50 = (sum(dv50_um * (span, 1)[i] >= row[i] for row in BOUNDARIES) for i in (0, 1))
    spectrum = {
        "dv10_um": dv50_um * span,
        "dv50_um": dv50_um,
        "dv50_ci_um": [dv50_um * math.exp(-interval), dv50_um * math.exp(interval)],
        "class_boundaries_um": BOUNDARIES,
        "size_class": SIZE_CLASSES[min(by_dv10, by_dv50)],
    }
    return {"flux": spectrum, "spatial": None, "valid": True, "reasons": [], "window_s": window_s}


def follow(settings, measure, seconds=20):
    """Gives the set point, and the pressure and the class at each second."""
    set_point, trace = SetPoint(load_config(None, HOLD | settings)), []
    for step in range(seconds * 8):
        set_point.ramp(step / 8)
        if step % 8 == 0:
            set_point.correct(message := measure(set_point), step / 8)
            trace.append((set_point.pressure_bar, message["flux"]["size_class"]))
    return set_point, trace


@pytest.mark.parametrize("size_class", SIZE_CLASSES)
@pytest.mark.parametrize(("exponent", "span"), [(-0.33, 0.5), (-0.33, 0.3), (-0.5, 0.5)])
def test_every_class_is_reached_and_kept_whichever_size_decides_it(size_class, exponent, span):
    settings = {"size_class": size_class, "pressure": PRESSURE}
    _, trace = follow(settings, lambda now: histogram(400 * (now.pressure_bar / 3) ** exponent, span=span))
    assert set(trace[10:]) == {(trace[-1][0], size_class)}


def test_noise_is_not_chased():
    random = np.random.default_rng(0)
    settings = {"size_class": "coarse", "pressure": PRESSURE}
    _, trace = follow(settings, lambda _: histogram(396 * random.lognormal(0, 0.03), interval=0.06), 100)
    assert {bar for bar, _ in trace} == {3}


@pytest.mark.parametrize("change", [{"valid": False, "reasons": ["too_dense"]}, {"window_s": 30}])
def test_a_spectrum_that_is_not_valid_or_predates_the_last_step_moves_nothing(change):
    messages = iter([histogram(500), *[histogram(500) | change] * 9])
    _, trace = follow({"size_class": "coarse", "pressure": PRESSURE}, lambda _: next(messages), 10)
    assert len({bar for bar, _ in trace[1:]}) == 1 and trace[1][0] > 3


@pytest.mark.parametrize(("dv50_um", "bar", "duty"), [(100, 0.75, 1), (900, 4.6875, 0.4), (900, 4, 0.433)])
def test_duty_keeps_the_flow_and_the_pressure_stops_where_it_cannot(dv50_um, bar, duty):
    pressure = PRESSURE | {"max_bar": 4 if bar == 4 else 9}
    settings = {"size_class": "coarse", "pressure": pressure, "pwm": {"hz": 10, "duty": 0.5, "min_duty": 0.4}}
    set_point, _ = follow(settings, lambda _: histogram(dv50_um))
    assert (set_point.pressure_bar, set_point.duty) == pytest.approx((bar, duty), abs=1e-3)


@pytest.mark.parametrize("exponent", [-0.2, 0.2])
def test_a_class_is_held_by_duty(exponent):
    settings = {"size_class": "coarse", "hold_by": "duty", "size_exponent": exponent}
    settings["pwm"] = {"hz": 10, "duty": 0.5}
    _, trace = follow(settings, lambda now: histogram(350 * (now.duty / 0.5) ** exponent))
    assert (trace[0][1], trace[-1][1]) == ("medium", "coarse")


def test_the_regulator_is_ramped_and_its_failure_ends_the_spraying(daemon, launch, tmp_path):
    (dac := tmp_path / "out_voltage0_raw").write_text("1234567")
    controller = launch(
        'broadcast = true\ndroplets = ["left"]\nsize_class = "Coarse"\n'
        "[pressure]\nbar = 3\nmin_bar = 1\nmax_bar = 4\n"
        f'regulator = {{file = "{dac.name}", counts_per_bar = 300, counts_at_zero = 800}}'
    )
    wait_for(lambda: dac.read_text() == "1700\n")
    daemon.histogram = histogram(600, 0.2)
    wait_for(
        lambda: "at the limit of the pressure" in controller.printed() and daemon.latest("pressure_bar") == 4
    )
    reported = [report["pressure_bar"] for _, report in daemon.reports if "pressure_bar" in report]
    assert dac.read_text() == "2000\n" and len(set(reported)) > 2
    dac.unlink()
    daemon.histogram = histogram(200, 0.2)
    assert controller.wait(60) == 1 and "the pressure cannot be set" in controller.printed()
    assert daemon.latest("valve_open") is False


def test_the_demo_closes_the_loop_on_the_simulator(edge_command, tmp_path):
    with (output := tmp_path / "demo.log").open("w") as file:
        demo = subprocess.Popen([edge_command, "controller", "--demo", "--duration", "120"], stderr=file)
    try:
        wait_for(lambda: re.search(r"1\.20 bar .* coarse  -> .* µm, coarse\n", output.read_text(), re.DOTALL))
    finally:
        demo.terminate()
    assert demo.wait(60) == 0 and "Traceback" not in output.read_text()


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "give either targets"),
        ("broadcast = true", "need droplets"),
        ('targets = "a"\nsize_class = "big"', "'big' is not one of"),
        ('targets = "a"\ndroplets = ["b"]\nsize_class = "fine"\npressure.bar = 3', "min_bar and max_bar"),
        ('targets = "a"\ndroplets = ["b"]\nsize_class = "fine"\nhold_by = "duty"', "size_exponent"),
        ('targets = "a"\nrelays = {chip = "c", lines = [1]}', "relays.active_low: Field required"),
        ('targets = "a"\nreceiver.gpds = "2947"', r"did you mean gpsd, under \[receiver\]"),
        ('targets = "a"\nreceiver.gpsd = "gps:x"', "give HOST:PORT"),
        ('targets = "a"\npressure = {bar = 3, max_bar = 2}', "not between"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, text, told):
    (tmp_path / "controller.toml").write_text(text)
    with pytest.raises(InputError, match=told):
        load_config(tmp_path / "controller.toml", {})
