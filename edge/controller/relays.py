"""Valve relays on GPIO lines, through libgpiod."""

import math
from collections.abc import Callable

from edge.controller.config import RelayConfig
from edge.errors import EdgeError, InputError

_HEARTBEAT_S = 0.02


class Relays:
    """All are off from the moment that the lines become outputs."""

    def __init__(self, config: RelayConfig) -> None:
        import gpiod
        from gpiod.line import Direction, Value

        def output(active_low: bool) -> gpiod.LineSettings:
            return gpiod.LineSettings(Direction.OUTPUT, active_low=active_low, output_value=Value.INACTIVE)

        self.count = len(config.lines)
        self._config, self._levels = config, (Value.INACTIVE, Value.ACTIVE)
        settings = {tuple(config.lines): output(config.active_low)}
        if config.heartbeat_line is not None:
            if config.heartbeat_line in config.lines:
                raise InputError("relays.heartbeat_line is one of relays.lines")
            settings[(config.heartbeat_line,)] = output(False)
        try:
            self._request = gpiod.request_lines(str(config.chip), dict(settings.items()), "edge controller")
        except (OSError, ValueError, OverflowError) as error:
            lines = ", ".join(str(line) for group in settings for line in group)
            cause = getattr(error, "strerror", error)
            raise InputError(f"{config.chip}: cannot take lines {lines}: {cause}") from None
        self._on: set[int] = set()
        self._beats, self._beat_s = 0, -math.inf

    def drive(self, on: set[int], now_s: float, beat: Callable[[], None]) -> None:
        """Call it at every tick. Each heartbeat writes all lines again, as the guard may have closed them."""
        if is_beat := now_s - self._beat_s >= _HEARTBEAT_S:
            self._beats, self._beat_s = self._beats + 1, now_s
        if is_beat or on != self._on:
            self._write(on)
        if is_beat:
            beat()

    def switch_off(self) -> None:
        self._write(set())

    def release(self) -> None:
        self._request.release()

    def _write(self, on: set[int]) -> None:
        config, self._on = self._config, on
        values = {line: self._levels[nozzle in on] for nozzle, line in enumerate(config.lines)}
        if config.heartbeat_line is not None:
            values[config.heartbeat_line] = self._levels[self._beats % 2]
        try:
            self._request.set_values(values)
        except OSError as error:
            raise EdgeError(f"{config.chip}: the relays cannot be set: {error.strerror}") from None
