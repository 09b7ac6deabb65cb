from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from edge.bench.field import PinholeCamera, Pose, drawn_field
from edge.bench.sprayer import Sprayer, captures, plant_widths_m

from edge.sources.imaging import quantize, value_noise

# Left, rear, right and front. The nozzles' bands part at -0.25, 0 and 0.25.
PLANTS = np.array([[-0.2, 1.2, -0.05, 1.45], [0.05, 2.0, 0.45, 2.3], [-0.45, 2.9, -0.3, 3.1]])
FIELD = drawn_field(1, PLANTS, 6)


@dataclass
class Outcome:
    sprayer: Sprayer
    doses: np.ndarray

    def sprayed(self, start_m, end_m, nozzle=slice(None)):
        """The share of this stretch."""
        return (self.doses[nozzle, round(1000 * start_m) : round(1000 * end_m)] > 0).mean()

    @property
    def hits_a_plant(self):
        return self.doses[plant_widths_m(FIELD, self.sprayer.settings) > 0].any()

    @property
    def reasons(self):
        return {plan["closed"] for _, plan in self.sprayer.plans}

    @property
    def last(self):
        return self.sprayer.plans[-1][1]


@pytest.fixture
def drive(tmp_path):
    """By default the nozzles go from -0.7 m to 3.3 m in 2 s, with the camera 1.2 m ahead of them."""

    def drive(
        mode="avoid", *, spoil=None, route=None, seconds=2, camera=None, delay_s=0, view=None, **targets
    ):
        """`spoil(shot, sprayer)` gives the shot as the task gets it, or None to drop it."""
        camera, route = camera or PinholeCamera(), route or (lambda t_s: Pose(2 * t_s - 0.7))
        calibration = camera.save_calibration(tmp_path / "ground.json", FIELD.canopy_m)
        sprayer = Sprayer(calibration, 0, view, mode=mode, **targets)
        for shot in captures(FIELD, camera, route, seconds, 0):
            if shot := spoil(shot, sprayer) if spoil else shot:
                sprayer.process(shot, delay_s)
        return Outcome(sprayer, sprayer.doses(route, seconds + 0.5, FIELD.length_m))

    return drive


SOIL, LEAF = np.array([70, 95, 125]), (50, 140, 70)


def soil(shape, grain=18, seed=0, colour=SOIL):
    """Clods of a few sizes; `grain` is their contrast in levels."""
    rng = np.random.default_rng(seed)
    relief = sum(value_noise(rng, shape, cell_px) for cell_px in (3, 8, 30)) * grain / 170
    return quantize((1 + relief)[..., None] * colour)


def sow(picture, x, y, radius_px, colour=LEAF):
    """A rosette of six leaves."""
    for angle in range(0, 360, 60):
        centre = np.array([x, y]) + radius_px / 2 * np.array(
            [np.cos(np.radians(angle)), np.sin(np.radians(angle))]
        )
        cv2.ellipse(
            picture, (tuple(centre), (1.1 * radius_px, 0.45 * radius_px), angle), colour, -1, cv2.LINE_AA
        )
    return picture
