"""The report as a real browser lays it out."""

import base64
import re
import shutil
from datetime import date, timedelta

import cv2
import numpy as np
import pypdfium2
import pytest

import edge
from edge.reporting.section import Rows
from edge.sources.rendered_cards import render_card
from edge.tasks.droplets.batch.study import DropletStudy
from edge.tasks.droplets.reasons import REASONS

from .test_wetting import SCALE
from .test_wetting import film as film_drop

# What A4 leaves between the report's margins.
A4_PX = 688
INSPECT = """() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const middle = node => {
    const box = node.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const ticks = (chart, axis) => all(`.tick.${axis}`, chart).map(tick => [+tick.textContent, middle(tick)]);
  return {
    text: document.body.innerText,
    headings: all("h2").map(heading => heading.innerText),
    tags: [...new Set(all("*").map(node => node.localName))],
    links: all("[src], [href]:not([href^='#'])")
      .map(node => (node.getAttribute("src") ?? node.getAttribute("href")).slice(0, 11)),
    pictureWidths: all("img").map(picture => picture.naturalWidth),
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    cutTables: all(".table").filter(table => table.scrollWidth > table.clientWidth + 1)
      .map(table => table.querySelector("caption").innerText),
    charts: all(".chart").map(chart => ({
      title: chart.querySelector("b").innerText,
      guides: all(".guide", chart).length,
      x: ticks(chart, "x"),
      y: ticks(chart, "y"),
      curves: all("g:not(.guide) polyline", chart).map(line => [...line.points]
        .map(point => point.matrixTransform(line.getScreenCTM())).map(point => [point.x, point.y])),
    })),
  };
}"""


@pytest.fixture
def browse(tab, tmp_path):
    def run(analysis, width=1366, media="screen"):
        # Alone in its folder, as it would be when mailed.
        shutil.copy(analysis.out / "report.html", tmp_path)
        tab.set_viewport_size({"width": width, "height": 650})
        tab.emulate_media(media=media)
        tab.goto((tmp_path / "report.html").as_uri())
        return tab.evaluate(INSPECT)

    return run


def bottom(tab, selector):
    box = tab.locator(selector).first.bounding_box()
    return box["y"] + box["height"]


def printed_pages(tab):
    """Of each A4 page: its lines of text, and its count of pictures."""
    tab.emulate_media(media="print")
    images = [pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]
    with pypdfium2.PdfDocument(tab.pdf(format="A4")) as pdf:
        return [
            (page.get_textpage().get_text_bounded().splitlines(), len(list(page.get_objects(images))))
            for page in pdf
        ]


def read_curve(chart, index=0):
    """A curve's points, read off the axes as a person would."""
    left, top = np.array(chart["curves"][index]).T
    x = np.polyfit([place[0] for _, place in chart["x"]], np.log([value for value, _ in chart["x"]]), 1)
    y = np.polyfit([place[1] for _, place in chart["y"]], [value for value, _ in chart["y"]], 1)
    return np.exp(np.polyval(x, left)), np.polyval(y, top)


def test_one_recording(browse, tab, coarse_run):
    page, summary = browse(coarse_run), coarse_run.summary
    flux, spatial = summary["flux"], summary["spatial"]
    assert f"Dv50\t{flux['dv50_um']:.0f} µm\t{spatial['dv50_um']:.0f} µm" in page["text"]
    for words in ("95% interval", "D32", "V150", "thirds", "indicative", "Measurable range", "um_per_px\t22"):
        assert words in page["text"]
    assert ("≥ " in re.search("V100\t(.*?)\t", page["text"])[1]) == flux["v100_lower_bound"]
    assert "Accepted" in page["text"] and "Rejected: too blurred" in page["text"]
    assert 24 < len(page["pictureWidths"]) <= 64 and all(page["pictureWidths"])
    assert set(page["links"]) == {"data:image/"}
    assert re.search(r"Written (\S+)", page["text"])[1] >= str(date.today() - timedelta(1))
    assert "spread" not in tab.inner_text("section:has(h2:text('Settings'))")
    assert REASONS["too_few_drops"] in tab.inner_text(".notice")
    assert tab.inner_text(".headline dd") == f"{flux['dv50_um']:.0f} µm"
    assert bottom(tab, ".notice") < bottom(tab, ".headline") < bottom(tab, "svg") < 650

    charts = {chart["title"]: chart for chart in page["charts"]}
    assert read_curve(charts["Volume by size"])[1].max() == pytest.approx(
        100 * max(flux["volume_fraction"]), abs=0.5
    )
    for kind in ("flux", "spatial"):
        chart = charts[f"Cumulative volume, {kind}"]
        diameter_um, percent = read_curve(chart)
        assert np.interp(50, percent, diameter_um) == pytest.approx(summary[kind]["dv50_um"], rel=0.08)
        assert chart["guides"] == 6
    speeds = read_curve(charts["Speed against size"])[1]
    assert speeds == pytest.approx(summary["speed_by_size"]["speed_m_s"], abs=0.1)


