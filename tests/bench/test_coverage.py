import cv2
import pytest
from edge.bench import coverage
from edge.bench.options import Options

from edge.sources.rendered_cards import render_card


def test_the_quick_form_gives_every_figure(tmp_path, two_second_clock):
    figures = coverage.run(Options(tmp_path, quick=True))
    errors, blanks = figures["coverage_error_points"], figures["blanks_in_field_light"]
    assert errors["edge, photos"]["mean"] < errors["Otsu, photos"]["mean"]
    assert blanks["valid"] == 1 and blanks["worst_valid_pct"] < 0.5
    assert figures["98_pct_covered_reads"]["edge"]["least"] > 95
    assert abs(figures["diameter_bias_px"]["edge, 12 to 30 px"]) < 0.5
    assert figures["segment_s"] == {"one card": 2}


def test_errors_are_summarised_with_and_without_their_sign():
    assert coverage._sizes([1, -4, 0, -1]) == {"cards": 4, "mean": 1.5, "bias": -1, "worst": 4}


def test_a_segmenter_that_adds_a_pixel_all_round_has_a_bias_of_two():
    share = render_card(coverage.FIRST_SEED + 2000, 0.04).share
    grown = cv2.dilate(share, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    bias_px = coverage._diameter_bias({"true": lambda _: share, "grown": lambda _: grown}, 1)
    assert bias_px["true, 12 to 30 px"] == pytest.approx(0, abs=0.1)
    assert bias_px["grown, 12 to 30 px"] == pytest.approx(2, abs=0.3)
