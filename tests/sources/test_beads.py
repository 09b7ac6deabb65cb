import math

import numpy as np
import pytest

from edge.sources.leaves.beads import Bead, Lighting, Optics, paint_beads

GREY = np.full((200, 200, 3), 0.2, np.float32)
RADIUS_PX = 30


def painted(leaf, angle_deg, direct_share=0.0, sky=0.0, tilt_rad=0.0, zenith_rad=0.8):
    """The lamp's light travels towards +x."""
    direction = np.array([[math.sin(zenith_rad)], [0], [-math.cos(zenith_rad)]], np.float32)
    lighting = Lighting(direction, direct_share, 0.01, np.full((128, 128, 3), sky, np.float32))
    bead = Bead(100, 100, RADIUS_PX, math.radians(angle_deg))
    picture, cover = paint_beads(
        np.random.default_rng(0), leaf, [bead], lighting, Optics(np.ones(3)), tilt_rad
    )
    return picture[..., 1], cover


@pytest.mark.parametrize(
    ("angle_deg", "tilt_rad", "discs"),
    [(10, 0, 1), (90, 0, 1), (150, 0, 1), (10, 1, math.cos(1)), (90, 1, (1 + math.cos(1)) / 2), (170, 1, 1)],
)
def test_the_cover_is_the_outline_that_geometry_gives(angle_deg, tilt_rad, discs):
    cover = painted(GREY, angle_deg, tilt_rad=tilt_rad)[1]
    assert cover.sum() == pytest.approx(discs * math.pi * RADIUS_PX**2, rel=0.02)


def test_a_hemisphere_magnifies_by_the_index_of_water():
    leaf = GREY.copy()
    leaf[:, 109] = 1
    assert painted(leaf, 90)[0][100].argmax() == 100 + round(9 * 1.333)


def test_water_mirrors_two_per_cent_of_the_sky():
    assert painted(0 * GREY, 60, sky=1)[0][100, 100] == pytest.approx(0.0204, abs=0.001)


def test_the_shadow_and_the_caustic_lie_away_from_the_lamp():
    row = painted(GREY, 90, direct_share=0.9)[0][100]
    assert row[136] < 0.05 and row[60] == pytest.approx(0.2, abs=0.01)
    assert row.max() > 0.4 and 110 < row.argmax() < 131