def test_the_spatial_column_is_readable_on_a_phone(browse, coarse_run):
    page = browse(coarse_run, width=360)
    assert page["cutTables"] == [] and page["overflow"] == 0


def test_the_gallery_has_the_largest_drop_and_full_contrast(browse, tab, analyze, coarse, tmp_path):
    np.save(tmp_path / "dim.npy", coarse.frames[:80] // 4)
    run = analyze("droplets", tmp_path / "dim.npy", *coarse.options)
    browse(run)
    largest_um = max(float(row["diameter_um"]) for row in run.rows("droplets.csv"))
    assert float(tab.inner_text(".tile figcaption").split()[0]) == pytest.approx(largest_um, rel=0.03)
    for source in tab.eval_on_selector_all(".tile img", "tiles => tiles.map(tile => tile.src)"):
        assert np.ptp(cv2.imdecode(np.frombuffer(base64.b64decode(source.split(",")[1]), np.uint8), 0)) > 180


def test_no_column_is_cut_off_on_paper(browse, analyze, coarse, tmp_path):
    names = [f"AIXR11002_{bar}.0bar_500mm_2027-06-03_repeat1.npy" for bar in range(5)]
    for name in names:
        np.save(tmp_path / name, coarse.frames[:30])
    labels = ",".join(f"Label{number}" for number in range(9))
    (tmp_path / "runs.csv").write_text(f"file,{labels}\n" + "".join(f"{name},{labels}\n" for name in names))
    run = analyze(
        "droplets", *(tmp_path / name for name in names), *coarse.options, "--sheet", tmp_path / "runs.csv"
    )
    page = browse(run, A4_PX, "print")
    assert page["cutTables"] == [] and page["overflow"] == 0
    assert "5 of 5 results are not valid" in page["text"] and "Recordings, continued" in page["text"]


def test_a_wide_table_is_parted_evenly():
    table = Rows(["name", *"abcdefghij"], [["x" * 8] * 11])
    assert ["".join(part.headings[1:]) for part in table.parts()] == ["abcde", "fghij"]


def test_150_recordings_can_be_mailed(coarse, tmp_path, monkeypatch):
    sections = DropletStudy.sections

    def repeated(study, summary, measured, folder):
        recordings = [summary["recordings"][0] | {"source": f"run {number}.npy"} for number in range(150)]
        return sections(study, summary | {"recordings": recordings}, measured * 150, folder)

    monkeypatch.setattr(DropletStudy, "sections", repeated)
    edge.analyze(coarse.path, tmp_path, um_per_px=22, fps=2000, threads=1)
    report = (tmp_path / "report.html").read_bytes()
    assert len(report) < 5e6 and report.count(b"the largest drops") >= 150


def test_a_fan_on_a_phone_with_markup_in_the_names(browse, analyze, coarse, fine, tmp_path):
    name, nozzle = '<img src=x onerror="alert(1)">{{7}}.npy', "</td><script>alert(1)</script>"
    (tmp_path / name).symlink_to(fine.path)
    run = analyze("droplets", coarse.path, tmp_path / name, *fine.options, "--fan", "--nozzle", nozzle)
    page = browse(run, width=380)
    assert page["headings"][:4] == ["Whole fan", "Side by side", "coarse.npy", name]
    assert nozzle in page["text"]
    assert "script" not in page["tags"] and set(page["links"]) == {"data:image/"}
    assert page["overflow"] == 0
    assert [len(chart["curves"]) for chart in page["charts"] if chart["title"] == "Volume by size, flux"] == [
        2
    ]


def test_the_table_of_cards_fits_the_page_with_a_phones_long_names(browse, analyze, tmp_path):
    photos = [tmp_path / f"WhatsApp Image 2026-06-03 at 10.15.2{number}.jpeg" for number in range(2)]
    for photo in photos:
        cv2.imwrite(str(photo), render_card(1, 0.05, dpi=200).picture)
    page = browse(analyze("cards", *photos, "--dpi", 200), A4_PX, "print")
    assert "All cards" in page["headings"] and page["cutTables"] == []


def test_cards_come_in_swath_order_under_their_map_and_can_be_enlarged(browse, tab, analyze, tmp_path):
    places = {"a.png": 30, "b.png": 10, "c.png": 24, "d.png": 16}
    for seed, name in enumerate(places):
        cv2.imwrite(str(tmp_path / name), render_card(seed, 0.02 + 0.03 * seed, 600, (60, 20)).picture)
    (tmp_path / "x.csv").write_text("file,x (m)\n" + "".join(f"{name},{x}\n" for name, x in places.items()))
    run = analyze(
        "cards", *(tmp_path / name for name in places), "--dpi", 600, "--positions", tmp_path / "x.csv"
    )
    page, in_order = browse(run), sorted(places, key=places.get)
    assert page["headings"][:6] == ["Field trial", "All cards", *in_order]
    assert re.findall(r"(\w\.png)\tyes\t(\d+) m\t", page["text"]) == [
        (name, str(places[name])) for name in in_order
    ]
    pattern = page["charts"][0]
    to_screen = np.polyfit(*zip(*((value, place[0]) for value, place in pattern["x"]), strict=True), 1)
    assert np.array(pattern["curves"][0])[:, 0] == pytest.approx(
        np.polyval(to_screen, [10, 16, 24, 30]), abs=1
    )
    heat_map = tab.locator(".map").bounding_box()
    ends = heat_map["x"], heat_map["x"] + heat_map["width"]
    assert ends == pytest.approx(np.polyval(to_screen, [7, 33]), abs=1)

    overlay, width_px = (
        tab.locator(".picture img").first,
        cv2.imread(str(run.out / "overlays/b.png-1.jpg")).shape[1],
    )
    overlay.click()
    assert overlay.bounding_box()["width"] == width_px > 1300
    overlay.click()
    assert overlay.bounding_box()["width"] < 600
    pages = printed_pages(tab)[1:]
    assert all(count == len(places.keys() & set(lines)) for lines, count in pages)
    assert sum(count for _, count in pages) == 4


def test_wetting_shows_validity_and_the_largest_area_at_the_tables_time(browse, tab, analyze, tmp_path):
    film_drop(tmp_path / "whole.npy", 35, 40)
    film_drop(tmp_path / "wide.npy", 90, 12)
    run = analyze("wetting", tmp_path / "whole.npy", tmp_path / "wide.npy", *SCALE, "--fps", 10)
    page, whole = browse(run), run.summary["runs"][0]
    assert "whole.npy\tyes" in page["text"] and re.search("wide.npy\tno: .*leaves view", page["text"])
    captions = tab.locator("#s1 .picture figcaption").all_inner_texts()
    frame = round(10 * whole["t_max_s"])
    assert len(captions) == 6 and captions[0].endswith(f"at {whole['t_max_s']:g} s, frame {frame}")
    clip = np.load(tmp_path / "whole.npy")[..., ::-1]
    for caption, picture in zip(captions, tab.locator("#s1 img").all(), strict=True):
        shown = cv2.imdecode(np.frombuffer(base64.b64decode(picture.get_attribute("src")[23:]), np.uint8), 1)
        shown = cv2.resize(shown, (160, 128), interpolation=cv2.INTER_AREA).astype(int)
        errors = np.abs(clip - shown).mean(axis=(1, 2, 3))
        assert errors.argmin() == int(caption.split()[-1])


def test_plants(browse, analyze, plant_model, field, tmp_path):
    np.save(tmp_path / "row.npy", field(5)[..., ::-1])
    page = browse(analyze("plants", tmp_path / "row.npy", "--model", plant_model))
    assert '=weed, "<b>" 0.90' in page["text"]
    assert len(page["pictureWidths"]) == 5 and all(page["pictureWidths"])
