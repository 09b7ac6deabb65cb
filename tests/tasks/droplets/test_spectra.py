from dataclasses import replace

import cv2
import numpy as np
import pytest
from edge.bench.spectra import dv_um
from edge.bench.truth import in_view, run_scene

from edge.core.frames import Footage, FrameBatch
from edge.settings import TaskSettings
from edge.sources.scenes import Optics, Scene, Spray
from edge.sources.simulator import SimulatedRecording
from edge.sources.simulator.renderer import SprayRenderer
from edge.tasks.droplets import focus
from edge.tasks.droplets.fan import merge_fan
from edge.tasks.droplets.task import DropletTask
from edge.tasks.droplets.tracks import TrackAggregator

SPRAY = Spray(dv50_um=420, exponent=3.2, smallest_um=90, drops_in_view=25, air_m_s=2.5, jet_m_s=5.5)
SCENE = Scene(seed=21, width=512, height=512, spray=SPRAY)


def dvs(spectrum):
    return [spectrum.dv10_um, spectrum.dv50_um, spectrum.dv90_um]


@pytest.mark.parametrize(("depth_blur_px", "burst"), [(2, 1), (16, 1), (16, 3)])
def test_spectra_match_the_truth_thin_deep_and_with_two_thirds_of_frames_dropped(
    monkeypatch, depth_blur_px, burst
):
    scene, frames = replace(SCENE, spray=replace(SPRAY, depth_blur_px=depth_blur_px)), 1500 * burst
    keep = np.arange(frames) // 8 % burst == 0
    # A frame that is dropped need not be drawn.
    render = SprayRenderer.render
    monkeypatch.setattr(SprayRenderer, "render", lambda own, drops, n: keep[n] and render(own, drops, n))
    outcome, truth = run_scene(scene, frames, keep)
    drops = np.concatenate([drops[in_view(scene, drops)] for drops in truth])
    seen_um = drops["diameter"].astype(float) * scene.um_per_px
    assert outcome.measurement.valid
    np.testing.assert_allclose(dvs(outcome.measurement.spatial), dv_um(seen_um), rtol=0.05)
    once = np.unique(drops["drop"], return_index=True)[1]
    np.testing.assert_allclose(dvs(outcome.measurement.flux), dv_um(seen_um[once]), rtol=0.05)


@pytest.mark.parametrize("blur_of", [lambda u: 3 * u, lambda u: 200 * u, lambda u: -8 * np.log(u)])
def test_the_depth_that_each_size_sees_is_read_from_the_blurs(blur_of):
    rng = np.random.default_rng(0)
    size_class, blur_px = rng.integers(16, size=2_000_000), blur_of(1 - rng.random(2_000_000))
    accepted = focus.blur_class(blur_px) <= size_class
    counts = np.zeros((focus.CLASSES, focus.CLASSES))
    np.add.at(counts, (size_class[accepted], focus.blur_class(blur_px[accepted])), 1)
    true = np.array([np.mean(blur_px <= limit) for limit in focus.BLUR_LIMITS_PX[:16]])
    np.testing.assert_allclose(
        focus.sampled_depths(counts, past_limit=False)[0][:16], true / true[8], rtol=0.04
    )


def test_tallies_add_and_the_ledger_lists_the_droplets_that_they_count():
    frames = list(SimulatedRecording(SCENE, 96).frames())
    tasks = [DropletTask(TaskSettings(um_per_px=20), Footage("clip", 512, 512, 2000)) for _ in range(2)]
    ledger, parts, droplets = TrackAggregator(), [], []
    for start in range(0, 96, 32):
        numbers = np.arange(start, start + 32)
        detections = [task.push(FrameBatch(frames[start : start + 32], numbers, numbers)) for task in tasks]
        droplets.append(ledger.add(detections[0]))
        parts.append(tasks[0].take_accumulator())
    whole = tasks[1].take_accumulator()
    assert tasks[0].measure(sum(parts[1:], parts[0])).flux.dv50_um == pytest.approx(
        tasks[1].measure(whole).flux.dv50_um
    )
    tracks = np.concatenate([part["track"][part["is_droplet"]] for part in (*droplets, ledger.finish())])
    assert len(tracks) == len(set(tracks)) == whole.droplets


def test_a_fan_merges_by_rate_of_flow():
    def position(diameter_um, speed_m_s, frames):
        spray = Spray(measured=np.array([[diameter_um, speed_m_s, 1]]), drops_in_view=12, depth_blur_px=2)
        return run_scene(replace(SCENE, spray=spray), frames)[0].measurement

    # Twice the size at half the speed, filmed for longer: four times the flow.
    fan = merge_fan([position(200, 5, 200), position(400, 2.5, 400)], [1, 1])
    small = sum(share for share, edge in zip(fan.volume_fraction, fan.edges_um, strict=False) if edge < 280)
    assert small == pytest.approx(0.2, abs=0.025)


FAULTS = {
    "too_dense": {"spray": replace(SPRAY, drops_in_view=400)},
    "too_fine": {"spray": replace(SPRAY, dv50_um=110, smallest_um=30, depth_blur_px=1)},
    "too_coarse": {"height": 64, "spray": replace(SPRAY, dv50_um=900, drops_in_view=1.5, direction_deg=0)},
    "motion_smear": {"optics": Optics(exposure_us=800)},
    "clipping": {"optics": Optics(level=1.2)},
    "lost_focus": {"optics": Optics(lens_sigma_px=4)},
}


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_gives_its_reason(reason):
    frames = 48 if reason == "too_dense" else 200
    measurement = run_scene(replace(SCENE, **FAULTS[reason]), frames)[0].measurement
    assert reason in measurement.reasons and not measurement.valid


def test_streaks_are_called_smear_and_not_an_empty_view():
    reasons = run_scene(replace(SCENE, optics=Optics(exposure_us=2000), fps=30), 100)[0].measurement.reasons
    assert "motion_smear" in reasons and "no_spray" not in reasons


@pytest.mark.parametrize("misfocus_px", [6, 15, 35])
def test_a_lens_focused_beside_the_spray_is_never_valid(misfocus_px):
    spray = replace(SPRAY, misfocus_px=misfocus_px, depth_blur_px=5)
    assert "lost_focus" in run_scene(replace(SCENE, spray=spray), 400)[0].measurement.reasons


@pytest.mark.parametrize("clean_frames", [0, 64])
def test_a_fouled_window_gives_its_reason(measure, clean_frames):
    film = np.ones((512, 512))
    for centre in ((100, 120), (300, 380), (400, 150)):
        cv2.circle(film, centre, 45, 0.4, -1)
    frames = list(SimulatedRecording(SCENE, 40 + 9 * clean_frames).frames())
    frames[clean_frames:] = [(frame * film).astype(np.uint8) for frame in frames[clean_frames:]]
    assert "fouled_window" in measure(frames).measurement.reasons
