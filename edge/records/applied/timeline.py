"""A few minutes of `boom` records, laid on one axis of time so that numpy can work on them."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from edge.core.frames import Array
from edge.messages import Fields

# Speed, pressure and duty are taken as constant within a step. Openings keep their own times.
STEPS_PER_RECORD = 10
_RECORDS_AT_ONCE = 300
# A report bears on the time since the one before, so a record needs its neighbours.
_NEIGHBOURS = 8


class Timeline:
    """Times are milliseconds from the start of `records`, which follow each other without a gap."""

    def __init__(self, before: list[Fields], records: list[Fields], after: list[Fields]) -> None:
        self.records, self._all = records, [*before, *records, *after]
        self._starts_ms = np.array([each["start_ms"] - records[0]["start_ms"] for each in self._all], float)
        self.record_edges_ms = np.cumsum([0.0, *(each["length_ms"] for each in records)])
        steps = np.arange(STEPS_PER_RECORD * len(records) + 1) / STEPS_PER_RECORD
        self.edges_ms = np.interp(steps, np.arange(len(records) + 1), self.record_edges_ms)
        self.middles_ms = (self.edges_ms[1:] + self.edges_ms[:-1]) / 2
        self.step_s = np.diff(self.edges_ms) / 1000

    def samples(self, name: str, values: int = 1) -> Array:
        """A row of times, then a row for each value."""
        lists = [each["samples"].get(name, ()) for each in self._all]
        table = np.fromiter(chain.from_iterable(chain.from_iterable(lists)), float).reshape(-1, 1 + values)
        table[:, 0] += np.repeat(self._starts_ms, list(map(len, lists)))
        return table.T

    def held(self, name: str) -> Array:
        """For each step, the latest value before its middle, or NaN."""
        at_ms, values = self.samples(name)
        return np.append(np.nan, values)[np.searchsorted(at_ms, self.middles_ms, "right")]

    def spans(self, key: str, nozzle: int | None = None) -> Array:
        """Rows of start and end, joined across the records."""
        lists = [each[key] if nozzle is None else each[key][nozzle] for each in self._all]
        edges_ms = np.fromiter(chain.from_iterable(lists), float)
        return join((edges_ms + np.repeat(self._starts_ms, list(map(len, lists)))).reshape(-1, 2))

    def share_in(self, spans: Array) -> Array:
        """The share of each step that lies within these spans."""
        if not len(spans):
            return np.zeros_like(self.step_s)
        totals_ms = np.repeat(np.cumsum([0, *np.diff(spans)[:, 0]]), 2)[1:-1]
        within_s = np.diff(np.interp(self.edges_ms, spans.ravel(), totals_ms)) / 1000
        return ratio(within_s, self.step_s, 0).clip(0, 1)

    def for_steps(self, by_record: Iterable[object]) -> Array:
        return np.repeat(np.array(list(by_record)), STEPS_PER_RECORD, axis=0)

    def for_records(self, by_step: Array) -> Array:
        """The sums over each record's steps."""
        return by_step.reshape(len(self.records), STEPS_PER_RECORD, *by_step.shape[1:]).sum(1)


def join(spans: Array) -> Array:
    """In order, without empty ones, and with those that touch made one."""
    spans = spans[spans[:, 1] > spans[:, 0]]
    starts, ends = spans[np.argsort(spans[:, 0], kind="stable")].T
    ends = np.maximum.accumulate(ends)
    is_first = starts > np.append(-np.inf, ends[:-1])
    return np.stack([starts[is_first], ends[np.roll(is_first, -1)]], axis=1)


def ratio(part: Array, whole: Array, otherwise: float = np.nan) -> Array:
    return np.divide(part, whole, out=np.full(np.shape(part), otherwise, float), where=whole > 0)


class TimelineCutter:
    """Holds records until there are enough for a Timeline, so that memory does not grow with the shift."""

    def __init__(self) -> None:
        self._before: list[Fields] = []
        self._waiting: list[Fields] = []

    def add(self, record: Fields) -> Timeline | None:
        self._waiting.append(record)
        if len(self._waiting) < _RECORDS_AT_ONCE + _NEIGHBOURS:
            return None
        before, records = self._before, self._waiting[:_RECORDS_AT_ONCE]
        self._before, self._waiting = records[-_NEIGHBOURS:], self._waiting[_RECORDS_AT_ONCE:]
        return Timeline(before, records, self._waiting)

    def rest(self) -> Timeline:
        return Timeline(self._before, self._waiting, [])
