"""Pictures through a clip, with the liquid outlined. Which frames matter is known only at its end."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array, Frame
from edge.core.levels import to_bgr8
from edge.reporting.display import SHIFT_BITS, to_jpeg
from edge.sources.files.base import FileRecording
from edge.tasks.wetting.curve import MAX_POINTS, WET_SHARE

# It stands out against green.
OUTLINE_COLOUR = (255, 60, 255)
_PICTURE_PX = 800
_PICTURE_QUALITY = 80


class Moment(NamedTuple):
    # Its place among the recording's frames, which differs from its number where frames were lost.
    place: int
    number: int
    outlines: list[Array]


class Moments:
    """One for each point of an `AreaCurve` that is given the same frames, so it too is bounded."""

    def __init__(self) -> None:
        self.by_point: list[Moment] = []
        self._frames, self._frames_per_point = 0, 1

    def add(self, moment: Moment) -> None:
        if self._frames == MAX_POINTS * self._frames_per_point:
            self.by_point, self._frames_per_point = self.by_point[::2], 2 * self._frames_per_point
        if self._frames % self._frames_per_point == 0:
            self.by_point.append(moment)
        self._frames += 1


def telling_points(area: Array) -> list[int]:
    """Of a curve: its ends, its peak, half way up to that, and two more while it is wet."""
    if not len(area):
        return []
    wet = np.flatnonzero(area >= WET_SHARE * area.max())
    halfway = np.argmax(area >= area.max() / 2)
    later = wet[np.array([2, 4]) * len(wet) // 5]
    return np.union1d([0, halfway, area.argmax(), len(area) - 1], later).tolist()


def frames_at(recording: FileRecording, places: Sequence[int]) -> Iterator[Frame]:
    """`places` are in order."""
    if recording.build_index():
        return (frame for place in places for frame in recording.excerpt(place, place + 1).frames())
    return (frame for place, frame in enumerate(recording.frames()) if place in places)


def outlined(frame: Frame, moment: Moment) -> bytes:
    zoom = _PICTURE_PX / max(frame.shape[:2])
    size = [max(round(side * zoom), 1) for side in frame.shape[1::-1]]
    picture = cv2.resize(to_bgr8(frame), size, interpolation=cv2.INTER_AREA)
    draw_outlines(picture, zoom, moment.outlines, thickness=2)
    return to_jpeg(picture, _PICTURE_QUALITY)


def draw_outlines(picture: Array, zoom: float, outlines: list[Array], thickness: int = 1) -> None:
    lines = [np.rint(((line + 0.5) * zoom - 0.5) * 2**SHIFT_BITS).astype(np.int32) for line in outlines]
    cv2.polylines(picture, lines, True, OUTLINE_COLOUR, thickness, cv2.LINE_AA, SHIFT_BITS)
