from edge.bench import wetting, wetting_memory
from edge.bench.options import Options


def test_the_wetting_suites_run(tmp_path):
    options = Options(tmp_path, quick=True, peers=True)
    figures = wetting.run(options)
    wet = figures["mean_area_error_pct_of_peak"]["start wet"]
    assert wet["edge"] < wet["differencing, best setting"] and len(figures["fps_1024x1024"]) == 3
    assert list(wetting_memory.run(options)["peak_memory_mb"]) == ["18 frames", "180 frames"]
