"""Steadiness and pauses, on droplets that are drawn as numbers."""

import numpy as np
import pytest

from edge.sources.files.timeline import STEADY, Timeline
from edge.tasks.droplets.batch.time_series import TimeSeries

FPS = 2000


def series_of(seed, seconds, per_s, flow=np.ones_like, size=np.ones_like, timeline=STEADY):
    """`flow`, at most 1, and `size` are functions of the time at the nozzle. Small drops arrive late."""
    rng = np.random.default_rng(seed)
    left_s = rng.uniform(-0.1, seconds, rng.poisson(per_s * (seconds + 0.1)))
    left_s = left_s[rng.random(len(left_s)) < flow(left_s)]
    diameter_px = (3 + rng.gamma(2, 3.5, len(left_s))) * size(left_s)
    frame = np.floor((left_s + 0.01 + 0.1 / diameter_px) * FPS).astype(int)
    frames = timeline.count_before_number(round(seconds * FPS))
    seen = np.isin(frame, timeline.rows(np.arange(frames)).numbers)
    series, ones = TimeSeries(timeline, frames, FPS, "weight"), np.ones(seen.sum(), int)
    series.add({"first_frame": frame[seen], "true_px": diameter_px[seen], "sightings": ones, "weight": ones})
    return series


@pytest.mark.parametrize("seed", range(150))
def test_steady_and_pulsed_sprays_are_steady(seed):
    rng = np.random.default_rng(seed)
    rate_hz, phase = rng.choice([10, 10, 15, 30, 50]), rng.random()
    duty = rng.uniform(0.1, 0.9) if seed % 3 else 1
    seconds, per_s = np.exp(rng.uniform(np.log([0.25, 1000]), np.log([5, 20_000])))
    assert series_of(seed, seconds, per_s, lambda t: (t * rate_hz + phase) % 1 < duty).change(20) is None


@pytest.mark.parametrize("duty", [1, 0.4])
@pytest.mark.parametrize(("seconds", "at_s"), [(0.3, 0.15), (2, 0.4), (2, 1.7)])
def test_a_step_in_size_is_found_and_placed(seconds, at_s, duty):
    series = series_of(0, seconds, 8000, lambda t: t * 10 % 1 < duty, lambda t: np.where(t < at_s, 1, 0.7))
    change = series.change(20)
    assert change["t_s"] == pytest.approx(at_s, abs=0.1)
    assert change["dv50_after_um"] / change["dv50_before_um"] == pytest.approx(0.7, abs=0.12)


def test_a_drift_a_change_that_is_undone_and_a_step_in_flow_alone():
    assert series_of(0, 2, 5000, size=lambda t: 1 + 0.2 * t).change(20)
    assert series_of(0, 3, 5000, size=lambda t: np.where(abs(t - 1.5) < 0.4, 1.3, 1)).change(20)
    change = series_of(0, 2, 5000, lambda t: np.where(t < 1, 1, 0.5)).change(20)
    assert change["flow_change_pct"] == pytest.approx(-50, abs=8)


def test_pauses_are_left_out_and_are_no_change():
    series = series_of(0, 3, 5000, lambda t: (t > 0.5) & (abs(t - 2) > 0.25))
    assert series.totals(series.spraying()).frames == pytest.approx(2 * FPS, rel=0.02)
    assert series.change(20) is None


@pytest.mark.parametrize(("per_s", "duty"), [(10, 1), (5000, 0.2)])
def test_neither_a_thin_spray_nor_pulses_have_pauses(per_s, duty):
    series = series_of(0, 3, per_s, lambda t: t * 10 % 1 < duty)
    assert series.totals(series.spraying()).frames == 3 * FPS


def test_lost_frames_change_neither_the_rate_nor_the_times():
    numbers = np.flatnonzero((np.arange(4000) < 2000) | (np.arange(4000) % 16 >= 8))
    series = series_of(0, 2, 8000, timeline=Timeline.of(numbers))
    each = series.intervals()
    assert series.change(20) is None and each["end_s"][-1] == 2
    assert each["number"] / each["frames"] == pytest.approx(8000 / FPS, rel=0.25)
