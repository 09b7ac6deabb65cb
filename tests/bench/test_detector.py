import numpy as np
import pytest
from edge.bench import detector
from edge.bench.options import Options

from edge.models import MODELS

from ..onnx_models import constant_detector

SHIPPED = MODELS["strawberry"].path


@pytest.fixture
def blind_model(tmp_path):
    return constant_detector(tmp_path / "blind.onnx", np.zeros((1, 5, 8400)), edge_min_score="0.4")


def test_the_speedup_is_the_unpruned_time_over_the_shipped(blind_model, tmp_path, monkeypatch):
    ms = {SHIPPED: 10, blind_model: 30}
    monkeypatch.setattr(detector, "_network_ms", lambda paths, threads, _: [ms[p] + threads for p in paths])
    figures = detector.run(Options(tmp_path, quick=True, unpruned=blind_model))
    assert figures["pruning"] == {"speedup_1_threads": 31 / 11, "speedup_2_threads": 32 / 12}
    assert figures["shipped"]["file_mb"] == SHIPPED.stat().st_size / 1e6 < 10


def test_each_model_is_scored_on_its_own_boxes(blind_model, real_data, tmp_path, two_second_clock):
    pytest.importorskip("pycocotools", reason="needs the train extra")
    figures = detector.run(Options(tmp_path, quick=True, data=real_data, unpruned=blind_model))
    shipped, blind = figures["shipped"], figures["unpruned"]
    assert (blind["ap50"], blind["recall"], blind["min_score"]) == (0, 0, 0.4)
    assert blind["labelled"] == shipped["labelled"] > 0
    assert figures["pruning"]["ap50_lost"] == -shipped["ap50"] < -0.5
    assert shipped["network_ms_2_threads"] == 2000


def test_the_shipped_detector_finds_the_validation_plants(real_data):
    pytest.importorskip("pycocotools", reason="needs the train extra")
    figures = detector._accuracy(SHIPPED, real_data / "strawberry-plants", quick=False)
    assert figures["tiles"] == 100 and figures["ap50"] >= 0.65
