"""The as-applied figures of drives whose geometry is known. The boom is 4 nozzles of 0.5 m and 1.2 L/min."""

import csv
import io
import json
import math
import random
import shutil
import subprocess
import tracemalloc
from datetime import datetime
from itertools import count
from types import SimpleNamespace

import pytest
from edge.bench import shift as shift_suite
from edge.bench.options import Options
from edge.bench.shift import HOME_DEG, M_PER_DEG, MAY_4_NS, Drive, StandIn, boom_config, spot_spray

from edge.config import PipelineConfig
from edge.records.applied.sections import notices
from edge.records.export import export_log
from edge.records.reader import LogReader

from ..offline.test_report import browse  # noqa: F401
from .test_export import HISTOGRAM, VERSION_1, export, rows

ALL, NONE, LEFT = [True] * 4, [False] * 4, [True, False, False, False]
NO_GPS = dict.fromkeys(["latitude_deg", "longitude_deg", "heading_deg"])
NO_CONTROLLER = NO_GPS | dict.fromkeys(["speed_m_s", "pressure_bar"])


def about(value, margin=0.25):
    """A tick of 50 ms, at 2 m/s and 2 m wide, is 0.2 m². A record's ends lose up to three."""
    return pytest.approx(value, abs=margin)


def numbers(row):
    return {
        name: float(cell) if cell else None for name, cell in row.items() if "_" in name or name == "litres"
    }


def ogr(path, sql):
    """Asks GDAL, which is how QGIS reads the file."""
    if not shutil.which("ogr2ogr"):
        pytest.skip("GDAL is not installed")
    command = ["ogr2ogr", "-f", "CSV", "/vsistdout/", path, "-dialect", "SQLite", "-sql", sql]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr
    return [float(cell) for cell in list(csv.reader(io.StringIO(done.stdout)))[1]]


class Rig(Drive):
    def __init__(self, folder, *others, origin="live", **targets):
        self.out = folder / "out"
        super().__init__(folder / "log", [StandIn("boom", boom_config(4, 0.5, **targets), origin), *others])

    def export(self, since=datetime.min):
        """Gives the whole boom's totals."""
        done = export_log(self.save(), self.out, since, datetime.max, bins=False, openings=True)
        assert not done.errors
        self.notices = " ".join(text for shift in done.shifts.values() for text in notices(shift))
        total, *self.nozzles = map(numbers, rows(self.out / "totals.csv"))
        return total

    def features(self, name="map"):
        return json.loads((self.out / f"{name}.geojson").read_text())["features"]

    def extent_m(self, name, **properties):
        """West, east, south and north."""
        found = (each for each in self.features(name) if properties.items() <= each["properties"].items())
        points = [point for each in found for point in each["geometry"]["coordinates"][0]]
        return [
            (end(p[at] for p in points) - HOME_DEG[at]) * M_PER_DEG[at] for at in (0, 1) for end in (min, max)
        ]


def watcher(origin="live", **config):
    return StandIn("drops", PipelineConfig(**config), origin)


