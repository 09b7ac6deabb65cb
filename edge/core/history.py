"""A reported value over time."""

import numpy as np

from edge.core.frames import Array

_MAX_CHANGES = 4096


class History:
    """Each value stands until the next. One thread may add while others read. Times are monotonic seconds."""

    def __init__(self, initial: float = np.nan) -> None:
        # When each change came, and its value. It is replaced, never changed.
        self.changes = np.array([[-np.inf], [initial]])

    def add(self, t_s: float, value: float) -> None:
        if value != self.changes[1, -1]:
            changes = np.hstack([self.changes[:, 1 - _MAX_CHANGES :], [[t_s], [value]]])
            changes[0, 0] = -np.inf
            self.changes = changes

    def at(self, t_s: Array | float) -> Array:
        times, values = self.changes
        return values[times.searchsorted(t_s, "right") - 1]

    def age_s(self, t_s: Array) -> Array:
        """For how long the value has stood."""
        times = self.changes[0]
        return t_s - times[times.searchsorted(t_s, "right") - 1]

    def between(self, start_s: float, end_s: float) -> Array:
        """The times and the values of the changes after the one time, up to the other."""
        changes = self.changes
        return changes[:, slice(*changes[0].searchsorted([start_s, end_s], "right"))]
