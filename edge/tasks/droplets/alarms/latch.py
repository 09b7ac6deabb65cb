"""Turns the results of checks into raised, updated and cleared alarms."""

from collections import Counter

from edge.messages import Alarm
from edge.tasks.droplets.alarms.result import CheckResult
from edge.tasks.monitor import unwatched_alarm

# A raised alarm is sent again once its value has moved by this share.
_MIN_CHANGE = 0.3


class AlarmLatch:
    def __init__(self) -> None:
        # Of each raised alarm: what was last sent, and the text of the latest result.
        self.raised: dict[str, Alarm] = {}
        self.texts: dict[str, str] = {}
        self._agreeing: Counter[tuple[str, str]] = Counter()

    def interrupt(self) -> None:
        """The results before and after do not count as consecutive."""
        self._agreeing.clear()

    def take(self, name: str, result: CheckResult, hold: int = 1, may_update: bool = False) -> Alarm | None:
        """Gives the message that this result calls for, once `hold` in a row have."""
        sent = self.raised.get(name)
        if sent:
            self.texts[name] = result.text
        if self._has_held((name, "switch"), result.faulty is (sent is None), hold):
            return self._send(name, result, active=sent is None, update=False)
        if not (sent and may_update):
            return None
        if isinstance(result.value, str):
            # A class is held steady already.
            has_moved, hold = result.value != sent["value"], 1
        else:
            has_moved = abs(result.value / float(sent["value"] or result.limit) - 1) > _MIN_CHANGE
        # A spray that is too near its limit to tell may stay there, so that is sent too.
        is_due = self._has_held((name, "update"), has_moved and result.faulty is not False, hold)
        return self._send(name, result, active=True, update=True) if is_due else None

    def restate(self, name: str, result: CheckResult) -> Alarm | None:
        """Takes the latest window, judged again by new limits."""
        is_changed = name in self.raised and result.text != self.texts[name]
        return self._send(name, result, active=True, update=True) if is_changed else None

    def unwatch(self, name: str) -> Alarm | None:
        self.texts.pop(name, None)
        return unwatched_alarm(name) if self.raised.pop(name, None) else None

    def _has_held(self, key: tuple[str, str], is_called_for: bool, hold: int) -> bool:
        count = self._agreeing[key] + 1 if is_called_for else 0
        self._agreeing[key] = count % hold
        return count >= hold

    def _send(self, name: str, result: CheckResult, active: bool, update: bool) -> Alarm:
        _, text, value, limit, spectrum = result
        alarm = Alarm(
            alarm=name, active=active, update=update, text=text, value=value, limit=limit, spectrum=spectrum
        )
        if active:
            self.raised[name], self.texts[name] = alarm, text
        else:
            del self.raised[name], self.texts[name]
        return alarm
