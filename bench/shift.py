"""A drive of known geometry through the daemon's recorder in simulated time, and `edge log` on a long one."""

import csv
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from edge.config import PipelineConfig
from edge.errors import EdgeError
from edge.messages import Fields, Origin, State
from edge.records.format import MAX_FILE_BYTES, frame, log_files
from edge.records.recorder import Recorder

from .command import command_line
from .options import Options

MAY_4_NS = 1_777_852_800 * 10**9
# At 50° north, from the series for a degree's length on WGS 84.
HOME_DEG, M_PER_DEG = (8.0, 50.0), (71695.75, 111229.06)
_NOZZLES, _WIDTH_M, _SPEED_M_S, _ROW_S, _TURN_S = 24, 0.25, 3.0, 120, 6


@dataclass
class StandIn:
    """What the recorder reads of a pipeline."""

    name: str
    config: PipelineConfig
    origin: Origin = "simulated"
    state: State = "running"
    alarms: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def notify(self, text: str) -> None:
        self.notices.append(text)


def boom_config(nozzles: int, width_m: float, /, **targets: Any) -> PipelineConfig:
    places_m = (np.arange(nozzles) - (nozzles - 1) / 2) * width_m
    bands = [{"forward_m": 0, "right_m": right_m, "width_m": width_m} for right_m in places_m.tolist()]
    usual = {"mode": "spot", "nozzles": bands, "open_lag_s": 0, "close_lag_s": 0, "rated_l_min": 1.2}
    return PipelineConfig(task="plants", targets=usual | targets)


class Drive:
    """A daemon's recorder and log, with a sprayer, its plans and its controller around them."""

    def __init__(self, folder: Path, pipelines: Sequence[StandIn]) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self.pipelines = folder, pipelines
        self.now_ms = 0
        # East and north of home, and clockwise from north.
        self.east_m = self.north_m = self.facing_rad = 0.0
        self._records = bytearray()
        self.restart()

    def restart(self) -> None:
        self._run_id, self._passed_m, self._unseen_m = f"run {self.now_ms}", 0.0, 0.0
        self._recorder = Recorder(self.pipelines, self._append, MAY_4_NS, lambda: self.now_ms * 10**6)
        self._publish_status()

    def go(
        self,
        seconds: float,
        speed_m_s: float,
        /,
        valves: Sequence[bool] | Callable[[], Sequence[bool]] | None = None,
        turn_deg: float = 0,
        planned: Sequence[bool] | None = None,
        unseen_share: float = 0,
        tick_ms: int = 50,
        **changes: Any,
    ) -> None:
        """The plan is `planned` (empty for none), or else `valves`.

        `changes` replace the keys of the controller's report, and None leaves one out.
        """
        for _ in range(ticks := round(1000 * seconds / tick_ms)):
            state = valves() if callable(valves) else valves
            self._plan(state if planned is None else planned, speed_m_s, tick_ms, unseen_share)
            report = {
                "valves": state,
                "speed_m_s": speed_m_s,
                "heading_deg": math.degrees(self.facing_rad) % 360,
                "longitude_deg": HOME_DEG[0] + self.east_m / M_PER_DEG[0],
                "latitude_deg": HOME_DEG[1] + self.north_m / M_PER_DEG[1],
                "pressure_bar": 3.0,
            } | changes
            given = {key: value() if callable(value) else value for key, value in report.items()}
            self._recorder.add_report(
                self.now_ms * 10**6, None, {k: v for k, v in given.items() if v is not None}
            )
            turn_rad, step_m = math.radians(turn_deg) / ticks, speed_m_s * tick_ms / 1000
            self.east_m += step_m * math.sin(self.facing_rad + turn_rad / 2)
            self.north_m += step_m * math.cos(self.facing_rad + turn_rad / 2)
            self.facing_rad += turn_rad
            self.now_ms += tick_ms
            if self.now_ms % 1000 == 0:
                self._publish_status()

    def publish(self, topic: str, pipeline: str, fields: Fields) -> None:
        envelope = {
            "pipeline": pipeline,
            "run_id": self._run_id,
            "t_publish_ns": MAY_4_NS + self.now_ms * 10**6,
        }
        self._recorder.add_message(topic, fields | envelope)

    def save(self) -> Path:
        number = len(log_files(self._folder)) + 1
        (self._folder / f"{number:08}.edgelog").write_bytes(self._records)
        self._records.clear()
        return self._folder

    def _plan(
        self, valves: Sequence[bool] | None, speed_m_s: float, tick_ms: int, unseen_share: float
    ) -> None:
        """Each plan reaches well beyond the next, which replaces it."""
        if not valves or not self.pipelines[0].config.targets:
            return
        now_ns, passed_m = MAY_4_NS + self.now_ms * 10**6, max(speed_m_s, 0) * tick_ms / 1000
        nozzles = [at for at, is_open in enumerate(valves) if is_open and speed_m_s > 0]
        plan = {
            "nozzle": nozzles,
            "t_open_ns": [now_ns - 10**8] * len(nozzles),
            "t_close_ns": [now_ns + 10**9] * len(nozzles),
            "t_expires_ns": now_ns + 250 * 10**6,
            "closed": None if speed_m_s > 0 else "reversing" if speed_m_s else "stopped",
            "speed_m_s": speed_m_s,
            "passed_m": self._passed_m,
            "unseen_m": self._unseen_m,
        }
        self._passed_m, self._unseen_m = self._passed_m + passed_m, self._unseen_m + unseen_share * passed_m
        self.publish("targets", self.pipelines[0].name, plan)

    def _publish_status(self) -> None:
        for pipeline in self.pipelines:
            self.publish("status", pipeline.name, {})

    def _append(self, topic: str, message: Fields) -> None:
        record = frame(msgpack.packb([topic, message]))
        if len(self._records) + len(record) > MAX_FILE_BYTES:
            self.save()
        self._records += record


