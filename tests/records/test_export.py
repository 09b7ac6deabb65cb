"""`edge log`, on a log that the daemon wrote in version 1 of the format. Never write that log anew."""

import csv
import re
import shutil
import tracemalloc
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import msgpack
import numpy as np
import pytest

from edge.records.export import export_log
from edge.records.format import frame
from edge.records.reader import LogReader

from ..offline.test_report import browse  # noqa: F401

VERSION_1 = Path(__file__).parents[1] / "compatibility/v0_2_0/log"
RECORDS = list(LogReader(VERSION_1))
HISTOGRAM = next(message for topic, message in RECORDS if topic == "histogram" and message["valid"])
ALARM = next(message for topic, message in RECORDS if topic == "alarm")
MAY_4_NS = 1_777_852_800 * 10**9


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def save(folder, records, number=1):
    folder.mkdir(exist_ok=True)
    (folder / f"{number:08}.edgelog").write_bytes(b"".join(frame(msgpack.packb(each)) for each in records))
    return folder


def window(seq, dv50_um=400.0, seconds=1.0, **fields):
    """A histogram `seq` hours into 4 May 2026."""
    own = {"seq": seq, "t_publish_ns": MAY_4_NS + seq * 3600 * 10**9, "period": {"seconds": seconds}}
    return "histogram", HISTOGRAM | own | {"flux": HISTOGRAM["flux"] | {"dv50_um": dv50_um}} | fields


def export(folder, out, bins=False):
    return export_log(folder, out, datetime.min, datetime.max, bins)


def test_a_version_1_log_opens(run_edge, tmp_path):
    result = run_edge("log", VERSION_1, "--out", tmp_path, "--bins")
    assert (result.returncode, result.stderr) == (0, "")
    assert "left (simulated): histograms 13, alarms raised 2" in result.stdout
    windows = rows(tmp_path / "histograms.csv")
    assert [
        (row["valid"], row["reasons"], row["dv50_um"]) for row in windows if row["pipeline"] == "bare"
    ] == [("0", "no_spray", "")] * 2
    flux = [row for row in windows if row["spectrum"] == "flux"]
    assert [row["seq"] for row in flux] == list(map(str, range(13)))
    assert (round(float(flux[1]["dv50_um"])), flux[1]["size_class"]) == (435, "coarse")
    assert int(flux[0]["t_capture_ns"]) == HISTOGRAM["t_capture_ns"]
    by_class, drift = rows(tmp_path / "alarms.csv")
    assert (by_class["size_class"], by_class["allowed_classes"]) == ("coarse", "ultra coarse to ultra coarse")
    assert (drift["alarm"], drift["active"], round(float(drift["value_pct"]))) == ("dv50_drift", "1", -52)
    bins = [row for row in rows(tmp_path / "bins.csv") if (row["seq"], row["spectrum"]) == ("1", "flux")]
    assert sum(float(row["volume_pct"]) for row in bins) == pytest.approx(100, abs=0.03)
    assert sum(int(row["count"]) for row in bins) == pytest.approx(int(flux[1]["droplets"]), rel=0.01)


def test_a_power_cut_and_a_full_disk_are_told_of(fork_edge, tmp_path):
    folder = save(tmp_path / "log", [window(5), window(6), window(10)])
    with (folder / "00000001.edgelog").open("ab") as file:
        file.write(bytes(1000))
    result = fork_edge("log", folder, "--out", tmp_path)
    assert result.returncode == 0 and len(rows(tmp_path / "histograms.csv")) == 6
    for told in (result.stderr, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "1,000 bytes in 00000001.edgelog" in told and "left: 3 of its messages are missing" in told


def test_since_and_until_choose_records(fork_edge, tmp_path):
    folder = save(tmp_path / "log", map(window, range(30)))
    fork_edge("log", folder, "--out", tmp_path, "--since", "2026-05-05T00:00+02:00", "--until", "2026-05-05")
    times = {row["time_utc"] for row in rows(tmp_path / "histograms.csv")}
    assert times == {"2026-05-04 22:00:00.000", "2026-05-04 23:00:00.000"}


@pytest.mark.parametrize(
    ("content", "options", "told"),
    [
        (None, [], "No such file"),
        ({}, [], "no .edgelog files"),
        ({"1.edgelog": b"not a log"}, [], "no whole record"),
        (VERSION_1, ["--since", "yesterday"], "--since yesterday"),
        (VERSION_1, ["--until", "1999-01-01"], "no record lies within"),
    ],
)
def test_bad_input_is_one_line_and_leaves_earlier_results(fork_edge, tmp_path, content, options, told):
    folder, out = tmp_path / "log", tmp_path / "out"
    if content == VERSION_1:
        shutil.copytree(VERSION_1, folder)
    elif content is not None:
        folder.mkdir()
        for name, data in content.items():
            (folder / name).write_bytes(data)
    export_log(VERSION_1, out, datetime.min, datetime.max, bins=False)
    earlier = {path: path.read_bytes() for path in out.iterdir()}
    result = fork_edge("log", folder, "--out", out, *options)
    assert result.returncode == 2 and told in result.stderr and result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in out.iterdir()} == earlier


