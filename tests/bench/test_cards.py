import cv2
import numpy as np
import pytest
from edge.bench import cards
from edge.bench.options import Options

from edge.tasks.cards.outline import Outline


def test_the_quick_form_gives_its_figures(tmp_path, two_second_clock):
    pytest.importorskip("skimage")
    figures = cards.run(Options(tmp_path, quick=True, peers=True))
    assert (
        figures["finding_in_photos"]["found_pct"] >= 50 and figures["finding_on_sheets"]["found_pct"] == 100
    )
    assert figures["finding_on_sheets"]["cards"] == 6
    assert figures["finding_on_sheets"]["worst_corner_error_px"] < 3
    assert figures["seconds"]["one_card"]["CardReader.read_file"] == 2


def test_corner_errors_and_wrong_outlines_are_counted():
    corners = np.array([[0, 0], [300, 0], [300, 100], [0, 100]], float)
    found = [Outline(np.add(corners, [(3, 0), (0, 1), (0, 0), (0, 0)])), Outline(corners + 220)]
    assert cards._finding(lambda _: found, iter([(None, [corners, corners + 200])])) == {
        "cards": 2,
        "found_pct": 50,
        "wrong_outlines": 1,
        "mean_corner_error_px": 1,
        "worst_corner_error_px": 3,
    }


def test_the_scikit_image_peer_splits_touching_stains(tmp_path):
    pytest.importorskip("skimage")
    card = np.full((60, 120), 230, np.uint8)
    for x in (20, 38, 90):
        cv2.circle(card, (x, 30), 10, 40, cv2.FILLED)
    cv2.imwrite(str(tmp_path / "a.png"), card)
    assert cards._scikit_image(tmp_path / "a.png") == pytest.approx((100 * np.mean(card == 40), 3))
