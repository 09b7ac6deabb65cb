"""Frames of any depth as pictures for people to look at, and the marks drawn on them."""

from dataclasses import dataclass, replace

import cv2

from edge.core.frames import Array

# Blue, green, red.
ACCEPTED_COLOUR = (110, 220, 0)
REJECTED_COLOUR = (0, 120, 255)
TRACK_COLOUR = (255, 150, 30)

# OpenCV draws at sub-pixel positions given as whole numbers with this many fraction bits.
SHIFT_BITS = 4


@dataclass(frozen=True)
class Mark:
    """One detection to draw, by its centre and size in pixels."""

    x: float
    y: float
    width: float
    height: float
    is_round: bool
    colour: tuple[int, int, int]
    label: str
    track: int

    def zoomed(self, zoom: float) -> "Mark":
        """Where it lies in a resized picture. Pixel centres are at whole numbers."""
        x, y = (self.x + 0.5) * zoom - 0.5, (self.y + 0.5) * zoom - 0.5
        return replace(self, x=x, y=y, width=self.width * zoom, height=self.height * zoom)

    def outline(self, picture: Array) -> None:
        style = self.colour, 1, cv2.LINE_AA, SHIFT_BITS
        if self.is_round:
            cv2.circle(picture, fixed_point(self.x, self.y), round(self.width / 2 * 2**SHIFT_BITS), *style)
        else:
            left, top = self.x - self.width / 2, self.y - self.height / 2
            cv2.rectangle(
                picture, fixed_point(left, top), fixed_point(left + self.width, top + self.height), *style
            )


def fixed_point(x: float, y: float) -> tuple[int, int]:
    return round(x * 2**SHIFT_BITS), round(y * 2**SHIFT_BITS)


def to_jpeg(picture: Array, quality: int = 90) -> bytes:
    """With colour at full resolution, or thin outlines would fade to grey."""
    full_colour = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality, *full_colour])[1].tobytes()
