import contextlib
import json
import math
import os
import subprocess
import time
from dataclasses import replace
from textwrap import dedent
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from edge.bench.live import free_port
from edge.bench.tcp_camera import TcpCamera
from prometheus_client.parser import text_string_to_metric_families

from edge.client import Client
from edge.sources.scenes import demo_scene
from edge.sources.simulator import SimulatedRecording
from edge.tasks import TASKS

from ..message_types import check_message

PATIENCE_S = 90


class Daemon:
    """The installed command, with a subscriber that keeps every message."""

    def __init__(self, edge_command, arguments, environment, keys):
        self.endpoint, self.http = f"tcp://127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.client = Client(self.endpoint, max_age_s=math.inf, **keys)
        self.messages = []
        command = [edge_command, "run", *map(str, arguments), "--publish", self.endpoint, "--http", self.http]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
        )

    def until(self, topic, condition=lambda fields: True):
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            if message := self.client.receive(0.5):
                self.messages.append(message)
                if message.topic == topic and condition(message.fields):
                    return message.fields
            elif self.process.poll() is not None:
                pytest.fail(f"it exited with {self.process.returncode}: {self.process.stderr.read()}")
        pytest.fail(f"no such {topic} came; the last was {self.of(topic)[-1:]}")

    def status(self, pipeline, **fields):
        """The next status that has these values."""
        return self.until("status", lambda s: ({"pipeline": pipeline} | fields).items() <= s.items())

    def finish(self, stop_signal=None, exit_status=0):
        """Waits for its end, and gives the last status."""
        if stop_signal:
            self.process.send_signal(stop_signal)
        self.stderr = self.process.communicate(timeout=PATIENCE_S)[1]
        assert self.process.returncode == exit_status and "Traceback" not in self.stderr, self.stderr
        while not self.of("status") or self.of("status")[-1]["state"] not in (
            "stopped",
            "finished",
            "failed",
        ):
            self.until("status")
        self.messages += iter(lambda: self.client.receive(0.1), None)
        return self.of("status")[-1]

    def of(self, topic, pipeline=None):
        found = (fields for name, fields in self.messages if name == topic)
        return [fields for fields in found if pipeline in (None, fields["pipeline"])]

    def check_accounts(self, pipeline=None):
        """Gives the numbers of the frames that were published."""
        numbers = []
        for topic in ("detections", "histogram", "alarm"):
            assert [m["seq"] for m in self.of(topic, pipeline)] == list(range(len(self.of(topic, pipeline))))
        for message in self.of("detections", pipeline):
            covered = range(message["first_frame"], message["first_frame"] + message["frames"])
            assert set(message["frame"]) <= set(covered)
            numbers += covered
        statuses = self.of("status", pipeline)
        assert (np.diff([status["seq"] for status in statuses]) == 1).all()
        assert all(s["frames_in"] == s["frames_processed"] + s["frames_dropped"] for s in statuses)
        assert statuses[-1]["frames_processed"] == len(numbers)
        return numbers

    def get(self, path):
        try:
            with build_opener(ProxyHandler({})).open(f"http://{self.http}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def preview(self):
        """What the live page is told of the first pipeline, once that has a picture."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not (pipeline := json.loads(self.get("/live.json")[1])["pipelines"][0])["picture"]:
            assert time.monotonic() < deadline_s
            time.sleep(0.1)
        return pipeline

    def check_types(self):
        tasks = {fields["pipeline"]: fields["task"] for fields in self.of("status")}
        # A reload may change a pipeline's task.
        steady = {name for name in tasks if len({status["task"] for status in self.of("status", name)}) == 1}
        for topic, fields in self.messages:
            if fields["pipeline"] in steady and tasks[fields["pipeline"]] in TASKS:
                check_message(topic, fields, tasks[fields["pipeline"]])

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        return [s.value for s in self.metrics() if s.name == name and labels.items() <= s.labels.items()]


@pytest.fixture
def start(edge_command):
    daemons = []

    def start(*arguments, environment=None, **keys):
        daemons.append(Daemon(edge_command, arguments, environment or {}, keys))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.process.kill()
        daemon.process.communicate()
        daemon.client.close()
    for daemon in daemons:
        daemon.check_types()


@pytest.fixture
def camera(clip):
    """A feed on loopback, which the daemon reads through real GStreamer."""
    try:
        gi = pytest.importorskip("gi")
        gi.require_version("Gst", "1.0")
    except ValueError:
        pytest.skip("GStreamer is not installed")
    with contextlib.closing(TcpCamera(np.load(clip, mmap_mode="r")[:, :192, :256].copy(), 50)) as camera:
        yield camera


@pytest.fixture
def in_workers(tmp_path):
    """The environment in which some code runs first in each pipeline's process."""

    def environment(code):
        (tmp_path / "site").mkdir()
        guarded = (
            f"import sys\nif 'edge.service.worker.main' in str(sys.orig_argv):\n    exec({dedent(code)!r})"
        )
        (tmp_path / "site" / "sitecustomize.py").write_text(guarded)
        return {"PYTHONPATH": str(tmp_path / "site")}

    return environment


@pytest.fixture(scope="session")
def film():
    def film(frames, **spray):
        scene = demo_scene()
        scene = replace(scene, width=384, height=384, spray=replace(scene.spray, **spray))
        return np.stack(list(SimulatedRecording(scene, frames).frames()))

    return film


@pytest.fixture(scope="session")
def clip(film, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "spray.npy"
    np.save(path, film(1501))
    return path
