import csv
from contextlib import closing

import cv2
import numpy as np
import onnx
import pytest
from edge.bench.card_forms import BLUE, FORMS, YELLOW, blank_in_poor_light
from edge.bench.coverage import blank_in_field_light

from edge.errors import InputError
from edge.models import MODELS
from edge.settings import TaskSettings
from edge.sources.rendered_cards import KINDS, field_view, render_card
from edge.tasks.cards import segment
from edge.tasks.cards.segment import StainSegmenter


@pytest.fixture(scope="module")
def stained():
    with closing(StainSegmenter(TaskSettings(task="cards", backend="onnxruntime"))) as segmenter:
        yield lambda card: segmenter.segment(card) >= 128


def plain(colour, shape=(320, 480)):
    return (np.random.default_rng(0).normal(colour, 2, (*shape, 3))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_coverage_in_the_field(stained, kind):
    cards = [render_card(seed, 0.1 * seed, card_mm=(30, 20), kind=kind) for seed in range(8)]
    errors = [stained(field_view(card, seed)).mean() - card.mask.mean() for seed, card in enumerate(cards)]
    assert np.abs(errors).mean() < 0.015


@pytest.mark.parametrize("paper", [YELLOW, (240, 240, 240)])
@pytest.mark.parametrize("edge_px", [0.5, 3, 15])
def test_a_blank_card_half_in_shadow_reads_zero(stained, paper, edge_px):
    light = np.ones((320, 480), np.float32)
    cv2.fillConvexPoly(light, np.array([[0, 0], [330, 0], [150, 320], [0, 320]]), 0.5)
    card = plain(paper) * cv2.GaussianBlur(light, (0, 0), edge_px)[..., None]
    assert stained(card.astype(np.uint8)).mean() < 0.0005


@pytest.mark.parametrize("seed", range(8))
def test_a_blank_white_card_in_hard_shadow_or_tinted_light_reads_zero(stained, seed):
    assert stained(blank_in_poor_light(seed)).mean() < 0.005


@pytest.mark.parametrize("seed", [810034, 810039, 810054, 810062, 810065, 810068, 810105])
def test_an_oval_of_dappled_shade_is_not_a_large_stain(stained, seed):
    assert stained(blank_in_field_light(seed)).mean() < 0.005


@pytest.mark.parametrize("tint", [(225, 180, 245), (250, 215, 185), (185, 235, 195)])
def test_a_blank_white_card_in_coloured_light_is_not_dyed(stained, tint):
    assert stained(plain(tint)).mean() < 0.0005


@pytest.mark.parametrize("form", FORMS)
def test_a_card_reads_the_same_in_any_form(stained, form):
    card = render_card(6, 0.15, card_mm=(26, 20))
    assert stained(FORMS[form](card.picture)).mean() == pytest.approx(card.mask.mean(), abs=0.01)


def test_an_enlarged_blot_is_not_taken_for_a_shadow(stained):
    card = render_card(4, 0.15, card_mm=(26, 20))
    assert stained(FORMS["1500 dpi"](card.picture)).mean() == pytest.approx(card.mask.mean(), abs=0.01)


def test_a_faint_dye_is_read_in_grey(stained):
    share = render_card(5, 0.06, card_mm=(26, 20)).share
    card = plain((230,) * 3, share.shape) - np.uint8(35 / 255 * share)[..., None]
    assert stained(card).mean() == pytest.approx((share >= 128).mean(), abs=0.007)


@pytest.mark.parametrize("exposure", [0.5, 1])
def test_a_blue_card_reads_full(stained, exposure):
    assert stained(plain(np.multiply(BLUE, exposure))).mean() > 0.99


def test_haze_is_not_spray(stained):
    haze = np.linspace(0, 0.6, 480)[:, None]
    card = (1 - haze) * plain(YELLOW) + haze * plain((130, 150, 120))
    assert stained(card.astype(np.uint8)).mean() < 0.0005


@pytest.mark.parametrize("diameter_px", [4, 10, 40, 200])
@pytest.mark.parametrize(
    ("paper", "ink"), [(YELLOW, BLUE), ((235,) * 3, (70,) * 3), ((240,) * 3, (170, 70, 220))]
)
def test_the_boundary_is_at_half_contrast(stained, diameter_px, paper, ink):
    pitch_px = 2 * diameter_px + 20.37
    y, x = np.mgrid[:420, :420] % pitch_px - pitch_px / 2
    share = np.clip(diameter_px / 2 + 0.5 - np.hypot(x, y), 0, 1)
    soft = cv2.GaussianBlur(share, (0, 0), 0.7)[..., None]
    card = (1 - soft) * plain(paper, share.shape) + soft * plain(ink, share.shape)
    found_px = diameter_px * np.sqrt(stained(card.astype(np.uint8)).sum() / share.sum())
    assert found_px == pytest.approx(diameter_px, abs=0.35 if diameter_px >= 10 else 0.7)


def test_tiles_leave_no_seams(stained, monkeypatch):
    card = render_card(1, 0.3, card_mm=(37, 23)).picture
    whole = stained(card)
    monkeypatch.setattr(segment, "_CPU_TILE_PX", (256, 384))
    assert (stained(card) != whole).mean() < 0.0005


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (2100, 17)])
def test_any_size_is_read(stained, shape):
    assert stained(plain(YELLOW, shape)).shape == shape


def test_a_model_of_fixed_size_is_fed_tiles_of_that_size(stained, tmp_path):
    model = onnx.load(MODELS["cards"].path)
    for dimension in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dimension.dim_value = 320
    onnx.save(model, tmp_path / "fixed.onnx")
    card = render_card(2, 0.2, card_mm=(30, 10)).picture
    with closing(StainSegmenter(TaskSettings(task="cards", model=tmp_path / "fixed.onnx"))) as segmenter:
        assert ((segmenter.segment(card) >= 128) != stained(card)).mean() < 0.001


def test_another_kind_of_model_is_refused():
    with pytest.raises(InputError, match=r"tone\.onnx: not a stain model"):
        StainSegmenter(TaskSettings(task="cards", model=MODELS["tone"].path))


def test_real_scans_agree_with_accupatt(stained, real_data):
    folder = real_data / "cards-swath"
    rows = list(csv.DictReader((folder / "accupatt1_results.csv").read_text().splitlines()))
    found = [100 * stained(cv2.imread(str(folder / row["file"]))).mean() for row in rows]
    assert len(rows) == 6 and found == pytest.approx([float(row["coverage_pct"]) for row in rows], abs=0.5)
