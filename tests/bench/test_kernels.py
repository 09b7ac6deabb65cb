import json
import sys

import numpy as np
import pytest
from edge.bench import kernels, yolo_peer
from edge.bench.options import Options

from ..onnx_models import red_finder


def races(figures):
    return [*figures["nms"].values(), figures["letterbox_1080p"], figures["all_but_inference_1080p"]]


def test_peers_that_are_installed_give_the_same_results(tmp_path):
    figures = json.loads(json.dumps(kernels.run(Options(tmp_path, quick=True, peers=True))))
    assert all(race["edge_ms"] > 0 and race.get("same_result", True) for race in races(figures))
    assert figures["letterbox_1080p"]["same_result"]


def test_missing_peers_are_reported_as_missing(tmp_path, monkeypatch):
    for name in ("torch", "powerboxes", "ultralytics"):
        monkeypatch.setitem(sys.modules, name, None)
    figures = kernels.run(Options(tmp_path, quick=True, peers=True))
    assert figures["nms"]["100_clustered_boxes"]["torchvision_ms"] == "not installed"
    assert figures["all_but_inference_1080p"]["ultralytics_ms"] == "not installed"
    with pytest.raises(ImportError):
        yolo_peer.frames_per_second(Options(tmp_path, quick=True), [np.zeros((64, 64), np.uint8)])


def test_the_yolo_peer_runs_a_given_file(tmp_path):
    frame = np.zeros((100, 120, 3), np.uint8)
    frame[10:50, 10:50, 2] = 255
    options = Options(tmp_path, quick=True, yolo=red_finder(tmp_path / "a.onnx", side=640))
    assert yolo_peer.frames_per_second(options, [frame]) > 0
