"""Close-ups of detections, sampled from a recording of any length in one pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array, Frame
from edge.core.levels import WhiteLevel, to_bgr8
from edge.reporting.display import Mark, to_jpeg

TILE_PX = 112
_TILE_QUALITY = 75


@dataclass(frozen=True)
class Tile:
    # Encoded once the sample is final, since a batch may hold the tiles of thousands of recordings.
    picture: Array | bytes
    caption: str
    # Where it was seen.
    place: str
    size_px: float
    track: int = -1

    @property
    def jpeg(self) -> bytes:
        return self.picture if isinstance(self.picture, bytes) else to_jpeg(self.picture, _TILE_QUALITY)


class ReservoirSample:
    """A weighted random sample of a stream of rows, in bounded memory."""

    def __init__(self, title: str, capacity: int) -> None:
        self.title = title
        self.offered = 0
        self._capacity = capacity
        self._rng = np.random.default_rng(0)
        self._kept: list[tuple[float, Tile]] = []

    def offer(self, rows: Array, weight: Array, make_tile: Callable[[int], Tile]) -> None:
        """Each row gets an exponential random key, and the lowest keys stay. Only their tiles are made."""
        self.offered += len(rows)
        self._keep_lowest(
            self._rng.standard_exponential(len(rows), np.float32) / weight[rows], rows, make_tile
        )

    def _keep_lowest(self, key: Array, rows: Array, make_tile: Callable[[int], Tile]) -> None:
        candidates = np.flatnonzero(key < self._highest_key())
        for index in candidates[np.argsort(key[candidates])].tolist():
            if key[index] >= self._highest_key():
                break
            self._keep([(float(key[index]), make_tile(int(rows[index])))])

    def first(self, count: int) -> "ReservoirSample":
        """The sample that a smaller capacity would have given."""
        smaller = ReservoirSample(self.title, count)
        smaller.merge(self)
        return smaller

    def merge(self, other: "ReservoirSample") -> None:
        """Merges in the sample of another stream."""
        self.offered += other.offered
        self._keep(other._kept)

    def to_plain(self) -> list[Any]:
        kept = [(key, vars(tile) | {"picture": tile.jpeg}) for key, tile in self._kept]
        return [self.title, self._capacity, self.offered, kept]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "ReservoirSample":
        title, capacity, offered, kept = plain
        gallery = cls(title, capacity)
        gallery.offered, gallery._kept = offered, [(key, Tile(**tile)) for key, tile in kept]
        return gallery

    def _keep(self, entries: list[tuple[float, Tile]]) -> None:
        self._kept = sorted(self._kept + entries, key=lambda entry: entry[0])[: self._capacity]

    def _highest_key(self) -> float:
        return self._kept[-1][0] if len(self._kept) == self._capacity else np.inf

    @property
    def tiles(self) -> list[Tile]:
        return sorted((tile for _, tile in self._kept), key=lambda tile: -tile.size_px)


class HeaviestSample(ReservoirSample):
    """The rows with the most weight, none left to chance. It is no sample of a number, so it counts none."""

    def offer(self, rows: Array, weight: Array, make_tile: Callable[[int], Tile]) -> None:
        self._keep_lowest(-weight[rows], rows, make_tile)

    def _keep(self, entries: list[tuple[float, Tile]]) -> None:
        """One tile for each track, since a track may run on from one batch into the next."""
        for key, tile in entries:
            earlier = [entry for entry in self._kept if entry[1].track == tile.track >= 0]
            if not earlier or key < earlier[0][0]:
                self._kept = [entry for entry in self._kept if not earlier or entry is not earlier[0]]
                super()._keep([(key, tile)])

    @property
    def min_weight(self) -> float:
        """No lighter row can still get in."""
        return -self._highest_key()


def close_up(frame: Frame, mark: Mark, place: str) -> Tile:
    """The mark and its surroundings, outlined. What lies past the frame's edge is dark grey."""
    size_px = max(mark.width, mark.height)
    step = (1.6 * size_px + 12) / TILE_PX
    centre = (TILE_PX - 1) / 2
    to_frame = np.array([[step, 0, mark.x - step * centre], [0, step, mark.y - step * centre]])
    # Where pixels are enlarged much they stay square, to show how few there are.
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if step < 0.5 else cv2.INTER_LINEAR)
    size = TILE_PX, TILE_PX
    pixels = cv2.warpAffine(frame, to_frame, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    if mark.is_round:
        # A drop's shadow may span few of the sensor's levels, so it is stretched over all of the picture's.
        picture = to_bgr8(cv2.normalize(pixels, pixels, 15, 240, cv2.NORM_MINMAX, cv2.CV_8U), 255)
    else:
        picture = to_bgr8(pixels, WhiteLevel().of(frame))
    x, y = to_frame[:, 2:] + step * np.arange(TILE_PX)
    picture[:, (x < -0.5) | (x > frame.shape[1] - 0.5)] = 50
    picture[(y < -0.5) | (y > frame.shape[0] - 0.5)] = 50
    replace(mark.zoomed(1 / step), x=centre, y=centre).outline(picture)
    return Tile(picture, mark.label, place, size_px, mark.track)
