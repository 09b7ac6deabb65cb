"""Passes over coloured ground, with the real vegetation model."""

import cv2
import numpy as np
import pytest
from edge.bench.field import M_PER_PX, Field, PinholeCamera, Pose
from edge.bench.options import Options
from edge.bench.sprayer import Sprayer, captures, true_runs
from edge.bench.weeds import score_pass

import edge
from edge.errors import InputError
from edge.vision.detector.boxes import NO_BOXES

from .conftest import LEAF, soil, sow

LENGTH_PX = 1700
CROP = np.array([[0.05, 1.2, 0.2, 1.35], [0.05, 1.8, 0.2, 1.95]])


def pixel(right_m, forward_m):
    return 400 + round(right_m / M_PER_PX), LENGTH_PX - round(forward_m / M_PER_PX)


def ground(weeds, grain=18, crop=CROP[:0]):
    picture = soil((LENGTH_PX, 800), grain)
    for right_m, forward_m in weeds:
        sow(picture, *pixel(right_m, forward_m), 9)
    for left, rear, right, front in crop:
        sow(picture, *pixel((left + right) / 2, (rear + front) / 2), 28)
    return Field(picture, crop)


@pytest.fixture
def spray(tmp_path):
    def spray(field, mode, spoil=lambda shot: shot, detects=True, view=None, **targets):
        """By nozzle the sprayed stretches, in millimetres; and the reasons for closing."""
        camera, route = PinholeCamera(), lambda t_s: Pose(3 * t_s - 0.6)
        sprayer = Sprayer(
            camera.save_calibration(tmp_path / "ground.json", 0), 0, view, detects, mode=mode, **targets
        )
        for shot in captures(field, camera, route, 0.9, 0):
            sprayer.process(spoil(shot))
        stretches = [
            true_runs(dose > 0).ravel().tolist() for dose in sprayer.doses(route, 1.2, field.length_m)
        ]
        return stretches, {plan["closed"] for _, plan in sprayer.plans}

    return spray


def around(forward_mm):
    return pytest.approx([forward_mm - 52, forward_mm + 52], abs=20)


def test_a_diagonal_blade_opens_each_lane_only_where_it_crosses(spray):
    field = ground([])
    cv2.line(field.soil, pixel(-0.45, 1.0), pixel(0.45, 1.9), LEAF, 5, cv2.LINE_AA)
    expected = [[970, 1260], [1140, 1510], [1390, 1760], [1640, 1930]]
    assert spray(field, "spot")[0] == [pytest.approx(each, abs=25) for each in expected]


@pytest.mark.parametrize(("grain", "speed"), [(2, "picture"), (2, 3.0), (0, 3.0)])
def test_a_plant_on_smooth_soil_is_sprayed(spray, grain, speed):
    stretches, _ = spray(ground([(-0.375, 1.3), (0.125, 1.8)], grain), "spot", speed_m_s=speed)
    assert stretches == [around(1300), [], around(1800), []]


def stuck_leaf(shot):
    return shot._replace(frame=sow(shot.frame, 370, 240, 130))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda shot: shot._replace(frame=cv2.GaussianBlur(shot.frame, (0, 0), 5)),
        lambda shot: shot._replace(frame=cv2.blur(shot.frame, (1, 31))),
        lambda shot: shot._replace(frame=shot.frame // 8),
        stuck_leaf,
    ],
    ids=["defocus", "long exposure", "night", "a leaf on the lens"],
)
def test_a_spoilt_picture_of_smooth_soil_still_opens_nothing(spray, spoil):
    field = ground([] if spoil is stuck_leaf else [(0.125, 1.5)], 2)
    assert spray(field, "spot", spoil, speed_m_s=3.0)[0] == [[]] * 4


def test_weeds_are_sprayed_but_not_the_crop_nor_beside_it(spray):
    field = ground([(-0.375, 1.5), (0.125, 1.58), (0.23, 1.87)], crop=CROP)
    stretches, _ = spray(field, "weeds", detects=False, labels=["plant"])
    assert stretches == [around(1500), [], around(1580), around(1870)]


@pytest.mark.parametrize("mode", ["avoid", "weeds"])
def test_a_crop_model_that_knows_none_of_the_plants_sprays_none(spray, mode):
    field = ground([(-0.375, 0.9)], crop=CROP - [0, 0.6, 0, 0.6])
    stretches, reasons = spray(
        field, mode, lambda shot: shot._replace(boxes=NO_BOXES), False, labels=["plant"]
    )
    assert stretches == [[]] * 4 and "no_crop_found" in reasons


def test_a_mode_that_spares_the_crop_needs_to_know_it(spray):
    with pytest.raises(InputError, match="weeds mode needs a model that knows the crop"):
        spray(ground([]), "weeds", view={"model": "vegetation"})
    with pytest.raises(InputError, match=r"name the classes that are the crop; .* plant, weed"):
        spray(ground([]), "weeds", detects=False)


def test_the_strawberry_model_sprays_weeds_in_its_field_and_nothing_in_soy(real_data, tmp_path):
    own, soy = (
        sorted((real_data / folder / "images").iterdir())[::18][:4]
        for folder in ("strawberry-plants/train", "field-plants/soy")
    )
    figures = score_pass(Options(tmp_path), own)
    assert figures["weeds_sprayed_pct"] > 20 and figures["crop_sprayed_pct"] < 2
    assert score_pass(Options(tmp_path), soy)["ground_sprayed_pct"] == 0


@pytest.mark.parametrize("name", ["wheat", "sugar-beet", "maize"])
def test_its_count_in_another_field_is_not_valid(real_data, name):
    result = edge.analyze(real_data / "field-plants" / name / "images", task="plants", model="strawberry")
    assert result["reasons"] in (["no_crop_found"], ["unfamiliar_scores"])
    assert not any(picture["valid"] for picture in result["pictures"])
