import json

import cv2
import numpy as np
import pytest
from edge.bench.calibration import RenderedTarget

from edge.calibration import load_calibration
from edge.core.size_classes import reference_boundaries

SHOT = RenderedTarget("dots", pitch_px=25, turn_deg=4, barrel=0.1)


@pytest.fixture
def calibrate(fork_edge, tmp_path):
    cv2.imwrite(str(tmp_path / "dots.png"), SHOT.render())
    return lambda *arguments: fork_edge("calibrate", *arguments, cwd=tmp_path)


def write_summaries(folder, **last_run):
    """Coarsest first, as this instrument might see the reference nozzles: a tenth larger than published."""
    names = []
    for index, boundary in enumerate(reference_boundaries("spatial")[::-1]):
        spatial = dict(zip(("dv10_um", "dv50_um", "dv90_um"), 1.1 * np.array(boundary), strict=True))
        run = {"source": "a.cine", "width": 640, "height": 512, "spatial": spatial, "flux": spatial}
        run |= {"valid": True, "reasons": []} | (last_run if index == 5 else {})
        names.append(f"nozzle{index}.json")
        (folder / names[-1]).write_text(json.dumps({"v": 1, "task": "droplets", **run, "recordings": [run]}))
    return names


def test_each_command_adds_its_part_to_one_file(calibrate, run_edge, tmp_path):
    done = run_edge("calibrate", "dots", "dots.png", "--pitch-mm", 0.5, "--overlay", "seen.png", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "residual" in done.stdout
    assert cv2.imread(str(tmp_path / "seen.png")).shape == (512, 640, 3)

    times = [5, 10, 20, 40, 80]
    random = np.random.default_rng(0)
    for time in times:
        levels = 255 * (time / 100) ** (1 / 2.2) + random.normal(0, 2, (512, 640))
        cv2.imwrite(str(tmp_path / f"{time}us.png"), levels.round().astype(np.uint8))
    assert (
        calibrate("exposures", *sorted(tmp_path.glob("*us.png")), "--times", "5,10,20,40,80").returncode == 0
    )
    traversed = write_summaries(tmp_path, valid=False, reasons=["not_steady"])
    assert calibrate("nozzles", *traversed).returncode == 0

    calibration = load_calibration(tmp_path / "calibration.json")
    assert calibration.um_per_px == pytest.approx(20, rel=0.005)
    assert calibration.gamma == pytest.approx(2.2, abs=0.05)
    assert calibration.lens.k[0] == pytest.approx(0.1, abs=0.02)
    for kind in ("flux", "spatial"):
        expected = 1.1 * np.array(reference_boundaries("spatial"))
        np.testing.assert_allclose(calibration.class_boundaries[kind], expected, atol=0.06)


def test_two_points_are_corrected_by_a_lens_already_measured(calibrate, tmp_path):
    apart_mm = 0.5 * abs(SHOT.undistorted(600 + 480j) - SHOT.undistorted(30 + 40j)) / SHOT.pitch_px
    arguments = ("points", "dots.png", "--from", "30,40", "--to", "600, 480", "--distance-mm", apart_mm)
    assert calibrate(*arguments).returncode == 0
    plain = load_calibration(tmp_path / "calibration.json")
    assert plain.um_per_px == pytest.approx(1000 * apart_mm / np.hypot(570, 440))
    calibrate("dots", "dots.png", "--pitch-mm", 7)
    calibrate(*arguments)
    assert load_calibration(tmp_path / "calibration.json").um_per_px == pytest.approx(20, rel=0.005)


def test_a_checkerboard_in_a_recording_and_grey_steps(calibrate, tmp_path):
    np.save(tmp_path / "board.npy", [RenderedTarget("checkerboard", noise_levels=30, seed=1).render()] * 2)
    calibrate("checkerboard", "board.npy", "--pitch-mm", 3.17, "--out", "rigs/a.json")
    picture = np.zeros((512, 640), np.uint16)
    picture[100:200, 50:550] = np.repeat(64 + 3900 * 10 ** -np.array([0.1, 0.3, 0.5, 0.8, 1.2]), 100)
    cv2.imwrite(str(tmp_path / "wedge.tif"), picture)
    densities = ("--densities", "0.1,0.3,0.5,0.8,1.2")
    calibrate("steps", "wedge.tif", *densities, "--roi", "50,100,500,100", "--out", "rigs/a.json")
    calibration = load_calibration(tmp_path / "rigs" / "a.json")
    assert (calibration.um_per_px, calibration.gamma) == pytest.approx((100, 1), rel=0.005)


@pytest.mark.parametrize(
    ("last_run", "cause"),
    [
        ({"valid": False, "reasons": ["too_few_drops"]}, "too_few_drops"),
        ({"width": 1280}, "sensor size"),
        ({"spatial": {"dv10_um": 109, "dv50_um": 225, "dv90_um": 400}}, "too alike"),
        ({"spatial": {"dv10_um": 115, "dv50_um": 130, "dv90_um": 400}}, "must both rise"),
    ],
)
def test_unfit_reference_runs_are_refused(calibrate, tmp_path, last_run, cause):
    done = calibrate("nozzles", *write_summaries(tmp_path, **last_run))
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "calibration.json").exists()


def test_runs_without_flux_leave_flux_indicative(calibrate, tmp_path):
    names = write_summaries(tmp_path, flux=None)
    assert "5 runs" in calibrate("nozzles", *names[:5]).stderr
    assert "flux classes stay indicative" in calibrate("nozzles", *names).stderr
    assert list(load_calibration(tmp_path / "calibration.json").class_boundaries) == ["spatial"]


def test_a_fan_counts_as_one_run(calibrate, tmp_path):
    names = write_summaries(tmp_path)
    for name in names:
        summary = json.loads((tmp_path / name).read_text())
        summary["fan"] = {"flux": summary["flux"], "valid": True, "reasons": []}
        summary["recordings"] = [summary["recordings"][0] | {"flux": None, "valid": False}] * 6
        (tmp_path / name).write_text(json.dumps(summary))
    assert "spatial classes stay indicative" in calibrate("nozzles", *names).stderr
    assert load_calibration(tmp_path / "calibration.json").class_boundaries["flux"][0][1] == 134.2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("dots gone.png --pitch-mm 1", "gone.png"),
        ("dots dots.png --pitch-mm nan", "--pitch-mm"),
        ("dots dots.png --pitch-mm 1 --out dots.png", "dots.png: it is not a calibration"),
        ("dots dots.png --pitch-mm 1 --overlay dots.png", "--overlay"),
        ("checkerboard dots.png --pitch-mm 1", "no checkerboard"),
        ("points dots.png --from 1,2 --to 900,2 --distance-mm 1", "640x512"),
        ("points dots.png --from 1 --to 9,2 --distance-mm 1", "--from"),
        ("exposures dots.png dots.png --times 1,2,3", "--times"),
        ("steps dots.png --densities 0,1,2,3 --roi 600,0,100,100", "--roi"),
        ("target dots --pitch-mm 0", "--pitch-mm"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(calibrate, tmp_path, arguments, named):
    done = calibrate(*arguments.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert named in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["dots.png"]


@pytest.mark.parametrize(
    "arguments", ["dots dots.png --pitch-mm 1 --overlay a.png", "target dots --pitch-mm 1 --out a.svg"]
)
def test_a_drawing_replaces_only_itself(calibrate, tmp_path, arguments):
    *_, name = words = arguments.split()
    assert [calibrate(*words).returncode for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text("mine")
    assert f"{name} would be lost" in calibrate(*words).stderr
    assert (tmp_path / name).read_text() == "mine"
