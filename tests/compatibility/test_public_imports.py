"""The imports and calls that the docs and examples of 0.2.0 show. Add to these; never take one out."""

import json
import math
import pkgutil
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import msgpack
import numpy as np
import pytest
import zmq

from .readings import FILES

NAMES = [
    "edge.bench",
    "edge.client:Client",
    "edge.client:Control",
    "edge.errors:EdgeError",
    "edge.errors:InputError",
    "edge.offline:Conditions",
    "edge.offline:analyze",
    "edge.records.reader:LogReader",
    "edge.settings:TaskSettings",
    "edge.sources.rendered_cards:photograph",
    "edge.sources.rendered_cards:render_card",
    "edge.sources.scenes:Scene",
    "edge.sources.scenes:Spray",
    "edge.sources.simulator:SimulatedRecording",
    "edge.tasks.cards.reader:CardReader",
    "edge.tasks.cards.segment:StainSegmenter",
    "edge.tasks.cards.split:StainSplitter",
    "edge.training.segmenter.evaluation",
    "edge.training.segmenter.folders",
    "edge.valves:Valves",
]


@pytest.mark.parametrize("name", NAMES)
def test_the_name_imports(name):
    assert pkgutil.resolve_name(name if ":" in name else f"{name}:")


def test_analyze(tmp_path):
    from edge.errors import InputError
    from edge.offline import Conditions, analyze
    from edge.settings import TaskSettings

    steps, resumed = [], []
    summary = analyze(
        [str(FILES / "spray.npy")],
        str(tmp_path),
        TaskSettings(um_per_px=20, fps=8000),
        conditions=Conditions(nozzle=["11003"], pressure_bar=[3]),
        video=False,
        threads=1,
        scheduler=None,
        chunk_frames=256,
        fan=False,
        progress=lambda name, frames_done, frames_in_all: steps.append((frames_done, frames_in_all)),
        resuming=resumed.append,
    )
    assert summary == json.loads((tmp_path / "summary.json").read_bytes())
    assert summary["errors"] == resumed == []
    assert summary["conditions"]["nozzle"] == "11003"
    assert 100 < summary["spatial"]["dv50_um"] < 600
    assert "flux" in summary
    assert steps[-1] == (4, 4)
    with pytest.raises(InputError):
        analyze([tmp_path / "absent.cine"], tmp_path)


def test_analyze_with_a_tasks_own_options(tmp_path):
    from edge.offline import analyze
    from edge.settings import TaskSettings

    sheets = {
        "positions": "file,x\ncard.png,0\nother.png,1\n",
        "doses": "clip,concentration\nleaf.png,50\n",
        "tension": "concentration,surface tension\n1,60\n3,50\n10,40\n30,30\n100,30\n300,30\n1000,30\n",
    }
    paths = {name: str(tmp_path / f"{name}.csv") for name in sheets}
    for name, text in sheets.items():
        (tmp_path / f"{name}.csv").write_text(text)
    settings = TaskSettings(task="cards", dpi=300)
    photos = [FILES / "card.png", shutil.copy(FILES / "card.png", tmp_path / "other.png")]
    cards = analyze(photos, tmp_path / "cards", settings, positions=paths.pop("positions"))
    assert {card["source"]: card["x_m"] for card in cards["cards"]} == {"card.png": 0, "other.png": 1}
    leaf = analyze([FILES / "leaf.png"], tmp_path / "leaf", TaskSettings(task="wetting"), **paths)
    assert len(leaf["dose_series"]["doses"]) == 1
    assert leaf["micelles"]["cmc"] == pytest.approx(30, rel=0.1)


