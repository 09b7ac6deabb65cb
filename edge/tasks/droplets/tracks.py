"""Turns sightings into one row a droplet: the same droplets that the spectra count."""

import numpy as np

from edge.core.frames import Array, Detections

_FIRST = ("track", "frame", "x_px", "y_px", "vx_px", "vy_px", "angle")
_AVERAGED = ("diameter_px", "diameter_um", "speed_m_s", "true_px", "step_px")
_SUMMED = ("per_area", "counts", "ovalness")
# The details of a sighting that are read.
DETAILS = ("accepted", "ends", "vx_px", "vy_px", "angle", "true_px", "step_px", *_SUMMED)
# A track ends when it has been missing for this many frames.
_MAX_GAP_FRAMES = 4


class TrackAggregator:
    """Holds running sums for the tracks still in view, so memory does not grow with a recording's length.

    Droplets come out in the order of their first frames, however the frames were batched.
    """

    def __init__(self) -> None:
        # Rows of _FIRST, then the sums of sightings, of _AVERAGED, of _SUMMED, and of those with a shape.
        self._open = np.empty((len(_FIRST) + 1 + len(_AVERAGED) + len(_SUMMED) + 1, 0))
        # Ended tracks that must wait for an earlier one, to keep the output in order.
        self._waiting: list[Array] = []
        self._emitted_before = -1.0
        # Frames and tracks of the latest sightings.
        self._recent = np.empty((2, 0), np.int64)

    def add(self, detections: Detections) -> dict[str, Array]:
        columns, held = detections.columns | detections.details, self._open
        rows = np.flatnonzero(columns["accepted"])
        keys = np.concatenate([held[0].astype(np.int64), columns["track"].take(rows)])
        # A sighting without a track is a droplet by itself.
        keys = np.where(keys < 0, -1 - np.arange(len(keys)), keys)
        tracks, first, droplet = np.unique(keys, return_index=True, return_inverse=True)
        continued, new = np.split(droplet, [held.shape[1]])
        table = np.zeros((len(held), len(tracks)))
        begun = np.flatnonzero(first >= len(continued))
        first_rows = rows[first[begun] - len(continued)]
        table[: len(_FIRST), begun] = [columns[name].take(first_rows) for name in _FIRST]
        amounts = [columns[name].take(rows) for name in (*_AVERAGED, *_SUMMED)]
        table[len(_FIRST) :] = [
            np.bincount(new, amount, len(tracks)) for amount in (None, *amounts, amounts[-1] > 0)
        ]
        table[:, continued] += held
        ended = (tracks < 0) | ~np.isin(tracks, self._in_view(detections))
        self._open = table.compress(~ended, axis=1)
        self._waiting.append(table.compress(ended, axis=1))
        return self._emit(self._open[1].min(initial=np.inf))

    def finish(self) -> dict[str, Array]:
        self._waiting.append(self._open)
        self._open = self._open[:, :0]
        return self._emit(np.inf)

    def _in_view(self, detections: Detections) -> Array:
        """The open tracks. They also time out, since a last row may be lost as static or at a seam."""
        if len(detections.numbers):
            since = detections.numbers[-1] - _MAX_GAP_FRAMES
            frame, track = (detections.columns[name] for name in ("frame", "track"))
            late = slice(frame.searchsorted(since, "right"), None)
            recent = np.concatenate([self._recent, [frame[late], track[late]]], axis=1)
            over = np.isin(recent[1], track[detections.details["ends"]])
            self._recent = recent[:, (recent[0] > since) & ~over]
        return self._recent[1]

    def _emit(self, before_frame: float) -> dict[str, Array]:
        if before_frame == self._emitted_before < np.inf:
            return _rows(self._open[:, :0])
        table = np.concatenate(self._waiting, axis=1)
        due = table[1] < before_frame
        self._waiting, self._emitted_before = [table.compress(~due, axis=1)], before_frame
        return _rows(table.compress(due, axis=1))


def _rows(table: Array) -> dict[str, Array]:
    """A row is no droplet where the tracker took its sightings for part of another."""
    table = table.take(np.lexsort(table[[2, 3, 0, 1]]), axis=1)
    track, frame, x_px, y_px, vx_px, vy_px, angle, sightings, *sums, per_area, counts, ovalness, shaped = (
        table
    )
    means = {
        name: (total / sightings).astype(np.float32) for name, total in zip(_AVERAGED, sums, strict=True)
    }
    # A streak shows the line of flight, but not which way along it.
    streak_deg = np.where(np.isnan(means["step_px"]), np.nan, np.degrees(angle) % 180)
    direction_deg = np.where(np.isnan(vx_px), streak_deg, np.degrees(np.arctan2(vy_px, vx_px)) % 360)
    return {
        "track": track.astype(np.int64),
        "first_frame": frame.astype(np.int64),
        "sightings": sightings.astype(np.int64),
        "x_px": x_px.astype(np.float32),
        "y_px": y_px.astype(np.float32),
        **means,
        "direction_deg": direction_deg.astype(np.float32),
        "axis_ratio": np.exp(ovalness / np.where(shaped, shaped, np.nan)).astype(np.float32),
        "per_area": per_area.astype(np.float32),
        "is_droplet": counts > 0,
    }
