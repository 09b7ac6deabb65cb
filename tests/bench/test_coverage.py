from edge.bench import coverage
from edge.bench.options import Options


def test_the_quick_form_gives_every_figure(tmp_path):
    figures = coverage.run(Options(tmp_path, quick=True))
    errors, extremes = figures["coverage_error_points"], figures["extremes_pct"]
    assert errors["edge, photos"]["mean"] < errors["Otsu, photos"]["mean"]
    assert extremes["edge, blank"]["most"] < 0.5 and extremes["edge, 98% blue"]["least"] > 95
    assert figures["diameter_bias_px"] and figures["segment_s"]["one card"] > 0
