"""The front view of a card, without its rim."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.outline import Outline, frame_corners, scaling, shift, transform, warp
from edge.tasks.cards.zoom import resized

# The rim to discard, as a share of the short side: 0.5 mm of a standard card. Cut edges are dark, damp and
# fingerprinted.
_RIM_SHARE = 0.02
_MIN_RIM_PX = 2
# The segmenter's output is a stain from this level up.
STAIN_LEVEL = 128


@dataclass(frozen=True)
class FrontView:
    pixels: Array
    # The homography from `pixels` to the input picture.
    to_picture: Array

    def zoomed(self, zoom: float) -> "FrontView":
        return FrontView(resized(self.pixels, zoom), self.to_picture @ scaling(1 / zoom))


def front_view(picture: Array, outline: Outline, size_px: tuple[float, float] | None = None) -> FrontView:
    """At the picture's own resolution, unless `size_px` gives the whole card another size."""
    width_px, height_px = size_px or outline.size_px
    rim_px = max(round(_RIM_SHARE * min(width_px, height_px)), _MIN_RIM_PX)
    top, right, bottom, left = (rim_px * is_seen for is_seen in outline.seen)
    width, height = round(width_px) - left - right, round(height_px) - top - bottom
    to_picture = outline.to_picture(width_px, height_px) @ shift(left, top)
    # A card that is square to the picture is cropped, which avoids the blur of resampling.
    frame = frame_corners(width, height)
    moves = transform(frame, to_picture) - frame
    x, y = np.rint(moves.mean(axis=0)).astype(int).tolist()
    cut = picture[max(y, 0) : y + height, max(x, 0) : x + width]
    if np.ptp(moves, axis=0).max() < 1.5 and cut.shape[:2] == (height, width):
        return FrontView(cut, shift(x, y))
    return FrontView(warp(picture, to_picture, (width, height), cv2.INTER_CUBIC), to_picture)