def test_cards(tmp_path):
    from edge.errors import InputError
    from edge.settings import TaskSettings
    from edge.sources.rendered_cards import photograph, render_card
    from edge.tasks.cards.reader import CardReader
    from edge.tasks.cards.segment import StainSegmenter
    from edge.tasks.cards.split import StainSplitter

    drawn = render_card(seed=1, coverage=0.15, dpi=300, card_mm=(38, 26), kind="yellow")
    photo = photograph(drawn, seed=1)
    assert (photo.picture.ndim, np.shape(photo.corners)) == (3, (4, 2))

    cv2.imwrite(str(tmp_path / "card.png"), drawn.picture)
    with CardReader(TaskSettings(task="cards", card_mm=(38, 26))) as reader:
        (card,) = reader.read_file(str(tmp_path / "card.png"))
        (again,) = reader.read(drawn.picture)
        with pytest.raises(InputError):
            list(reader.read_file(str(FILES / "mask.png")))
    assert card.figures.coverage_pct == again.figures.coverage_pct == pytest.approx(15, abs=3)
    assert card.figures.valid == again.figures.valid
    assert np.median(card.stains["droplet_um"]) > 50

    segmenter = StainSegmenter(TaskSettings(task="cards"), threads=2)
    soft = segmenter.segment(drawn.picture)
    segmenter.close()
    assert (soft.dtype, soft.shape) == (np.uint8, drawn.mask.shape)

    with closing(StainSplitter()) as splitter:
        stains = splitter.split(soft)
    # Wholly hidden stains cannot be found.
    assert np.count_nonzero(soft >= 128) * 0.95 < stains.area_px.sum() < drawn.stains.area_px.sum()
    for name in ("x_px", "y_px", "major_px", "minor_px", "angle_rad", "touches_border", "was_split"):
        assert len(getattr(stains, name)) == len(stains)
    assert (stains.labels.dtype, stains.labels.shape) == (np.int32, soft.shape)


def test_the_simulator():
    from edge.sources.scenes import Scene, Spray
    from edge.sources.simulator import SimulatedRecording

    scene = Scene(seed=1, spray=Spray(dv50_um=300))
    ((frame, drops),) = SimulatedRecording(scene, frames=1).sightings()
    assert frame.shape == (1024, 1280)
    assert 70 < np.median(drops["diameter"] * scene.um_per_px) < 300


def test_a_controller():
    from edge.client import Client, Control
    from edge.errors import EdgeError
    from edge.valves import Valves

    with zmq.Context() as context, context.socket(zmq.XPUB) as publish, context.socket(zmq.REP) as answer:
        publish.rcvtimeo = answer.rcvtimeo = 30_000
        publish.linger = answer.linger = 0
        endpoints = [f"tcp://127.0.0.1:{s.bind_to_random_port('tcp://127.0.0.1')}" for s in (publish, answer)]

        def serve():
            requests = []
            for error in [None] * 7 + ["refused"]:
                requests.append(msgpack.unpackb(answer.recv()))
                answer.send(
                    msgpack.packb({"v": 1, "error": error, "run_id": "a", "t_ns": time.monotonic_ns()})
                )
            return requests

        valves = Valves("row", ["live", "replay"])
        with ThreadPoolExecutor() as pool, Control(endpoints[1], 30, server_key=None, key=None) as control:
            served = pool.submit(serve)
            control.set_valve(False, pipeline="left")
            control.set_speed(1.5, "row")
            valves.clock = clock = control.clock_offset()
            with pytest.raises(EdgeError, match="refused"):
                control.set_valve(True)
        assert served.result()[:2] == [
            {"v": 1, "pipeline": "left", "valve_open": False},
            {"v": 1, "pipeline": "row", "speed_m_s": 1.5},
        ]
        assert clock.run_id == "a"
        assert abs(clock.offset_ns) <= clock.error_ns + 1

        plan = {"v": 1, "pipeline": "row", "origin": "live", "run_id": "a", "seq": 0, "nozzle": [3]}
        plan |= {"t_open_ns": [0], "t_close_ns": [2**62], "t_expires_ns": 2**62}
        with Client(
            endpoints[0], topics=["targets"], max_age_s=math.inf, server_key=None, key=None
        ) as client:
            publish.recv()
            for seq in range(2):
                publish.send_multipart([b"targets", msgpack.packb(plan | {"seq": seq})])
            message = client.receive(timeout_s=30)
            topic, fields = next(iter(client))
            assert (topic, fields["seq"], client.receive(0)) == ("targets", 1, None)
            assert not any(client.missed.values())
    valves.accept(message.fields, clock.measured_ns)
    assert (valves.open_at(clock.measured_ns), valves.late) == ({3}, 0)


def test_the_unet_loads_and_saves(tmp_path):
    pytest.importorskip("torch")
    from edge.training.segmenter import crops, train  # noqa: F401
    from edge.training.segmenter.losses import Objective
    from edge.training.segmenter.network import Shape, UNet
    from edge.training.segmenter.stored import load_unet, save_unet

    assert Objective(dice=1, balance=0, contrast=0.02).contrast == 0.02
    shape = Shape(channels=3, widths=(8, 8), stride=2, edges=False)
    assert load_unet(FILES / "card_stains.onnx").shape == shape
    save_unet(UNet(shape), tmp_path / "new.onnx", {})
    assert load_unet(tmp_path / "new.onnx").shape == shape
