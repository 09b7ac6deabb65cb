import json
import subprocess
import sys
from contextlib import closing

import pytest
from edge.bench import alarms, closed_loop, controller, live, soak, soak_boom
from edge.bench.boom import GpioChip
from edge.bench.frame_audit import PipelineAudit
from edge.bench.options import Options
from edge.bench.resource_usage import ResourceUsage
from edge.bench.subscriber import stage_us_a_frame


def test_live_suite_receives_what_the_daemon_processed(tmp_path):
    results = live.run(Options(tmp_path, quick=True))
    assert list(results) == ["1280x1024", "640x160"]
    for figures in results.values():
        assert figures["frames_in"] == 4000
        assert figures["received_pct"] == figures["processed_pct"] > 0
        assert (
            0 < figures["latency_ms"]["p50"] <= figures["latency_ms"]["p99"] <= figures["latency_ms"]["max"]
        )
        assert 0 < figures["memory_mb"]["without_clip"] < figures["memory_mb"]["with_clip"]
        assert figures["stage_us_a_frame"]["pack"] > 0


def test_alarm_suite_finds_a_blockage_and_its_end(tmp_path):
    results = alarms.run(Options(tmp_path, quick=True))
    blocked = results["rendered"]["blocked"]
    assert blocked["raised_s"] <= 2 and blocked["cleared_s"] <= 2 and blocked["others"] == 0


def test_soak_accounts_for_every_frame_through_its_faults(tmp_path):
    for module in ("gi", "gpiod", "serial"):
        pytest.importorskip(module)
    results = soak.run(Options(tmp_path, quick=True))
    assert (results["error"], results["never_resumed"]) == (None, 0)
    assert set(results["faults"]) == {
        "spray_killed",
        "camera_killed",
        "camera_unplugged",
        "subscribers_stalled",
    }
    for name, figures in results["pipelines"].items():
        assert figures["every_frame_accounted_for"]
        assert name == "row" or (figures["frames_dropped"] and figures["restarts"])
    assert results["controller"]["pulses"] and results["controller"]["all_closed"] and results["log_mb"]
    assert results["after_warm_up"]["memory_mb"] > 0
    assert json.loads((tmp_path / "soak.json").read_text()) == results


def test_soak_stops_with_the_cause_when_its_controller_exits(tmp_path, monkeypatch):
    pytest.importorskip("gi")
    monkeypatch.setattr(soak_boom, "_CONTROLLER", "misspelt = 1\n" + soak_boom._CONTROLLER)
    results = soak.run(Options(tmp_path, quick=True))
    assert "edge controller exited with status 2" in results["error"] and "misspelt" in results["error"]
    assert "subscribers_stalled" not in results["faults"]


@pytest.mark.parametrize(
    ("batches", "missing", "twice", "lost"),
    [
        ([(0, 0), (1, 10), (2, 25)], 5, 0, 0),
        ([(0, 0), (2, 25)], 15, 0, 1),
        ([(0, 0), (1, 7), (2, 25)], 8, 3, 0),
    ],
)
def test_the_audit_tells_dropped_frames_from_lost_and_repeated_ones(batches, missing, twice, lost):
    audit = PipelineAudit()
    for seq, first in batches:
        audit.add(b"detections", {"seq": seq, "first_frame": first, "frames": 10, "t_capture_ns": 0})
    totals = {"frames_in": 35, "frames_processed": 30, "frames_dropped": 5}
    audit.add(b"status", {"seq": 9, "restarts": 0, "camera_reopens": 0} | totals)
    figures = audit.figures(fps=10)
    names = ("frames_missing_at_subscriber", "frames_received_twice", "messages_lost")
    assert [figures[name] for name in names] == [missing, twice, lost]
    assert figures["every_frame_accounted_for"] == (not twice and not lost)


def test_a_leak_of_memory_and_descriptors_is_measured():
    leak = "import os; input(); a = b'x' * 50_000_000; os.pipe(); print(flush=True); input()"
    command, usage = [sys.executable, "-c", f"print(flush=True); {leak}"], ResourceUsage()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for _ in range(2):
            process.stdout.readline()
            usage.sample({"leaky": process.pid})
            process.stdin.write(b"\n")
    growth = usage.growth()
    assert growth["memory_growth_mb"] == pytest.approx(50, abs=3)
    assert growth["least_memory_mb_by_minute"] == {"leaky": [growth["memory_mb"]]}
    assert (growth["descriptor_growth"], growth["thread_growth"]) == (2, 0)


def test_stage_times_are_divided_by_the_frames_processed():
    metrics = (
        "# TYPE edge_frames_processed counter\nedge_frames_processed_total 2000\n"
        'edge_stage_seconds_sum{stage="pack"} 0.5\nedge_stage_seconds_sum{stage="buffer"} 9\n'
    )
    assert stage_us_a_frame(metrics) == {"pack": 250}


def test_a_step_response_is_judged_by_drop_size():
    response = closed_loop.step_response([(0, 600), (1, 440), (2, 360), (3, 410), (4, 400)])
    assert response == pytest.approx({"settling_s": 2, "overshoot_pct": 20})


def test_the_loop_brings_a_simulated_nozzle_into_its_class(tmp_path):
    (figures,) = closed_loop.hold_classes(Options(tmp_path, quick=True)).values()
    assert figures["published_in_class_s"][0] and figures["last_bar"][0] > 2


def test_the_controllers_pins_are_timed(tmp_path):
    pytest.importorskip("gpiod")
    with closing(GpioChip(tmp_path)) as chip:
        figures = controller.time_pins(Options(tmp_path, quick=True), chip)
    assert figures["edges_written"] and figures["closed_after_SIGKILL_ms"] > 0
