"""The live page, in a real browser."""

import base64
import json
import shutil
import signal
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np
import pytest
from edge.bench.card_scenes import scanner_sheet
from edge.bench.live import free_port

from edge.client import Control
from edge.core.size_classes import SIZE_CLASSES
from edge.service.worker.focus import focus_score
from edge.sources.rendered_cards import render_card
from edge.tasks.droplets.reasons import REASONS

from ..waiting import wait_for

NAME = "<i>düse</i> & <script>document.title='x'</script>"
PHONE, LAPTOP = {"width": 390, "height": 664}, {"width": 1366, "height": 650}
# The texts of those that are not wholly on the screen, or are covered or cut short.
# It finds the nodes itself, since the page may replace them between two calls.
OUT_OF_SIGHT = """selector => [...document.querySelectorAll(selector)].filter(node => {
  const box = node.getBoundingClientRect(), top = document.elementFromPoint(box.x + 4, box.bottom - 4);
  const isCut = box.top < 0 || box.right > innerWidth || node.scrollWidth > node.clientWidth + 1;
  return isCut || !node.contains(top);
}).map(node => node.textContent)"""


def check_first_screen(tab):
    for size in (PHONE, LAPTOP):
        tab.set_viewport_size(size)
        tab.evaluate("new Promise(requestAnimationFrame)")
        assert tab.evaluate(OUT_OF_SIGHT, "#alerts p, .figures dd, .verdict") == []
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_what_matters_is_on_the_first_screen_and_alarms_stay_in_sight(start, tab, clip, tmp_path):
    config, control = tmp_path / "edge.toml", f"tcp://127.0.0.1:{free_port()}"
    table = f"source = '{clip}'\nfps = 250\nloop = true\num_per_px = 22\nstall_s = 60\n"
    config.write_text(
        f"control = '{control}'\n[pipelines.\"{NAME}\"]\n{table}"
        f"alarms = {{baseline_dv50_um = 100, hold_windows = 1}}\n[pipelines.right]\n{table}nozzle = 1",
        encoding="utf-8",
    )
    daemon, requested = start(config), []
    daemon.until("alarm")
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(f"http://{daemon.http}/")
    tab.wait_for_selector(".view circle")
    assert tab.locator("#summaries h2").all_inner_texts() == [NAME, "right"]
    assert tab.locator("body script, h2 i").count() == 0
    assert tab.title().startswith(f"⚠ {NAME}: dv50 drift") and "100 µm" in tab.inner_text("#alerts")
    dv50_um, size_class, *_ = tab.locator(".figures dd").all_inner_texts()
    assert 200 < int(dv50_um) < 600 and size_class in SIZE_CLASSES
    assert tab.inner_text(".verdict b") == "Valid"

    check_first_screen(tab)
    left, right = (each.bounding_box() for each in tab.locator("#details section").all())
    assert left["y"] == right["y"] and left["width"] + right["width"] > 1300
    trend, sizes = tab.locator("#details section:first-child .charts figure").all()
    assert "Dv50, µm" in trend.text_content() and "Minutes ago" in trend.text_content()
    assert "Diameter, µm" in sizes.text_content() and sizes.locator("rect").count() > 20
    assert all(chart.locator(f"text.{axis}").count() > 1 for chart in (trend, sizes) for axis in "xy")
    read_um = trend.evaluate("""chart => {
      const [low, high] = chart.querySelectorAll("text.y"), y = tick => tick.getAttribute("y") - 4;
      const share = (chart.querySelector("circle:last-child").cy.baseVal.value - y(low)) / (y(high) - y(low));
      return +low.textContent + share * (high.textContent - low.textContent);
    }""")
    assert read_um == pytest.approx(int(dv50_um), rel=0.15)

    with tab.expect_request("**/live.json?no_pictures"):
        tab.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true}), null")
    tab.evaluate("delete document.hidden")

    def with_a_whole_boom(route):
        shown = json.loads(daemon.get("/live.json")[1])["pipelines"][0]
        shown["alerts"] *= 2
        shown["panel"]["figures"]["Class (indicative)"] = "extremely coarse"
        route.fulfill(json={"pipelines": [shown | {"name": f"nozzle {n}"} for n in range(4)]})

    tab.route("**/live.json", with_a_whole_boom)
    tab.wait_for_selector("#alerts p:nth-child(8)")
    check_first_screen(tab)
    tab.unroute_all(behavior="wait")

    with Control(control, timeout_s=30) as controller:
        controller.report(valves=[False, True, True], pressure_bar=2.5)
    tab.wait_for_selector(".facts :text('2.5 bar')")
    assert tab.locator(".nozzles .open").all_inner_texts() == ["1", "2"] * 2
    assert tab.locator(".nozzles .watched").all_inner_texts() == ["1"]

    config.write_text("[pipelines.a]\nsauce = 1")
    daemon.process.send_signal(signal.SIGHUP)
    tab.wait_for_selector("#alerts :text('sauce')")
    tab.set_viewport_size(PHONE)
    daemon.finish(signal.SIGTERM)
    tab.wait_for_selector("#alerts :text('No answer')")
    assert tab.evaluate("scrollTo(0, 1e4), scrollY") > 500 and tab.title().startswith("⚠ No answer")
    assert tab.evaluate(OUT_OF_SIGHT, "#alerts p") == []
    assert all(url.startswith((f"http://{daemon.http}/", "data:")) for url in requested)


