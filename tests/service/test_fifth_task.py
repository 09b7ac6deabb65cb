"""A task is one folder and one line: a copy of the package gets a toy one, which every command then knows."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import edge


@pytest.fixture(scope="module")
def with_glint(tmp_path_factory):
    """The environment in which the command runs that copy."""
    package = tmp_path_factory.mktemp("site") / "edge"
    shutil.copytree(Path(edge.__file__).parent, package)
    shutil.copytree(Path(__file__).parents[1] / "tasks/toy_task", package / "tasks/glint")
    table = package / "tasks/__init__.py"
    last = '    "wetting": "edge.tasks.wetting.spec:SPEC",\n'
    table.write_text(table.read_text().replace(last, last + '    "glint": "edge.tasks.glint.spec:SPEC",\n'))
    return {"PYTHONPATH": str(package.parent)}


@pytest.fixture
def glints(tmp_path):
    frames = np.zeros((20, 48, 64), np.uint8)
    frames[:, 30, 12] = 21
    np.save(tmp_path / "glints.npy", frames)
    return tmp_path / "glints.npy"


def test_analyze_takes_it_with_its_own_option(run_edge, with_glint, glints, tmp_path):
    def analyze(task, *arguments):
        return run_edge("analyze", task, *arguments, env=os.environ | with_glint)

    done = analyze("glint", glints, "--glint-gain", 2, "--out", tmp_path / "out")
    assert done.stdout.startswith("20 glints\n"), done.stderr
    rows = (tmp_path / "out/detections.csv").read_text().splitlines()
    assert rows[0] == "source,frame,x_px,y_px,level" and rows[20] == "glints.npy,19,12,30,42.000"
    assert "Glint report" in (tmp_path / "out/report.html").read_text()

    assert "--glint-gain" in analyze("glint", "--help").stdout
    assert "--glint-gain" not in analyze("cards", "--help").stdout
    refused = analyze("cards", glints, "--glint-gain", 2, "--out", tmp_path / "out")
    assert "--glint-gain does not apply to the cards task" in refused.stderr


def test_the_daemon_runs_it_and_watch_the_metrics_and_the_page_show_it(
    start, tab, run_edge, with_glint, glints
):
    config = glints.with_name("edge.toml")
    config.write_text(
        "[pipelines.a]\ntask = 'glint'\nsource = 'glints.npy'\nfps = 20\nloop = true\nglint_gain = 2"
    )
    daemon = start(config, environment=with_glint)
    assert set(daemon.until("detections")["x_px"]) == {12}
    assert daemon.metric("edge_glint_level", pipeline="a") == [42]

    watched = run_edge(
        "watch", daemon.endpoint, "--topic", "glint", "--count", 1, env=os.environ | with_glint
    )
    assert watched.stdout.endswith("a (replay)  brightest 42\n")

    tab.goto(f"http://{daemon.http}/")
    tab.wait_for_selector('circle[cx="12"][cy="30"]')
    assert tab.inner_text(".figures") == "Brightest\n42"
    assert daemon.finish(signal.SIGTERM)["task"] == "glint"
