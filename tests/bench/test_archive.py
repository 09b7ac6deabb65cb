from edge.bench import archive
from edge.bench.options import Options


def test_the_quick_suite(tmp_path):
    figures = archive.run(Options(tmp_path, quick=True))
    assert figures["seconds"].keys() == {"usual", "long", "long, in chunks", "batch"}
    chunks = figures["chunks_against_a_single_pass"]["long"]
    assert 0 < chunks["worst_dv_pct"] < 2 and chunks["droplets"] > 100
    assert figures["resuming"]["frames_kept"] == figures["frames"]["usual"]
