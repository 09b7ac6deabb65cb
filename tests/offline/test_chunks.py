"""A recording that is cut into pieces gives what a single pass gives."""

import csv
import re
from itertools import count

import av
import cv2
import numpy as np
import pytest

from edge.errors import InputError
from edge.offline import analyze, workers
from edge.settings import TaskSettings
from edge.tasks.droplets.batch import results

SETTINGS = TaskSettings(um_per_px=20, fps=2000)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the summary, with the tables and the pieces that were measured."""
    folders, pieces, measure = (tmp_path / f"out{n}" for n in count()), [], workers.measure_piece
    monkeypatch.setattr(workers, "measure_piece", lambda *job: (pieces.append(job[0]), measure(*job)))

    def analysed(path, settings=SETTINGS, **options):
        out = next(folders)
        pieces.clear()
        summary = analyze([path], out, settings, threads=1, **options)
        tables = {
            name: list(csv.DictReader((out / name).read_text("utf-8").splitlines()))
            for name in ("detections.csv", "droplets.csv")
        }
        return summary | tables | {"pieces": list(pieces), "report": (out / "report.html").read_text("utf-8")}

    return analysed


def assert_alike(chunked, single):
    for kind in ("flux", "spatial"):
        for name in ("dv10_um", "dv50_um", "dv90_um"):
            assert chunked[kind][name] == pytest.approx(single[kind][name], rel=0.005)
    for name in ("droplets_per_s", "flow_ml_min", "droplets_in_view"):
        assert chunked["amount"][name] == pytest.approx(single["amount"][name], rel=0.01)
    assert chunked["rejected_pct"] == pytest.approx(single["rejected_pct"], abs=0.3)
    assert chunked["over_time"]["flow_ml_min"] == pytest.approx(single["over_time"]["flow_ml_min"], rel=0.05)
    for key in ("frames", "reasons", "warnings", "errors", "steady"):
        assert chunked[key] == single[key]
    assert chunked["droplets"] == pytest.approx(single["droplets"], rel=0.01)
    assert len(chunked["droplets.csv"]) == chunked["droplets"]
    assert len(chunked["detections.csv"]) == chunked["sightings"]
    tracks = [row["track"] for row in chunked["droplets.csv"] if row["track"]]
    assert len(tracks) == len(set(tracks))
    for table, column in (("detections.csv", "frame"), ("droplets.csv", "first_frame")):
        for summary in (chunked, single):
            frames = [int(row[column]) for row in summary[table]]
            assert frames == sorted(frames)
        assert list(chunked[table][0]) == list(single[table][0])


def crossings(summary, seams):
    frames = {}
    for row in summary["detections.csv"]:
        frames.setdefault(row["track"], []).append(int(row["frame"]))
    del frames[""]
    assert all(0 < step <= 2 for seen in frames.values() for step in np.diff(seen)), "one drop a track"
    return sum(seen[0] < seam <= seen[-1] for seen in frames.values() for seam in seams)


def test_drops_that_cross_a_seam_keep_their_track_and_count_once(run, long_clip):
    single, chunked = run(long_clip), run(long_clip, chunk_frames=256)
    assert (len(single["pieces"]), len(chunked["pieces"])) == (1, 6)
    assert_alike(chunked, single)
    seams = [piece.chunk.own.start for piece in chunked["pieces"]]
    assert crossings(chunked, seams) == pytest.approx(crossings(single, seams), abs=1)
    assert crossings(chunked, seams) > 25
    accepted = sum(int(row["sightings"]) for row in chunked["droplets.csv"])
    offered = int(re.search(r"24 of ([\d,]+) sightings", chunked["report"])[1].replace(",", ""))
    assert offered == pytest.approx(accepted, rel=0.02)


def test_a_chunk_that_starts_in_a_pause_is_told_the_gamma(run, small_spray, tmp_path):
    frames = small_spray(1800, gamma=2.2)
    frames[700:1150] = small_spray(450, drops_in_view=1e-6, gamma=2.2)
    np.save(tmp_path / "pulsed.npy", frames)
    single, chunked = run(tmp_path / "pulsed.npy"), run(tmp_path / "pulsed.npy", chunk_frames=450)
    assert chunked["pieces"][-1].chunk.learned == [1, False, 2.2]
    assert_alike(chunked, single)
    assert [chunked["learned"][key] for key in ("gamma", "gamma_source")] == [2.2, "estimated"]


def test_compressed_video(run, long_clip, tmp_path):
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        options = {"crf": "14", "preset": "superfast", "g": "50", "threads": "1"}
        stream = container.add_stream("libx264", 30, options, width=256, height=224, pix_fmt="gray")
        for frame in np.load(long_clip)[:1000]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    chunked = run(tmp_path / "clip.mp4", chunk_frames=500)
    assert [piece.whole for piece in chunked["pieces"]] == [False, False]
    assert_alike(chunked, run(tmp_path / "clip.mp4"))


def test_chunks_that_do_not_meet_give_way_to_a_single_pass(run, long_clip, tmp_path, monkeypatch):
    np.save(tmp_path / "clip.npy", np.load(long_clip)[:600])

    def land_late(recording, start, stop):
        recording._offsets = recording._offsets[start + bool(start) : stop]

    monkeypatch.setattr("edge.sources.files.mapped.MappedRecording._narrow", land_late)
    single, chunked = run(tmp_path / "clip.npy"), run(tmp_path / "clip.npy", chunk_frames=300)
    assert [piece.whole for piece in chunked["pieces"]] == [False, False, True]
    assert all(chunked[key] == single[key] for key in ("flux", "detections.csv", "droplets.csv"))


@pytest.mark.parametrize(("where", "dimming"), [(np.s_[200:, 100:130, 50:90], 3), (np.s_[250:420], 60)])
def test_a_blot_or_a_black_out_before_a_seam_changes_nothing(run, long_clip, tmp_path, where, dimming):
    clip = np.load(long_clip)[:800]
    clip[where] //= dimming
    np.save(tmp_path / "clip.npy", clip)
    assert_alike(run(tmp_path / "clip.npy", chunk_frames=400), run(tmp_path / "clip.npy"))


def test_a_damaged_sequence_is_treated_as_in_a_single_pass(run, long_clip, tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    for number, frame in enumerate(np.load(long_clip)[:520]):
        cv2.imwrite(str(folder / f"{number}.bmp"), frame)
    (folder / "519.bmp").write_text("cut short")
    cut = run(folder, chunk_frames=256)
    assert (cut["frames"], len(cut["pieces"])) == (519, 2) and "519.bmp" in cut["warnings"][0]
    assert all(row["source"] == f"{row['frame']}.bmp" for row in cut["detections.csv"])
    (folder / "20.bmp").write_text("not a picture")
    with pytest.raises(InputError, match=r"20\.bmp"):
        run(folder, chunk_frames=256)


def test_shares_of_stills_give_the_rows_of_one_pass(run, long_clip, tmp_path, monkeypatch):
    folder = tmp_path / "stills"
    folder.mkdir()
    for number, frame in enumerate(np.load(long_clip)[:900:100]):
        cv2.imwrite(str(folder / f"{number}.png"), frame)
    # The first picture, a whole share, and part of another.
    for number in (0, 3, 4, 5):
        (folder / f"{number}.png").write_text("not a picture")
    single = run(folder, TaskSettings(um_per_px=20))
    monkeypatch.setattr(results.DropletResults, "STILLS_PER_PIECE", 2)
    shared = run(folder, TaskSettings(um_per_px=20))
    assert (len(shared["pieces"]), shared["frames"], len(shared["errors"])) == (4, 5, 4)
    for key in ("detections.csv", "droplets.csv", "errors", "sightings", "droplets"):
        assert shared[key] == single[key]
    assert shared["spatial"]["dv50_um"] == pytest.approx(single["spatial"]["dv50_um"])
