import json

import cv2
import numpy as np
import pytest
from edge.bench.amounts import half_depth_mm, measure_ray_rig, ray_sweep

import edge
from edge.calibration import load_calibration
from edge.calibration.model import PixelScale, update_calibration
from edge.errors import InputError
from edge.sources.scenes import Optics, Scene, Spray
from edge.sources.simulator import SimulatedRecording

LAMP_NA = 0.06
SCENE = Scene(0, 384, 320, spray=Spray(dv50_um=300, drops_in_view=12), optics=Optics(lamp_na=LAMP_NA))
Z_MM = np.linspace(-2, 2, 17)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder, picture = tmp_path_factory.mktemp("sweep"), ray_sweep(SCENE, LAMP_NA)
    for number, z_mm in enumerate(Z_MM):
        cv2.imwrite(str(folder / f"{number}.png"), picture(z_mm))
    return folder


@pytest.fixture
def calibrate(fork_edge, tmp_path):
    update_calibration(tmp_path / "calibration.json", 384, 320, scale=PixelScale(um_per_px=20))
    return lambda *arguments: fork_edge("calibrate", "depth", *arguments, cwd=tmp_path)


def test_a_sweep_gives_the_depth_of_field_which_holds_only_for_its_rig(calibrate, sweep, tmp_path):
    done, file = calibrate(sweep, "--step-mm", 0.25), tmp_path / "calibration.json"
    assert (done.returncode, done.stderr) == (0, "") and "depth of field" in done.stdout
    depth = load_calibration(file).depth
    true_mm = [2 * half_depth_mm(SCENE, blur_px, LAMP_NA) for blur_px in depth.blur_px]
    # The lens's own blur, which the truth leaves out, narrows the thinnest slabs.
    assert len(true_mm) >= 6 and depth.depth_mm[3:] == pytest.approx(true_mm[3:], rel=0.1)
    shuffled = np.random.default_rng(0).permutation(len(Z_MM))
    distances = ",".join(map(str, 30 - Z_MM[shuffled]))
    assert calibrate(*(sweep / f"{n}.png" for n in shuffled), "--distances-mm", distances).returncode == 0
    assert load_calibration(file).depth.depth_mm == pytest.approx(depth.depth_mm, rel=0.01)

    def amount(scene=SCENE, **settings):
        return edge.analyze(SimulatedRecording(scene, 100).frames(), fps=2000, **settings)["amount"]

    assert amount(calibration=file)["concentration_per_cm3"] > 0
    thin = Scene(0, 384, 320, spray=Spray(dv50_um=300, drops_in_view=12, depth_blur_px=1))
    for found, reason in (
        (amount(um_per_px=20), "no_depth"),
        (amount(calibration=file, um_per_px=25), "depth_of_another_rig"),
        (amount(thin, calibration=file), "spray_too_thin"),
    ):
        assert found["absent"] == [reason] and found["droplets_per_s"] > 0
        assert found["concentration_per_cm3"] is found["liquid_flux_ml_cm2_s"] is found["slab_mm"] is None


@pytest.mark.parametrize(
    ("numbers", "options", "cause"),
    [
        (range(8, 17), ("--step-mm", 0.25), "both sides of focus"),
        ((0, 8, 16), ("--step-mm", 2), "smaller steps"),
        ((0, 7, 1, 8, 9, 16, 10, 15), ("--step-mm", 1), "in order"),
        ((0, 8), ("--distances-mm", "1,2,3"), "3 numbers, for 2 pictures"),
        ((0, 8), ("--distances-mm", "1,nan"), "give numbers"),
        ((0, 8), (), "either"),
        ((0, 8), ("--step-mm", 1, "--out", "new.json"), "no scale"),
    ],
)
def test_a_bad_sweep_is_one_line_and_records_nothing(calibrate, sweep, tmp_path, numbers, options, cause):
    done = calibrate(*(sweep / f"{number}.png" for number in numbers), *options)
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1
    assert load_calibration(tmp_path / "calibration.json").depth is None


def test_blank_pictures_are_refused(calibrate, draw, tmp_path):
    np.save(tmp_path / "blank.npy", [draw([], (320, 384))] * 3)
    assert "no picture shows" in calibrate("blank.npy", "--step-mm", 1).stderr


def test_a_depth_that_falls_is_refused(tmp_path):
    depth = {"blur_px": [2, 3], "depth_mm": [2, 1], "um_per_px": 20, "gamma": 1, "source": "", "date": ""}
    (tmp_path / "c.json").write_text(
        json.dumps({"v": 1, "sensor": {"width": 9, "height": 9}, "depth": depth})
    )
    with pytest.raises(InputError, match="both rise"):
        load_calibration(tmp_path / "c.json")


def test_every_amount_is_near_the_truth(tmp_path):
    errors_pct = measure_ray_rig("stray light", 8, 800, tmp_path)["error_pct"]
    assert len(errors_pct) == 6 and max(map(abs, errors_pct.values())) < 5
