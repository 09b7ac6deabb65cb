import json
from itertools import islice

import cv2
import numpy as np
import pytest

from edge.engines.factory import read_metadata
from edge.models import MODELS
from edge.sources.scenes import Scene, Spray
from edge.sources.simulator import SimulatedRecording

pytest.importorskip("timm", reason="needs the train extra")

SIDE_PX = 96


def sightings(seed, count):
    spray = Spray(dv50_um=360, exponent=5, smallest_um=200, drops_in_view=2.5, depth_blur_px=2)
    recording = SimulatedRecording(Scene(seed, SIDE_PX, SIDE_PX, spray=spray))
    return list(islice(recording.sightings(), 0, 3 * count, 3))


@pytest.fixture(scope="module")
def spray_set(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "spray set"
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    (folder / "classes.txt").write_text("droplet\n")
    for number, (frame, drops) in enumerate(sightings(1, 60)):
        cv2.imwrite(str(folder / f"images/{number}.png"), frame)
        centres, radii = np.column_stack([drops["x"], drops["y"]]) + 0.5, drops["diameter"][:, None] / 2
        low, high = (centres - radii).clip(0, SIDE_PX), (centres + radii).clip(0, SIDE_PX)
        rows = np.hstack([(low + high) / 2, high - low])[(high - low).min(axis=1) > 3] / SIDE_PX
        np.savetxt(folder / f"labels/{number}.txt", rows, "0 %.5f %.5f %.5f %.5f")
    return folder


def test_a_droplet_detector_is_trained_and_the_droplets_task_runs_it(run_edge, spray_set, tmp_path):
    model = tmp_path / "drops.onnx"
    trained = run_edge(
        *("model", "train", "detector", spray_set, "--out", model, "--start", "plants", "--tiled"),
        *("--size", SIDE_PX, "--steps", 100, "--learning-rate", 0.004, "--without", "cutout", "--threads", 1),
    )
    assert trained.returncode == 0, trained.stderr
    assert "Step 100 of 100" in trained.stdout
    card = model.with_suffix(".md").read_text()
    assert "Mahbub" in card and "spray set" in card and str(tmp_path) not in card
    assert "edge model train detector 'spray set' --out drops.onnx --start plants" in card

    frames, truth = zip(*sightings(2, 30), strict=True)
    np.save(tmp_path / "clip.npy", frames)
    analysed = run_edge(
        "analyze", "droplets", tmp_path / "clip.npy", "--model", model, "--out", tmp_path / "out"
    )
    assert analysed.returncode == 0, analysed.stderr
    rows = np.genfromtxt(tmp_path / "out/detections.csv", delimiter=",", names=True)
    found = []
    for number, drops in enumerate(truth):
        seen = rows[rows["frame"] == number]
        for drop in drops[np.maximum(abs(drops["x"] - 48), abs(drops["y"] - 48)) < 38]:
            found.append((np.hypot(seen["x_px"] - drop["x"], seen["y_px"] - drop["y"]) < 3).any())
    assert len(found) > 25 and np.mean(found) > 0.8
    assert len(rows) < 1.2 * sum(map(len, truth))


def test_a_detector_from_a_roboflow_export_is_pruned(run_edge, real_data, tmp_path):
    parent, pruned = tmp_path / "parent.onnx", tmp_path / "pruned.onnx"
    data, quick = real_data / "crop-weed-obb", ("--steps", 2, "--threads", 1)
    trained = run_edge(
        "model", "train", "detector", data, "--out", parent, "--from-scratch", "--size", 64, *quick
    )
    assert trained.returncode == 0, trained.stderr
    result = run_edge("model", "prune", parent, data, "--out", pruned, "--ratio", 0.5, *quick)
    assert result.returncode == 0, result.stderr
    assert "before pruning: mAP50" in result.stdout
    assert pruned.stat().st_size < 0.4 * parent.stat().st_size
    assert "Pruned to" in json.loads(read_metadata(pruned)["edge_network"])["history"][-1]


def test_interrupted_pruning_ends_as_an_unbroken_run(spray_set, tmp_path):
    from edge.training.detector.data import read_training_data
    from edge.training.detector.prune import prune
    from edge.training.detector.train import TrainingSetup
    from edge.training.fitting import Schedule

    def interrupt(line):
        if line.startswith("Step 1 "):
            raise KeyboardInterrupt

    def run(name, report):
        setup = TrainingSetup(data, Schedule(2, checks=2), tmp_path / name, report)
        prune(MODELS["strawberry"].path, setup, 0.5, tmp_path / f"{name}.onnx", "")
        return (tmp_path / f"{name}.onnx").read_bytes()

    data, lines = read_training_data(spray_set, "plant", None, print), []
    with pytest.raises(KeyboardInterrupt):
        run("resumed", interrupt)
    assert run("resumed", lines.append) == run("unbroken", print) and "Resuming after step 1" in lines


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--size", "100x64"], "--size 100x64"),
        (["--start", "absent.onnx"], "absent.onnx"),
        (["--start", "plants", "--from-scratch"], "--from-scratch"),
        (["--learning-rate", "nan"], "--learning-rate"),
        (["--out", "notes.onnx"], "notes.md"),
        (["--out", "old.onnx"], "old.onnx would be lost"),
        (["--out", "old.onnx", "--start", "old.onnx"], "would replace the model"),
    ],
)
def test_bad_options_are_named_and_nothing_is_lost(run_edge, spray_set, tmp_path, options, named):
    kept = [tmp_path / "notes.md", tmp_path / "old.onnx"]
    for path in kept:
        path.write_text("mine")
    out = [] if "--out" in options else ["--out", "a.onnx"]
    refused = run_edge("model", "train", "detector", spray_set, *out, *options, cwd=tmp_path)
    assert refused.returncode == 2 and named in refused.stderr and "Traceback" not in refused.stderr
    assert [path.read_text() for path in kept] == ["mine", "mine"]
