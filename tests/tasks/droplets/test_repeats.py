from dataclasses import replace

import cv2
import numpy as np
import pytest
from edge.bench import scenes

import edge
from edge.sources.scenes import Optics
from edge.sources.simulator import SimulatedRecording

SCENE = replace(scenes.SCENE, width=320, height=256, optics=Optics(dirt_specks=0))
SCENE = replace(SCENE, spray=replace(SCENE.spray, drops_in_view=8))


def film(frames, fps):
    return list(SimulatedRecording(replace(SCENE, fps=fps), frames).frames())


def analyze(folder, frames, **settings):
    folder.mkdir()
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number:03}.png"), frame)
    result = edge.analyze(folder, um_per_px=20, threads=1, **settings)
    assert len(result.tables["droplets"]["x_px"]) == result["recordings"][0]["droplets"]
    return result["recordings"][0]


def test_consecutive_frames_given_as_stills_count_as_the_sequence_does(tmp_path):
    frames = film(140, fps=8000)
    stills, sequence = analyze(tmp_path / "a", frames), analyze(tmp_path / "b", frames, fps=8000)
    assert stills["droplets"] == pytest.approx(sequence["droplets"], rel=0.08)
    assert "too_few_drops" in stills["reasons"] and stills["flux"] is None
    widths = [np.ptp(each["spatial"]["dv50_ci_um"]) for each in (stills, sequence)]
    assert widths[0] > 0.6 * widths[1]


def test_copies_add_nothing_however_far_apart(tmp_path):
    frames = film(64, fps=30)
    once, twice = analyze(tmp_path / "a", frames), analyze(tmp_path / "b", frames * 2)
    assert twice["droplets"] == once["droplets"] > 400
    assert twice["amount"]["droplets_in_view"] == pytest.approx(once["amount"]["droplets_in_view"], rel=0.01)
    assert twice["spatial"]["dv50_ci_um"] == pytest.approx(once["spatial"]["dv50_ci_um"], rel=0.003)


def test_a_target_photographed_again_adds_nothing(draw, measure):
    dots = [(40 + 40 * n, 120, 20, 1) for n in range(7)]
    output = measure([draw(dots, seed=seed) for seed in range(6)], stills=True)
    assert len(output.rows["frame"]) == 42 and output.measurement.spatial.droplets == 7


def test_unrelated_stills_all_count(measure):
    output = measure(film(64, fps=30), stills=True)
    assert output.measurement.spatial.droplets == output.rows["accepted"].sum()
    assert (output.rows["track"] < 0).all()