def test_two_rows_and_a_turn_give_their_areas_litres_and_map(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.records.applied.timeline._RECORDS_AT_ONCE", 17)
    rig = Rig(tmp_path)
    rig.go(1, 0, NONE)
    rig.go(50, 2, ALL)
    rig.go(5, math.pi / 5, NONE, turn_deg=180)
    rig.go(25, 2, LEFT, pressure_bar=0.75, duty=0.5)
    rig.go(25, 2, NONE)
    rig.go(1, 0, NONE)
    total = rig.export()
    assert total["passed_m2"] == about(400 + 2 * math.pi) and not rig.notices
    assert total["sprayed_m2"] == total["planned_m2"] == about(225)
    assert total["litres"] == pytest.approx(1.2 / 60 * (4 * 50 + 25 * 0.5 * 0.5), abs=1e-4)
    assert total["saving_pct"] == about(100 * (1 - 225 / (400 + 2 * math.pi)), 0.05)
    assert [each["open_s"] for each in rig.nozzles] == [75, 50, 50, 50]
    # The turn's centre is under the boom's right end.
    assert rig.nozzles[0]["passed_m2"] - rig.nozzles[3]["passed_m2"] == about(0.5 * 1.5 * math.pi)
    assert rig.extent_m("reported", nozzle=3) == about([0.5, 1, 0, 100], 0.1)
    assert rig.extent_m("reported", nozzle=0) == about([-1, 3, 0, 100], 0.1)
    sql = "select min(ST_IsValid(geometry)), sum(ST_Area(geometry, 1)), sum({}) from {}"
    assert ogr(rig.out / "map.geojson", sql.format("litres", "map")) == about(
        [1, 406.3, total["litres"]], 0.8
    )
    assert ogr(rig.out / "reported.geojson", sql.format("seconds", "reported")) == about([1, 225, 225], 0.5)


def test_only_the_part_of_a_plan_that_was_in_force_is_kept(tmp_path):
    rig = Rig(tmp_path)

    def plan(expires_ms, *windows, closed=None):
        nozzle, *times = zip(*windows, strict=True)
        opens, closes, (expires,) = (
            [MAY_4_NS + ms * 10**6 for ms in each] for each in (*times, [expires_ms])
        )
        fields = {"nozzle": nozzle, "t_open_ns": opens, "t_close_ns": closes, "t_expires_ns": expires}
        rig.publish(
            "targets", "boom", fields | {"closed": closed, "speed_m_s": 1, "passed_m": 0, "unseen_m": 0}
        )

    plan(500, (0, 50, 400), (1, 300, 400), (2, 150, 180))
    rig.go(0.2, 1)
    plan(700, (0, 0, 260), (3, 100, 900))
    rig.go(0.6, 1)
    plan(1300, (1, 850, 1100))
    rig.go(1.2, 1)
    first, second = (message for _, message in LogReader(rig.save()))
    assert first["planned"] == [[50, 260], [850, 1000], [150, 180], [200, 700]]
    assert (first["planning"], second["planned"]) == ([0, 700, 800, 1000], [[], [0, 100], [], []])


def test_lags_the_antenna_and_overlapping_bands_place_the_spray(tmp_path):
    bands = [{"forward_m": -1, "right_m": right_m, "width_m": 1} for right_m in (0, 0.5, 1, 1.5)]
    bands[0]["rated_l_min"] = 2.4
    antenna = {"forward_m": 3, "right_m": 1}
    rig = Rig(tmp_path, nozzles=bands, open_lag_s=0.2, close_lag_s=0.1, antenna=antenna)
    rig.facing_rad = math.pi / 2
    for seconds, valves in ((2.5, NONE), (5, LEFT), (2.5, NONE)):
        rig.go(seconds, 2, valves)
    total = rig.export()
    assert total["passed_m2"] == about(20 * 2.5, 0.6) and total["sprayed_m2"] == about(9.8 * 0.75, 0.01)
    assert total["litres"] == pytest.approx(4.9 * 2.4 / 60)
    assert rig.extent_m("reported") == about([5.4 - 4, 15.2 - 4, 0.5, 1.5], 0.01)


def test_a_plan_that_no_controller_confirms_is_never_called_sprayed(tmp_path):
    rig = Rig(tmp_path)
    rig.go(20, 2, planned=LEFT, **NO_CONTROLLER)
    total = rig.export()
    assert (total["passed_m2"], total["planned_m2"]) == (about(80, 0.5), about(20))
    assert total["sprayed_m2"] is total["litres"] is total["saving_pct"] is None
    assert {row["sprayed_m2"] + row["litres"] for row in rows(rig.out / "track.csv")} == {""}
    assert "what was sprayed is unknown" in rig.notices and "no map" in rig.notices
    assert not list(rig.out.glob("*.geojson"))


def test_a_controller_that_is_lost_with_its_valves_open_adds_no_spray_and_no_saving(tmp_path):
    rig = Rig(tmp_path)
    rig.go(10, 2, LEFT)
    rig.go(20, 2, planned=LEFT, **NO_CONTROLLER)
    rig.go(10, 2, LEFT)
    total = rig.export()
    assert [total[f"{name}_m2"] for name in ("passed", "planned", "sprayed", "unreported")] == about(
        [160, 40, 20, 80], 0.5
    )
    assert total["saving_pct"] == about(75, 0.01) and total["litres"] == about(0.4, 0.003)
    assert "No valves were reported over 80" in rig.notices
    assert all(
        not 21 < (each["properties"]["latitude_deg"] - 50) * M_PER_DEG[1] < 60 for each in rig.features()
    )


def test_a_report_for_another_number_of_nozzles_is_told_of_and_not_believed(tmp_path):
    rig = Rig(tmp_path)
    rig.go(3, 2, [True] * 5, planned=NONE)
    assert rig.export()["sprayed_m2"] is None and "5 valves for 4 nozzles" in rig.pipelines[0].notices[0]


@pytest.mark.parametrize("fault", ["silent", "frozen", "null island", "jump"])
def test_a_fault_of_the_receiver_leaves_a_gap_in_the_map_and_not_in_the_figures(tmp_path, fault):
    rig = Rig(tmp_path)
    rig.go(10, 2, ALL)
    place = {"silent": (None, None), "null island": (0.0, 0.0), "jump": (50.01, 8.0)}
    latitude_deg, longitude_deg = place.get(fault, (50 + 19.9 / M_PER_DEG[1], 8.0))
    rig.go(0.1 if fault == "jump" else 10, 2, ALL, latitude_deg=latitude_deg, longitude_deg=longitude_deg)
    rig.go(19.9 if fault == "jump" else 10, 2, ALL)
    assert rig.export()["sprayed_m2"] == about(120, 0.7)
    assert rig.extent_m("map") == about([-1, 1, 2, 58], 0.01) and "no position" in rig.notices
    assert len(rig.features()) == about(26 if fault == "jump" else 17, 1)


def test_a_slow_noisy_receiver_alone_gives_the_speed_and_the_heading(tmp_path):
    rig, noise, ticks, fix = Rig(tmp_path), random.Random(0), count(), [50.0, 8.0]

    def latitude_deg():
        if next(ticks) % 20 == 0:
            fix[:] = (
                50 + (rig.north_m + noise.gauss(0, 0.05)) / M_PER_DEG[1],
                8 + noise.gauss(0, 0.05) / 7e4,
            )
        return fix[0]

    rig.facing_rad, alone = math.pi, {"speed_m_s": None, "heading_deg": None, "planned": []}
    for seconds, speed_m_s, valves in ((30, 0, NONE), (60, 2, LEFT), (30, 0, NONE)):
        rig.go(seconds, speed_m_s, valves, latitude_deg=latitude_deg, longitude_deg=lambda: fix[1], **alone)
    total = rig.export()
    assert total["passed_m2"] == pytest.approx(240, rel=0.01) and total["sprayed_m2"] == pytest.approx(
        60, rel=0.01
    )
    assert rig.extent_m("reported") == about([0.5, 1, -120, 0], 0.3)


@pytest.mark.parametrize(
    "told",
    [
        {},
        {"speed_m_s": 1.0},
        {"speed_m_s": 1.0, "heading_deg": 180.0},
        {"speed_m_s": None, "heading_deg": None},
        NO_GPS,
    ],
)
def test_ground_that_is_backed_over_counts_once_and_its_second_dose_apart(tmp_path, told):
    rig, forward = Rig(tmp_path), {key: None for key, value in told.items() if value is None}
    rig.go(25, 2, LEFT, **forward)
    rig.go(10, -1, LEFT, **told)
    rig.go(15, 2, LEFT, **forward)
    total = rig.export()
    assert [total[f"{name}_m2"] for name in ("passed", "sprayed", "repeated")] == about([140, 35, 10], 1.5)
    assert total["litres"] == about(1, 0.002) and total["saving_pct"] == about(100 * (1 - 45 / 140), 0.5)
    if told is not NO_GPS:
        assert rig.extent_m("reported")[:2] == about([-1, -0.5], 0.01)


def test_after_a_three_point_turn_the_ground_is_new_and_the_map_is_valid(tmp_path):
    rig = Rig(tmp_path)
    rig.go(10, 2, ALL)
    rig.go(10, -1, NONE)
    rig.go(3, 0.3, ALL, turn_deg=90)
    rig.go(5, 0, ALL)
    rig.go(10, 2, ALL)
    total = rig.export()
    assert total["passed_m2"] == about(81.8, 1.2) and total["standing_litres"] == about(0.4, 0.01)
    assert ogr(rig.out / "map.geojson", "select min(ST_IsValid(geometry)), max(speed_m_s = 0) from map") == [
        1,
        1,
    ]


def test_parking_an_empty_pump_and_unseen_ground_are_not_passed_off_as_saving(tmp_path):
    rig = Rig(tmp_path)
    rig.go(100, 0.04, NONE, **NO_GPS)
    rig.go(10, 2, ALL, pressure_bar=0.0)
    rig.go(10, 2, LEFT, unseen_share=0.5)
    rig.go(10, 2, LEFT, planned=ALL)
    total = rig.export()
    expected = {"passed": 120, "no_pressure": 40, "sprayed": 20, "unjudged": 20, "missed": 30}
    assert {name: total[f"{name}_m2"] for name in expected} == about(expected)
    assert total["saving_pct"] == about(75) and "Without it, the saving is 66." in rig.notices
    assert "of the planned ground stayed dry" in rig.notices and len(rows(rig.out / "track.csv")) < 140


def test_a_restart_and_a_reload_are_not_bridged(tmp_path):
    rig = Rig(tmp_path)
    rig.go(10, 2, ALL)
    rig.now_ms, rig.north_m = rig.now_ms + 60_000, rig.north_m + 120
    rig.restart()
    rig.go(10, 2, ALL, duty=0.5)
    rig.pipelines[0].config = boom_config(6, 0.5)
    rig.go(10, 2, [True] * 6)
    total = rig.export()
    assert total["sprayed_m2"] == about(140, 2.2) and total["litres"] == about(0.8 + 0.4 + 0.6, 0.02)
    assert "1 break of 0:01:00" in rig.notices and len(rig.nozzles) == 6
    assert all(each["properties"]["distance_m"] < 2.01 for each in rig.features())


def test_alarms_have_their_place_and_a_blocked_nozzle_sprays_and_saves_nothing(browse, tmp_path):  # noqa: F811
    drops = watcher(nozzle=0, alarms={"size_class": ("fine", "medium")})
    rig = Rig(tmp_path, drops)
    for alarms in ([], ["size_class"], ["flow_lost"], []):
        drops.alarms = dict.fromkeys(alarms)
        for _ in range(10):
            rig.publish("histogram", "drops", HISTOGRAM | {"valid": alarms == ["size_class"]})
            rig.go(1, 2, ALL)
    total = rig.export()
    assert (total["sprayed_m2"], total["blocked_m2"], total["saving_pct"]) == (about(150, 0.7), about(10), 0)
    assert total["litres"] == about(3, 0.01)
    assert rig.extent_m("map", alarms="size_class", size_class=HISTOGRAM["flux"]["size_class"]) == about(
        [-1, 1, 20, 40], 0.01
    )
    assert rig.extent_m("map", blocked_nozzles="0") == about([-1, 1, 40, 60], 0.01)
    page = browse(SimpleNamespace(out=rig.out), width=390)
    for words in ("Sprayed out of class\t40.0\xa0m²", "No flow\tdrops, nozzle 0", "50.000378, 8.000000"):
        assert words in page["text"]
    assert (
        page["charts"][0]["title"] == "Track" and page["overflow"] == 0 and "simulation" not in page["text"]
    )
    # The alarm was raised before these records.
    assert rig.export(since=datetime(2026, 5, 4, 0, 0, 26))["blocked_m2"] == about(5)


def test_simulated_spray_is_kept_from_a_live_boom_and_a_replay_says_so(tmp_path):
    for origin, blocked_m2 in (("live", 0), ("replay", 5)):
        (tmp_path / origin).mkdir()
        rig = Rig(tmp_path / origin, watcher("simulated", nozzle=0), origin=origin)
        rig.pipelines[1].alarms = {"flow_lost": ""}
        rig.go(5, 2, ALL)
        assert rig.export()["blocked_m2"] == about(blocked_m2)
        report = (rig.out / "report.html").read_text(encoding="utf-8")
        assert ("played from recordings" in report) == (origin == "replay") and "not checked" in report
        assert {each["properties"]["origin"] for each in rig.features()} == {origin}


def test_a_sprayer_with_no_plants_pipeline_gets_a_track_with_its_alarms(fork_edge, tmp_path):
    drive = Drive(tmp_path / "log", [watcher()])
    drive.go(5, 2, **NO_GPS)
    drive.go(10, 2)
    drive.pipelines[0].alarms = {"leak": ""}
    drive.go(10, 2)
    result = fork_edge("log", drive.save(), "--out", tmp_path)
    assert "drops (live): driven 39.8\xa0m" in result.stdout and not (tmp_path / "totals.csv").exists()
    sql = "select min(ST_IsValid(geometry)), sum(ST_Length(geometry, 1)) from map where alarms = 'leak'"
    assert ogr(tmp_path / "map.geojson", sql) == about([1, 18], 0.01)


def test_the_map_crosses_the_180th_meridian(tmp_path):
    rig = Rig(tmp_path)
    rig.facing_rad = math.pi / 2
    rig.go(20, 2, ALL, longitude_deg=lambda: (rig.east_m - 21) / M_PER_DEG[0] % 360 - 180)
    rig.export()
    assert ogr(rig.out / "map.geojson", "select count(*), sum(ST_Area(geometry, 1)) from map") == about(
        [18, 72]
    )


def test_a_rating_can_be_given_afterwards(run_edge, fork_edge, tmp_path):
    rig = Rig(tmp_path, rated_l_min=None)
    rig.go(16, 2, ALL, pressure_bar=None)
    assert rig.export()["litres"] is None and "--rated-l-min" in rig.notices
    printed = run_edge("log", rig.save(), "--out", rig.out, "--rated-l-min", 1.5, "--rated-bar", 2).stdout
    assert "litres 1.60\xa0L" in printed and "the rated one is assumed" in printed
    assert not (rig.out / "openings.csv").exists()
    refused = fork_edge("log", rig.save(), "--out", rig.out, "--rated-bar", "nan")
    assert refused.returncode == 2 and "--rated-bar nan" in refused.stderr


def test_stored_boom_records_give_what_they_gave_then(tmp_path):
    assert not export(VERSION_1.parents[1] / "boom_log", tmp_path).errors
    total = numbers(rows(tmp_path / "totals.csv")[0])
    expected = {"passed_m2": 1.962, "planned_m2": 0.164, "sprayed_m2": 1.189, "litres": 0.0904}
    assert {name: total[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_a_longer_shift_takes_little_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.records.applied.timeline._RECORDS_AT_ONCE", 30)
    monkeypatch.setattr("edge.bench.shift.MAX_FILE_BYTES", 50_000)
    peaks = []
    for hours in (0.035, 0.14):
        truth = spot_spray(folder := tmp_path / str(hours), hours)
        tracemalloc.start()
        export_log(folder, folder / "out", datetime.min, datetime.max, bins=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        total = numbers(rows(folder / "out/totals.csv")[0])
        assert {name: total[name] for name in truth} == pytest.approx(truth, rel=0.002)
    assert peaks[1] < 1.3 * peaks[0]


def test_the_benchmark_runs(tmp_path):
    (figures,) = shift_suite.run(Options(tmp_path, quick=True)).values()
    assert max(map(abs, figures["error_pct"].values())) < 0.2 and figures["files_mb"]["map.geojson"] > 0
