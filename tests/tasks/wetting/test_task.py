from contextlib import closing

import cv2
import numpy as np
import pytest
from edge.bench.wetting import error_pct, measure
from edge.bench.wetting_films import SHADOWS, PaintedLeaf

from edge.calibration.model import Lens, PixelScale, update_calibration
from edge.core.frames import Footage, FrameBatch
from edge.errors import InputError
from edge.models import MODELS
from edge.settings import TaskSettings
from edge.sources.files.discovery import open_recording
from edge.sources.leaves.clip import BeadClip, LeafClip
from edge.tasks.wetting.segment import outlines
from edge.tasks.wetting.task import WettingTask


def painted(radii_px, side=256):
    """Owes nothing to the simulator: a ring of liquid with a glint, by a vein, a blemish and a dark stage."""
    random = np.random.default_rng(0)
    leaf = (60, 150, 80) * (1 + 0.5 * cv2.GaussianBlur(random.normal(size=(side, side)), (0, 0), 2))[
        ..., None
    ]
    cv2.line(leaf, (0, side // 3), (side, 2 * side // 3), (90, 190, 130), 3)
    cv2.circle(leaf, (side - 25, 30), 9, (40, 90, 55), -1)
    leaf[:, : side // 8] = 22
    y, x = np.indices((side, side)) - side // 2
    frames, areas = [], []
    for number, radius in enumerate(radii_px):
        wet = (np.hypot(x, y) < radius) & (np.hypot(x - radius / 2, y) > radius / 5)
        picture = np.where(wet[..., None], 0.65 * leaf, leaf)
        picture[np.hypot(x + radius / 3, y) < radius / 8] = 250
        drift = np.array([[1, 0, 0.6 * number], [0, 1, -0.4 * number]])
        picture = cv2.warpAffine(picture, drift, (side, side), borderMode=cv2.BORDER_REPLICATE)
        frames.append((picture * (1 + 0.2 * np.sin(number)) + random.normal(0, 2, leaf.shape)).clip(0, 255))
        areas.append(wet.sum())
    return [frame.astype(np.uint8) for frame in frames], np.array(areas)


def push(frames, **settings):
    numbers = np.arange(len(frames))
    footage = Footage("clip", *frames[0].shape[1::-1], 10)
    with closing(WettingTask(TaskSettings(task="wetting", **settings), footage)) as task:
        task.prime(FrameBatch(frames[:1], numbers[:1], numbers[:1]))
        return task.push(FrameBatch(frames, numbers, numbers * 10**9))


@pytest.mark.parametrize(
    ("radii_px", "side"),
    [((0, 0, 25, 45, 60, 60, 30, 0), 256), ((40, 50, 60, 60, 45, 30, 0), 256), ((0, 14, 20, 20, 0), 1024)],
    ids=["starts dry", "starts wet", "a small drop in a large frame"],
)
def test_the_area_holds_through_gain_drift_glints_and_islands(radii_px, side):
    frames, truth = painted(radii_px, side)
    found = measure(frames)
    assert error_pct(found, truth) < 2 and not found[truth == 0].any()


@pytest.mark.parametrize("radii_px", [(0, 25, 60, 30, 0), (40, 60, 45, 0)], ids=["starts dry", "starts wet"])
def test_a_large_frame_is_sampled_and_gives_the_same_areas(radii_px):
    frames, _ = painted(radii_px)
    random = np.random.default_rng(0)
    large = [cv2.resize(frame, (2816, 2560)) for frame in frames]
    large = [cv2.add(frame, random.integers(0, 8, frame.shape, np.uint8)) for frame in large]
    assert error_pct(measure(large) / (11 * 10), measure(frames)) < 1


@pytest.mark.parametrize("is_front", [False, True])
def test_simulated_clips(is_front):
    films = [
        list(zip(*LeafClip(seed, (192, 256), is_front=is_front).frames(10), strict=True)) for seed in range(4)
    ]
    assert np.median([error_pct(measure(list(frames)), np.array(truth)) for frames, truth in films]) < 1.5


@pytest.mark.parametrize("looks_ahead", [False, True])
@pytest.mark.parametrize("kind", SHADOWS)
def test_a_hard_shadow_that_comes_and_goes_is_never_wet(kind, looks_ahead):
    for seed in range(2):
        assert not np.nansum(measure(PaintedLeaf(seed, (192, 256)).shadow(kind, 14), looks_ahead))


def matt_film(radii_px):
    """It only dims the leaf, as a shadow does."""
    dry = painted([0])[0][0]
    wet = [np.hypot(*(np.indices(dry.shape[:2]) - 128)) < radius for radius in radii_px]
    return [np.uint8(np.where(each[..., None], 0.7 * dry, dry)) for each in wet], np.sum(wet, axis=(1, 2))


def test_a_matt_film_is_known_by_its_spreading():
    frames, truth = matt_film((0, 15, 20, 26, 35, 45, 55, 55, 55, 40, 20, 0))
    assert measure(frames) == pytest.approx(truth, abs=0.02 * truth.max())
    assert measure(frames, looks_ahead=False)[3:] == pytest.approx(truth[3:], abs=0.02 * truth.max())


def test_a_matt_film_that_is_known_only_once_it_dries_is_not_valid():
    frames, _ = matt_film((0, 50, 50, 50, 50, 45, 40, 30, 0))
    assert push(frames, um_per_px=10).messages[-1].fields["reasons"] == ["shadow_or_liquid"]


def test_a_shadow_that_falls_across_a_drop_adds_nothing_to_it():
    frames, truth = painted((0, 30, 40, 40, 40))
    frames[3][:, 140:] = frames[3][:, 140:] * 0.6
    assert measure(frames)[2:] == pytest.approx(truth[2:], rel=0.1)


@pytest.mark.parametrize(
    ("first", "is_paler", "looks_ahead", "max_error_pct"),
    [(0, False, True, 1), (0.4, False, True, 1.5), (0.4, False, False, 2), (0, True, True, 3)],
    ids=["starts dry", "starts wet", "starts wet, live", "paler than the leaf"],
)
def test_films_from_another_renderer(first, is_paler, looks_ahead, max_error_pct):
    films = [PaintedLeaf(seed).film((first, 0.5, 0.8, 1, 0.6), is_paler) for seed in range(4)]
    assert (
        np.mean([error_pct(measure(frames, looks_ahead), truth) for frames, truth in films]) < max_error_pct
    )


def test_a_clear_bead_is_measured_without_its_shadow():
    clips = [list(zip(*BeadClip(seed, (192, 256)).frames(8), strict=True)) for seed in range(3)]
    assert np.median([error_pct(measure(list(frames)), np.array(truth)) for frames, truth in clips]) < 2


def test_a_soft_blemish_does_not_make_a_wet_start():
    frames, truth = painted((0, 0, 20, 30, 0))
    y, x = np.indices(frames[0].shape[:2])
    for number, frame in enumerate(frames):
        blemish = np.exp(-((np.hypot(x - 85 - 0.6 * number, y - 200 + 0.4 * number) / 24) ** 3))
        frame[:] = frame * (1 + blemish[..., None] * (0.3, -0.5, 0.5))
    for looks_ahead in (False, True):
        assert measure(frames, looks_ahead) == pytest.approx(truth, rel=0.05)


def test_live_the_leaf_may_drift_before_the_drop_lands():
    frames, truth = painted((0,) * 19 + (30, 50))
    assert measure(frames, looks_ahead=False)[-2:] == pytest.approx(truth[-2:], rel=0.03)


def test_a_drop_at_rest_is_found_without_ever_seeing_the_dry_leaf():
    frames, truth = painted([45] * 3)
    frames = [frame[50:] for frame in frames]
    assert push(frames).columns["area_px"] == pytest.approx(truth, rel=0.05)


def test_grey_and_deep_frames_give_the_same_area():
    frames, truth = painted((0, 50))
    grey = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    for each in (grey, [frame.astype(np.uint16) * 16 for frame in grey]):
        assert measure(each) == pytest.approx(truth, rel=0.03)


def twins(frames, light):
    """The same clip from an 8-bit and a 12-bit camera, with each frame's share of full light."""
    random = np.random.default_rng(1)
    levels = [
        share * frame + random.normal(0, 0.3, frame.shape) for frame, share in zip(frames, light, strict=True)
    ]
    return (
        [each.round().clip(0, 255).astype(np.uint8) for each in levels],
        [(16 * each).round().clip(0, 4095).astype(np.uint16) for each in levels],
    )


@pytest.mark.parametrize("dim", [0.01, 0.1, 0.3])
@pytest.mark.parametrize("looks_ahead", [False, True])
def test_a_12_bit_clip_that_starts_dark_reads_as_its_8_bit_twin(dim, looks_ahead):
    frames, truth = painted((0, 30, 50))
    # The light comes on at the fourth frame, and the drop lands once a new reference could be taken.
    clips = twins([frames[0]] * 18 + frames, [dim] * 3 + [1] * 18)
    shallow, deep = (measure(clip, looks_ahead)[3:] for clip in clips)
    assert deep == pytest.approx(shallow, rel=0.01, abs=10, nan_ok=True)
    assert deep[-2:] == pytest.approx(truth[-2:], rel=0.1)


@pytest.mark.parametrize("looks_ahead", [False, True])
@pytest.mark.parametrize(
    ("light", "bright"), [(0.12, np.s_[126:130, 112:116]), (0.2, np.s_[:, :20])], ids=["a glint", "a lamp"]
)
def test_something_bright_in_mid_clip_leaves_the_reference_intact(light, bright, looks_ahead):
    frames, truth = painted((0, 30, 50, 50, 0, 0))
    clip = twins(frames, [light] * 6)[1]
    for frame in clip[2:4]:
        frame[bright] = 4095
    assert measure(clip, looks_ahead)[1:] == pytest.approx(truth[1:], rel=0.03)


def test_a_covered_lens_gives_no_area_and_the_reference_outlasts_it():
    frames, truth = painted((0, 50, 50))
    found = push([*frames[:2], *[np.full_like(frames[0], 3)] * 20, frames[2]])
    area_px = found.columns["area_px"]
    assert np.isnan(area_px[2:16]).all() and area_px[-1] == pytest.approx(truth[-1], rel=0.03)
    assert not found.details["view_changed"][-1]


def test_a_region_keeps_the_frames_coordinates_and_a_lens_is_corrected_for(tmp_path):
    frames, truth = painted((0, 40))
    lens = Lens(centre_px=(0, 0), radius_px=400, k=[0.2])
    update_calibration(tmp_path / "c.json", 256, 256, scale=PixelScale(um_per_px=100), lens=lens)
    found = push(frames, roi=(60, 70, 150, 130), calibration=tmp_path / "c.json")
    share = 2 * 128**2 / 400**2
    stretch = (1 + 0.2 * share) * (1 + 0.6 * share)
    assert found.columns["area_mm2"][1] == pytest.approx(truth[1] * stretch / 100, rel=0.03)
    outline = max(outlines(found.details["patches"][1]), key=len)
    assert np.hypot(*(outline - 128).T) == pytest.approx(40, abs=2.5)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": MODELS["droplets"].path}, "not a wetting model"),
        ({"roi": (200, 0, 100, 100)}, "reaches outside"),
    ],
)
def test_refusals(settings, words):
    with pytest.raises(InputError, match=words):
        push(painted([0])[0], **settings)


# Model-labelled: the rows between the front and the holder or the picture's foot, by share of the clip.
WET_ROWS = {
    "anode": {0.6: 98, 0.98: 131},
    "cathode": {0.15: 53, 0.35: 94, 0.6: 126},
    "separator": {0.15: 12, 0.35: 26, 0.6: 38, 0.98: 52},
}


@pytest.mark.parametrize("name", WET_ROWS)
def test_the_curve_follows_a_real_front(name, real_data):
    with closing(open_recording(real_data / "wetting-front" / f"{name}.mp4")) as recording:
        kept = {round(step * recording.frame_count / 20) for step in range(20)}
        kept |= {int(share * recording.frame_count) for share in WET_ROWS[name]}
        # Below the cathode is the dish, which fills with liquid too.
        foot = 170 if name == "cathode" else None
        frames = {number: frame[:foot] for number, frame in enumerate(recording.frames()) if number in kept}
        rows = dict(zip(frames, measure(list(frames.values())) / recording.footage.width, strict=True))
        assert rows[0] < 3
        # The cathode's meniscus is a bright band of about 16 rows, which reads as dry.
        slack = 18 if name == "cathode" else 3
        for share, expected in WET_ROWS[name].items():
            assert rows[int(share * recording.frame_count)] == pytest.approx(expected, rel=0.12, abs=slack)


def test_live_a_blemish_stops_counting_once_a_real_drop_lands():
    frames, truth = painted((0, 0, 30, 40))
    for number, frame in enumerate(frames):
        y, x = np.indices(frame.shape[:2])
        frame[np.hypot(x - 85 - 0.6 * number, y - 200 + 0.4 * number) < 22] //= 2
    found = push(frames)
    assert found.columns["area_px"][2:] == pytest.approx(truth[2:], rel=0.04)
    told = found.messages[-1].fields
    assert (told["drop"], told["starts_wet"], told["wet_from_s"]) == (1, False, pytest.approx(0.15))
