import shutil
import subprocess
from contextlib import closing

import pytest
from edge.bench.boom import GpioChip, NmeaReceiver, ScriptedDaemon


@pytest.fixture
def daemon():
    with closing(ScriptedDaemon()) as daemon:
        yield daemon


@pytest.fixture
def chip(tmp_path):
    pytest.importorskip("gpiod")
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    with closing(GpioChip(tmp_path)) as chip:
        yield chip


@pytest.fixture
def receiver(tmp_path):
    pytest.importorskip("serial")
    with closing(NmeaReceiver(tmp_path / "ttyGPS", 2.0)) as receiver:
        yield receiver


@pytest.fixture
def launch(edge_command, daemon, tmp_path):
    """Starts the installed controller on a config. The process has `printed`, for its output so far."""
    processes = []

    def launch(config, chip=None):
        path, output = (tmp_path / f"controller-{len(processes)}.{kind}" for kind in ("toml", "log"))
        path.write_text(f'publish = "{daemon.publish}"\ncontrol = "{daemon.control}"\n{config}')
        with output.open("wb") as file:
            options = {"stdout": file, "stderr": file, "env": chip and chip.environment}
            processes.append(subprocess.Popen([edge_command, "controller", path], **options))
        processes[-1].printed = lambda: output.read_text(encoding="utf-8")
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.wait()
        assert "Traceback" not in process.printed()