def run(options: Options) -> dict[str, Any]:
    figures = {}
    for hours in (0.05,) if options.quick else (1, 10):
        folder = options.workdir / f"shift-{hours}"
        began_s = time.process_time()
        truth = spot_spray(folder, hours)
        figures[f"{hours} h"] = {
            "simulating_and_recording_cpu_s": time.process_time() - began_s,
            "log_mb": sum(path.stat().st_size for path in log_files(folder)) / 1e6,
            **_export(folder, truth),
        }
    return figures


def spot_spray(folder: Path, hours: float) -> dict[str, float]:
    """Back and forth with a 6 m boom, each nozzle opening about once a second. Gives the true totals."""
    nozzle = StandIn("drops", PipelineConfig(nozzle=3, alarms={"size_class": ("medium", "coarse")}))
    drive = Drive(folder, [StandIn("boom", boom_config(_NOZZLES, _WIDTH_M)), nozzle])
    random, open_s, passed_m = np.random.default_rng(0), 0.0, 0.0
    turn_m_s = math.pi * _NOZZLES * _WIDTH_M / 2 / _TURN_S
    for row in range(round(3600 * hours / (_ROW_S + _TURN_S))):
        weeds = 0.12 + 0.1 * np.sin(np.arange(10 * _ROW_S) * (-1) ** row / 150 + row / 9)
        states = random.random((10 * _ROW_S, _NOZZLES)) < weeds[:, None]
        for part, alarms in zip(np.split(states, 4), _alarms(row), strict=True):
            nozzle.alarms = dict.fromkeys(alarms, "")
            drive.go(_ROW_S / 4, _SPEED_M_S, iter(part.tolist()).__next__, tick_ms=100)
            open_s += (part.sum() - ("flow_lost" in alarms) * part[:, 3].sum()) / 10
        drive.go(_TURN_S, turn_m_s, [False] * _NOZZLES, 180 * (-1) ** row, tick_ms=100)
        passed_m += _ROW_S * _SPEED_M_S + _TURN_S * turn_m_s
    drive.save()
    sprayed_m2 = open_s * _SPEED_M_S * _WIDTH_M
    return {
        "passed_m2": passed_m * _NOZZLES * _WIDTH_M,
        "sprayed_m2": sprayed_m2,
        "litres": open_s * 1.2 / 60,
    }


def _alarms(row: int) -> Iterator[list[str]]:
    yield from ([], ["size_class"] * (row % 40 == 7), ["flow_lost"] * (row % 70 == 20), [])


def _export(folder: Path, truth: dict[str, float]) -> dict[str, Any]:
    out = folder / "out"
    with subprocess.Popen(command_line("log", folder, "--out", out), stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        raise EdgeError(f"edge log {folder} failed")
    with (out / "totals.csv").open(encoding="utf-8") as file:
        total = next(csv.DictReader(file))
    return {
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_mb": usage.ru_maxrss / 1e3,
        "files_mb": {
            name: (out / name).stat().st_size / 1e6 for name in ("report.html", "map.geojson", "track.csv")
        },
        "error_pct": {name: 100 * (float(total[name]) / true - 1) for name, true in truth.items()},
    }
