import numpy as np
from edge.bench.options import Options
from edge.bench.reference_nozzles import read_runs, run


def test_the_spectrum_reproduces_the_commercial_instrument(real_data, tmp_path):
    figures = run(Options(tmp_path, data=real_data))
    assert figures["runs"] >= 6
    assert all(figures[dv]["median_error_pct"] < 2 for dv in ("dv10", "dv50", "dv90"))
    assert figures["dv10"]["median_error_without_probe_volumes_pct"] > 10
    assert len(figures["max_error_pct"]) == 5 and max(figures["max_error_pct"].values()) < 0.5


def test_every_drop_is_read(real_data):
    folder = real_data / "reference-nozzles"
    for each in read_runs(folder):
        report = (folder / f"{each.name}.txt").read_text("latin-1")
        assert f'"In-focus count"\t{len(each.diameter_um)}\n' in report
        assert np.all(each.probe_volume_mm3 > 0)
        assert 0.1 < each.speed_m_s.mean() < 15
