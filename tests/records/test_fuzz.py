"""Seeded damage to a log, both to its bytes and under its checksums. EDGE_FUZZ_ROUNDS makes it longer."""

import copy
import math
import os
import random
from datetime import datetime

import msgpack
import pytest

from edge.records.export import export_log
from edge.records.format import frame
from edge.records.reader import LogReader

from .test_applied import Rig, watcher
from .test_export import ALARM, HISTOGRAM, RECORDS, export, rows, save

ROUNDS = int(os.environ.get("EDGE_FUZZ_ROUNDS", 300))
VALUES = [
    None,
    True,
    -1,
    0,
    2**63 - 1,
    2**64 - 1,
    5e-324,
    1e9,
    1e308,
    math.inf,
    math.nan,
    "",
    "x",
    b"x",
    [],
    [0],
    {},
]
GOOD = frame(msgpack.packb(["histogram", HISTOGRAM]))


def damaged(rng, record=None):
    record = copy.deepcopy(
        record or rng.choice([["histogram", HISTOGRAM], ["alarm", ALARM], list(rng.choice(RECORDS))])
    )
    holder, key = record, int(rng.random() < 0.97)
    while isinstance(inner := holder[key], dict | list) and inner and rng.random() < 0.9:
        keys = [*inner, *["flux"] * 15 * ("flux" in inner)] if isinstance(inner, dict) else range(len(inner))
        holder, key = inner, rng.choice(keys)
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(VALUES)
    data = bytearray(msgpack.packb(record))
    if rng.random() < 0.2:
        data[rng.randrange(len(data))] = rng.randrange(256)
    data = bytearray(frame(data))
    if rng.random() < 0.2:
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(30)] = rng.randbytes(rng.randrange(30))
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(ROUNDS // 30))
def test_a_damaged_log_keeps_its_good_records(tmp_path, seed):
    rng = random.Random(seed)
    (tmp_path / "00000001.edgelog").write_bytes(b"".join(damaged(rng) + GOOD for _ in range(30)))
    (error,) = export(tmp_path, tmp_path / "out", bins=True).errors
    assert "00000001.edgelog" in error and "\n" not in error
    good = [row for row in rows(tmp_path / "out/histograms.csv") if row["seq"] == str(HISTOGRAM["seq"])]
    assert len(good) >= 30 and (tmp_path / "out/report.html").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(ROUNDS // 100))
def test_a_damaged_shift_keeps_its_good_records(tmp_path, seed):
    rng, rig = random.Random(seed), Rig(tmp_path, watcher(nozzle=0))
    rig.pipelines[1].alarms = {"flow_lost": ""}
    rig.go(200, 2, lambda: [rng.random() < 0.5 for _ in range(4)], turn_deg=400, tick_ms=500, duty=0.5)
    records = list(map(list, LogReader(rig.save())))
    (tmp_path / "00000001.edgelog").write_bytes(
        b"".join(
            damaged(rng, each) if at % 2 else frame(msgpack.packb(each)) for at, each in enumerate(records)
        )
    )
    assert len(export_log(tmp_path, rig.out, datetime.min, datetime.max, False, True).errors) == 1
    assert len(rows(rig.out / "track.csv")) >= 100


def test_a_class_alarm_that_was_cleared_without_a_value(tmp_path):
    cleared = ALARM | {"alarm": "size_class", "active": False, "value": None, "limit": None}
    assert not export(save(tmp_path / "log", [("alarm", cleared)]), tmp_path).errors
    assert [row["active"] for row in rows(tmp_path / "alarms.csv")] == ["0"]
