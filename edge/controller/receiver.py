"""Speed, position and heading from a GNSS receiver, on a serial port or behind gpsd."""

import math
import os
import re
import select
import socket
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from edge.controller import MAX_SILENCE_S
from edge.controller.config import ReceiverConfig
from edge.controller.sentences import Reading, parse_gpsd, parse_nmea
from edge.core.addresses import split_address

# Slower than this, a receiver's speed and course are mostly noise.
MIN_SPEED_M_S = 0.2
_MAX_LINE_BYTES = 16384
_REOPEN_S = 0.5


class Receiver:
    """Passes each reading to `report` once, as it comes, so that an old one never passes for new."""

    def __init__(self, config: ReceiverConfig, report: Callable[..., None]) -> None:
        self.speed_m_s = 0.0
        self._config, self._report = config, report
        self._error: str | None = None
        # The time and the latest value of each key of a reading.
        self._latest: dict[str, tuple[float, float]] = {}
        threading.Thread(target=self._run, daemon=True).start()

    def fault(self, now_s: float) -> str | None:
        for name, key in (("position", "latitude_deg"), ("speed", "speed_m_s")):
            if self._fresh(key, now_s) is None:
                return f"{self._config.serial or self._config.gpsd}: {self._error or f'no {name} is given'}"
        return None

    def _fresh(self, key: str, now_s: float) -> float | None:
        at_s, value = self._latest.get(key, (-math.inf, 0.0))
        return value if now_s - at_s < MAX_SILENCE_S else None

    def _run(self) -> None:
        while True:
            try:
                self._open_and_read()
            except OSError as error:
                self._error = os.strerror(error.errno) if error.errno else str(error)
            time.sleep(_REOPEN_S)

    def _open_and_read(self) -> NoReturn:
        config = self._config
        if config.gpsd:
            with socket.create_connection(split_address("gpsd", config.gpsd), MAX_SILENCE_S) as gpsd:
                gpsd.sendall(b'?WATCH={"enable":true,"json":true}\n')
                self._read(gpsd.fileno(), parse_gpsd)
        import serial

        with serial.Serial(str(config.serial), config.baud) as port:
            self._read(port.fileno(), parse_nmea)

    def _read(self, descriptor: int, parse: Callable[[bytes], Reading]) -> NoReturn:
        rest = b""
        while True:
            if not select.select([descriptor], [], [], MAX_SILENCE_S)[0]:
                raise OSError("the receiver is silent")
            if not (received := os.read(descriptor, _MAX_LINE_BYTES)):
                raise OSError("the connection is closed")
            self._error = None
            *lines, rest = re.split(rb"[\r\n]+", rest[-_MAX_LINE_BYTES:] + received)
            if reading := {key: value for line in lines for key, value in parse(line).items()}:
                self._take(reading, time.monotonic())

    def _take(self, reading: Reading, now_s: float) -> None:
        self._latest |= {key: (now_s, value) for key, value in reading.items()}
        course_deg, heading_deg = reading.pop("course_deg", None), self._fresh("heading_deg", now_s)
        if course_deg is not None and "speed_m_s" in reading:
            if heading_deg is None and reading["speed_m_s"] >= MIN_SPEED_M_S:
                reading["heading_deg"] = course_deg
            # A receiver's speed has no sign. Only a true heading shows that the machine is backing.
            elif heading_deg is not None and math.cos(math.radians(course_deg - heading_deg)) < 0:
                reading["speed_m_s"] *= -1
        self.speed_m_s = reading.get("speed_m_s", self.speed_m_s)
        self._report(**reading)
