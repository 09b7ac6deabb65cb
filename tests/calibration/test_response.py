import numpy as np
import pytest

from edge.calibration.response import fit_response, step_levels
from edge.errors import InputError

LIGHT = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])


@pytest.mark.parametrize("gamma", [0.7, 1, 1.8, 2.2])
@pytest.mark.parametrize("full_scale", [255, 4095])
def test_gamma_is_found_despite_flare_and_clipped_levels(gamma, full_scale):
    light = np.append(LIGHT, [1.4, 2])
    levels = full_scale * np.minimum(1, (light + 0.03) ** (1 / gamma))
    assert fit_response(levels[::-1], light, "exposures").gamma == pytest.approx(gamma, abs=0.01)


def test_srgb_comes_out_near_its_usual_exponent():
    response = fit_response(255 * (1.055 * LIGHT ** (1 / 2.4) - 0.055), LIGHT, "steps")
    assert response.gamma == pytest.approx(2.2, abs=0.1)


@pytest.mark.parametrize(
    ("levels", "cause"),
    [
        ([30, 60, 120, 255, 255, 255, 255], "3 levels are neither black nor clipped"),
        ([118, 119, 120, 120, 121, 121, 122], "automatic exposure"),
        ([10, 11, 12, 13, 200, 201, 202], "no gamma"),
    ],
)
def test_levels_that_settle_nothing_are_refused(levels, cause):
    with pytest.raises(InputError, match=cause):
        fit_response(levels, LIGHT, "exposures")


def test_steps_run_either_way_but_must_be_steps():
    strip = np.tile(np.repeat([200.0, 150, 90, 40], 30), (20, 1))
    assert step_levels(strip, 4) == step_levels(strip.T, 4) == [200, 150, 90, 40]
    with pytest.raises(InputError, match="--roi"):
        step_levels(np.roll(strip, 30, axis=1), 4)
