from edge.bench import labels
from edge.bench.options import Options


def test_droplet_labels_are_mostly_right(tmp_path):
    for figures in labels.run(Options(tmp_path, quick=True)).values():
        assert figures["precision"] > 0.95 and figures["recall"] > 0.85
