"""Stand-ins for what a controller is wired to: a GPIO chip, a GNSS receiver and a scripted daemon."""

import contextlib
import json
import math
import operator
import os
import threading
import time
import tty
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import msgpack
import zmq

from edge.messages import VERSION, Fields

from .command import run_command

_CHIP_LINES = 16
_M_PER_DEG = 111_320


class GpioChip:
    """Run the controller in `environment`. `gpio_chip.c` says what it stands in for."""

    def __init__(self, folder: Path) -> None:
        self.log, library = folder / "pins.log", folder / "gpio_chip.so"
        run_command(
            ["cc", "-shared", "-fPIC", "-o", str(library), str(Path(__file__).with_name("gpio_chip.c"))]
        )
        self._reader, self._rest = self.log.open("w+"), ""
        self._edges: list[list[tuple[float, int]]] = [[] for _ in range(_CHIP_LINES)]
        self.environment = os.environ | {"LD_PRELOAD": str(library), "GPIO_CHIP_LOG": str(self.log)}
        self._terminal = os.openpty()
        self.path = os.ttyname(self._terminal[1])

    def edges(self, line: int) -> list[tuple[float, int]]:
        """The pin's first level, and then each change, with its monotonic time."""
        *writes, self._rest = (self._rest + self._reader.read()).split("\n")
        for t_s, levels in map(str.split, writes):
            for each, edges in enumerate(self._edges):
                if not edges or edges[-1][1] != int(levels) >> each & 1:
                    edges.append((float(t_s), int(levels) >> each & 1))
        return self._edges[line]

    def table(self, lines: Sequence[int | str], active_low: bool = False) -> str:
        """For a controller's config."""
        values = {"chip": self.path, "lines": lines, "active_low": active_low}
        return "[relays]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())

    def level(self, line: int) -> int | None:
        return edges[-1][1] if (edges := self.edges(line)) else None

    def close(self) -> None:
        self._reader.close()
        for descriptor in self._terminal:
            os.close(descriptor)


def nmea_sentence(body: str) -> bytes:
    return f"${body}*{reduce(operator.xor, body.encode()):02X}\r\n".encode()


class NmeaReceiver:
    """A pseudo-terminal at `path`, with RMC and GGA ten times a second from a machine that drives north."""

    def __init__(self, path: Path, speed_m_s: float) -> None:
        self.path, self.speed_m_s, self.has_fix = path, speed_m_s, True
        # With a second antenna, which adds HDT.
        self.heading_deg: float | None = None
        self.latitude_deg, self.longitude_deg = 52.0, -1.5
        self._terminal = os.openpty()
        tty.setraw(self._terminal[1])
        os.set_blocking(self._terminal[0], False)
        path.symlink_to(os.ttyname(self._terminal[1]))
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.path.unlink()
        for descriptor in self._terminal:
            os.close(descriptor)

    def _send(self) -> None:
        while not self._closed.wait(0.1):
            self.latitude_deg += self.speed_m_s * 0.1 / _M_PER_DEG
            fraction_s, whole_s = math.modf(time.time())
            date, clock = time.strftime("%d%m%y %H%M%S", time.gmtime(whole_s)).split()
            clock += f".{int(fraction_s * 100):02}"
            place = f"{int(self.latitude_deg)}{self.latitude_deg % 1 * 60:010.7f},N,00130.0000000,W"
            status, mode, quality = "AA1" if self.has_fix else "VN0"
            bodies = [
                f"GNRMC,{clock},{status},{place},{self.speed_m_s * 3600 / 1852:.3f},0.0,{date},,,{mode}",
                f"GNGGA,{clock},{place},{quality},12,0.8,80.0,M,47.0,M,,",
                *([] if self.heading_deg is None else [f"GPHDT,{self.heading_deg:.1f},T"]),
            ]
            # As on a wire, what nobody reads is lost.
            with contextlib.suppress(BlockingIOError):
                os.write(self._terminal[0], b"".join(map(nmea_sentence, bodies)))


class ScriptedDaemon:
    """Speaks the daemon's messages for pipelines `row` and `left`, and keeps each report with its time."""

    # Its clock, less the monotonic one.
    OFFSET_NS = 1_800_000_000 * 10**9

    def __init__(self, nozzles: int = 2) -> None:
        self.nozzles, self.origin, self.run_id, self.state = nozzles, "live", "first", "running"
        # Rows of nozzle, and the monotonic seconds at which it opens and closes.
        self.windows: Sequence[tuple[int, float, float]] = ()
        self.histogram: Fields | None = None
        self.is_publishing = self.is_answering = True
        self.reports: list[tuple[float, Fields]] = []
        self._seq: Counter[str] = Counter()
        self._context = zmq.Context()
        self._publisher, self._answerer = self._context.socket(zmq.PUB), self._context.socket(zmq.REP)
        self.publish, self.control = (
            f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
            for socket in (self._publisher, self._answerer)
        )
        self._is_closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def latest(self, key: str) -> Any:
        return next((report[key] for _, report in self.reports[::-1] if key in report), None)

    def close(self) -> None:
        self._is_closed = True
        self._thread.join()
        self._context.destroy(0)

    def _serve(self) -> None:
        due_s = 0.0
        while not self._is_closed:
            if self.is_publishing and time.monotonic() > due_s:
                due_s = time.monotonic() + 1 / 30
                self._publish()
            if not self.is_answering:
                time.sleep(0.01)
            elif self._answerer.poll(10):
                self.reports.append((time.monotonic(), msgpack.unpackb(self._answerer.recv())))
                clock = {"run_id": self.run_id, "t_ns": time.monotonic_ns() + self.OFFSET_NS}
                self._answerer.send(msgpack.packb({"v": VERSION, "error": None, **clock}))

    def _publish(self) -> None:
        now_s = time.monotonic()
        windows = [window for window in self.windows if window[2] > now_s and window[1] < now_s + 1]
        plan = {
            "nozzles": self.nozzles,
            "nozzle": [nozzle for nozzle, _, _ in windows],
            "t_open_ns": [self._deadline(open_s) for _, open_s, _ in windows],
            "t_close_ns": [self._deadline(close_s) for _, _, close_s in windows],
            "t_expires_ns": self._deadline(now_s + 1),
        }
        self._send("targets", "row", plan)
        for pipeline, task in (("row", "plants"), ("left", "droplets")):
            self._send("status", pipeline, {"task": task, "state": self.state})
        if self.histogram:
            self._send("histogram", "left", self.histogram)

    def _deadline(self, t_s: float) -> int:
        return round(t_s * 1e9) + self.OFFSET_NS

    def _send(self, topic: str, pipeline: str, fields: Fields) -> None:
        envelope = {"v": VERSION, "pipeline": pipeline, "origin": self.origin, "run_id": self.run_id}
        self._seq[topic + pipeline] += 1
        body = msgpack.packb(envelope | {"seq": self._seq[topic + pipeline]} | fields)
        self._publisher.send_multipart([topic.encode(), body])
