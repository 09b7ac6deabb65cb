from contextlib import closing

import cv2
import numpy as np
import pytest
from edge.bench.card_forms import HALF, blank_in_poor_light, in_grey, shaded
from edge.bench.card_scenes import lay, scanner_sheet, turned

from edge.core.levels import to_bgr8
from edge.sources.files.decoding import read_picture
from edge.sources.rendered_cards import photograph, render_card
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.outline import frame_corners


def card(seed, coverage, kind="yellow"):
    return render_card(seed, coverage, dpi=200, kind=kind)


def find_cards(picture, card_mm=None):
    with closing(CardFinder()) as finder:
        return finder.find(picture, card_mm)


def assert_found(picture, truths, within_px):
    outlines = find_cards(picture)
    assert len(outlines) == len(truths)
    for outline, corners in zip(outlines, truths, strict=True):
        assert np.abs(outline.corners - corners).max() <= within_px


@pytest.mark.parametrize(
    ("kind", "coverage"), [("yellow", 0), ("yellow", 0.3), ("yellow", 0.95), ("grey", 0.1), ("dye", 0.1)]
)
def test_a_cropped_card_is_the_whole_picture(kind, coverage):
    picture = card(1, coverage, kind).picture
    assert_found(picture, [frame_corners(*picture.shape[1::-1])], 0)


@pytest.mark.parametrize(
    ("kind", "coverage"), [("yellow", 0), ("yellow", 0.15), ("yellow", 0.5), ("yellow", 0.95), ("dye", 0.1)]
)
def test_a_tilted_card_is_found_on_foliage(kind, coverage):
    photo = photograph(card(2, coverage, kind), round(90 * coverage))
    assert_found(photo.picture, [photo.corners], 4)


@pytest.mark.parametrize("seed", range(3))
def test_a_half_covered_card_is_found_half_in_shadow(seed):
    photo = photograph(card(seed, 0.5), seed)
    assert_found(shaded(photo.picture, HALF, 0.45), [photo.corners], 6)


def test_a_card_keeps_its_outline_under_a_leaf():
    photo = photograph(card(3, 0.1), 4)
    cv2.ellipse(photo.picture, (photo.corners[:2].mean(axis=0).tolist(), (90, 260), 20), (45, 120, 55), -1)
    assert_found(photo.picture, [photo.corners], 4)


def test_blank_white_paper_is_a_card_only_in_a_card_s_shape():
    assert len(find_cards(blank_in_poor_light(0))) == 1
    square = blank_in_poor_light(0, (300, 300))
    assert (len(find_cards(square)), len(find_cards(square, (50, 50)))) == (0, 1)


@pytest.mark.parametrize(
    ("kind", "lid"),
    [("yellow", (252,) * 3), ("yellow", (170, 90, 30)), ("grey", (255,) * 3), ("dye", (20,) * 3)],
)
def test_the_cards_of_a_sheet_come_in_reading_order(kind, lid):
    cards = [card(seed, coverage, kind).picture for seed, coverage in enumerate((0.1, 0, 0.4, 0.02, 0.9))]
    assert_found(*scanner_sheet(cards, 2, lid, 3), 1.5)


@pytest.mark.parametrize("lid", [250, 30])
def test_cards_that_lie_close_in_a_scanner_s_corner_stay_apart(lid):
    sheet, truths = np.full((1400, 1500, 3), lid, np.uint8), []
    for index, coverage in enumerate((0.1, 0, 0.3, 0.03, 0.15, 0.6)):
        picture = card(index, coverage).picture
        height, width = picture.shape[:2]
        truths.append(
            frame_corners(width, height) + np.array([index % 2 * (width + 16), index // 2 * (height + 16)])
        )
        lay(sheet, picture, truths[-1])
    assert_found(sheet, truths, 2)


def test_labels_and_the_paper_under_the_cards_are_not_cards():
    desk = np.full((700, 1000, 3), (40, 60, 100), np.uint8)
    desk[60:640, 80:920] = 240
    cv2.putText(desk, "Plot 14, nozzle B", (150, 560), cv2.FONT_HERSHEY_SIMPLEX, 2, (30, 30, 30), 3)
    picture = card(4, 0.1).picture
    corners = turned(picture, (500, 280), 0.2)
    lay(desk, picture, corners)
    assert_found(desk, [corners], 1.5)


def test_a_sliver_of_lid_is_cut_off_a_cropped_card():
    picture = card(5, 0.05).picture
    height, width = picture.shape[:2]
    padded = cv2.copyMakeBorder(picture, 3, 0, 0, 2, cv2.BORDER_CONSTANT, value=(0, 0, 0))
    assert_found(padded, [frame_corners(width, height) + np.array([0, 3])], 1)


def test_pictures_without_a_card():
    rng = np.random.default_rng(0)
    page = np.full((600, 800, 3), 245, np.uint8)
    for row in range(60, 580, 40):
        cv2.putText(page, "Spray record, field seven", (30, row), cv2.FONT_HERSHEY_SIMPLEX, 1, (20,) * 3, 2)
    photo = photograph(card(6, 0.1), 6)
    foliage = cv2.fillConvexPoly(photo.picture, photo.corners.astype(np.int32), (40, 120, 60))
    plain = [
        np.full((300, 400, 3), colour, np.uint8) for colour in (0, 128, 255, (235, 190, 130), (40, 130, 50))
    ]
    noise = rng.integers(0, 256, (300, 400, 3), np.uint8)
    straw = (rng.uniform(0.3, 1, (300, 400, 1)) * (120, 200, 220)).astype(np.uint8)
    pictures = [page, foliage, straw, *plain, noise[..., [0, 0, 0]].copy(), page[:3, :3]]
    assert [find_cards(picture) for picture in pictures] == [[]] * len(pictures)


def test_every_real_card_is_found_in_colour_and_scans_in_grey_too(real_data):
    for path in sorted(set(real_data.glob("cards-*/*")) - set(real_data.glob("cards-*/*.csv"))):
        picture = to_bgr8(read_picture(path))
        assert len(find_cards(picture)) == (6 if path.stem == "six-photos" else 1), path
        if path.suffix in (".png", ".bmp"):
            assert len(find_cards(in_grey(picture))) == 1, path


@pytest.mark.parametrize(
    "folder", ["leaf-masks/original_images", "drops-on-leaves/images", "field-plants/wheat/images"]
)
def test_real_leaves_and_fields_have_no_card(real_data, folder):
    paths = sorted((real_data / folder).iterdir())[:7]
    assert [find_cards(to_bgr8(read_picture(path))) for path in paths] == [[]] * 7
