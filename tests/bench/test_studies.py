from edge.bench import studies
from edge.bench.options import Options


def test_each_study_is_measured_regrouped_and_compared(tmp_path):
    figures = studies.run(Options(tmp_path, quick=True))
    assert list(figures) == ["droplets, 2 rows", "cards, 6 rows"]
    groups = [
        len((tmp_path / name / "groups.csv").read_text().splitlines()) - 1
        for name in ("cards1", "cards1-compared")
    ]
    assert groups == [2, 6]
