import cv2
import numpy as np
import pytest

from edge.sources.rendered_cards import KINDS, field_view, photograph, render_card

SMALL_MM = (30, 15)


@pytest.mark.parametrize("coverage", [0, 0.02, 0.3, 0.8, 0.98])
@pytest.mark.parametrize("kind", KINDS)
def test_a_card_is_covered_as_asked_and_its_stains_are_the_dark_part(kind, coverage):
    card = render_card(3, coverage, card_mm=SMALL_MM, kind=kind)
    assert card.picture.shape == (354, 709, 3) and card.picture.dtype == np.uint8
    assert card.mask.mean() == pytest.approx(coverage, abs=0.015)
    if coverage:
        grey = cv2.cvtColor(card.picture, cv2.COLOR_BGR2GRAY)
        assert grey[card.mask].mean() < 0.9 * grey[~card.mask].mean()
    if kind == "grey":
        assert not np.ptp(card.picture, axis=2).any()


@pytest.mark.parametrize("seed", range(4))
def test_the_listed_stains_are_those_in_the_mask(seed):
    card = render_card(seed, 0.01)
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(card.share)
    at = regions[np.rint(card.stains.y_px).astype(int), np.rint(card.stains.x_px).astype(int)]
    inside = (boxes[at, :2] > 0).all(axis=1) & (boxes[at, :2] + boxes[at, 2:4] < (1795, 614)).all(axis=1)
    alone = inside & (np.bincount(at)[at] == 1)
    assert at.all() and alone.sum() > 3
    drawn = np.bincount(regions.ravel(), card.share.ravel() / 255)[at[alone]]
    assert np.median(drawn / card.stains.area_px[alone]) == pytest.approx(1, abs=0.02)


def test_a_seed_gives_one_card():
    first, again, other = (field_view(render_card(seed, 0.1, card_mm=SMALL_MM), seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_photo_shows_the_card_at_its_corners():
    card = render_card(5, 0.2, card_mm=SMALL_MM)
    photo = photograph(card, 5)
    outer = np.float32([[0, 0], [709, 0], [709, 354], [0, 354]]) - 0.5
    front = cv2.warpPerspective(photo.picture, cv2.getPerspectiveTransform(photo.corners, outer), (709, 354))
    assert np.corrcoef(front[..., 2].ravel(), card.share.ravel())[0, 1] < -0.5
