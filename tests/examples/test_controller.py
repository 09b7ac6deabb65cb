"""The example controllers against the installed daemon and a scripted one, over real sockets."""

import contextlib
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from edge.bench.field import PinholeCamera, Pose, drawn_field
from edge.bench.live import free_port
from edge.bench.tcp_camera import TcpCamera

from edge.client import Control
from edge.errors import InputError

from ..controller.conftest import daemon as scripted  # noqa: F401
from ..onnx_models import red_finder
from ..service.conftest import start  # noqa: F401
from ..service.test_wire import CLOCK_STEP
from ..waiting import wait_for
from .test_subscribers import EXAMPLES, example_command, launch  # noqa: F401

FPS, LAP_M, SPEED_M_S = 10, 2.4, 0.8
CONFIG = """
control = "{control}"

[pipelines.row]
task = "plants"
source = "{source}"
model = "white.onnx"
calibration = "ground.json"
stall_s = 60
{more}

[pipelines.row.targets]
mode = "{mode}"
speed_m_s = "{speed}"
open_lag_s = 0.03
close_lag_s = 0.02
valid_s = 1.0
nozzles = [
    {{forward_m = 0, right_m = -0.2, width_m = 0.2}},
    {{forward_m = 0, right_m = 0.2, width_m = 0.2}},
]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A clip that loops without a seam. In each lap a plant passes nozzle 1, from 1.0 to 1.4 m."""
    folder, camera = tmp_path_factory.mktemp("row"), PinholeCamera()
    field = drawn_field(0, np.array([[0.12, 1.0, 0.28, 1.4]]), LAP_M)
    field = type(field)(np.tile(field.soil, (3, 1)), field.plants_m, 0.15, np.tile(field.leaves, (3, 1)))
    places_m = np.arange(round(LAP_M / SPEED_M_S * FPS)) * SPEED_M_S / FPS
    np.save(folder / "row.npy", [camera.render(field, Pose(place_m)) for place_m in places_m])
    camera.save_calibration(folder / "ground.json", 0.15)
    red_finder(folder / "white.onnx", shape=(1, 1, 320, 320))
    return folder


@pytest.fixture
def rig(folder, start, launch):  # noqa: F811
    class Rig:
        control = f"tcp://127.0.0.1:{free_port()}"

        def start(self, mode, source=None, speed="picture", **options):
            more = "" if source else f"fps = {FPS}\nloop = true"
            fields = {"mode": mode, "speed": speed, "source": source or "row.npy", "more": more}
            (folder / "edge.toml").write_text(CONFIG.format(control=self.control, **fields))
            self.daemon = start(folder / "edge.toml", **options)
            return self.daemon

        def controller(self, *options, through=(), example=(sys.executable, EXAMPLES / "controller.py")):
            endpoints = ["--publish", self.daemon.endpoint, "--control", self.control]
            return launch(*through, *example, "row", *endpoints, *options)

    return Rig()


@pytest.fixture(scope="module", params=["controller.py", "controller.c"])
def example(request, tmp_path_factory):
    return example_command(request.param, tmp_path_factory)


def switches(printed):
    rows = (line.split() for line in printed().splitlines() if " nozzle " in line)
    return [(float(t_s), int(nozzle), state) for t_s, _, nozzle, state in rows]


def opened_at_s(printed):
    return [t_s for t_s, _, state in switches(printed) if state == "open"]


def all_closed(printed):
    return "open" not in {nozzle: state for _, nozzle, state in switches(printed)}.values()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_it_sprays_the_plant_through_steps_of_either_wall_clock(rig, tmp_path):
    for name in ("daemon", "controller"):
        command = ["cc", "-shared", "-fPIC", f'-DFLAG="{tmp_path / name}"', "-o", tmp_path / f"{name}.so"]
        subprocess.run([*command, "-xc", "-"], input=CLOCK_STEP, text=True, check=True)
    daemon = rig.start("spot", environment={"LD_PRELOAD": str(tmp_path / "daemon.so")})
    told = rig.controller("--obey", "replay", through=["env", f"LD_PRELOAD={tmp_path / 'controller.so'}"])
    untold = rig.controller()
    first = daemon.until("detections")
    start_s = (first["t_capture_ns"] - time.time_ns()) / 1e9 + time.monotonic() - first["first_frame"] / FPS
    for stepped in ("daemon", "controller", None):
        since_s = time.monotonic()
        wait_for(lambda since_s=since_s: max(opened_at_s(told), default=0) > since_s + 1)
        if stepped:
            (tmp_path / stepped).touch()
    # A busy machine may open late, but only while the plant or its margin is under the nozzle.
    places_m = (np.array(opened_at_s(told)) + 0.03 - start_s) * SPEED_M_S % LAP_M
    assert ((places_m > 0.95) & (places_m < 1.46)).all() and {nozzle for _, nozzle, _ in switches(told)} == {
        1
    }
    assert not switches(untold) and "origin replay" in untold()

    with Control(rig.control, 60) as control:
        clock = control.clock_offset()
    assert clock.run_id == first["run_id"]
    assert abs(time.monotonic_ns() + clock.offset_ns - time.time_ns()) < clock.error_ns + 1e9
    wait_for(
        lambda: daemon.metric("edge_ground_speed_m_s", source="picture") == [pytest.approx(0.8, rel=0.03)]
    )
    assert (
        0
        < daemon.metric("edge_ground_unseen_meters_total")[0]
        < daemon.metric("edge_ground_passed_meters_total")[0]
    )
    daemon.finish(signal.SIGTERM)


