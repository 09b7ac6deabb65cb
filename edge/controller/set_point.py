"""The pressure and the PWM duty, and the feedback that moves them to hold a size class."""

import logging
import math
import os

from edge.controller.config import ControllerConfig
from edge.controller.size_class import size_error
from edge.errors import EdgeError
from edge.messages import Fields

log = logging.getLogger("edge")

# Drop sizes from a hydraulic nozzle go about as the pressure to this power.
_PRESSURE_EXPONENT = -1 / 3
# Each step corrects this share of the error, so that a nozzle which answers more strongly still settles.
_GAIN = 0.8
# A spectrum is acted on once this share of its window lies after the latest change.
_MIN_FRESH_SHARE = 0.8
_MIN_RAMP_STEP_S, _MAX_RAMP_STEP_S = 0.05, 0.1


class SetPoint:
    """`pressure_bar` and `duty` are None where the config has no such table."""

    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        self.pressure_bar = config.pressure.bar if config.pressure else None
        self.duty = config.pwm.duty if config.pwm else None
        self._goal_bar = self.pressure_bar
        self._changed_s = -math.inf
        self._write_regulator()

    def correct(self, histogram: Fields, now_s: float) -> None:
        """One step of integral control, on the logs of size and of the setting."""
        config, spectrum = self._config, histogram["flux"] or histogram["spatial"]
        if not config.size_class:
            return
        if not (histogram["valid"] and spectrum):
            log.info("%s  not valid: %s", self, ", ".join(histogram["reasons"]))
            return
        error, action = size_error(spectrum, config.size_class), ""
        is_fresh = now_s - self._changed_s >= _MIN_FRESH_SHARE * histogram["window_s"]
        line = f"{self}  Dv50 {spectrum['dv50_um']:.0f} µm, {spectrum['size_class']}"
        if error and is_fresh and self._goal_bar == self.pressure_bar:
            log_factor = _GAIN * error / (config.size_exponent or _PRESSURE_EXPONENT)
            # No range of pressure or duty is wider, and the exponential stays finite.
            factor = math.exp(_clip(log_factor, -5, 5))
            action = self._aim_pressure(factor) if config.hold_by == "pressure" else self._set_duty(factor)
            self._changed_s = now_s if action else self._changed_s
            action = f"  -> {action}" if action else f"  at the limit of the {config.hold_by}"
        log.info("%s%s", line, action)

    def ramp(self, now_s: float) -> None:
        """Moves the pressure no faster than a regulator follows, so that what is reported stays true."""
        pressure, pwm = self._config.pressure, self._config.pwm
        if self._goal_bar == self.pressure_bar or now_s - self._changed_s < _MIN_RAMP_STEP_S:
            return
        assert pressure and self.pressure_bar and self._goal_bar
        step_bar = pressure.bar_per_s * min(now_s - self._changed_s, _MAX_RAMP_STEP_S)
        self.pressure_bar = _clip(self._goal_bar, self.pressure_bar - step_bar, self.pressure_bar + step_bar)
        self._changed_s = now_s
        if pwm:
            # Flow goes as the duty and as the root of the pressure, so this keeps the dose.
            self.duty = min(pwm.duty * math.sqrt(pressure.bar / self.pressure_bar), 1)
        self._write_regulator()

    def __str__(self) -> str:
        parts = [f"{self.pressure_bar:.2f} bar"] if self.pressure_bar else []
        return ", ".join(parts + ([f"duty {self.duty:.0%}"] if self.duty else []))

    def _aim_pressure(self, factor: float) -> str:
        """Says where the pressure now heads; nothing if it is at its limit."""
        pressure, pwm = self._config.pressure, self._config.pwm
        assert pressure and pressure.min_bar and pressure.max_bar and self.pressure_bar
        goal_bar = _clip(self.pressure_bar * factor, pressure.min_bar, pressure.max_bar)
        if pwm:
            # Beyond these, no duty could keep the dose.
            full_duty_bar = pressure.bar * pwm.duty**2
            goal_bar = _clip(goal_bar, full_duty_bar, full_duty_bar / pwm.min_duty**2)
        self._goal_bar = goal_bar
        return f"{goal_bar:.2f} bar" if goal_bar != self.pressure_bar else ""

    def _set_duty(self, factor: float) -> str:
        assert self._config.pwm and self.duty
        before, self.duty = self.duty, _clip(self.duty * factor, self._config.pwm.min_duty, 1)
        return f"duty {self.duty:.0%}" if self.duty != before else ""

    def _write_regulator(self) -> None:
        if self.pressure_bar and self._config.pressure and (regulator := self._config.pressure.regulator):
            counts = regulator.counts_at_zero + round(regulator.counts_per_bar * self.pressure_bar)
            try:
                # Without O_CREAT, a mistyped path is an error.
                with os.fdopen(os.open(regulator.file, os.O_WRONLY | os.O_TRUNC), "w") as file:
                    file.write(f"{counts}\n")
            except OSError as error:
                raise EdgeError(f"{regulator.file}: the pressure cannot be set: {error.strerror}") from None


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
