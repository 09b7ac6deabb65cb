"""Checks the measured pulses and lags against what was commanded."""

from collections import deque
from collections.abc import Iterator
from statistics import median

from edge.tasks.droplets.alarms.result import CheckResult, verdict
from edge.tasks.droplets.messages import PulseFields
from edge.tasks.droplets.settings import AlarmConfig

_CLEAR_SHARE = 0.6
# A sound valve's two lags differ by up to this, which at a high rate is a good part of the duty.
_MAX_LAG_DIFFERENCE_S = 0.003
_MIN_LAG_SAMPLES, _LAG_SAMPLES = 5, 600
# At faster regular pulses, a lag cannot be told from one that is a whole period longer.
_MAX_LAG_RATE_HZ = 5


class PulseCheck:
    def __init__(self) -> None:
        # Opening and closing lags that were found sound.
        self._lags_s: deque[tuple[float, float]] = deque(maxlen=_LAG_SAMPLES)

    def check(self, pulses: PulseFields, config: AlarmConfig) -> Iterator[tuple[str, CheckResult]]:
        rate_hz, commanded_hz = pulses["rate_hz"], pulses["commanded_rate_hz"]
        duty, commanded_duty = pulses["duty"], pulses["commanded_duty"]
        if duty == commanded_duty == 1:
            yield "pulse_rate", _judge(0.0, config.max_rate_error_pct, "The spray is steady, as commanded.")
        elif rate_hz and commanded_hz:
            text = f"The valve pulses at {rate_hz:.3g} Hz; {commanded_hz:.3g} Hz is commanded."
            yield "pulse_rate", _judge(100 * (rate_hz / commanded_hz - 1), config.max_rate_error_pct, text)
        if duty and commanded_duty:
            text = f"The duty is {duty:.0%}; {commanded_duty:.0%} is commanded."
            allowed_pct = 100 * (_MAX_LAG_DIFFERENCE_S * (rate_hz or 0) + (pulses["duty_margin"] or 0))
            yield (
                "pulse_duty",
                _judge(100 * (duty - commanded_duty), config.max_duty_error_pct, text, allowed_pct),
            )
        open_s, close_s = pulses["open_lag_s"], pulses["close_lag_s"]
        if open_s is not None and close_s is not None:
            is_certain = (commanded_hz or 0) < _MAX_LAG_RATE_HZ
            yield "valve_lag", self._check_lags(open_s, close_s, is_certain, config.max_lag_error_ms)

    def _check_lags(self, open_s: float, close_s: float, is_certain: bool, limit_ms: float) -> CheckResult:
        """Lags that differ make each burst too long or too short. Both growing puts it in the wrong place."""
        text = f"The spray starts {1e3 * open_s:.0f} ms and stops {1e3 * close_s:.0f} ms after its command"
        error_s = abs(close_s - open_s)
        if is_certain and len(self._lags_s) >= _MIN_LAG_SAMPLES:
            usual_open_s, usual_close_s = map(median, zip(*self._lags_s, strict=True))
            text += f"; usually {1e3 * usual_open_s:.0f} and {1e3 * usual_close_s:.0f} ms"
            error_s = max(error_s, open_s - usual_open_s, close_s - usual_close_s)
        result = _judge(1e3 * error_s, limit_ms, f"{text}.")
        if is_certain and result.faulty is False:
            self._lags_s.append((open_s, close_s))
        return result


def _judge(error: float, limit: float, text: str, allowed: float = 0) -> CheckResult:
    excess = abs(error) - allowed
    return CheckResult(verdict(excess > limit, excess < _CLEAR_SHARE * limit), text, error, limit)