def test_a_finished_recording_keeps_its_result_after_the_daemon_has_gone(start, tab, clip):
    daemon = start("--source", clip, "--fps", 50, "--um-per-px", 22, "--duration", 5)
    daemon.until("status")
    tab.goto(f"http://{daemon.http}/")
    daemon.finish()
    tab.wait_for_event("requestfailed")
    tab.wait_for_event("requestfailed")
    last = daemon.of("histogram")[-1]
    assert tab.inner_text(".figures dd") == f"{(last['flux'] or last['spatial'])['dv50_um']:.0f}"
    assert REASONS["too_few_drops"] in tab.inner_text(".verdict")
    assert tab.title() == "Finished – edge" and tab.inner_text(".state") == "finished"
    assert tab.locator("#alerts p:not(.calm), .silent").count() == 0


@pytest.mark.parametrize("closing", [{"valve_open": False}, {"duty": 0}])
def test_a_closed_valve_is_no_fault(start, closing):
    control = f"tcp://127.0.0.1:{free_port()}"
    daemon = start("--fps", 50, "--control", control)
    with Control(control, timeout_s=60) as controller:
        controller.report(**closing)
    daemon.until("histogram", lambda histogram: histogram["reasons"] == ["no_spray"])
    wait_for(lambda: daemon.preview()["panel"]["verdict"] == "Valve closed")


def test_a_failed_pipeline_shows_its_cause(start, tab, clip, tmp_path):
    shutil.copy(clip, tmp_path / "cut.npy")
    daemon = start("--source", tmp_path / "cut.npy", "--fps", 20)
    daemon.until("histogram")
    tab.goto(f"http://{daemon.http}/")
    tab.wait_for_selector(".verdict :text('Give um_per_px or calibration')")
    with (tmp_path / "cut.npy").open("ab") as file:
        file.write(b"more")
    tab.wait_for_selector(".state:text('failed')")
    assert "cut.npy" in tab.inner_text("#alerts") and "failed" in tab.title()


def test_cards_are_shown_with_their_own_picture_and_file_and_nothing_jumps(start, tab, tmp_path):
    cards = [render_card(n, 0.04 * n, 300, (30, 20)).picture for n in (1, 2, 3)]
    daemon = start("--source", tmp_path, "--watch", "--task", "cards", "--dpi", 300)
    places = []
    for name, picture, count in [
        ("a card from the far end of the second row, upper leaves.png", cards[0], 1),
        ("sheet.png", scanner_sheet(cards, 1, (250,) * 3, 0)[0], 3),
        ("b.png", cards[2], 1),
    ]:
        cv2.imwrite(str(tmp_path / name), picture)
        read = [daemon.until("card") for _ in range(count)]
        if not places:
            # Opened only after the card has gone by.
            tab.goto(f"http://{daemon.http}/")
        tab.wait_for_selector(f".result figcaption:text('{name}')")
        assert tab.locator("tr + tr td:nth-child(2)").all_inner_texts() == [
            f"{card['coverage_pct']:.1f}" for card in read
        ]
        assert tab.locator(".result text").all_text_contents() == [str(card["card"]) for card in read]
        shape = tab.evaluate("""() => {
          const {naturalWidth, naturalHeight} = document.querySelector(".result img");
          return naturalWidth / naturalHeight;
        }""")
        assert shape == pytest.approx(picture.shape[1] / picture.shape[0], rel=0.01)
        assert not tab.is_visible(".view")
        places.append([tab.locator(part).bounding_box() for part in (".figures", ".result .picture")])
    assert places[0] == places[1] == places[2]


def test_a_picture_is_made_only_on_request_and_its_marks_are_that_frames(start, clip):
    daemon = start("--source", clip, "--fps", 200, "--loop")
    daemon.until("histogram")
    daemon.get("/live.json?no_pictures")
    daemon.until("histogram")
    assert json.loads(daemon.get("/live.json")[1])["pipelines"][0]["picture"] is None
    picture = daemon.preview()["picture"]
    with pytest.raises(HTTPError, match="501") as refusal:
        build_opener(ProxyHandler({})).open(f"http://{daemon.http}/", b"")
    refusal.value.close()
    daemon.finish(signal.SIGTERM)
    frames = np.load(clip, mmap_mode="r")
    shown = cv2.imdecode(np.frombuffer(base64.b64decode(picture["jpeg"]), np.uint8), cv2.IMREAD_GRAYSCALE)
    errors = [cv2.norm(shown, frames[(picture["frame"] + off) % len(frames)]) for off in (-1, 0, 1)]
    assert np.argmin(errors) == 1
    rows = [row for m in daemon.of("detections") for row in zip(m["frame"], m["x_px"], strict=True)]
    published = [x for frame, x in rows if frame == picture["frame"]]
    assert [drop[0] for drop in picture["circles"]] == pytest.approx(published, abs=0.06)


@pytest.mark.parametrize(("side", "light"), [(256, 200), (1024, 200), (1024, 60)])
def test_the_focus_score_falls_with_blur_whatever_the_light_and_noise_has_none(side, light):
    random = np.random.default_rng(0)
    scene = np.full((side, side), light, np.float32)
    for x, y in random.integers(0, side, (12, 2)).tolist():
        cv2.circle(scene, (x, y), 12, light / 10, -1)

    def score(picture):
        frame = (picture + random.normal(0, 1, picture.shape)).astype(np.uint8)
        return focus_score(frame, cv2.resize(frame, (min(side, 512),) * 2, interpolation=cv2.INTER_AREA))

    scores = [score(cv2.GaussianBlur(scene, (0, 0), blur_px)) for blur_px in (0.3, 1, 2, 4)]
    assert scores == sorted(scores, reverse=True) and scores[0] > 80 and scores[-1] < 35
    assert score(np.full_like(scene, light)) is None
