"""The report as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from edge.sources.rendered_cards import render_card

# The report runs no scripts, so a page around it does the looking.
INSPECTOR = """<!doctype html><pre></pre>
<iframe src="report.html" width="WIDTH" height="900"></iframe>
<script>
onload = () => {
  const page = frames[0].document, all = (selector, root = page) => [...root.querySelectorAll(selector)];
  const middle = node => {
    const box = node.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const ticks = (chart, axis) => all(`.tick.${axis}`, chart).map(tick => [+tick.textContent, middle(tick)]);
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    headings: all("h2").map(heading => heading.innerText),
    tags: [...new Set(all("*").map(node => node.localName))],
    links: all("[src], [href]:not([href^='#'])").map(node => (node.src || node.href).slice(0, 11)),
    pictureWidths: all("img").map(picture => picture.naturalWidth),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scrollingTables: all(".table").filter(table => table.scrollWidth > table.clientWidth).length,
    charts: all(".chart").map(chart => ({
      title: chart.querySelector("b").innerText,
      guides: all(".guide", chart).length,
      x: ticks(chart, "x"),
      y: ticks(chart, "y"),
      curves: all("g:not(.guide) polyline", chart).map(line => [...line.points]
        .map(point => point.matrixTransform(line.getScreenCTM())).map(point => [point.x, point.y])),
    })),
  });
};
</script>"""


@pytest.fixture
def browse(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not on the PATH")

    def run(analysis, width=1200):
        # Alone in its folder, as it would be when mailed.
        shutil.copy(analysis.out / "report.html", tmp_path)
        (tmp_path / "inspect.html").write_text(INSPECTOR.replace("WIDTH", str(width)))
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
        flags += " disable-component-update allow-file-access-from-files dump-dom"
        flags += " no-sandbox" * (os.geteuid() == 0)
        command = [
            browser,
            *(f"--{flag}" for flag in flags.split()),
            f"--user-data-dir={tmp_path / 'profile'}",
        ]
        page = subprocess.check_output(
            [*command, (tmp_path / "inspect.html").as_uri()], encoding="utf-8", timeout=120
        )
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page, re.S)[1]))

    return run


def read_curve(chart, index=0):
    """A curve's points, read off the axes as a person would."""
    left, top = np.array(chart["curves"][index]).T
    x = np.polyfit([place[0] for _, place in chart["x"]], np.log([value for value, _ in chart["x"]]), 1)
    y = np.polyfit([place[1] for _, place in chart["y"]], [value for value, _ in chart["y"]], 1)
    return np.exp(np.polyval(x, left)), np.polyval(y, top)


def test_one_recording(browse, coarse_run):
    page, summary = browse(coarse_run), coarse_run.summary
    flux, spatial = summary["flux"], summary["spatial"]
    assert f"Dv50\t{flux['dv50_um']:.0f} µm\t{spatial['dv50_um']:.0f} µm" in page["text"]
    for words in ("95% interval", "D32", "V150", "thirds", "indicative", "Measurable range", "um_per_px\t22"):
        assert words in page["text"]
    assert ("≥ " in re.search("V100\t(.*?)\t", page["text"])[1]) == flux["v100_lower_bound"]
    assert "Accepted" in page["text"] and "Rejected: too blurred" in page["text"]
    assert 24 < len(page["pictureWidths"]) <= 56 and all(page["pictureWidths"])
    assert set(page["links"]) == {"data:image/"}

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
    page = browse(analyze("cards", *photos, "--dpi", 200), width=900)
    assert "All cards" in page["headings"]
    assert page["scrollingTables"] == 0


def test_plants(browse, analyze, plant_model, field, tmp_path):
    np.save(tmp_path / "row.npy", field(5)[..., ::-1])
    page = browse(analyze("plants", tmp_path / "row.npy", "--model", plant_model))
    assert '=weed, "<b>" 0.90' in page["text"]
    assert len(page["pictureWidths"]) == 5 and all(page["pictureWidths"])
