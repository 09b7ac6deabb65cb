"""Turns sightings into one row a droplet: the same droplets that the spectra count."""

import numpy as np

from edge.frames import Array, Detections

_AVERAGED = ("diameter_px", "diameter_um", "speed_m_s")
_FIRST = ("track", "frame", "x_px", "y_px")


class DropletLedger:
    """Holds running sums for the tracks still in view, so memory does not grow with a recording's length."""

    def __init__(self) -> None:
        # Rows of _FIRST, then the sums of sightings, of _AVERAGED, and of counts.
        self._open = np.empty((len(_FIRST) + len(_AVERAGED) + 2, 0))

    def add(self, detections: Detections) -> dict[str, Array]:
        columns, details = detections.columns, detections.details
        rows = np.flatnonzero(details["accepted"])
        new = [columns[name].take(rows) for name in _FIRST]
        new += [
            np.ones(len(rows)),
            *(columns[name].take(rows) for name in _AVERAGED),
            details["counts"].take(rows),
        ]
        table = np.concatenate([self._open, np.stack(new)], axis=1)
        # A sighting without a track is a droplet by itself.
        keys = np.where(table[0] < 0, -1 - np.arange(table.shape[1]), table[0]).astype(np.int64)
        tracks, first, droplet = np.unique(keys, return_index=True, return_inverse=True)
        sums = [np.bincount(droplet, row, len(tracks)) for row in table[len(_FIRST) :]]
        table = np.vstack([table[: len(_FIRST)].take(first, axis=1), *sums])
        ended = (tracks < 0) | np.isin(tracks, columns["track"][details["ends"]])
        self._open = table[:, ~ended]
        return _rows(table[:, ended])

    def finish(self) -> dict[str, Array]:
        table, self._open = self._open, self._open[:, :0]
        return _rows(table)


def _rows(table: Array) -> dict[str, Array]:
    table = table[:, table[-1] > 0]
    track, frame, x_px, y_px, sightings, *sums, _ = table[:, table[1].argsort(kind="stable")]
    return {
        "track": track.astype(np.int64),
        "first_frame": frame.astype(np.int64),
        "sightings": sightings.astype(np.int64),
        "x_px": x_px.astype(np.float32),
        "y_px": y_px.astype(np.float32),
        **{name: (total / sightings).astype(np.float32) for name, total in zip(_AVERAGED, sums, strict=True)},
    }
