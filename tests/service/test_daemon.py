"""The installed daemon, with the real task behind real sockets."""

import json
import signal
import time

import cv2
import msgpack
import numpy as np
import onnx
import pytest
import zmq
from edge.bench.live import free_port

from edge._native.perceptron.layers import KERNEL_COUNT
from edge.client import Control
from edge.errors import InputError

ENVELOPE = {"v", "pipeline", "origin", "run_id", "seq", "t_capture_ns", "t_publish_ns"}
COLUMNS = ["frame", "x_px", "y_px", "diameter_px", "diameter_um", "score", "in_focus", "track", "speed_m_s"]


def values(samples, name, **labels):
    return [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]


def test_a_bare_run_measures_a_simulated_nozzle_and_says_so(start, run_edge):
    daemon = start()
    flux = daemon.until("histogram", lambda h: h["valid"])["flux"]
    assert flux["dv50_um"] == pytest.approx(400, rel=0.3)
    samples = daemon.metrics()
    assert all(sample.name.startswith("edge_") for sample in samples)
    assert values(samples, "edge_frames_processed_total")[0] > 0
    assert values(samples, "edge_dv50_um", spectrum="flux")[0] == pytest.approx(400, rel=0.3)
    assert values(samples, "edge_stage_seconds_bucket", le="5e-05")
    assert values(
        samples, "edge_pipeline_info", backend="native" if KERNEL_COUNT else "onnxruntime", origin="simulated"
    ) == [1]
    assert (daemon.get("/healthz")[0], daemon.get("/other")[0]) == (200, 404)
    watched = run_edge("watch", daemon.endpoint, "--count", 3).stdout
    assert "main (simulated)" in watched and "Dv10/50/90" in watched and "frames processed" in watched
    saved = json.loads(
        run_edge("watch", daemon.endpoint, "--json", "--topic", "histogram", "--count", 1).stdout
    )
    assert saved["flux"]["dv50_um"] > 0
    assert daemon.finish(signal.SIGTERM)["state"] == "stopped"
    assert "simulated nozzle" in daemon.stderr
    daemon.check_accounts()
    for _, fields in daemon.messages:
        assert fields.keys() >= ENVELOPE and (fields["v"], fields["origin"]) == (1, "simulated")
        assert time.time_ns() - 600e9 < fields["t_capture_ns"] <= fields["t_publish_ns"] <= time.time_ns()


def test_overload_drops_runs_of_frames_and_leaves_the_spectrum_as_it_was(start, clip, tmp_path):
    config = tmp_path / "edge.toml"
    config.write_text(f"[pipelines.a]\nsource = '{clip}'\num_per_px = 22\nhistogram.droplets = 1000000")
    # Each recording of a watched folder is measured in full, however busy the machine is.
    calm = start(config, "--source", clip.parent, "--watch", "--fps", 2000)
    whole = calm.until("histogram")
    calm.finish(signal.SIGINT)
    daemon = start(config, "--loop", "--fps", 200_000)
    overloaded = daemon.until("histogram", lambda h: h["frames"] > 8000)
    status = daemon.finish(signal.SIGTERM)
    numbers = daemon.check_accounts()
    bursts = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    assert status["frames_dropped"] > 5 * status["frames_processed"]
    assert min(map(len, bursts[:-1])) >= 8
    for kind in ("flux", "spatial"):
        for figure in ("dv10_um", "dv50_um"):
            assert overloaded[kind][figure] == pytest.approx(whole[kind][figure], rel=0.05)


def test_a_file_plays_to_its_end_and_without_a_scale_nothing_is_physical(start, film, tmp_path):
    np.save(tmp_path / "short.npy", film(41))
    daemon = start("--source", tmp_path / "short.npy", "--fps", 100)
    status = daemon.finish()
    assert (status["state"], status["frames_in"], status["origin"]) == ("finished", 41, "replay")
    assert daemon.check_accounts()[-1] == 40
    histogram = daemon.of("histogram")[-1]
    assert (histogram["flux"], histogram["spatial"], histogram["um_per_px"]) == (None, None, None)
    assert "no_scale" in histogram["reasons"] and histogram["fps_source"] == "option"
    detections = daemon.of("detections")
    assert all(len({len(message[name]) for name in COLUMNS}) == 1 for message in detections)
    assert {value for message in detections for value in message["diameter_um"]} == {None}


def test_the_duration_counts_frames_from_when_it_is_ready(start, clip):
    daemon = start("--source", clip, "--loop", "--fps", 4000, "--duration", 0.5)
    assert daemon.finish()["frames_in"] == 2000
    daemon.check_accounts()


def test_stills_are_each_measured_and_a_bad_one_is_named(start, film, tmp_path):
    for number, frame in enumerate(film(120)[::20]):
        cv2.imwrite(str(tmp_path / f"still{number}.png"), frame)
    (tmp_path / "still3.png").write_bytes(b"no picture")
    daemon = start("--source", tmp_path, "--um-per-px", 22)
    status = daemon.finish(exit_status=2)
    assert daemon.check_accounts() == list(range(5)) and status["frames_dropped"] == 0
    assert "still3.png" in daemon.stderr and "still3.png" in status["notices"][-1]
    assert daemon.of("histogram")[-1]["flux"] is None and daemon.of("histogram")[-1]["spatial"]


