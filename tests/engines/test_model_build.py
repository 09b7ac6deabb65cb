"""`edge model build`, as installed."""

import csv

import cv2
import numpy as np
import pytest

from edge.sources.scenes import demo_scene
from edge.sources.simulator import SimulatedRecording

from .. import onnx_models


@pytest.fixture
def detector(tmp_path):
    return onnx_models.convolutional_detector(tmp_path / "weeds.onnx")


@pytest.fixture
def picture(tmp_path):
    patches = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "field.png"), patches.repeat(12, 0).repeat(16, 1))
    return tmp_path / "field.png"


def test_analyze_uses_the_int8_plan_that_was_built(
    any_tensorrt, run_edge, fork_edge, detector, picture, tmp_path
):
    plan = tmp_path / "weeds.engine"
    built = run_edge("model", "build", detector, "--precision", "int8", "--frames", picture, "--out", plan)
    assert built.returncode == 0, built.stderr
    assert "building" in built.stderr
    assert "tolerance 0.15" in built.stdout
    # It runs beside any detector.
    assert fork_edge("model", "build", "vegetation").returncode == 0
    tables = []
    for name, options in {"cached": [detector, "--precision", "int8"], "copied": [plan]}.items():
        result = fork_edge("analyze", "plants", picture, "--out", tmp_path / name, "--model", *options)
        assert result.returncode == 0, result.stderr
        assert "building" not in result.stderr
        with (tmp_path / name / "detections.csv").open() as file:
            tables.append(list(csv.DictReader(file)))
    assert tables[0] == tables[1]
    assert {row["label"] for row in tables[0]} & {"crop", "weed"}


def test_builds_the_shipped_network_by_default(any_tensorrt, fork_edge, plan_cache):
    result = fork_edge("model", "build")
    assert result.returncode == 0, result.stderr
    assert [str(entry) for entry in plan_cache.glob("*.engine")] == result.stdout.splitlines()[:1]


def test_droplets_measure_the_same_on_tensorrt_and_int8_is_refused(any_tensorrt, fork_edge, tmp_path):
    np.save(tmp_path / "clip.npy", list(SimulatedRecording(demo_scene(), 40).frames()))
    command = ["analyze", "droplets", tmp_path / "clip.npy", "--out", tmp_path / "out"]
    sizes = []
    for backend in ("onnxruntime", "tensorrt"):
        result = fork_edge(*command, "--backend", backend)
        assert result.returncode == 0, result.stderr
        sizes.append(np.genfromtxt(tmp_path / "out/detections.csv", delimiter=",", names=True)["diameter_px"])
    np.testing.assert_allclose(*sizes, rtol=0.005)
    refused = fork_edge(*command, "--precision", "int8")
    assert refused.returncode and "ONNX Runtime" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--precision", "int8"], "--frames"),
        (["--precision", "int4"], "--precision"),
        (["--frames", "absent.mp4"], "absent.mp4"),
        (["--out", "weeds.onnx"], "--out"),
    ],
)
def test_bad_arguments_get_one_line(trt, fork_edge, detector, options, named):
    result = fork_edge("model", "build", detector, *options, cwd=detector.parent)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert named in result.stderr
