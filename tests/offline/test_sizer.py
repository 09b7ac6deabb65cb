"""What a droplet sizer gives besides its spectra."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from edge.bench.amounts import true_amount
from edge.bench.truth import match

import edge
from edge.offline import Conditions
from edge.sources.scenes import Scene, Spray
from edge.sources.simulator import SimulatedRecording
from edge.sources.simulator.nozzle import Nozzle
from edge.sources.simulator.renderer import SprayRenderer
from edge.sources.simulator.trajectories import Trajectories
from edge.tasks.droplets.batch.fan import pattern_figures

SPRAY = Spray(dv50_um=260, exponent=3.5, drops_in_view=14, air_m_s=1.5, jet_m_s=2.5, depth_blur_px=4)
SCENE = Scene(3, 288, 256, spray=SPRAY)
SETTINGS = {"um_per_px": 20, "fps": 2000}


def filmed(frames, **spray):
    scene = replace(SCENE, spray=replace(SPRAY, **spray))
    pixels, truth = zip(*SimulatedRecording(scene, frames).sightings(), strict=True)
    return np.array(pixels), list(truth)


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """Its result, the truth, and a folder that holds `results`."""
    (frames, truth), folder = (
        filmed(700, depth_blur_px=6, direction_deg=70, wobble=0.25),
        tmp_path_factory.mktemp("deep"),
    )
    return edge.analyze(frames, folder / "results", **SETTINGS), truth, folder


def test_the_recipe_in_the_docs_reproduces_the_summary(deep, monkeypatch):
    result = deep[0]
    page = (Path(__file__).parents[2] / "docs/reference/droplets.md").read_text("utf-8")
    [recipe] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.setattr(edge, "analyze", lambda *inputs, **settings: result)
    for kind in ("spatial", "flux"):
        exec(recipe.replace("flux_weight", f"{kind}_weight"), found := {})
        for name in ("dv10_um", "dv50_um", "dv90_um", "d32_um", "v100_pct"):
            assert found[name] == pytest.approx(result[kind][name], rel=0.04 if name == "v100_pct" else 0.01)
    for name in ("droplets_per_s", "flow_ml_min"):
        assert found[name] == pytest.approx(result["amount"][name], rel=1e-3)


def test_the_rates_are_those_of_the_whole_depth(deep):
    result, truth, _ = deep
    true, amount, over_time = true_amount(SCENE, truth, 60, 1), result["amount"], result.tables["over_time"]
    assert result["valid"] and result["steady"] and not amount["lower_bound"]
    for name in ("droplets_per_s", "flow_ml_min"):
        assert amount[name] == pytest.approx(true[name], rel=0.06)
        assert over_time[name].mean() == pytest.approx(amount[name], rel=0.01)
    assert over_time["droplets"].sum() == result["droplets"] and over_time["end_s"][-1] == 0.35


def test_a_spray_deeper_than_can_be_sized_gives_a_lower_bound():
    assert edge.analyze(filmed(200, depth_blur_px=25)[0], **SETTINGS)["amount"]["lower_bound"]


def test_each_droplets_time_direction_and_shape(deep):
    result, truth, _ = deep
    rows = result.tables["droplets"]
    assert rows["t_s"] == pytest.approx(rows["first_frame"] / 2000)
    turns_deg, ratios = [], []
    for row in np.flatnonzero((rows["diameter_px"] > 10) & (rows["sightings"] > 2)):
        drops = truth[rows["first_frame"][row]]
        [index] = match(*(rows[name][[row]] for name in ("x_px", "y_px", "diameter_px")), drops)
        turns_deg.append(rows["direction_deg"][row] - np.degrees(np.arctan2(drops["vy"], drops["vx"]))[index])
        ratios.append((rows["axis_ratio"][row], drops["aspect"][index]))
    found, true = np.transpose(ratios)
    assert np.isnan(found).mean() < 0.05
    assert np.percentile(np.abs(turns_deg), 95) < 1
    assert true.max() > 1.3 and np.nanpercentile(abs(found / true - 1), 90) < 0.06


def test_the_bins_and_the_rejections_add_up(deep):
    result, _, folder = deep
    bins, sightings = result.tables["bins"], result.tables["detections"]
    for kind in ("flux", "spatial"):
        own, spectrum = (
            {name: column[bins["spectrum"] == kind] for name, column in bins.items()},
            result[kind],
        )
        assert own["count"].tolist() == spectrum["count"]
        assert np.interp(0.5, own["cumulative_volume_fraction"], own["to_um"]) == pytest.approx(
            spectrum["dv50_um"], rel=0.01
        )
        assert own["number_fraction"] @ (own["from_um"] + own["to_um"]) / 2 == pytest.approx(
            spectrum["d10_um"], rel=0.01
        )
    rejected = result["rejected_pct"]
    assert rejected["blurred"] + rejected["unlike_a_drop"] == pytest.approx(
        100 * np.mean(sightings["in_focus"] == 0)
    )
    accepted_pct = 100 * result.tables["droplets"]["sightings"].sum() / result["sightings"]
    assert accepted_pct + sum(rejected.values()) == pytest.approx(100, abs=1) and rejected["at_border"] > 1
    report = (folder / "results/report.html").read_text("utf-8")
    for words in (
        "Dv50 against time",
        "Flow against time",
        "At border",
        "Rosin-Rammler",
        "Run edge calibrate depth",
    ):
        assert words in report


def test_a_stepped_spray_is_not_valid_unless_it_is_a_traverse(analyze, coarse, fine, tmp_path):
    np.save(tmp_path / "step.npy", np.concatenate([coarse.frames, fine.frames, fine.frames]))
    run = analyze("droplets", tmp_path / "step.npy", *coarse.options)
    summary, change = run.summary, run.summary["change"]
    assert (summary["valid"], summary["steady"], summary["reasons"]) == (False, False, ["not_steady"])
    assert change["t_s"] == pytest.approx(0.15, abs=0.015) and "The spray changed at about 0.1" in run.stdout
    assert (change["dv50_before_um"], change["dv50_after_um"]) == pytest.approx((450, 220), rel=0.15)
    assert "Run edge calibrate depth" in run.stdout
    traverse = analyze("droplets", tmp_path / "step.npy", *coarse.options, "--traverse").summary
    assert traverse["valid"] and traverse["steady"] is False


def test_a_pulsed_spray_is_valid_and_its_flow_is_the_mean():
    nozzle, rng = Nozzle(SCENE), np.random.default_rng(0)
    nozzle.control("duty", 0.5, 0)
    renderer, drops = SprayRenderer(SCENE, rng), Trajectories(SCENE, rng).frames()
    truth = [
        each[nozzle.lets_out(each, 1.04 + n / 2000)] for n, each in zip(range(1100), drops, strict=False)
    ]
    result = edge.analyze(map(renderer.render, truth, range(1100)), **SETTINGS)
    assert result["valid"] and result["steady"]
    true = true_amount(SCENE, truth, 60, 1)
    assert result["amount"]["flow_ml_min"] == pytest.approx(true["flow_ml_min"], rel=0.05)


def test_a_fans_shares_are_those_that_a_patternator_would_catch(tmp_path):
    position_mm, caught_ml_min_mm = [-300, -150, 0, 150, 300], []
    for x_mm, drops, blur_px in zip(position_mm, (1, 14, 16, 12, 0.8), (2, 3, 5, 3, 2), strict=True):
        heading_deg = np.degrees(np.arctan2(300, x_mm))
        frames, truth = filmed(300, drops_in_view=drops, direction_deg=heading_deg, depth_blur_px=blur_px)
        np.save(tmp_path / f"{x_mm + 300}.npy", frames)
        # The flow down through a level line is that of drops with no sideways speed.
        for each in truth:
            each["vx"] = 0
        caught_ml_min_mm.append(true_amount(SCENE, truth, 60, 1)["flow_ml_min"] / (SCENE.width * 0.02))
    conditions = Conditions(position_mm=position_mm, distance_mm=[300])
    result = edge.analyze(
        tmp_path, tmp_path / "out", conditions=conditions, fan=True, nozzle_spacing_mm=400, **SETTINGS
    )
    fan, caught = result["fan"], np.array(caught_ml_min_mm)
    assert fan["valid"] and fan["edges_reached"]
    assert fan["volume_shares"] == pytest.approx(caught / caught.sum(), abs=0.015)
    assert fan["flow_ml_min"] == pytest.approx(150 * caught.sum(), rel=0.05)
    true = pattern_figures(np.array(position_mm), caught, 300, 400)
    assert [fan[name] for name in true] == pytest.approx(list(true.values()), abs=2)
    assert f"{fan['volume_shares'][2]:.1%}" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "whole fan" in result.tables["bins"]["source"]


def test_the_angle_and_the_overlap_of_a_triangular_pattern():
    position_mm = np.array([100, 350, 600, 600, 850, 1100])
    flow = np.array([0, 0.5, 0.9, 1.1, 0.5, 0])
    assert pattern_figures(position_mm, flow, 450, 500) == pytest.approx(
        {"spray_angle_deg": 90, "overlap_cv_pct": 0, "edges_reached": True}, abs=1e-6
    )
    assert pattern_figures(position_mm, flow, None, 1000)["overlap_cv_pct"] == pytest.approx(
        100 / 3**0.5, abs=0.01
    )
    cut = pattern_figures(position_mm[1:-1], flow[1:-1], 250, 500)
    assert not cut["edges_reached"] and cut["spray_angle_deg"] == pytest.approx(90)


def test_double_frames_give_the_rates_of_the_spray():
    frames, truth = filmed(1200)
    # Pairs that share no drops, as from a double-frame camera.
    picked = [first + half for first in range(0, 1200, 8) for half in (0, 1)]
    amount = edge.analyze(frames[picked], um_per_px=20, pairs=500)["amount"]
    true = true_amount(SCENE, [truth[number] for number in picked], 60, 1)
    for name in ("droplets_per_s", "flow_ml_min"):
        assert amount[name] == pytest.approx(true[name], rel=0.06)
