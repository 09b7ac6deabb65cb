import resource
import signal
import time
from itertools import pairwise

import cv2
import pytest
from edge.bench.live import free_port
from edge.bench.shift import HOME_DEG, M_PER_DEG

from edge.client import Control
from edge.records.reader import LogReader
from edge.sources.rendered_cards import render_card
from edge.valves import ClockOffset, Valves

from ..examples.test_controller import CONFIG, FPS, SPEED_M_S, folder  # noqa: F401
from ..service.conftest import start  # noqa: F401
from .test_applied import numbers, ogr
from .test_export import rows


def test_a_full_disk_stops_the_log_and_not_the_measuring(start, fork_edge, tmp_path):  # noqa: F811
    config = tmp_path / "edge.toml"
    config.write_text(
        '[log]\nfolder = "log"\n[pipelines.left]\nsource = "simulator"\nhistogram.period_s = 0.2\n'
    )
    daemon = start(config)

    def histogram_once_failing_is(value):
        def has_it(_):
            return [each.value for each in daemon.metrics() if each.name == "edge_log_failing"] == [value]

        return daemon.until("histogram", has_it)

    daemon.until("histogram", lambda fields: fields["seq"] >= 2)
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50, limits[1]))
    full_at = histogram_once_failing_is(1)["seq"]
    daemon.until("histogram", lambda fields: fields["seq"] >= full_at + 3)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    resumed_at = histogram_once_failing_is(0)["seq"]
    daemon.until("histogram", lambda fields: fields["seq"] >= resumed_at + 3)
    assert daemon.finish(signal.SIGTERM)["restarts"] == 0
    assert daemon.stderr.count("the log is not being written") == 1

    logged = {each["seq"]: each for topic, each in LogReader(tmp_path / "log") if topic == "histogram"}
    published = daemon.of("histogram")
    assert published[-1]["seq"] in logged and 0 in logged and len(logged) < published[-1]["seq"]
    assert all(logged.get(each["seq"], each) == each for each in published)
    result = fork_edge("log", tmp_path / "log", "--out", tmp_path)
    assert result.returncode == 0 and "messages are missing" in result.stderr


def test_a_shift_through_the_control_socket(start, fork_edge, folder, tmp_path):  # noqa: F811
    """The controller opens nozzle 0 alone, whatever is planned. The camera sees a plant under nozzle 1."""
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    more = f"fps = {FPS}\nloop = true"
    text = CONFIG.format(control=endpoint, source="row.npy", more=more, mode="spot", speed="picture")
    text += "rated_l_min = 0.6\n[pipelines.drops]\nsource = 'simulator'\nfps = 200\nnozzle = 0\n"
    text += "alarms = {size_class = ['very fine', 'very fine'], hold_windows = 1}\n"
    (folder / "shift.toml").write_text(f"log.folder = '{tmp_path / 'log'}'\n{text}")
    daemon = start(folder / "shift.toml")
    daemon.until("targets", lambda plan: plan["nozzle"])
    with Control(endpoint, 60) as control:

        def report(is_open):
            north_m = SPEED_M_S * (time.monotonic() - began_s)
            place = {"latitude_deg": HOME_DEG[1] + north_m / M_PER_DEG[1], "longitude_deg": HOME_DEG[0]}
            control.report(valves=[is_open, False], speed_m_s=SPEED_M_S, pressure_bar=0.75, **place)
            return time.monotonic() - began_s

        began_s = time.monotonic()
        daemon.until("targets", lambda _: report(True) > 4 and daemon.of("alarm"))
        open_s = report(False)
        daemon.until("targets", lambda _: report(False) > open_s + 1.5)
    daemon.finish(signal.SIGTERM)

    out = tmp_path / "out"
    result = fork_edge("log", tmp_path / "log", "--out", out, "--openings")
    assert (result.returncode, result.stderr) == (0, "") and "row (replay): passed" in result.stdout
    _, left, right = map(numbers, rows(out / "totals.csv"))
    assert left["sprayed_m2"] == pytest.approx(open_s * SPEED_M_S * 0.2, rel=0.05)
    assert left["litres"] == pytest.approx(open_s * 0.3 / 60, rel=0.05)
    assert left["planned_m2"] == right["sprayed_m2"] == 0 < right["planned_m2"]
    # The plans as a subscriber got them, obeyed each millisecond.
    plans, valves, obeyed_ms = daemon.of("targets"), Valves("row", ["replay"]), 0
    for plan, after in pairwise([*plans, daemon.of("status")[-1]]):
        valves.clock = ClockOffset(plan["run_id"], 0, 0, plan["t_publish_ns"])
        valves.accept(plan, plan["t_publish_ns"])
        obeyed_ms += sum(
            1 in valves.open_at(t) for t in range(plan["t_publish_ns"], after["t_publish_ns"], 10**6)
        )
    assert right["planned_s"] == pytest.approx(obeyed_ms / 1000, rel=0.05)
    assert any("size_class" in row["alarms"] and row["dv50_um"] for row in rows(out / "track.csv"))
    assert ogr(out / "map.geojson", "select min(ST_IsValid(geometry)), min(origin = 'replay') from map") == [
        1,
        1,
    ]


def test_a_card_is_logged(start, fork_edge, tmp_path):  # noqa: F811
    (tmp_path / "scans").mkdir()
    cv2.imwrite(str(tmp_path / "scans/a.png"), render_card(1, 0.05, 300, (30, 20)).picture)
    pipeline = "[pipelines.bench]\ntask = 'cards'\nsource = 'scans'\nwatch = true\ndpi = 300\n"
    (tmp_path / "edge.toml").write_text(f"log.folder = 'log'\n{pipeline}")
    daemon = start(tmp_path / "edge.toml")
    card = daemon.until("card")
    daemon.finish(signal.SIGTERM)
    result = fork_edge("log", tmp_path / "log", "--out", tmp_path / "out")
    assert (result.returncode, result.stderr) == (0, "") and "bench (replay): cards 1" in result.stdout
    (row,) = rows(tmp_path / "out/cards.csv")
    for name in ("coverage_pct", "dv50_um", "litres_per_ha", "valid"):
        assert float(row[name]) == pytest.approx(float(card[name]), abs=0.001)
    assert f"<td>{card['coverage_pct']:.1f}</td>" in (tmp_path / "out/report.html").read_text("utf-8")
