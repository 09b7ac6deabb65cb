import shutil
import subprocess
import sys
import time
from itertools import takewhile
from pathlib import Path

import msgpack
import pytest
import zmq
from edge.bench.live import free_port
from zmq.auth import create_certificates

from ..service.conftest import start  # noqa: F401
from ..waiting import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
PIPELINE = '[pipelines."düse"]\nsource = "simulator"\nhistogram.period_s = 0.5\n'


def example_command(file, tmp_path_factory):
    if file.endswith(".py"):
        return [sys.executable, EXAMPLES / file]
    if not (shutil.which("cc") and shutil.which("pkg-config")):
        pytest.skip("cc and pkg-config are needed")
    for name in ("msgpack-c", "msgpack"):
        flags = subprocess.run(["pkg-config", "--cflags", "--libs", "libzmq", name], capture_output=True)
        if flags.returncode == 0:
            program = tmp_path_factory.mktemp("c") / "example"
            strict = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
            subprocess.check_call(["cc", *strict, EXAMPLES / file, "-o", program, *flags.stdout.split()])
            return [program]
    pytest.skip("libzmq3-dev and libmsgpack-dev are needed")


@pytest.fixture(scope="module", params=["subscriber.py", "subscriber.c"])
def subscriber(request, tmp_path_factory):
    return example_command(request.param, tmp_path_factory)


@pytest.fixture
def launch(tmp_path):
    """Gives a function that reads what the command has printed so far."""
    processes = []

    def launch(*command):
        output = tmp_path / f"output-{len(processes)}"
        with output.open("wb") as file:
            processes.append(subprocess.Popen(command, stdout=file, stderr=file))
        return lambda: output.read_text(encoding="utf-8", errors="replace")

    yield launch
    for process in processes:
        process.terminate()
        process.wait()


def test_it_prints_what_the_daemon_publishes(subscriber, start, launch, tmp_path):  # noqa: F811
    config = tmp_path / "edge.toml"
    config.write_text(PIPELINE + "alarms.baseline_dv50_um = 900\n", encoding="utf-8")
    daemon = start(config)
    printed = launch(*subscriber, daemon.endpoint)
    alarm = daemon.until("alarm")
    histogram = daemon.until("histogram", lambda fields: fields["valid"] and fields["flux"])
    flux = histogram["flux"]
    for line in (
        f"düse (simulated) alarm 0: alarm dv50_drift raised: {alarm['text']}\n",
        f"histogram {histogram['seq']}: flux Dv50 {flux['dv50_um']:.1f} um, {flux['size_class']}\n",
        ": running, alarms: dv50_drift\n",
    ):
        wait_for(lambda line=line: line in printed())


def test_only_an_allowed_key_hears_a_daemon_with_curve(subscriber, edge_command, launch, tmp_path):
    for name in ("daemon", "controller", "stranger"):
        create_certificates(tmp_path, name)
    endpoint, config = f"tcp://127.0.0.1:{free_port()}", tmp_path / "edge.toml"
    curve = '[curve]\nkey = "daemon.key_secret"\nclients = ["controller.key"]\n'
    config.write_text(curve + PIPELINE, encoding="utf-8")
    launch(edge_command, "run", config, "--publish", endpoint, "--http", "127.0.0.1:0")
    allowed, stranger = (
        launch(*subscriber, endpoint, tmp_path / "daemon.key", tmp_path / f"{name}.key_secret")
        for name in ("controller", "stranger")
    )
    wait_for(lambda: "histogram" in allowed() and stranger())
    assert set(stranger().splitlines()) == {"no word from the daemon"}


@pytest.mark.parametrize(("name", "told"), [("absent.key_secret", "absent"), ("own.key", "no secret key")])
def test_a_wrong_key_file_is_named(subscriber, tmp_path, name, told):
    public, _ = create_certificates(tmp_path, "own")
    command = [*subscriber, f"ipc://{tmp_path}/unused", public, tmp_path / name]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and told in result.stderr and result.stderr.count("\n") == 1


def test_it_outlives_a_stall_with_a_full_queue(subscriber):
    def send(state):
        status = {"v": 1, "pipeline": "a", "origin": "live", "seq": 0, "state": state, "alarms": []}
        publisher.send_multipart([b"status", msgpack.packb(status)])

    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.linger, publisher.rcvtimeo, publisher.sndhwm = 0, 60_000, 0
        endpoint = f"tcp://127.0.0.1:{publisher.bind_to_random_port('tcp://127.0.0.1')}"
        with subprocess.Popen([*subscriber, endpoint], stdout=subprocess.PIPE, text=True) as process:
            try:
                while publisher.recv() != b"\1status":
                    pass
                # Its output is not read, so it stalls, for longer than a heartbeat would have allowed.
                for _ in range(5000):
                    send("running")
                time.sleep(5)
                send("stopped")
                lines = takewhile(lambda line: "running" in line, process.stdout)
                assert sum(1 for _ in lines) == 5000 and process.poll() is None
            finally:
                process.kill()
