"""Counts each drop once in stills, which may be copies of each other, or a recording's frames."""

import hashlib
from collections import deque
from collections.abc import Iterator
from itertools import pairwise, starmap

import numpy as np

from edge._native.droplets.patches import DropColumn
from edge._native.droplets.tracker import FIRST_ACCEPTED, TRACK_END, DropletTracker
from edge.core.frames import Array

# A drop within this distance and this share of the size of one in the picture before is that one.
_SAME_PLACE_PX, _SAME_SIZE_SHARE = 1.0, 0.15
# The tracker cannot follow a larger crowd.
_MAX_TRACKED_DROPS = 1000


def has_stayed(drops: Array, before: Array, within_px: float = _SAME_PLACE_PX) -> Array:
    """Which drops or spots were in the same place before. They are looked up by their cell in a grid."""
    stayed = np.zeros(len(drops), bool)
    if not len(before):
        return stayed
    columns = [DropColumn.X, DropColumn.Y, DropColumn.EXTENT]

    def cells(points: Array) -> Array:
        return (points[:, :2] // (2 * within_px)).astype(np.int64) @ [1, 1 << 20]

    now, before = drops[:, columns], before[:, columns]
    before = before[cells(before).argsort()]
    for corner in within_px * np.array([[-1, -1, 0], [-1, 1, 0], [1, -1, 0], [1, 1, 0]]):
        gap = now - before.take(cells(before).searchsorted(cells(now + corner)), axis=0, mode="clip")
        stayed |= (np.hypot(*gap.T[:2]) < within_px) & (abs(gap[:, 2]) < _SAME_SIZE_SHARE * now[:, 2])
    return stayed


class StillLinker:
    """The tracker, for stills. The time between them is unknown, so it gives no velocities."""

    def __init__(self, width: int, height: int) -> None:
        self._tracker = DropletTracker(width, height, False)
        # Of the drops of each distinct picture that has any.
        self.digests: set[bytes] = set()
        self._before = np.empty((0, len(DropColumn)), np.float32)
        # Sightings that were linked to another or had not moved, and all sightings.
        self.repeats = self.sightings = 0
        # Pictures that are copies of an earlier one.
        self.copies = 0
        # Which drops are accepted, in each picture that the tracker holds back.
        self._held: deque[Array] = deque()

    def are_new(self, drops: Array, frames: int) -> Array:
        """False for the drops of a copied picture, and for those that have not moved since the last one."""
        is_new = np.ones(len(drops), bool)
        for rows in _rows_by_frame(drops, frames):
            own = drops[rows].copy()
            digest = hashlib.sha256(own[:, DropColumn.X :].tobytes()).digest()[:12]
            is_new[rows] = ~has_stayed(own, self._before) & (digest not in self.digests)
            self.copies += digest in self.digests
            self.digests.update([digest] if len(own) else [])
            self._before = own
        self.repeats += int(np.count_nonzero(~is_new))
        self.sightings += len(drops)
        return is_new

    def link(
        self, numbers: Array, times: Array, drops: Array, accepted: Array, last: bool
    ) -> tuple[int, Array, Array, Array]:
        """As `DropletTracker.link`."""
        self._held.extend(accepted[rows] for rows in _rows_by_frame(drops, len(numbers)))
        frame = drops[:, DropColumn.FRAME].astype(np.intp)
        given = np.bincount(frame)[frame] <= _MAX_TRACKED_DROPS
        frames, tracks, velocity, flags = self._tracker.link(
            numbers, times, drops[given], accepted[given], last
        )
        done = [self._held.popleft() for _ in range(frames)]
        sizes = np.array([len(each) for each in done], int)
        given, linked = np.repeat(sizes <= _MAX_TRACKED_DROPS, sizes), ~np.isnan(velocity[:, 0])
        self.repeats += int(np.count_nonzero(linked))
        all_tracks = np.full(len(given), -1)
        all_flags = FIRST_ACCEPTED * np.concatenate([accepted[:0], *done]) + TRACK_END
        all_tracks[given], all_flags[given] = np.where(linked, tracks, -1), flags
        return frames, all_tracks, np.full((len(given), 2), np.nan, np.float32), all_flags


def _rows_by_frame(drops: Array, frames: int) -> Iterator[slice]:
    return starmap(slice, pairwise(drops[:, DropColumn.FRAME].searchsorted(np.arange(frames + 1))))