def test_a_silent_daemon_closes_the_valves_and_a_restart_begins_closed(rig, run_edge, example):
    daemon = rig.start("avoid", speed="controller")
    plan = daemon.until("targets")
    assert (plan["closed"], plan["nozzle"], plan["speed_m_s"]) == ("no_speed", [], None)
    with Control(rig.control, 60) as control, pytest.raises(InputError, match="speed_m_s"):
        control.set_speed(float("nan"))
    assert "CLOSED: no_speed" in run_edge("watch", daemon.endpoint, "--topic", "targets", "--count", 1).stdout
    printed = rig.controller("--obey", "replay", "--speed", str(SPEED_M_S), example=example)
    wait_for(lambda: not all_closed(printed))
    daemon.until("status", lambda status: any(status["valves"] or ()))
    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: all_closed(printed) and "did not answer" in printed())
    daemon.process.send_signal(signal.SIGCONT)

    daemon.until("targets", lambda plan: plan["nozzle"])
    subprocess.run(["kill", "-KILL", str(daemon.status("row", state="running")["pid"])], check=True)
    daemon.status("row", state="restarting")
    before, after = daemon.of("targets")[-1], daemon.until("targets")
    assert (
        not after["nozzle"]
        and after["seq"] == before["seq"] + 1
        and after["passed_m"] >= before["passed_m"] > 0
    )
    daemon.finish(signal.SIGTERM)


def test_a_camera_is_obeyed_without_being_asked_to(rig, folder):
    pytest.importorskip("gi")
    with contextlib.closing(TcpCamera(np.load(folder / "row.npy"), FPS)) as camera:
        daemon = rig.start("avoid", camera.address)
        printed = rig.controller()
        wait_for(lambda: not all_closed(printed))
        camera.fault = "unplugged"
        daemon.status("row", state="waiting")
        wait_for(
            lambda: all_closed(printed) and daemon.metric("edge_targets_closed", reason="no_plan") == [1]
        )
        assert {plan["origin"] for plan in daemon.of("targets")} == {"live"}
        daemon.finish(signal.SIGTERM)


def test_it_keeps_the_rules_and_closes_at_exit(example, scripted, tmp_path):  # noqa: F811
    command = [*example, "row", "--publish", scripted.publish, "--control", scripted.control]
    with (output := tmp_path / "printed").open("w") as file:
        process = subprocess.Popen(command, stdout=file)
    printed = output.read_text
    try:
        wait_for(lambda: scripted.latest("valves") == [False, False])
        open_s = time.monotonic() + 0.3
        scripted.windows = [(1, open_s, 1e9)]
        for name, value in [("origin", "replay"), ("is_publishing", False), ("windows", [])]:
            wait_for(lambda: not all_closed(printed) and scripted.latest("valves") == [False, True])
            before = getattr(scripted, name)
            setattr(scripted, name, value)
            wait_for(lambda: all_closed(printed) and scripted.latest("valves") == [False, False])
            setattr(scripted, name, before)
        wait_for(lambda: not all_closed(printed))
        # A restarted daemon's plans are not obeyed by the old one's clock.
        scripted.is_answering, scripted.run_id = False, "second"
        wait_for(lambda: all_closed(printed))
        scripted.is_answering = True
        wait_for(lambda: not all_closed(printed) and scripted.latest("valves") == [False, True])
    finally:
        process.terminate()
    assert process.wait(60) == 0 and all_closed(printed) and min(opened_at_s(printed)) > open_s - 1e-4
    wait_for(lambda: scripted.latest("valves") == [False, False])
