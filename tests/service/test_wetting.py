import json
import signal
import time

import numpy as np
import pytest

from edge.sources.leaves.clip import LeafClip


def test_a_drop_is_followed_on_the_wire_in_metrics_in_watch_and_on_the_page(start, run_edge, tmp_path):
    pictures, truth = zip(*LeafClip(3, (128, 160), 35).frames(20, end=0.55), strict=True)
    # It stays wet until the daemon is stopped, however slow the machine.
    np.save(tmp_path / "drop.npy", np.stack([*pictures, *pictures[-1:] * 600])[..., ::-1])
    daemon = start("--task", "wetting", "--source", tmp_path / "drop.npy", "--fps", 5, "--um-per-px", 100)
    told = daemon.until("wetting", lambda fields: fields["frame"] >= 20)
    assert (told["state"], told["drop"], told["ends_wet"], told["origin"]) == ("wet", 1, True, "replay")
    expected = pytest.approx(truth[-1] / 100, rel=0.03)
    assert told["area_mm2"] == expected and told["max_area_mm2"] == expected
    assert daemon.metric("edge_wet_area_mm2") == [expected]
    line = run_edge("watch", daemon.endpoint, "--topic", "wetting", "--count", 1).stdout
    assert "wet, " in line and "mm²" in line and "wet for ≥" in line
    while not (shown := json.loads(daemon.get("/live.json")[1])["pipelines"][0])["picture"]:
        time.sleep(0.1)
    assert float(shown["panel"]["figures"]["Wet mm²"]) == expected
    assert len(shown["picture"]["polygons"][0]) > 8
    daemon.finish(signal.SIGTERM)
    frames = daemon.check_accounts()
    assert [frame for message in daemon.of("detections") for frame in message["frame"]] == frames
    assert daemon.of("wetting")[-1]["frame"] == frames[-1]
