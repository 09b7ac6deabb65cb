import math
from contextlib import closing

import cv2
import numpy as np
import pytest
from edge.bench.wetting import photos
from edge.bench.wetting_films import PaintedLeaf

import edge
from edge.settings import TaskSettings
from edge.sources.leaves.beads import Bead, paint_beads, random_lighting, random_optics
from edge.sources.leaves.clip import LeafClip
from edge.tasks.wetting import stills
from edge.tasks.wetting.segment import WetSegmenter
from edge.training.segmenter.evaluation import score_masks


@pytest.fixture(scope="module")
def segment():
    with closing(WetSegmenter(TaskSettings(task="wetting"))) as segmenter:
        yield segmenter.segment


def with_drops(beads, shape, tilt_rad=0.0):
    rng = np.random.default_rng(1)
    leaf = np.square(PaintedLeaf(0, shape).film([0])[0][0] / np.float32(255))
    light, cover = paint_beads(rng, leaf, beads, random_lighting(rng), random_optics(rng, False), tilt_rad)
    return np.uint8(255 * np.sqrt(cv2.GaussianBlur(light, (0, 0), 0.7).clip(0, 1))), 255 * cover


@pytest.mark.parametrize(("radius_px", "tilt_rad"), [(6, 0), (30, 0.9), (150, 0)])
def test_a_drop_from_a_few_pixels_to_a_third_of_the_picture(segment, radius_px, tilt_rad):
    picture, cover = with_drops([Bead(310, 190, radius_px, math.radians(95))], (380, 560), tilt_rad)
    assert score_masks([(segment(picture), cover)]).iou > 0.8


@pytest.mark.parametrize("max_windows", [300, 5])
def test_dew_across_the_tiles_of_a_picture(segment, monkeypatch, max_windows):
    monkeypatch.setattr(stills, "_MAX_WINDOWS", max_windows)
    beads = [Bead(x, y, 7 + (x + y) % 9, 1.6) for x in range(30, 600, 56) for y in range(30, 300, 61)]
    picture, cover = with_drops(beads, (300, 600))
    assert score_masks([(segment(picture), cover)]).iou > 0.75


def test_nothing_is_found_on_dry_leaves(segment):
    leaves = [LeafClip(seed, (192, 256)).frame_at(0)[0] for seed in range(12)]
    assert [index for index, picture in enumerate(leaves) if segment(picture).any()] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_hard_shadow_is_never_taken_for_liquid_without_a_doubt(seed, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PaintedLeaf(seed, (192, 256)).shadow("switched", 3)[1])
    (run,) = edge.analyze(tmp_path / "a.png", task="wetting")["runs"]
    assert {"never_wet", "shadow_or_liquid"} & set(run["reasons"])


@pytest.mark.parametrize("shape", [(16, 16), (16, 3000), (3000, 17)])
def test_a_picture_of_any_shape(segment, shape):
    picture = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    assert segment(picture).shape == shape


def test_real_drops_are_found_and_real_dry_leaves_are_dry(real_data):
    scores = photos(real_data)
    assert scores["median IoU"] > 0.75 and scores["most wet area on a dry leaf, %"] < 1
    assert scores["dry leaves with any wet area"] in ("0 of 63", "1 of 63")