def test_a_watched_folder_measures_every_frame_and_outlives_a_bad_recording(start, film, tmp_path):
    frames = film(200)
    np.save(tmp_path / "first.npy", frames)
    (tmp_path / "day2").mkdir()
    (tmp_path / "day2" / "run.raw").write_text("pixels")
    daemon = start("--source", tmp_path, "--watch", "--fps", 2000, "--um-per-px", 22, "--roi", "0,0,384,384")
    first = daemon.until("histogram")
    assert (first["recording"], first["frames"], first["window_s"]) == ("first.npy", 200, pytest.approx(0.1))
    np.save(tmp_path / "a too small.npy", frames[:, :100, :100])
    np.save(tmp_path / "day2" / "first.npy", frames[:150])
    assert daemon.until("histogram")["recording"] == "day2/first.npy"
    status = daemon.finish(signal.SIGTERM)
    assert daemon.check_accounts() == [*range(200), *range(150)]
    assert (status["frames_dropped"], status["errors"]) == (0, 1) and "a too small.npy" in daemon.stderr
    assert sum("run.raw" in notice for notice in status["notices"]) == 1


def test_a_stopped_spray_has_no_dv_and_is_a_blockage_only_while_the_valve_is_open(start, film, tmp_path):
    spraying, dry = film(400, drops_in_view=30)[:, :, :192], film(50, drops_in_view=0)[:, :, :192]
    np.save(tmp_path / "stops.npy", np.concatenate([spraying, *[dry] * 50]))
    config = tmp_path / "edge.toml"
    pipeline = "source = 'stops.npy'\nfps = 200\num_per_px = 22\nhistogram.period_s = 0.5\n"
    config.write_text(f"[pipelines.blocked]\n{pipeline}[pipelines.shut]\n{pipeline}")
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    daemon = start(config, "--control", endpoint)
    with Control(endpoint, timeout_s=60) as control:
        control.set_valve(False, "shut")
        with zmq.Context() as context, context.socket(zmq.REQ) as raw:
            raw.connect(endpoint)
            for request in (b"\xc1", msgpack.packb([1]), msgpack.packb({"v": 1, "valve": True})):
                raw.send(request)
                assert msgpack.unpackb(raw.recv())["error"]
        with pytest.raises(InputError, match="no pipeline is named 'other'"):
            control.set_valve(False, "other")
    alarm = daemon.until("alarm", lambda alarm: alarm["alarm"] != "leak")
    assert (alarm["pipeline"], alarm["alarm"], alarm["active"]) == ("blocked", "flow_lost", True)
    samples = daemon.metrics()
    assert values(samples, "edge_alarm_active", pipeline="blocked", alarm="flow_lost") == [1]
    assert not values(samples, "edge_dv50_um", pipeline="blocked")
    daemon.until("histogram", lambda h: h["pipeline"] == "shut" and not h["spatial"])
    for _ in range(2):
        daemon.until("histogram", lambda h: h["pipeline"] == "shut")
    daemon.finish(signal.SIGTERM)
    blocked, shut = (daemon.of("status", name)[-1] for name in ("blocked", "shut"))
    assert (blocked["alarms"], shut["alarms"], shut["valve_open"]) == (["flow_lost"], [], False)
    assert daemon.of("histogram", "blocked")[-1]["spatial"] is None


def test_plants_go_through_the_same_loop(start, film, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13], metadata_props: ["names": "{0: 'fraise à fleur'}"]>
        one_box (float[1,3,64,64] images) => (float[1,2,6] output0) {
            rows = Constant <value = float[1,2,6] {8, 8, 24, 40, 0.9, 0, 0, 0, 1, 1, 0, 0}> ()
            output0 = Identity(rows)
        }""")
    onnx.save(model, tmp_path / "plants.onnx")
    np.save(tmp_path / "field.npy", film(5)[:, :64, :64])
    options = ["--task", "plants", "--model", tmp_path / "plants.onnx", "--layout", "end2end"]
    daemon = start("--source", tmp_path / "field.npy", *options)
    daemon.finish()
    assert daemon.check_accounts() == list(range(5)) and not daemon.of("histogram")
    assert [label for message in daemon.of("detections") for label in message["label"]] == [
        "fraise à fleur"
    ] * 5


def test_the_real_sequence(start, real_data):
    daemon = start("--source", real_data / "spray-sequence", "--fps", 2000, "--um-per-px", 20)
    assert daemon.finish()["frames_in"] == 15
    daemon.check_accounts()
    assert any(speed for message in daemon.of("detections") for speed in message["speed_m_s"])
    assert daemon.of("histogram")[-1]["spatial"]["droplets"] > 0


def test_the_real_stills(start, real_data):
    daemon = start("--source", real_data / "spray-labelled")
    assert daemon.finish()["frames_dropped"] == 0
    assert daemon.check_accounts() == list(range(47))
    assert sum(len(message["frame"]) for message in daemon.of("detections")) > 233


def test_a_tasks_warning_reaches_the_status(start, clip):
    daemon = start("--task", "plants", "--source", clip, "--fps", 5)
    (notice,) = daemon.until("status", lambda status: status["notices"])["notices"]
    assert "spray.npy" in notice and "film in colour" in notice
