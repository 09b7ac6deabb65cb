"""`edge.analyze`, from arrays and files to tables."""

import csv
import json
import pickle
import subprocess
import sys
import tempfile

import cv2
import numpy as np
import pytest

import edge
import edge.offline
from edge.errors import EdgeError, InputError
from edge.reporting.table import Table, parse_table, text_column
from edge.sources.leaves.clip import LeafClip
from edge.sources.rendered_cards import render_card
from edge.sources.scenes import demo_scene
from edge.sources.simulator import SimulatedRecording

SPRAY = {"um_per_px": 22, "fps": 2000}


@pytest.fixture(scope="module")
def frames():
    return np.stack(list(SimulatedRecording(demo_scene(), 60).frames()))


@pytest.fixture(scope="module")
def from_file(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    np.save(folder / "spray.npy", frames)
    return edge.analyze(folder / "spray.npy", folder / "out", **SPRAY), folder / "out"


def reusing_one_buffer(frames):
    buffer = np.empty_like(frames[0])
    for frame in frames:
        buffer[:] = frame
        yield buffer


def test_it_is_the_offline_function_and_is_imported_only_when_used():
    assert edge.analyze is edge.offline.analyze
    script = "import sys, edge, edge.client; print({'numpy', 'cv2', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-I", "-c", script], text=True) == "set()\n"


def test_the_result_reads_as_the_files_do(from_file):
    result, out = from_file
    assert result == json.loads((out / "summary.json").read_text())
    assert set(result.tables) == {"detections", "droplets", "bins", "over_time", "recordings"}
    for name in ("detections", "droplets"):
        table = result.tables[name]
        with (out / f"{name}.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert list(table) == list(rows[0]) and table["source"].tolist() == ["spray.npy"] * len(rows)
        speeds = [float(row["speed_m_s"] or "nan") for row in rows]
        np.testing.assert_array_equal(table["speed_m_s"], speeds)
    assert len(result.tables["droplets"]["source"]) == result["droplets"] > 20
    assert result.tables["detections"]["frame"].dtype == np.int64


@pytest.mark.parametrize(
    "given", [np.asarray, list, iter, reusing_one_buffer, lambda frames: frames.astype(int)]
)
def test_frames_in_memory_give_what_their_file_gives_and_leave_nothing(
    given, frames, from_file, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = pickle.loads(pickle.dumps(edge.analyze(given(frames), **SPRAY)))
    expected = from_file[0]
    assert (result["frames"], result["flux"], result["files"]) == (60, expected["flux"], [])
    for name in ("x_px", "diameter_um", "track"):
        np.testing.assert_array_equal(result.tables["detections"][name], expected.tables["detections"][name])
    assert not list(tmp_path.iterdir())


def test_frames_without_a_rate_are_still_tracked(frames, from_file):
    assert edge.analyze(iter(frames), um_per_px=22)["droplets"] == pytest.approx(
        from_file[0]["droplets"], abs=2
    )


def test_other_frames_never_resume_from_an_interrupted_run(frames, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(edge.offline.summary, "render_report", lambda *_: 1 / 0)
        edge.analyze(frames, tmp_path, **SPRAY)
    assert edge.analyze(np.full_like(frames, 200), tmp_path, **SPRAY)["droplets"] == 0


def test_pictures_of_cards_are_stills_in_the_order_of_opencv(tmp_path):
    cards = [render_card(seed, coverage, 300, (38, 26)).picture for seed, coverage in enumerate((0.05, 0.2))]
    cv2.imwrite(str(tmp_path / "card.png"), cards[0])
    saved = edge.analyze(str(tmp_path / "card.png"), task="cards", dpi=300)
    assert (
        edge.analyze(cards[0], task="cards", dpi=300)["cards"][0]["coverage_pct"]
        == saved["cards"][0]["coverage_pct"]
    )
    both = edge.analyze(cards, task="cards", dpi=300)
    assert both.tables["cards"]["coverage_pct"] == pytest.approx([5, 20], abs=2)
    assert len(both.tables["detections"]["stain_um"]) == both.tables["cards"]["stains"].sum()


def test_a_wetting_clip_from_a_generator():
    pictures, truth = zip(*LeafClip(3, (128, 160), 35).frames(20, end=0.55), strict=True)
    area_px = edge.analyze(iter(pictures), task="wetting", fps=5).tables["area"]["area_px"]
    assert len(area_px) == 20 and area_px[-1] == pytest.approx(truth[-1], rel=0.03)


@pytest.mark.parametrize(
    ("inputs", "keywords", "cause"),
    [
        ([], {}, "no input"),
        (np.zeros(5), {}, r"not \(5,\)"),
        (np.zeros((2, 32, 32, 5), np.uint8), {}, r"not \(32, 32, 5\)"),
        (
            [np.zeros((32, 32), np.uint8), np.zeros((48, 32), np.uint8)],
            {"fps": 10},
            "frame 1 differs in size",
        ),
        (np.zeros((32, 32), np.uint8), {"um_per_pix": 2}, "--um-per-pix does not apply"),
        (np.zeros((32, 32), np.uint8), {"um_per_px": -2}, "--um-per-px -2"),
        (np.zeros((32, 32), np.uint8), {"task": "cards", "pairs": 2}, "--pairs does not apply"),
        (np.zeros((32, 32), np.uint8), {"video": True}, "give out"),
    ],
)
def test_bad_input_is_named(inputs, keywords, cause):
    with pytest.raises(InputError, match=cause):
        edge.analyze(inputs, **keywords)


def test_a_table_is_never_read_from_a_later_runs_file(frames, tmp_path):
    first = edge.analyze(frames, tmp_path, **SPRAY)
    edge.analyze(frames[:20], tmp_path, **SPRAY)
    with pytest.raises(EdgeError, match="changed"):
        first.tables["detections"]


def test_a_table_reads_back_as_it_was_written(tmp_path):
    texts = ["=1+1", "", 'a,,"b"\nc', "12", "#düse", "+nan", "'tis"]
    columns = {
        "source": text_column(["a"], np.zeros(7, int)),
        "whole": np.array([-1, -1, 2, 3, 4, 5, 10**13]),
        "real": np.array([np.nan, np.nan, 0.5, -1, 2, 3, 4]),
        "text": text_column(texts, np.arange(7)),
    }
    table = Table(tmp_path / "a.csv")
    table.write(columns)
    table.close()
    read = parse_table((tmp_path / "a.csv").read_bytes(), table.kinds)
    assert read["text"].tolist() == texts and read["whole"].tolist() == columns["whole"].tolist()
    np.testing.assert_array_equal(read["real"], columns["real"])
    assert [len(column) for column in parse_table(b"source,whole,real,text\n", table.kinds).values()] == [
        0
    ] * 4
