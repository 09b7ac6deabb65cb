import json
import subprocess
import sys
from pathlib import Path


def edge_bench(*arguments):
    command = [Path(sys.executable).with_name("edge-bench"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def test_the_suites_write_their_figures(tmp_path):
    suites = ["throughput", "accuracy", "ablation", "spectra"]
    done = edge_bench(*suites, "--quick", "--peers", "--json", tmp_path / "figures.json")
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert figures["throughput"]["edge_times_faster"]["OpenCV recipe"] > 0
    assert figures["accuracy"]["all"]["recall"] > 0.98 and figures["accuracy"]["rows_from_noise_alone"] == 0
    crowded = figures["ablation"]["300 drops"]
    assert crowded["network"]["recall"] > crowded["summed light"]["recall"]
    assert figures["spectra"]["interval"]["runs"] == 2
    assert "median_size_error_pct" in done.stdout


def test_every_task_is_timed_through_the_daemon(tmp_path):
    done = edge_bench("scaling", "--quick", "--json", tmp_path / "figures.json")
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "figures.json").read_text())["scaling"]
    played = {name.split(",")[0]: each["edge run"] for name, each in list(figures.items())[1:]}
    assert list(played) == ["droplets", "plants", "wetting", "cards"]
    assert all(each["processed_pct"] > 0 for each in played.values())


def test_an_unknown_suite_is_named():
    refused = edge_bench("sprint")
    assert refused.returncode == 2 and "sprint: no such suite" in refused.stderr