def test_only_an_earlier_export_is_replaced(fork_edge, tmp_path):
    export_log(VERSION_1, tmp_path, datetime.min, datetime.max, bins=True)
    assert fork_edge("log", VERSION_1, "--out", tmp_path).returncode == 0
    assert not (tmp_path / "bins.csv").exists()
    (tmp_path / "report.html").write_text("an analysis")
    result = fork_edge("log", VERSION_1, "--out", tmp_path)
    assert result.returncode == 2 and "report.html would be lost" in result.stderr
    assert (tmp_path / "report.html").read_text() == "an analysis"


def test_means_rest_on_valid_windows_of_one_origin_by_their_time(tmp_path):
    records = [
        window(0, 300.0, seconds=3.0, origin="live"),
        window(1, 900.0, origin="live", valid=False, reasons=["too_dense"]),
        window(2, 500.0, origin="live", t_publish_ns=0),
        window(0, 100.0, run_id="another"),
    ]
    summary = export(save(tmp_path / "log", records), tmp_path).summaries["left", "live"]
    assert summary.spectra["flux"].means()["dv50_um"] == pytest.approx(350)
    assert (summary.logged_s, summary.valid_s, summary.reason_s) == (5, 4, {"too_dense": 1})
    mean = summary.spectra["flux"].mean_spectrum()
    assert mean["edges_um"] == pytest.approx(HISTOGRAM["flux"]["edges_um"], abs=0.01)
    assert mean["volume_fraction"] == pytest.approx(HISTOGRAM["flux"]["volume_fraction"])


def test_an_alarm_whose_text_changes_is_raised_once(tmp_path):
    records = [("alarm", ALARM), ("alarm", ALARM | {"seq": ALARM["seq"] + 1, "update": True})]
    (summary,) = export(save(tmp_path / "log", records), tmp_path).summaries.values()
    assert summary.raised.total() == 1 and [row["update"] for row in rows(tmp_path / "alarms.csv")] == [
        "0",
        "1",
    ]


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.records.tables._BATCH_ROWS", 64)
    peaks = []
    for files in (1, 2, 8):
        for number in range(files):
            run = {"run_id": str(number)}
            pairs = ((window(seq, **run), ("alarm", ALARM | run | {"seq": seq})) for seq in range(120))
            save(tmp_path / "log", [record for pair in pairs for record in pair], number)
        tracemalloc.start()
        export(tmp_path / "log", tmp_path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(rows(tmp_path / "alarms.csv")) == 960 and peaks[2] < 1.3 * peaks[1]


def test_the_report_in_a_browser_shows_a_step_and_keeps_text_as_text(browse, tmp_path):  # noqa: F811
    name = '=1+1,"<img src=x>" düse'
    records = [window(seq, 400.0 if seq < 600 else 250.0, pipeline=name) for seq in range(1200)]
    records.append(("alarm", ALARM | {"pipeline": name, "text": "<script>1</script>"}))
    out = tmp_path / "out"
    export(save(tmp_path / "log", records), out)
    assert rows(out / "alarms.csv")[0]["pipeline"] == "'" + name
    page = browse(SimpleNamespace(out=out), width=390)
    assert (
        name in page["headings"][0]
        and "<script>1</script>" in page["text"]
        and "a simulation" in page["text"]
    )
    assert not {"img", "script"} & set(page["tags"]) and page["links"] == [] and page["overflow"] == 0
    svg = ElementTree.fromstring(
        re.search("<svg.*?</svg>", (out / "report.html").read_text("utf-8"), re.S)[0]
    )
    marks = re.findall(r"M([\d.]+) ([\d.]+)", svg.find("g[title='Dv50']/path").get("d"))

    def read_axis(axis, pixels):
        ticks = [
            (float(each.get(axis)), float(each.text)) for each in svg.findall(f"*[@class='{axis} tick']")
        ]
        return np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), pixels)

    # A tick's text stands 4 px below its line.
    minutes, dv50_um = map(read_axis, "xy", (np.array(marks, float) + np.array([0, 4])).T)
    assert dv50_um[minutes < 9.8] == pytest.approx(400, abs=6)
    assert dv50_um[minutes > 10.2] == pytest.approx(250, abs=6)
    assert minutes.max() == pytest.approx(20, abs=0.2)
