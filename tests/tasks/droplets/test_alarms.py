"""The window and the alarms, on drops drawn at random. test_flow.py has those that follow the valve."""

import json
from itertools import pairwise

import numpy as np
import pytest
from edge.bench.alarm_rig import Drops, PerfectSizer

from edge.core.frames import Detections, Footage
from edge.errors import InputError
from edge.tasks.droplets.alarms.monitor import AlarmMonitor
from edge.tasks.droplets.flow.sums import FlowSums
from edge.tasks.droplets.live import DropletLive
from edge.tasks.droplets.settings import AlarmConfig, DropletLiveSettings

FPS = 50
VIEW_FAULTS = {"view_lost": "lost", "clipping": "clipped"}


class Nozzle:
    """Each drop is seen in one frame."""

    def __init__(self, smallest_um=40.0, slices=2, **alarms):
        self.monitor = AlarmMonitor(AlarmConfig(**alarms))
        self.sizer = PerfectSizer(10.0, smallest_um)
        self.live = DropletLive(self.sizer, DropletLiveSettings(), Footage("nozzle", 64, 64, FPS))
        self.live.start(None)
        self.rng = np.random.default_rng(1)
        self.smallest_um, self.slices = smallest_um, slices
        self.number = 0
        self.alarms, self.histograms = [], []

    def spray(self, seconds, dv50_um=400.0, rate=2000, reasons=()):
        """Gives (alarm, active) for each raising and clearing."""
        self.sizer.reasons, earlier = list(reasons), len(self.alarms)
        for _ in range(round(seconds * self.slices)):
            self.add_slice(FPS // self.slices, dv50_um, rate)
            if self.number % FPS == 0:
                self.end_period()
        return [(each["alarm"], each["active"]) for each in self.alarms[earlier:] if not each["update"]]

    def add_slice(self, frames, dv50_um, rate):
        sigma = 0.4
        drawn = self.rng.lognormal(
            np.log(dv50_um) - 3 * sigma**2, sigma, self.rng.poisson(rate * frames / FPS)
        )
        self.sizer.drops = Drops(drawn := drawn[drawn > self.smallest_um])
        self.sizer.drops.seen.update({VIEW_FAULTS.get(reason): frames for reason in self.sizer.reasons})
        numbers, self.number = self.number + np.arange(frames), self.number + frames
        columns = {"frame": np.sort(self.rng.choice(numbers, len(drawn))), "diameter_px": drawn / 10}
        self.live.add(Detections(numbers, numbers * 10**9 // FPS, columns, {"counts": np.ones(len(drawn))}))
        self.alarms += self.monitor.observe_flow(FlowSums(**self.live.end_slice()().fields))

    def end_period(self):
        self.histogram = self.live.end_period()().fields
        self.histograms.append(self.histogram)
        self.alarms += self.monitor.observe(self.histogram)

    def report(self, **fields):
        for name, value in fields.items():
            self.live.control(name, value, self.number * 10**9 // FPS)


@pytest.mark.parametrize(("rate", "window_s"), [(9000, 1), (2000, 3), (600, 9), (20, 30)])
def test_the_window_grows_until_it_holds_enough_but_not_past_its_limit(rate, window_s):
    nozzle = Nozzle()
    nozzle.spray(40, rate=rate)
    assert nozzle.histogram["window_s"] == pytest.approx(window_s)
    assert nozzle.histogram["frames"] == window_s * FPS


@pytest.mark.parametrize("strays", [0, 3])
def test_a_stopped_spray_leaves_no_stale_sizes_even_after_it_resumes(strays):
    nozzle = Nozzle()
    nozzle.spray(20, rate=200)
    nozzle.spray(1, rate=strays)
    assert not nozzle.histogram["valid"] and nozzle.histogram["window_s"] == 1
    assert strays or nozzle.histogram["flux"] is None
    nozzle.spray(1, rate=0)
    assert nozzle.histogram["flux"] is None
    nozzle.spray(2, dv50_um=200, rate=1000)
    assert nozzle.histogram["flux"]["dv50_um"] == pytest.approx(200, rel=0.15)


def test_a_last_few_frames_without_a_new_drop_do_not_empty_the_window():
    nozzle = Nozzle()
    nozzle.spray(2)
    nozzle.add_slice(2, 400, 0)
    nozzle.end_period()
    assert nozzle.histogram["valid"]


@pytest.mark.parametrize("into_period_s", [0, 0.3, 0.6, 0.8, 0.9])
@pytest.mark.parametrize(("before_um", "after_um"), [(250, 500), (500, 350)])
def test_no_valid_window_blends_the_sprays_on_either_side_of_a_step(into_period_s, before_um, after_um):
    nozzle = Nozzle(slices=10)
    nozzle.spray(5 + into_period_s, before_um)
    nozzle.spray(4 - into_period_s, after_um)
    first, *later = nozzle.histograms[5:]
    for each in [first] * first["valid"] + later:
        assert each["valid"] and each["flux"]["dv50_um"] == pytest.approx(after_um, rel=0.15)
    assert first["period"]["frames"] == FPS and later[-1]["window_s"] >= 2


def test_a_change_of_pressure_starts_a_fresh_window_but_a_gauges_noise_does_not():
    nozzle = Nozzle(slices=10)
    nozzle.spray(1)
    assert nozzle.histogram["pressure_bar"] is None
    for _ in range(60):
        nozzle.report(pressure_bar=3 * nozzle.rng.uniform(0.98, 1.02))
        nozzle.spray(0.1)
    assert (nozzle.histogram["window_s"], round(nozzle.histogram["pressure_bar"], 1)) == (3, 3)
    nozzle.spray(0.3)
    nozzle.report(pressure_bar=3.3)
    nozzle.spray(0.7)
    assert [nozzle.histogram[key] for key in ("window_s", "pressure_bar", "valid")] == [0.5, 3.3, True]
    nozzle.spray(0.9, rate=9000)
    nozzle.report(pressure_bar=4)
    nozzle.spray(0.1, rate=9000)
    assert nozzle.histogram["reasons"] == ["not_steady"]


def test_the_class_of_a_spray_on_a_boundary_is_steady_and_still_follows_a_change():
    nozzle = Nozzle()
    nozzle.spray(40, 355)
    spectra = [each["flux"] for each in nozzle.histograms]
    assert sum((a["dv50_um"] < 355) != (b["dv50_um"] < 355) for a, b in pairwise(spectra)) >= 3
    assert len({(each["size_class"], each["size_class_number"]) for each in spectra}) == 1
    for dv50_um, size_class in ((340, "medium"), (370, "coarse")):
        nozzle.spray(45, dv50_um)
        assert nozzle.histogram["flux"]["size_class"] == size_class


LIMITS = {"size_class": ("coarse", "very coarse"), "max_v100_pct": 3, "baseline_dv50_um": 400}


@pytest.mark.parametrize("rate", [2, 15, 100, 3000])
def test_a_healthy_spray_raises_nothing_however_thin(rate):
    assert Nozzle(**LIMITS).spray(300, rate=rate) == []


@pytest.mark.parametrize(
    ("dv50_um", "alarms"),
    [
        (480, {"dv50_drift"}),
        (290, {"dv50_drift", "size_class"}),
        (170, {"dv50_drift", "size_class", "fines"}),
    ],
)
def test_faults_are_raised_once_and_cleared_once(dv50_um, alarms):
    nozzle = Nozzle(**LIMITS)
    nozzle.spray(5)
    assert sorted(nozzle.spray(20, dv50_um, 4000)) == [(name, True) for name in sorted(alarms)]
    assert set(nozzle.monitor.latch.raised) == alarms
    assert sorted(nozzle.spray(20)) == [(name, False) for name in sorted(alarms)]


@pytest.mark.parametrize(
    ("limit", "beyond_um", "on_limit_um"),
    [("baseline_dv50_um", 480, 440), ("size_class", 300, 355), ("max_v100_pct", 170, 212)],
)
def test_a_spray_on_the_limit_does_not_flap(limit, beyond_um, on_limit_um):
    nozzle = Nozzle(**{limit: LIMITS[limit]})
    assert len(nozzle.spray(10, beyond_um)) == 1
    assert nozzle.spray(300, on_limit_um) == []


def test_windows_that_cannot_tell_neither_raise_nor_clear():
    nozzle = Nozzle(**LIMITS)
    assert nozzle.spray(60, 455, rate=12) == []
    assert nozzle.spray(10, 600, reasons=["motion_smear"]) == []
    assert nozzle.spray(5, 600) == [("dv50_drift", True)]
    assert nozzle.spray(10, reasons=["clipping"]) == []


def test_a_spray_too_fine_for_the_optics_can_be_found_too_fine_but_not_too_coarse():
    assert ("fines", True) in Nozzle(**LIMITS).spray(5, 170, reasons=["too_fine"])
    assert Nozzle(**LIMITS).spray(5, 900, reasons=["too_fine"]) == []


def test_a_lower_bound_just_under_the_limit_does_not_clear_fines():
    nozzle = Nozzle(smallest_um=88, max_v100_pct=3)
    assert nozzle.spray(8, 130, 6000) == [("fines", True)]
    assert nozzle.spray(10, 215, 6000) == []
    assert nozzle.histogram["flux"]["v100_lower_bound"] and nozzle.histogram["flux"]["v100_pct"] < 2
    assert nozzle.spray(10, 400, 6000) == [("fines", False)]


def test_a_blockage_is_raised_outlasts_a_shut_off_and_is_cleared_by_flow():
    nozzle = Nozzle()
    nozzle.spray(5)
    assert nozzle.spray(1, rate=0) + nozzle.spray(3) == []
    assert nozzle.spray(2, rate=20) == [("flow_lost", True)]
    nozzle.report(valve_open=False)
    assert nozzle.spray(5, rate=0) == []
    nozzle.report(valve_open=True)
    assert nozzle.spray(3) == [("flow_lost", False)]


def test_a_shut_off_or_a_lost_view_is_no_blockage():
    nozzle = Nozzle()
    nozzle.spray(5)
    assert nozzle.spray(10, rate=0, reasons=["view_lost"]) + nozzle.spray(2) == []
    nozzle.report(valve_open=False)
    assert nozzle.spray(30, rate=0) == []
    nozzle.report(valve_open=True)
    assert nozzle.spray(3, rate=0) == [("flow_lost", True)]


def test_a_white_out_is_no_blockage_but_a_rig_that_always_clips_can_show_one():
    nozzle = Nozzle()
    nozzle.spray(5)
    assert (
        nozzle.spray(1, rate=900, reasons=["clipping"]) + nozzle.spray(9, rate=0, reasons=["clipping"]) == []
    )
    nozzle.spray(5, reasons=["clipping"])
    assert nozzle.spray(2, rate=0, reasons=["clipping"]) == [("flow_lost", True)]


def test_a_coarser_nozzle_at_the_same_flow_is_no_blockage():
    nozzle = Nozzle()
    nozzle.spray(5, 200, 8100)
    assert nozzle.spray(20, 600, 300) == []


@pytest.mark.parametrize(("recording", "alarms"), [(None, [("leak", True)]), ("earlier.cine", [])])
def test_spray_with_the_valve_closed_is_a_leak_unless_it_was_filmed_earlier(recording, alarms):
    nozzle = Nozzle(slices=10)
    nozzle.report(valve_open=False)
    nozzle.live.start(recording)
    assert nozzle.spray(3) == alarms


def test_no_spray_from_the_start_is_a_blockage_only_if_the_valve_is_said_to_be_open():
    nozzle = Nozzle()
    assert nozzle.spray(20, rate=0) == []
    nozzle.report(valve_open=True)
    assert nozzle.spray(6, rate=0) == [("flow_lost", True)]
    assert nozzle.spray(4) == [("flow_lost", False)]


def test_a_baseline_is_read_from_a_saved_histogram(tmp_path):
    new, path = Nozzle(), tmp_path / "baseline.json"
    new.spray(5, 300)
    path.write_text(json.dumps({"v": 1, **new.histogram}), "utf-8-sig")
    nozzle = Nozzle(baseline=path)
    assert nozzle.spray(20, 300) == []
    assert nozzle.spray(10, 370) == [("dv50_drift", True)]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"valid": False, "reasons": ["too_few_drops"]}, "too_few_drops"),
        ({"valid": None, "reasons": None}, "several recordings"),
        ({"cards": []}, "neither"),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, record, cause):
    path = tmp_path / "summary.json"
    path.write_text(json.dumps({"v": 1, "flux": None, "spatial": None, **record}))
    with pytest.raises(InputError, match=f"summary.json: .*{cause}"):
        Nozzle(baseline=path)


def test_a_raised_alarm_tells_of_the_present_spray():
    nozzle = Nozzle(size_class=("coarse", "coarse"), baseline_dv50_um=400)
    nozzle.spray(6, 190)
    assert nozzle.spray(6, 530) == []
    updates = {each["alarm"]: each for each in nozzle.alarms if each["update"]}
    assert len(nozzle.alarms) == 4 and updates["size_class"]["text"].startswith("The spray is very coarse;")
    assert updates["dv50_drift"]["value"] == pytest.approx(32, abs=8)
    nozzle.spray(30, 550)
    assert len(nozzle.alarms) == 4
    assert f"Dv50 is {nozzle.histogram['flux']['dv50_um']:.0f} µm" in nozzle.monitor.latch.texts["dv50_drift"]


def test_so_does_one_whose_spray_has_moved_to_the_bands_other_edge():
    nozzle = Nozzle(size_class=("medium", "coarse"))
    nozzle.spray(6, 190)
    assert nozzle.spray(10, 441) == []
    assert nozzle.alarms[-1]["value"] == nozzle.histogram["flux"]["size_class"] != nozzle.alarms[0]["value"]


def test_a_reload_restates_a_raised_alarm_until_it_is_no_longer_watched_for():
    nozzle = Nozzle(size_class=("fine", "fine"))
    assert nozzle.spray(10) == [("size_class", True)]
    (update,) = nozzle.monitor.reconfigure(AlarmConfig(size_class=("fine", "medium")), is_same_view=True)
    assert (update["active"], update["update"], update["limit"]) == (True, True, ["fine", "medium"])
    assert nozzle.spray(10) == [] and "fine to medium" in nozzle.monitor.latch.texts["size_class"]
    (cleared,) = nozzle.monitor.reconfigure(AlarmConfig(), is_same_view=True)
    assert (cleared["alarm"], cleared["active"], nozzle.monitor.latch.texts) == ("size_class", False, {})
