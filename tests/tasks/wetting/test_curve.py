import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.frames import Footage
from edge.tasks.wetting.publisher import WettingPublisher
from edge.tasks.wetting.series import WettingSeries

FOOTAGE = Footage("clip", 64, 64, 10)


def trapezium(frames, begin_s=0, end_s=100):
    """Lands at 10 s, is 10,000 px from 20 to 60 s, and is dry at 90 s."""
    return np.interp(np.linspace(begin_s, end_s, frames), (10, 20, 60, 90), (0, 10_000, 10_000, 0))


def summary(areas, fps=10, um_per_px=100):
    run = WettingSeries(Footage("clip", 64, 64, fps), um_per_px)
    for number, area in enumerate(areas):
        run.add(number, area)
    return run.summary()


@pytest.mark.parametrize("fps", [10, 540])
def test_the_figures_of_a_known_curve_whatever_its_length(fps):
    areas = trapezium(100 * fps + 1)
    areas[5 * fps] = 30_000
    found = summary(areas, fps)
    expected = {
        "max_area_mm2": 100,
        "plateau_area_mm2": 100,
        "plateau_start_s": 19.5,
        "plateau_end_s": 61.5,
        "spreading_rate_mm2_s": 10,
        "lifetime_s": 79.2,
        "area_time_mm2_s": 6000,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.005)
    assert 20 <= found["t_max_s"] <= 60 and found["valid"] and not found["lifetime_lower_bound"]


@pytest.mark.parametrize(("begin_s", "end_s", "lifetime_s"), [(0, 70, 59.8), (15, 100, 74.4)])
def test_a_lifetime_that_the_clip_cuts_short_is_marked(begin_s, end_s, lifetime_s):
    found = summary(trapezium(10 * (end_s - begin_s) + 1, begin_s, end_s))
    assert (found["starts_wet"], found["ends_wet"]) == (begin_s > 0, end_s < 100)
    assert found["lifetime_lower_bound"] and found["lifetime_s"] == pytest.approx(lifetime_s, abs=0.1)


def test_what_is_unknown_is_null_with_a_reason():
    dry = summary(np.zeros(50))
    assert dry.pop("reasons") == ["never_wet"] and not dry.pop("valid") and set(dry.values()) == {None}
    bare = summary(trapezium(200), None, None)
    assert bare["reasons"] == ["no_scale", "no_time_base"] and bare["max_area_px"] == 10_000
    assert all(value is None for name, value in bare.items() if name.endswith(("_s", "_mm2")))
    assert summary(np.full(50, 500.0))["reasons"] == ["unchanging"]


@pytest.mark.parametrize("frames", [8, 100, 6000])
@pytest.mark.parametrize("power", [1, 0.5, 0.2])
def test_a_curve_that_is_still_rising_has_no_plateau(power, frames):
    noise = np.random.default_rng(0).normal(1, 0.002, frames)
    found = summary(10_000 * np.linspace(0, 1, frames) ** power * noise)
    assert found["reasons"] == ["still_spreading"] and found["max_area_mm2"] == pytest.approx(100, rel=0.01)
    assert [found[f"plateau_{key}"] for key in ("start_s", "end_s", "area_mm2")] == [None] * 3


def test_a_curve_that_has_levelled_off_by_its_end_has_a_plateau():
    found = summary(trapezium(401, end_s=40) * np.random.default_rng(0).normal(1, 0.005, 401))
    assert found["valid"] and found["plateau_area_mm2"] == pytest.approx(100, rel=0.01)


def test_a_patch_that_is_there_at_first_and_goes_all_at_once_is_in_doubt():
    assert summary(np.repeat([500.0, 0], 25))["reasons"] == ["unchanging"]


def test_two_drops_are_not_one_long_lifetime():
    areas = np.concatenate([trapezium(1001) / 2, trapezium(1001)])
    found = summary(areas)
    assert found["reasons"] == ["several_drops"] and found["lifetime_s"] == pytest.approx(79.2, abs=0.2)


def test_live_figures_start_afresh_with_each_drop():
    publisher, told = WettingPublisher(FOOTAGE, 100), []
    for number, area in enumerate(np.concatenate([trapezium(1001), trapezium(1001) / 2]).tolist()):
        told += [
            message.fields for message in publisher.add(number, number, number * 10**8, area, False, False)
        ]
    latest = {fields["drop"]: fields for fields in told}
    assert [latest[drop]["max_area_mm2"] for drop in latest] == [None, pytest.approx(100), pytest.approx(50)]
    assert latest[2]["state"] == "dry" and latest[2]["lifetime_lower_bound"] is False


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(st.one_of(st.just(0.0), st.just(np.nan), st.floats(12, 1e6)), max_size=60))
def test_any_curve_gives_figures_that_agree(areas):
    found = summary(areas)
    if found["max_area_px"] is None:
        assert "never_wet" in found["reasons"]
    else:
        if "still_spreading" not in found["reasons"]:
            assert found["plateau_start_s"] <= found["t_max_s"] <= found["plateau_end_s"]
        assert 0 <= found["lifetime_s"] <= len(areas) / 10
        assert found["area_time_px_s"] <= found["max_area_px"] * found["lifetime_s"] * 1.0001
