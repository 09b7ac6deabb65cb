"""What the controller has reported of the nozzle in view."""

from typing import Any

from edge.core.history import History


class Commands:
    """A figure that nobody has reported is NaN, and a valve that nobody reports on counts as open."""

    def __init__(self) -> None:
        # 1 while the valve is open, at a duty above 0.
        self.is_open = History(1)
        self.duty, self.pwm_hz, self.pressure_bar = History(), History(), History()
        self.is_valve_reported = False
        self._switches = {"valve_open": True, "duty": True}

    def take(self, name: str, value: Any, t_ns: int) -> None:
        """Takes one field of a control request."""
        if name in ("duty", "pwm_hz", "pressure_bar"):
            getattr(self, name).add(t_ns / 1e9, value)
        if name in self._switches:
            self._switches[name], self.is_valve_reported = bool(value), True
            self.is_open.add(t_ns / 1e9, all(self._switches.values()))
