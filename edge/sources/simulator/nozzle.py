"""A simulated nozzle's answer to its valve, its PWM duty and its pressure."""

import math
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.history import History
from edge.sources.scenes import Scene

# A scene's spray is the nozzle's at this pressure.
RATED_BAR = 3.0
OPEN_LAG_S, CLOSE_LAG_S = 0.008, 0.006
_PWM_HZ = 10.0
# The check valve shuts below the one, and the pump gives no more than the other.
_MIN_BAR, _MAX_BAR = 0.5, 10.0
_REGULATOR_TIME_CONSTANT_S = 0.05
# Drops leave the nozzle at this speed, and slow to their own on the way to the view.
_SHEET_M_S, _DISTANCE_M = 15.0, 0.15
# The flow with the valve closed and open, and the time that closing takes.
_FAULTS = {
    "none": (0.0, 1.0, CLOSE_LAG_S),
    "blocked": (0.0, 0.0, CLOSE_LAG_S),
    "partly_blocked": (0.0, 0.05, CLOSE_LAG_S),
    "leaking": (0.15, 1.0, CLOSE_LAG_S),
    "stuck_open": (1.0, 1.0, CLOSE_LAG_S),
    "slow_to_close": (0.0, 1.0, 0.05),
}
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Nozzle:
    """It sprays without pause until it is told otherwise. Times are monotonic seconds."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._commands = {"valve_open": History(1), "duty": History(1), "pressure_bar": History(RATED_BAR)}
        self._pwm_hz, self._fault = _PWM_HZ, "none"
        self._is_commanded = False
        self._bar, self._bar_at_s = RATED_BAR, -math.inf

    def control(self, name: str, value: Any, t_ns: int) -> None:
        """Takes one field of a control request."""
        if name in self._commands:
            self._commands[name].add(t_ns / 1e9, value)
        elif name == "pwm_hz":
            self._pwm_hz = value
        elif name == "simulated_fault":
            self._fault = value
        self._is_commanded = True

    def pressure_ratio(self, t_s: float) -> float:
        """The pressure against the rated one."""
        set_bar = min(float(self._commands["pressure_bar"].at(t_s)), _MAX_BAR)
        left = math.exp(min(self._bar_at_s - t_s, 0) / _REGULATOR_TIME_CONSTANT_S)
        self._bar, self._bar_at_s = set_bar + (self._bar - set_bar) * left, t_s
        return max(self._bar, _MIN_BAR) / RATED_BAR

    def sprayed(self, drops: Array, t_s: float) -> Array:
        """Those of a full spray's drops, as seen at this time, that the valve let out."""
        if not self._is_commanded:
            return drops
        scene = self._scene
        vx, vy = drops["vx"].astype(float), drops["vy"].astype(float)
        step_px2 = vx * vx + vy * vy
        frames_past_middle = (
            (drops["x"] - scene.width / 2) * vx + (drops["y"] - scene.height / 2) * vy
        ) / step_px2
        speed_m_s = np.sqrt(step_px2) * (scene.um_per_px * 1e-6 * scene.fps)
        left_s = t_s - frames_past_middle / scene.fps - _DISTANCE_M / np.sqrt(_SHEET_M_S * speed_m_s)
        closed_flow, open_flow, close_lag_s = _FAULTS[self._fault]
        commanded = self._is_open(left_s - np.array([[OPEN_LAG_S], [close_lag_s]]))
        is_open = commanded.all(axis=0) if close_lag_s < OPEN_LAG_S else commanded.any(axis=0)
        flow = np.where(is_open, open_flow, closed_flow) * (self._bar >= _MIN_BAR)
        # Each drop draws the same number in every frame.
        return drops[drops["drop"] * _GOLDEN_RATIO % 1 < flow]

    def _is_open(self, t_s: Array) -> Array:
        return t_s * self._pwm_hz % 1 < self._commands["duty"].at(t_s) * self._commands["valve_open"].at(t_s)
