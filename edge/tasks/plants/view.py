"""The frame as a small grey bird's-eye view of the ground, divided into square cells."""

import math

import cv2
import numpy as np

from edge._native.plants.cells import CELL_PX, describe_cells
from edge.calibration.ground import GroundPlane
from edge.core.frames import Array
from edge.errors import InputError
from edge.tasks.plants.preprocess import halved

# Half of 640×480 each way: fine enough to show defocus, and quick.
_AREA_PX = 320 * 240
_SAMPLES = 65
# A box that ends this near the border may be a part of something larger.
_BORDER_PX = 3


class TopView:
    """With a ground plane, the view is rectified at the canopy's height: y is forward and x to the right.

    Without one it is the downscaled frame. `roi` is left, top, width and height in the frame.
    """

    def __init__(self, roi: tuple[int, int, int, int], mask: Array | None, plane: GroundPlane | None) -> None:
        self._plane = plane
        self.soil_ratio = plane.soil_ratio if plane else 1.0
        corner, size = np.array(roi[:2]), np.array(roi[2:])
        self._low, self._high = corner - 0.5, corner + size - 0.5
        halvings = round(math.log2(size.prod() / _AREA_PX) / 2)
        self._downscale = 2 ** max(min(halvings, int(size.min()).bit_length() - 1), 0)
        self._small = size // self._downscale
        self._lay_out_grid()
        x, y = (np.arange(count * CELL_PX) + 0.5 for count in self._cells)
        places = self.origin + self.pixel_size * np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        pixels = plane.to_pixels(places[:, ::-1]) if plane else places
        # A pixel of tolerance, so that rounding does not cost a whole cell.
        is_shown = ((pixels > self._low - 1) & (pixels < self._high + 1)).all(axis=1)
        pixels = pixels.clip(self._low + 0.5, self._high - 0.5)
        if plane:
            is_shown &= plane.is_in_range(places[:, ::-1])
        if mask is not None:
            is_shown &= mask[tuple(np.rint(pixels).astype(int).T[::-1])] > 0
        # The cells that lie wholly in the frame, the region and the mask.
        self.usable = is_shown.reshape(self._cells[1], CELL_PX, -1, CELL_PX).all(axis=(1, 3))
        sources = ((pixels - self._low) / self._downscale - 0.5).astype(np.float32)
        self._maps = [each.reshape(len(y), len(x)).copy() for each in sources.T]
        self._starts = [np.arange(count) * CELL_PX for count in self._cells]
        # For the left, top, right and bottom border: 1 where ground comes in, -1 where it leaves, else 0.
        middle = (self._low + self._high) / 2
        outward = self._to_plane(middle + np.vstack([-np.eye(2), np.eye(2)])) - self._to_plane(middle[None])
        self._border_signs = np.sign(outward[:, 1]) * (np.abs(outward[:, 1]) > 0.5 * np.abs(outward[:, 0]))

    @property
    def size_px(self) -> Array:
        return self._cells * CELL_PX

    def reduced(self, region: Array) -> Array:
        """A frame or mask that is cropped to the ROI, and perhaps halved, at about the view's size."""
        while region.shape[1] > self._small[0]:
            region = halved(region)
        return region

    def picture(self, region: Array) -> Array:
        """The grey view of an 8-bit region."""
        small = self.reduced(region)
        small = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small
        map_x, map_y = self._maps
        return cv2.remap(small, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def boxes(self, xyxy: Array) -> Array:
        """Boxes in the frame, as the upright boxes in the view that hold them."""
        corners = self._to_plane(xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2).astype(float))
        corners = ((corners - self.origin) / self.pixel_size).reshape(-1, 4, 2)
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])

    def touched_borders(self, xyxy: Array) -> Array:
        """For each box in the frame: left, top, right and bottom."""
        return np.hstack([xyxy[:, :2] < self._low + _BORDER_PX, xyxy[:, 2:] > self._high - _BORDER_PX])

    def truncated_ends(self, xyxy: Array) -> tuple[Array, Array]:
        """Which boxes in the frame are cut by the border ahead, and which by the border behind."""
        signs = self._border_signs * self.touched_borders(xyxy)
        return (signs > 0).any(axis=1), (signs < 0).any(axis=1)

    def cells_under(self, boxes: Array) -> Array:
        """The cells that any of these boxes of the view reaches into."""
        across, along = (
            (starts + CELL_PX > boxes[:, axis, None]) & (starts < boxes[:, axis + 2, None])
            for axis, starts in enumerate(self._starts)
        )
        return along.T.astype(np.float32) @ across.astype(np.float32) > 0

    def painted(self, boxes: Array) -> Array:
        """The pixels of the view that lie in any of these boxes."""
        inside = np.zeros(self.size_px[::-1], bool)
        for left, top, right, bottom in np.rint(boxes).clip(0).astype(int).tolist():
            inside[top : max(bottom, top + 1), left : max(right, left + 1)] = True
        return inside

    def cell_means(self, picture: Array) -> Array:
        return describe_cells(picture, 255)[0]

    def frame_shift(self, step_px: Array) -> tuple[float, float]:
        """How far the middle of the frame moves, in its own pixels, as the camera makes this step."""
        middle = (self._low + self._high)[None] / 2
        place = self._to_plane(middle) - step_px * self.pixel_size * self.soil_ratio
        right_px, down_px = ((self._plane.to_pixels(place[:, ::-1]) if self._plane else place) - middle)[0]
        return right_px, down_px

    def _to_plane(self, pixels: Array) -> Array:
        return self._plane.to_ground(pixels)[:, ::-1] if self._plane else pixels

    def _lay_out_grid(self) -> None:
        x, y = np.linspace(self._low, self._high, _SAMPLES).T
        places = self._to_plane(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
        if self._plane:
            places = places[self._plane.is_in_range(places[:, ::-1])]
            if len(places) < _SAMPLES * 2:
                raise InputError("by its calibration, the camera sees next to no ground near the machine")
        low, extent = places.min(axis=0), np.ptp(places, axis=0)
        # The side of a pixel of the view, and the corner of the first; in metres, with a ground plane.
        self.pixel_size = math.sqrt(extent.prod() / self._small.prod())
        self._cells = np.maximum(extent / self.pixel_size / CELL_PX + 0.02, 1).astype(int)
        self.origin = low + (extent - self.size_px * self.pixel_size) / 2
