import csv

import cv2
import numpy as np
import pytest
from edge.bench import coverage, splitting
from edge.bench.card_forms import painted
from edge.bench.card_scenes import fasten, lay
from PIL import ExifTags, Image

from edge.errors import InputError
from edge.settings import TaskSettings
from edge.sources.rendered_cards import render_card
from edge.tasks.cards.evidence import coverage_doubts
from edge.tasks.cards.reader import CardReader
from edge.tasks.cards.scale import scanner_dpi

YELLOW, BLUE = (100, 218, 248), (135, 65, 85)


def dotted(dpi=300, stain_um=1500, columns=15):
    """A 76x26 mm card with five rows of equal stains, and their centres."""
    width, height = round(76 / 25.4 * dpi), round(26 / 25.4 * dpi)
    centres = np.array([(x + 0.5, y + 0.5) for x in range(columns) for y in range(5)])
    centres = np.rint(centres * (width / columns, height / 5))
    inside = np.zeros((height, width), np.uint8)
    inside[centres[:, 1].astype(int), centres[:, 0].astype(int)] = 1
    distance = cv2.distanceTransform(1 - inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    share = np.clip(stain_um / 25400 * dpi / 2 + 0.5 - distance, 0, 1)[..., None]
    return (share * BLUE + (1 - share) * YELLOW).astype(np.uint8), centres


def read(picture, tag_dpi=None, **settings):
    with CardReader(TaskSettings(task="cards", **settings)) as reader:
        (card,) = reader.read(picture, tag_dpi)
    return card


def slanted(picture, zoom=1.0):
    ground = np.full((round(800 * zoom), round(1300 * zoom), 3), (50, 120, 60), np.uint8)
    corners = zoom * np.array([[120, 180], [1150, 90], [1210, 420], [140, 560]], float)
    lay(ground, picture, corners)
    return ground, corners


@pytest.mark.parametrize(
    ("spread", "droplet_um"),
    [
        ("depositscan", 737.8),
        ("accupatt", 502.8),
        ("usda", 612.4),
        ("none", 1500),
        (2.5, 600),
        ("2,5", 600),
        ("2000: 3.5; 1000:2.5", 500),
        ("100:1.7,500:2", 750),
    ],
)
def test_the_figures_of_known_stains(spread, droplet_um):
    figures = read(dotted()[0], dpi=300, spread=spread).figures
    area_cm2 = 7.6 * 2.6
    assert figures.valid and figures.stains == 75 and figures.scale_source == "option"
    assert figures.coverage_pct == pytest.approx(100 * 75 * np.pi / 4 * 0.15**2 / area_cm2, abs=0.4)
    assert figures.stains_per_cm2 == pytest.approx(75 / area_cm2, rel=0.01)
    assert figures.dv50_um == pytest.approx(droplet_um, rel=0.03)
    # Stains of this size would be cut by the edge 8% of the time.
    volume_ul = 1.083 * 75 * np.pi / 6 * (figures.dv50_um / 1000) ** 3
    assert figures.litres_per_ha == pytest.approx(100 * volume_ul / area_cm2, rel=0.04)
    assert figures.ul_per_cm2 == pytest.approx(volume_ul / area_cm2, rel=0.04) and figures.span < 0.05
    assert not any(figures.meets_guide.values())


@pytest.mark.parametrize(
    ("spread", "cause"),
    [
        ("wide", "give depositscan"),
        ("100:1,7", "such as"),
        ("0.5", "from 1 to"),
        ("100:1,110:2", "larger droplet"),
    ],
)
def test_impossible_spread_factors_are_refused(spread, cause):
    with pytest.raises(ValueError, match=cause):
        read(dotted()[0], spread=spread)


def test_a_photo_is_scaled_by_the_card_and_its_stains_are_placed_in_the_picture():
    picture, centres = dotted(400)
    photo, corners = slanted(picture)
    card = read(photo, tag_dpi=600, card_mm=(26, 76))
    assert card.figures.valid and card.figures.scale_source == "card_mm"
    assert card.stains["stain_um"] == pytest.approx(np.full(75, 1500), rel=0.05)
    outer = np.float32([[0, 0], [1197, 0], [1197, 409], [0, 409]]) - 0.5
    placed = cv2.perspectiveTransform(centres[None], cv2.getPerspectiveTransform(outer, np.float32(corners)))[
        0
    ]
    found = np.stack([card.stains["x_px"], card.stains["y_px"]], axis=1)
    assert np.linalg.norm(found[:, None] - placed, axis=2).min(axis=0).max() < 1


def test_why_sizes_are_not_valid():
    picture = dotted()[0]
    small_photo = slanted(picture, 0.6)[0]
    assert read(small_photo, card_mm=(76, 26)).figures.reasons == ["low_resolution"]
    assert read(picture, dpi=200).figures.reasons == ["low_resolution"]
    assert read(picture[:, :450], card_mm=(76, 26)).figures.reasons == ["no_scale", "wrong_shape"]
    heavy = read(dotted(stain_um=3500)[0], dpi=300)
    assert heavy.figures.reasons == ["high_coverage"] and heavy.figures.meets_guide is None
    assert len(heavy.stains["x_px"]) == 75
    unscaled = read(small_photo, tag_dpi=300)
    assert unscaled.figures.reasons == ["no_scale"] and unscaled.figures.coverage_pct > 6
    assert unscaled.figures.litres_per_ha is None and np.isnan(unscaled.stains["stain_um"]).all()


def test_a_blank_card_is_a_valid_zero():
    figures = read(render_card(3, 0, 300).picture, dpi=300).figures
    assert (figures.coverage_pct, figures.litres_per_ha, figures.dv50_um, figures.valid) == (0, 0, None, True)


def test_a_stain_on_the_edge_counts_for_coverage_and_not_for_size():
    plain = dotted()[0]
    before = read(plain, dpi=300).figures
    after = read(cv2.circle(plain.copy(), (450, -10), 28, BLUE, cv2.FILLED, cv2.LINE_AA), dpi=300).figures
    assert after.stains == 76 and after.coverage_pct > before.coverage_pct + 0.15
    assert after.dv90_um == pytest.approx(before.dv90_um, rel=0.01)


@pytest.mark.parametrize("holder", [(25, 25, 25), (235, 235, 235), (40, 40, 200), BLUE])
def test_a_staple_and_a_holder_are_neither_stain_nor_card(holder):
    picture = dotted()[0]
    fastened, hidden = fasten(picture, 1, holder)
    card = read(fastened, dpi=300)
    assert card.hidden[hidden].mean() > 0.95 * 255 and card.hidden_pct < 100 * hidden.mean() + 3
    stained = picture[..., 2] < 166
    assert card.figures.coverage_pct == pytest.approx(100 * stained[card.hidden == 0].mean(), abs=0.4)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_hidden_on_a_clean_scan(seed):
    card = read(render_card(seed, 0.15, 300, kind=("yellow", "grey")[seed % 2]).picture, dpi=300)
    assert card.hidden is None and card.figures.valid and card.figures.coverage_valid


def test_ragged_and_glinting_stains_are_counted_once_each():
    rng = np.random.default_rng(0)
    mask, glints = np.zeros((2, 400, 900), np.uint8)
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    for x, y in np.mgrid[40:900:58, 40:400:62].reshape(2, -1).T:
        rim = rng.uniform(8, 20) * rng.uniform(0.82, 1.18, 14) * np.array([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(mask, [np.int32(rim.T + np.array([x, y]))], 1)
        cv2.circle(glints, (x - 2, y - 2), 2, 1, cv2.FILLED)
    picture = painted(mask)
    picture[glints > 0] = 245
    assert read(picture).figures.stains == pytest.approx(90, rel=0.1)


def test_why_coverage_is_not_valid():
    card = render_card(1, 0.15, 300, (40, 26))
    assert coverage_doubts(card.picture, card.share, None) == []
    half_missed, undecided, hidden = card.share.copy(), card.share.copy(), np.zeros_like(card.share)
    half_missed[:, 200:], undecided[:, 400:], hidden[:, 200:] = 0, 100, 255
    assert coverage_doubts(card.picture, half_missed, None) == ["poor_fit"]
    assert "unclear_stains" in coverage_doubts(card.picture, undecided, None)
    assert coverage_doubts(card.picture, half_missed, hidden) == ["mostly_hidden"]


def test_round_spots_count_unless_the_card_has_shadows_of_their_colour():
    spots, band = np.zeros((2, 300, 900), np.uint8)
    for x in (100, 250):
        cv2.circle(spots, (x, 150), 30, 255, cv2.FILLED)
    band[:, 600:] = 255
    for is_dark, doubts in ((spots, []), (spots | band, ["poor_fit"])):
        picture = np.dstack([220 - is_dark // 2] * 3)
        assert coverage_doubts(picture, spots, None) == doubts


def test_a_card_too_blurred_to_read_has_no_valid_coverage():
    figures = read(cv2.GaussianBlur(render_card(1, 0.3, 150).picture, (0, 0), 3), dpi=600).figures
    assert not figures.coverage_valid and not figures.valid and figures.meets_guide is None


def test_coloured_noise_gives_no_valid_coverage():
    with CardReader() as reader:
        cards = list(reader.read(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)))
    assert not any(card.figures.coverage_valid for card in cards)


def test_grey_deep_and_cropped_frames():
    picture = dotted()[0]
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    for frame in (grey, grey.astype(np.uint16) * 16, picture.astype(np.uint16) * 257):
        assert read(frame).figures.stains == 75
    card = read(picture, roi=(300, 0, 300, 307))
    assert card.figures.stains == 25 and card.stains["x_px"].min() > 300
    with pytest.raises(InputError, match="--roi 800,0,300,307 reaches outside"):
        read(picture, roi=(800, 0, 300, 307))
    with pytest.raises(InputError, match="--dpi and --um-per-px"):
        read(picture, dpi=300, um_per_px=80)


@pytest.mark.parametrize(
    ("suffix", "dpi", "tags", "believed"),
    [
        *((suffix, 300, {}, 300) for suffix in ("png", "jpg", "tif", "bmp")),
        ("png", 72, {}, None),
        ("jpg", 96, {}, None),
        ("jpg", 300, {"Make": "NIKON"}, None),
        ("jpg", 600, {"ExposureTime": 0.01}, None),
        ("jpg", 600, {"Make": "EPSON"}, 600),
    ],
)
def test_only_a_scanner_s_tag_is_believed(tmp_path, suffix, dpi, tags, believed):
    exif = Image.Exif()
    exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", (32, 32)).save(
        tmp_path / f"a.{suffix}", dpi=(dpi, dpi), **({"exif": exif} if tags else {})
    )
    assert scanner_dpi(tmp_path / f"a.{suffix}") == (believed and (believed, believed))


def test_exif_rotation_and_the_card_s_size_against_a_tag(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(dotted()[0][..., ::-1]).save(tmp_path / "a.jpg", quality=95, dpi=(240, 240), exif=exif)
    with CardReader(TaskSettings(task="cards", card_mm=(76, 26))) as reader:
        (card,) = reader.read_file(tmp_path / "a.jpg")
    assert card.outline.size_px == (307, 898) and card.figures.dpi == pytest.approx(300, abs=1)
    assert card.figures.reasons == ["scale_conflict"]


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp"])
@pytest.mark.parametrize("dpi", [(600, 300), (300, 600), (600, 200)])
def test_a_scan_with_oblong_pixels_gives_true_sizes(tmp_path, suffix, dpi):
    picture = dotted(600)[0]
    squeezed = cv2.resize(picture, None, fx=dpi[0] / 600, fy=dpi[1] / 600, interpolation=cv2.INTER_AREA)
    Image.fromarray(squeezed[..., ::-1]).save(tmp_path / f"a.{suffix}", dpi=dpi)
    with CardReader() as reader:
        figures = reader.read_file(tmp_path / f"a.{suffix}")[0].figures
    assert figures.dv50_um == pytest.approx(read(picture, dpi=600).figures.dv50_um, rel=0.02)
    assert (figures.dpi, figures.reasons) == (min(dpi), ["low_resolution"] * (min(dpi) < 300))


def test_real_scans_agree_with_accupatt_and_streaks_stay_whole(real_data):
    folder = real_data / "cards-swath"
    with CardReader(TaskSettings(task="cards", dpi=600)) as reader:
        for row in csv.DictReader((folder / "accupatt1_results.csv").read_text().splitlines()):
            (card,) = reader.read_file(folder / row["file"])
            assert card.figures.coverage_pct == pytest.approx(float(row["coverage_pct"]), abs=0.5)
            assert card.hidden is None
    # A watershed cuts R-32 into 206 pieces.
    assert row["file"] == "R-32.png" and card.figures.stains < 100
    assert (card.ellipses.major_px > 60).sum() >= 10 and (card.ellipses.major_px > 30).sum() >= 30


@pytest.mark.parametrize("name", ["soft-x1.png", "dye.png"])
def test_a_real_card_reads_the_same_at_any_size_soft_shaded_or_grey(real_data, name):
    with CardReader() as reader:
        changes = coverage.read_in_forms(reader, real_data / "cards-hard" / name)
    assert changes.pop("coverage_pct") > 3 and changes == pytest.approx(dict.fromkeys(changes, 0), abs=1.1)


def test_a_real_close_up_has_about_600_stains(real_data):
    with CardReader() as reader:
        (card,) = reader.read_file(real_data / "cards-assorted/macro.jpg")
    assert card.figures.stains == pytest.approx(600, rel=0.1) and card.hidden is None


def test_real_touching_particles_are_parted_when_painted_as_stains(real_data, tmp_path):
    maps = splitting.read_maps(real_data / "touching-particles")
    assert splitting.score_centres(splitting.centres_by_command(maps, tmp_path), maps) > 0.985
