import csv
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.frames import Detections, Footage
from edge.reporting.gallery import ReservoirSample, Tile
from edge.reporting.table import Table, text_column
from edge.settings import TaskSettings
from edge.sources.files.timeline import STEADY
from edge.tasks import runner
from edge.tasks.droplets.batch.fan import fan_widths
from edge.tasks.plants.batch.results import PlantResults


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(st.sampled_from("=+-@ \t\r\n,;\"'aé1µ")), min_size=1, max_size=5))
def test_text_survives_a_csv_reader_and_is_never_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    table, index = Table(path), np.arange(len(texts))
    table.write({"label": text_column(texts, index), "row": index})
    table.close()
    with path.open(encoding="utf-8", newline="") as file:
        cells = [row["label"] for row in csv.DictReader(file)]
    for cell, text in zip(cells, texts, strict=True):
        assert cell in (text, "'" + text)
        assert not cell.lstrip().startswith(tuple("=+-@"))


class LateTask:
    """Gives each frame out three frames late."""

    def __init__(self):
        self.held = np.zeros(0, np.int64)

    def prime(self, batch):
        self.primed = len(batch)

    def push(self, batch):
        out, self.held = np.split(np.concatenate([self.held, batch.numbers]), [-3])
        return Detections(out, out, {})

    def flush(self):
        return Detections(self.held, self.held, {})


def test_late_frames_reach_the_writer_and_few_are_alive(monkeypatch):
    monkeypatch.setattr(runner, "BATCH_BYTES", 1000)
    monkeypatch.setattr(runner, "PRIME_BYTES", 2000)
    alive, alive_counts, seen = weakref.WeakValueDictionary(), [], []

    def frames():
        for number in range(1001):
            alive[number] = frame = np.full((5, 10), number, np.uint16)
            alive_counts.append(len(alive))
            yield frame

    def consume(detections, finished):
        seen.extend(finished[number][0, 0] for number in detections.numbers)

    task, recording = (
        LateTask(),
        SimpleNamespace(
            frames=frames, footage=Footage("clip", 10, 5, 100.0), timeline=STEADY, may_repeat=False
        ),
    )
    assert runner.run_recording(recording, task, 128, consume) == 1001
    assert seen == list(range(1001))
    assert task.primed == 20
    assert max(alive_counts) <= 50


def test_a_shelf_samples_the_whole_recording_and_cuts_out_few():
    gallery, made = ReservoirSample("", 40), []
    weight = np.tile([1.0, 9.0], 500)
    for batch in range(200):

        def tile(row, batch=batch):
            made.append(row)
            return Tile(None, "", batch, weight[row])

        gallery.offer(np.arange(1000), weight, tile)
    assert (len(gallery.tiles), gallery.offered) == (40, 200_000)
    assert 70 < np.mean([tile.place for tile in gallery.tiles]) < 130
    assert sum(tile.size_px == 9 for tile in gallery.tiles) >= 28
    assert len(made) < 400


@pytest.mark.parametrize(
    ("position_mm", "widths"),
    [
        ([None] * 4, [1, 1, 1, 1]),
        ([0], [1]),
        ([300, 0, 100], [200, 100, 150]),
        ([0, 100, 100, 200], [100, 50, 50, 100]),
    ],
)
def test_each_position_stands_for_the_fan_around_it(position_mm, widths):
    found = fan_widths(position_mm)
    assert found / found.sum() == pytest.approx(np.divide(widths, sum(widths)))


@pytest.mark.parametrize("stills", [False, True])
def test_a_track_counts_once_and_a_row_without_one_only_in_stills(stills):
    source = SimpleNamespace(recording=SimpleNamespace(footage=SimpleNamespace(stills=stills)))
    results = PlantResults(source, TaskSettings(task="plants"), None)
    batches = [[0, -1, 0, 5], [], [5, -1, 2, 900], [900, 0, -1]]
    firsts = [results._first_sightings(np.array(tracks, np.int64)).tolist() for tracks in batches]
    assert firsts == [[1, stills, 0, 1], [], [0, stills, 1, 1], [0, 0, stills]]
