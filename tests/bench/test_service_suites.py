import json

import pytest
from edge.bench import alarms, live, soak
from edge.bench.options import Options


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
    blocked = results["faults"]["blocked_nozzle"]
    assert blocked["raised_after_s"]["flow_lost"] <= 3 and blocked["cleared_after_s"]["flow_lost"] <= 3
    assert results["false_alarms"]["total"] == 0


def test_soak_accounts_for_every_frame_through_its_faults(tmp_path):
    pytest.importorskip("gi")
    results = soak.run(Options(tmp_path, quick=True))
    assert (results["error"], results["never_resumed"]) == (None, 0)
    assert set(results["faults"]) == {
        "spray_killed",
        "camera_killed",
        "camera_unplugged",
        "subscribers_stalled",
    }
    for figures in results["pipelines"].values():
        assert figures["every_frame_accounted_for"] and figures["frames_dropped"] and figures["restarts"]
    assert results["after_warm_up"]["memory_mb"] > 0
    assert json.loads((tmp_path / "soak.json").read_text()) == results
