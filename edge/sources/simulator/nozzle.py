"""A simulated nozzle's answer to its valve, its PWM duty and its pressure."""

import math
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.history import History
from edge.sources.scenes import Scene

# A scene's spray is the nozzle's at this pressure.
RATED_BAR = 3.0
# The valve opens 8 ms after its command, and closes after 6 ms; a slow one takes 50.
_LAGS_S, _SLOW_LAGS_S = np.array([[0.008], [0.006]]), np.linspace(0.008, 0.05, 15)[:, None]
_PWM_HZ = 10.0
# The check valve shuts below the one, and the pump gives no more than the other.
_MIN_BAR, _MAX_BAR = 0.5, 10.0
_REGULATOR_TIME_CONSTANT_S = 0.05
# Drops leave the nozzle at this speed, and slow to their own on the way to the view.
_SHEET_M_S, _DISTANCE_M = 15.0, 0.15
# By fault: the share of the flow that passes with the valve closed, and with it open.
_FLOWS = {"blocked": (0, 0), "partly_blocked": (0, 0.05), "leaking": (0.15, 1), "stuck_open": (1, 1)}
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

    def ratios(self, t_s: float) -> tuple[float, float]:
        """The speed and the size of the drops that now leave, against those of the scene."""
        set_bar = min(float(self._commands["pressure_bar"].at(t_s)), _MAX_BAR)
        left = math.exp(min(self._bar_at_s - t_s, 0) / _REGULATOR_TIME_CONSTANT_S)
        self._bar, self._bar_at_s = set_bar + (self._bar - set_bar) * left, t_s
        pressure, duty = max(self._bar, _MIN_BAR) / RATED_BAR, max(float(self._commands["duty"].at(t_s)), 0.1)
        # A short pulse spends more of its time below full pressure, which coarsens it a little.
        return pressure**0.5, pressure ** (-1 / 3) * duty**-0.1

    def lets_out(self, drops: Array, t_s: Array | float) -> Array:
        """Which of a full spray's drops, as seen at this time, got past the valve."""
        if not self._is_commanded:
            return np.ones(len(drops), bool)
        scene = self._scene
        vx, vy = drops["vx"].astype(float), drops["vy"].astype(float)
        step_px2 = vx * vx + vy * vy
        frames_past_middle = (
            (drops["x"] - scene.width / 2) * vx + (drops["y"] - scene.height / 2) * vy
        ) / step_px2
        speed_m_s = np.sqrt(step_px2) * (scene.um_per_px * 1e-6 * scene.fps)
        left_s = t_s - frames_past_middle / scene.fps - _DISTANCE_M / np.sqrt(_SHEET_M_S * speed_m_s)
        closed_flow, open_flow = _FLOWS.get(self._fault, (0, 1))
        if self._fault == "slow_to_close":
            is_open = self._is_open(left_s - _SLOW_LAGS_S).any(axis=0)
        else:
            is_open = self._is_open(left_s - _LAGS_S).all(axis=0)
        flow = np.where(is_open, open_flow, closed_flow) * (self._bar >= _MIN_BAR)
        # Each drop draws the same number in every frame.
        return drops["drop"] * _GOLDEN_RATIO % 1 < flow

    def _is_open(self, t_s: Array) -> Array:
        return t_s * self._pwm_hz % 1 < self._commands["duty"].at(t_s) * self._commands["valve_open"].at(t_s)
