import numpy as np
import pytest

from ... import onnx_models

DROPS = np.array([(60.3, 70.6, 12, 2), (200.1, 120.9, 40, 8), (110.5, 250.4, 22, 0)])


@pytest.fixture
def loose_detector(tmp_path):
    """Boxes the three drops, a little off and a fifth too large, and a place where there is none."""
    output = np.zeros((1, 5, 2100), np.float32)
    output[0, :, :4] = np.array(
        [*((x + 1.5, y - 1, 1.2 * d, 1.2 * d, 0.8) for x, y, d, _ in DROPS), (270, 270, 20, 20, 0.6)]
    ).T
    return onnx_models.constant_detector(tmp_path / "drops.onnx", output, shape=(1, 3, 320, 320))


def test_a_detectors_boxes_are_sized_as_the_gates_spots_are(draw, measure, loose_detector):
    frames = [draw([*DROPS, (270, 40, 20, 1)], size=(320, 320), shadow=0.3)]
    outcome = measure(frames, stills=True, model=loose_detector)
    rows = outcome.rows
    assert len(rows["frame"]) == 4 and outcome.measurement.spatial.droplets == 3
    for x, y, diameter, _ in DROPS:
        row = np.hypot(rows["x_px"] - x, rows["y_px"] - y).argmin()
        assert (rows["x_px"][row], rows["y_px"][row]) == pytest.approx((x, y), abs=0.3)
        assert (rows["diameter_px"][row], rows["score"][row]) == pytest.approx((diameter, 0.8), rel=0.03)
    assert rows["in_focus"][rows["score"] < 0.7].tolist() == [0]


@pytest.mark.parametrize("tiled", [False, True])
def test_a_detectors_boxes_are_tracked(draw, measure, tmp_path, tiled):
    model = onnx_models.red_finder(tmp_path / "white.onnx", shape=(1, 1, 320, 320))
    frames = [draw([(40 + 30 * n, 100 + 5 * n, 24, 0)], shadow=0, noise=0) for n in range(8)]
    frames = [np.where(frame < 5, 255, 225 - frame).astype(np.uint8) for frame in frames]
    rows = measure(frames, model=model, tiled=tiled).rows
    assert rows["track"].tolist() == [0] * 8
    np.testing.assert_allclose(rows["speed_m_s"], np.hypot(30, 5) * 20e-6 * 2000, rtol=0.02)
