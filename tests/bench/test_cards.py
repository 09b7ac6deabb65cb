import pytest
from edge.bench import cards
from edge.bench.options import Options


def test_the_quick_form_gives_its_figures(tmp_path):
    pytest.importorskip("skimage")
    figures = cards.run(Options(tmp_path, quick=True, peers=True))
    assert figures["finding_in_photos"]["found_pct"] == figures["finding_on_sheets"]["found_pct"] == 100
    assert len(figures["seconds"]["one_card"]) == 4
