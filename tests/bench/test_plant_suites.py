from edge.bench import plants, targets
from edge.bench.options import Options


def test_a_quick_pass_with_the_right_boxes(tmp_path):
    figures = targets.run(Options(tmp_path, quick=True))["drawn field"]["right boxes"]
    for mode in ("spot", "avoid"):
        assert figures[mode]["targets_covered_pct"] == figures[mode]["edges_within_2_cm_pct"] == 100
    assert figures["spot"]["plant_area_sprayed_pct"] > 99.9
    assert figures["avoid"]["plant_area_sprayed_pct"] == 0


def test_a_quick_pass_over_real_tiles_with_the_shipped_detector(tmp_path, real_data):
    figures = targets.run(Options(tmp_path, quick=True, data=real_data))["real tiles"]["shipped detector"]
    assert figures["spot"]["plant_area_sprayed_pct"] > 50 > figures["avoid"]["plant_area_sprayed_pct"]
    assert figures["avoid"]["target_area_sprayed_pct"] > 30


def test_quick_timings(tmp_path):
    figures = plants.run(Options(tmp_path, quick=True))
    assert len(figures["fps"]) == 6 and set(figures["stage_ms"]) == {"detect", "motion", "link", "targets"}
