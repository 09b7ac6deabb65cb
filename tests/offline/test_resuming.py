"""Interrupted batches, and the local processes that share one."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from edge.errors import EdgeError, InputError
from edge.models import MODELS
from edge.offline import analyze, journal, workers
from edge.settings import TaskSettings

SETTINGS = TaskSettings(um_per_px=20, fps=2000)
RIG = {"v": 1, "sensor": {"width": 256, "height": 224}}


@pytest.fixture
def clips(long_clip, tmp_path):
    paths = [tmp_path / f"{name}.npy" for name in "abc"]
    for path, frames in zip(paths, np.split(np.load(long_clip, mmap_mode="r")[:120], 3), strict=True):
        np.save(path, frames)
    return paths


def results(out):
    # The manifest has the sums of videos too, which x264 does not repeat to the byte.
    return {path.name: re.sub(rb"Written .*? by", b"", path.read_bytes()) for path in out.glob("[!.]*")}


def interrupt(inputs, out, settings=SETTINGS, at=("c.npy", 1), **options):
    def progress(name, done, _):
        if name == at[0] and done >= at[1]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze(inputs, out, settings, threads=1, progress=progress, **options)


def resumed_frames(inputs, out, settings=SETTINGS, **options):
    told = []
    analyze(inputs, out, settings, threads=1, resuming=told.append, **options)
    return sum(told)


def test_a_resumed_batch_measures_only_the_rest_and_writes_the_same(clips, tmp_path, monkeypatch):
    # Enlarged videos would be nearly all of the work.
    monkeypatch.setattr("edge.offline.annotate.LONG_SIDE_RANGE_PX", (256, 256))
    analyze(clips, tmp_path / "straight", SETTINGS, threads=1, fan=True, video=True)
    interrupt(clips, tmp_path / "out", fan=True, video=True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".edge-resume"]
    measured, measure = [], workers.measure_piece
    monkeypatch.setattr(workers, "measure_piece", lambda *job: (measured.append(job[0]), measure(*job)))
    assert resumed_frames(clips, tmp_path / "out", fan=True, video=True) == 80
    assert [piece.input.name for piece in measured] == ["c.npy"]
    for out in ("out", "straight"):
        assert len(list((tmp_path / out / "annotated").iterdir())) == 3
        shutil.rmtree(tmp_path / out / "annotated")
    assert results(tmp_path / "out") == results(tmp_path / "straight")


def test_a_long_recording_resumes_at_its_chunk_whatever_the_cores(long_clip, tmp_path, monkeypatch):
    np.save(tmp_path / "c.npy", np.load(long_clip)[:600])
    monkeypatch.setattr("edge.offline.plan._MAX_CHUNK_FRAMES", 300)
    interrupt([tmp_path / "c.npy"], tmp_path / "out", at=("c.npy", 301))
    monkeypatch.undo()
    assert resumed_frames([tmp_path / "c.npy"], tmp_path / "out") == 300


def rewrite_keeping_its_time(path):
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "frames"),
    [
        ("nothing", 80),
        ("input", 40),
        ("damage", 40),
        ("setting", 0),
        ("model", 0),
        ("rig", 0),
        ("version", 0),
    ],
)
def test_nothing_stale_is_used(clips, tmp_path, monkeypatch, change, frames):
    model, rig, out = tmp_path / "model.onnx", tmp_path / "rig.json", tmp_path / "out"
    shutil.copy(MODELS["droplets"].path, model)
    rig.write_text(json.dumps(RIG | {"scale": {"um_per_px": 20}}))
    settings = TaskSettings(fps=2000, model=model, calibration=rig)
    interrupt(clips, out, settings)
    changes = {
        "input": lambda: rewrite_keeping_its_time(clips[0]),
        "damage": lambda: os.truncate(next(out.glob(".edge-resume/*/detections.csv")), 10),
        "model": lambda: rewrite_keeping_its_time(model),
        "rig": lambda: rig.write_text(json.dumps(RIG | {"scale": {"um_per_px": 21}})),
        "version": lambda: monkeypatch.setattr(journal, "version", lambda _: "9.9"),
    }
    changes.get(change, lambda: None)()
    settings = settings.model_copy(update={"min_score": 0.7} if change == "setting" else {})
    assert resumed_frames(clips, out, settings) == frames
    assert (out / ".edge-resume").exists() == (change == "setting")


def test_a_finished_batch_leaves_the_pieces_of_another(clips, tmp_path):
    out = tmp_path / "out"
    interrupt(clips, out)
    assert resumed_frames(clips[:1], out) == 40
    assert resumed_frames(clips[:1], out, SETTINGS.model_copy(update={"um_per_px": 10})) == 0
    assert resumed_frames(clips, out) == 80
    assert not (out / ".edge-resume").exists()


def test_a_mistyped_retry_loses_nothing(clips, tmp_path):
    interrupt(clips, tmp_path / "out")
    with pytest.raises(InputError, match="roi"):
        analyze(clips, tmp_path / "out", SETTINGS.model_copy(update={"roi": (0, 0, 999, 999)}))
    assert resumed_frames(clips, tmp_path / "out") == 80


def test_two_runs_cannot_share_a_folder(clips, tmp_path):
    interrupt(clips, tmp_path / "out")
    with (tmp_path / "out/.edge-resume/batch.json").open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="another edge analyze"):
            analyze(clips, tmp_path / "out", SETTINGS)
    assert resumed_frames(clips, tmp_path / "out") == 80


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_helper_and_goes_on(fork_edge, edge_command, clips, tmp_path, stop):
    # Sparse, so they take no disk, and far too long to finish.
    for path in clips[1:]:
        np.lib.format.open_memmap(path, "w+", np.uint8, (2_000_000, 64, 64))
    out = tmp_path / "out"
    arguments = ["analyze", "droplets", *clips, "--fps", "2000", "--out", out, "--threads", "2"]
    with subprocess.Popen(
        [edge_command, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: any(out.glob(".edge-resume/*/piece.msgpack")))
            wait_until(lambda: len(list(out.glob(".edge-resume/*/.unfinished-*/detections.csv"))) == 2)
            [helper] = " ".join(
                p.read_text() for p in Path(f"/proc/{process.pid}/task").glob("*/children")
            ).split()
        finally:
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    wait_until(lambda: not is_running(helper))
    for path in clips[1:]:
        shutil.copy(clips[0], path)
    done = fork_edge(*arguments)
    assert (done.returncode, done.stderr) == (0, "Resuming: 40 frames are already measured.\n")
    written = json.loads((out / "summary.json").read_text())["files"]
    assert {path.name for path in out.iterdir()} == {".edge-manifest.json", ".edge-measured", *written}


@pytest.fixture
def helpers(monkeypatch):
    """The helper processes of a batch whose first piece waits until a helper has ended another."""
    started, helped = [], threading.Event()
    popen, measure, settle = subprocess.Popen, workers.measure_piece, workers.LocalWorkers._finish

    def start(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(workers, "_POLL_S", 0.05)
    monkeypatch.setattr(workers.subprocess, "Popen", start)
    monkeypatch.setattr(workers, "measure_piece", lambda *job: (helped.wait(120), measure(*job)))
    monkeypatch.setattr(workers.LocalWorkers, "_finish", lambda *call: (settle(*call), helped.set()))
    return started


def test_a_killed_helper_is_replaced_and_changes_nothing(clips, long_clip, tmp_path, request):
    inputs = [clips[0], long_clip, clips[2]]
    analyze(inputs, tmp_path / "alone", SETTINGS, threads=1)
    helpers = request.getfixturevalue("helpers")
    analyze(inputs, tmp_path / "out", SETTINGS, threads=2, progress=lambda *_: helpers[0].kill())
    assert len(helpers) == 2 and all(helper.returncode is not None for helper in helpers)
    assert results(tmp_path / "out") == results(tmp_path / "alone")


def test_a_recording_that_kills_every_helper_is_an_error(clips, tmp_path, helpers, monkeypatch):
    dying = "import sys, multiprocessing.connection as m; c = m.Connection(int(sys.argv[1])); "
    dying += "c.send(None); c.poll(99)"
    monkeypatch.setattr(workers, "_PROGRAM", dying)
    with pytest.raises(EdgeError, match=r"b\.npy: the process that was measuring it died"):
        analyze(clips[:2], tmp_path / "out", SETTINGS, threads=2)
    assert len(list((tmp_path / "out").glob(".edge-resume/*/piece.msgpack"))) == 1


def test_a_short_batch_starts_no_process(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_POLL_S", 120)
    monkeypatch.setattr(workers.subprocess, "Popen", lambda *_, **__: pytest.fail("a helper was started"))
    assert len(analyze(clips, tmp_path / "out", SETTINGS, threads=8)["recordings"]) == 3
