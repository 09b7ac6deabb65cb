import json
import signal
import subprocess

import cv2
import numpy as np
import pytest
from edge.bench.card_scenes import lay, turned
from PIL import Image

from edge.sources.rendered_cards import render_card


def test_a_card_held_still_gives_one_message(start, edge_command, tmp_path):
    card = render_card(5, 0.06, 300, (38, 26))
    scene = np.full((420, 560, 3), (55, 60, 60), np.uint8)
    lay(scene, card.picture, turned(card.picture, (280, 210), 0.1))
    noise = np.random.default_rng(0).normal(0, 2, (4, *scene.shape))
    np.save(tmp_path / "held.npy", (scene + noise).clip(0, 255).astype(np.uint8)[..., ::-1])
    options = ["--task", "cards", "--fps", 10, "--loop", "--dpi", 300]
    daemon = start("--source", tmp_path / "held.npy", *options)

    message = daemon.until("card")
    assert message["valid"] and message["card"] == 1 and message["seq"] == 0
    assert message["coverage_pct"] == pytest.approx(100 * card.mask.mean(), abs=1)
    assert daemon.metric("edge_card_coverage_pct") == [message["coverage_pct"]]
    assert daemon.metric("edge_card_dv50_um") == [message["dv50_um"]]

    def page():
        return json.loads(daemon.get("/live.json")[1])["pipelines"][0]

    daemon.until("status", lambda status: page()["picture"] and status["frames_in"] > message["frame"] + 25)
    live = page()
    assert live["panel"]["figures"]["Coverage %"] == f"{message['coverage_pct']:.1f}"
    assert np.array(live["picture"]["polygons"]) == pytest.approx(np.array([message["corners_px"]]), abs=1)
    assert live["result"]["caption"].endswith(f"held.npy, frame {message['frame']}")
    daemon.finish(signal.SIGTERM)
    daemon.check_accounts()
    assert len(daemon.of("card")) == 1
    assert sum(len(rows["x_px"]) for rows in daemon.of("detections")) == message["stains"]


def test_watch_shows_the_cards_of_a_watched_folder(start, edge_command, tmp_path):
    daemon = start("--source", tmp_path, "--watch", "--task", "cards")
    command = [edge_command, "watch", daemon.endpoint]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            next(line for line in watch.stdout if "running" in line)
            cv2.imwrite(str(tmp_path / "a.png"), np.zeros((100, 100), np.uint8))
            cv2.imwrite(str(tmp_path / "b.png"), render_card(1, 0.1, 150).picture)
            line = next(line for line in watch.stdout if "card 1" in line)
        finally:
            watch.kill()
    assert "% covered  SIZES NOT VALID: no_scale" in line
    status = daemon.until("status", lambda status: status["errors"])
    assert "a.png" in status["notices"][0] and "no card" in status["notices"][0]
    assert daemon.metric("edge_card_valid") == [0] and daemon.metric("edge_card_dv50_um") == []


def test_each_page_of_a_watched_scan_has_the_scan_s_scale(start, tmp_path):
    first, second = (Image.fromarray(render_card(n, 0.05, 300, (30, 20)).picture[..., ::-1]) for n in (1, 2))
    first.save(tmp_path / "scan.pdf", dpi=(300, 300), save_all=True, append_images=[second])
    daemon = start("--source", tmp_path, "--watch", "--task", "cards")
    assert [(card["dpi"], card["valid"]) for card in map(daemon.until, ["card"] * 2)] == [(300, True)] * 2
    daemon.finish(signal.SIGTERM)
