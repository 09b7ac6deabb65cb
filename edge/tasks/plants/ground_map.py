"""An occupancy grid of the ground from the camera to the nozzles: one lane a nozzle, in rows of 5 mm."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge._native.plants.cells import CELL_PX
from edge.core.frames import Array
from edge.errors import InputError
from edge.tasks.plants.settings import TargetSettings
from edge.tasks.plants.view import TopView
from edge.tasks.plants.visibility import erode_cells

ROW_M = 0.005
# Ground must be visible in this many frames, so that no single missed detection decides.
_MIN_OBSERVATIONS = 2
# A target is sprayed if it is found in this share of those frames. The crop is spared after one.
_MIN_TARGET_SHARE = 1 / 3
# How far a plant may extend beyond a box that the frame's border truncates, until it is seen whole.
_CUT_REACH_M = 0.3
_CUT_SLACK_M = 0.05
# How far the map extends behind the nozzles and the view.
_BEHIND_M = 0.4
_MIN_DRIFT_LIMIT_M = 0.02
_LAYERS = _SEEN, _TARGET, _CROP, _WHOLE, _CUT_AHEAD, _CUT_BEHIND, _HANDLED, _LATE = range(8)


class GroundObservation(NamedTuple):
    """What one frame shows."""

    # By cell of the view: where all is seen well, and where at least the targets are.
    is_seen: Array
    is_clear: Array | None
    # By pixel of the view.
    targets: Array
    # The detector's, in the view: the crop or, in spot mode, the targets more exactly than pixels can.
    boxes: Array
    is_cut_ahead: Array
    is_cut_behind: Array


class GroundMap:
    """Rows are fixed to the ground. The map scrolls with the furthest position that the machine reached."""

    def __init__(self, settings: TargetSettings, view: TopView) -> None:
        self._mode, self._margin_m, self._view = settings.mode, settings.margin_m, view
        self.nozzles_m = np.array([[nozzle.forward_m] for nozzle in settings.nozzles])
        right_m, width_m = np.array([(nozzle.right_m, nozzle.width_m) for nozzle in settings.nozzles]).T
        self._left_m, self._right_m = right_m - width_m / 2, right_m + width_m / 2
        self._cell_m = CELL_PX * view.pixel_size
        self._lane_columns = self._columns_of_lanes()
        middles_m = view.origin[0] + (np.arange(view.size_px[0]) + 0.5) * view.pixel_size
        reach_m = width_m[:, None] / 2 + self._margin_m
        self._lane_pixels = (np.abs(middles_m - right_m[:, None]) < reach_m).astype(np.float32)
        self.max_visible_cells = int(np.count_nonzero(erode_cells(view.usable)))
        view_rear_m, view_front_m = view.origin[1], view.origin[1] + view.size_px[1] * view.pixel_size
        self._lead_m = max(view_front_m - self.nozzles_m.min(), 0) / 2
        self._rear_m = min(view_rear_m, self.nozzles_m.min()) - _BEHIND_M - 2 * self._margin_m
        rows = math.ceil((max(view_front_m, self.nozzles_m.max()) + self._margin_m - self._rear_m) / ROW_M)
        self._layers = np.zeros((len(_LAYERS), len(right_m), rows), np.int32)
        # The pose at which each row was last seen, in metres: the camera's lateral position, the nozzles'
        # lateral offset due to the heading, and the slip.
        self._poses = np.zeros((3, rows))
        self._centres_m = (np.arange(rows) + 0.5) * ROW_M
        self.reset()

    def reset(self) -> None:
        self._layers[:] = 0
        self._first_row: int | None = None
        self.furthest_m = -math.inf

    def move_to(self, distance_m: float) -> None:
        self.furthest_m = max(self.furthest_m, distance_m)
        first_row = math.floor((self.furthest_m + self._rear_m) / ROW_M)
        if self._first_row is not None and (step := first_row - self._first_row):
            for values in (self._layers, self._poses):
                values[..., :-step] = values[..., step:]
                values[..., -step:] = 0
        self._first_row = first_row
        # How far forward on the machine the middle of each row now is.
        self.rows_m = self._centres_m + (first_row * ROW_M - distance_m)

    def record(
        self, observation: GroundObservation, right_m: float, heading_rad: float, slip_m: float
    ) -> float:
        """Adds a frame. Returns the largest drift, since it was seen, of ground ahead of the nozzles."""
        layers, view = self._layers, self._view
        is_lane_seen = self._lane_columns @ (~observation.is_seen).T.astype(np.float32) == 0
        cell_rows = np.floor((self.rows_m - view.origin[1]) / self._cell_m).astype(int)
        # Rows outside the view clip to its first or last cells, which are never visible.
        is_seen = is_lane_seen.take(cell_rows, axis=1, mode="clip")
        if observation.is_clear is not None:
            is_clear = observation.is_clear.repeat(CELL_PX, 0).repeat(CELL_PX, 1)
            reach_m = self._margin_m + 2 * ROW_M
            is_seen |= _dilate(self._rows_under(observation.targets & is_clear), reach_m, reach_m)
        layers[_SEEN] += is_seen
        pose = np.array([[right_m], [heading_rad * self._lead_m], [slip_m]])
        np.copyto(self._poses, pose, where=is_seen.any(axis=0))
        if self._mode == "spot" and len(observation.boxes):
            layers[_TARGET] += _rasterise(*self._reached_by(observation.boxes)) & is_seen
        elif self._mode != "avoid":
            layers[_TARGET] += self._rows_under(observation.targets) & is_seen
        if self._mode != "spot":
            self._record_crop(observation)
        return self._discard_drifted(pose)

    @property
    def is_seen(self) -> Array:
        return self._layers[_SEEN] >= _MIN_OBSERVATIONS

    def spray_mask(self, shortest_gap_m: float) -> Array:
        """By lane and row, the ground to spray. Gaps between targets under `shortest_gap_m` are filled."""
        layers, margin_m, is_wanted = self._layers, self._margin_m, self.is_seen
        if self._mode != "avoid":
            is_target = layers[_TARGET] >= np.maximum(_MIN_OBSERVATIONS, _MIN_TARGET_SHARE * layers[_SEEN])
            half_gap_m = shortest_gap_m / 2
            dilated = _dilate(_dilate(is_target, margin_m, margin_m), half_gap_m, half_gap_m)
            is_wanted &= ~_dilate(~dilated, half_gap_m, half_gap_m)
        if self._mode != "spot":
            ahead, behind = layers[_CUT_AHEAD : _CUT_BEHIND + 1] > layers[_WHOLE]
            may_be_crop = (layers[_CROP] > 0) | ~self.is_seen
            may_be_crop |= _dilate(ahead, 0, _CUT_REACH_M) | _dilate(behind, _CUT_REACH_M, 0)
            is_wanted &= ~_dilate(may_be_crop, margin_m, margin_m)
        return is_wanted

    def mark_handled(self, is_wanted: Array, is_past: Array, is_planned: Array) -> int:
        """Returns the number of new runs of wanted ground that passed the nozzles without being planned."""
        layers = self._layers
        # The map's rear end is skipped: a plant that has scrolled off it no longer protects its margin.
        is_late = (
            is_wanted & is_past & (layers[_HANDLED] == 0) & (self._centres_m > _BEHIND_M + self._margin_m)
        )
        layers[_HANDLED] |= is_late | is_planned
        if not is_late.any():
            return 0
        before = _count_runs(layers[_LATE])
        layers[_LATE] |= is_late
        return max(_count_runs(layers[_LATE]) - before, 0)

    def _rows_under(self, pixels: Array) -> Array:
        """By lane and row, whether any of these pixels of the view lies in it or its margin."""
        view = self._view
        counts = np.zeros((len(self._lane_pixels), len(pixels) + 1), np.float32)
        np.cumsum(self._lane_pixels @ pixels.T.astype(np.float32), axis=1, out=counts[:, 1:])
        rears = (self.rows_m - ROW_M / 2 - view.origin[1]) / view.pixel_size
        first, end = np.floor(rears).astype(int), np.ceil(rears + ROW_M / view.pixel_size).astype(int)
        return counts.take(end, axis=1, mode="clip") > counts.take(first, axis=1, mode="clip")

    def _reached_by(self, boxes: Array, slack_m: float = ROW_M / 2) -> tuple[Array, Array]:
        """For each box of the view, the lanes and the rows."""
        view = self._view
        left, rear, right, front = (boxes * view.pixel_size + view.origin[[0, 1, 0, 1]]).T[..., None]
        lanes = (right + self._margin_m > self._left_m) & (left - self._margin_m < self._right_m)
        return lanes, (self.rows_m > rear - slack_m) & (self.rows_m < front + slack_m)

    def _record_crop(self, observation: GroundObservation) -> None:
        layers, (lanes, rows) = self._layers, self._reached_by(observation.boxes)
        layers[_CROP] += _rasterise(lanes, rows)
        is_whole = ~(observation.is_cut_ahead | observation.is_cut_behind)
        _, near = self._reached_by(observation.boxes, _CUT_SLACK_M)
        layers[_WHOLE] |= _rasterise(lanes[is_whole], near[is_whole])
        for layer, is_cut in (
            (_CUT_AHEAD, observation.is_cut_ahead),
            (_CUT_BEHIND, observation.is_cut_behind),
        ):
            if is_cut.any():
                layers[layer] |= _rasterise(lanes[is_cut], rows[is_cut])

    def _discard_drifted(self, pose: Array) -> float:
        """Marks drifted ground unseen, since it would reach the wrong nozzle, or at the wrong time."""
        aside_m, turned_m, slipped_m = np.abs(self._poses - pose)
        drift_m = np.maximum(aside_m + turned_m, slipped_m)
        drift_m *= self._layers[_SEEN].any(axis=0) & (self.rows_m > self.nozzles_m.min())
        self._layers[_SEEN][:, drift_m > max(self._margin_m, _MIN_DRIFT_LIMIT_M)] = 0
        return float(drift_m.max())

    def _columns_of_lanes(self) -> Array:
        """By lane and column of cells, 1 where the lane needs that column to be visible."""
        view, beside_m = self._view, 0 if self._mode == "spot" else self._margin_m
        left_m = view.origin[0] + np.arange(view.usable.shape[1]) * self._cell_m
        columns = (left_m + self._cell_m > self._left_m[:, None] - beside_m) & (
            left_m < self._right_m[:, None] + beside_m
        )
        can_be_seen = erode_cells(view.usable)
        for index, needed in enumerate(columns):
            if not (needed.any() and can_be_seen[:, needed].all(axis=1).any()):
                usable_m = left_m[can_be_seen.any(axis=0)]
                span = "none of the ground"
                if len(usable_m):
                    span = f"{usable_m[0] + beside_m:+.2f} to {usable_m[-1] + self._cell_m - beside_m:+.2f} m"
                raise InputError(
                    f"targets.nozzles.{index}: it could never open, as its band from "
                    f"{self._left_m[index]:+.2f} to {self._right_m[index]:+.2f} m is not wholly in the "
                    f"camera's view, which serves {span}"
                )
        return columns.astype(np.float32)


def _rasterise(lanes: Array, rows: Array) -> Array:
    """By lane and row, whether any box covers both."""
    return lanes.T.astype(np.float32) @ rows.astype(np.float32) > 0


def _dilate(marked: Array, behind_m: float, ahead_m: float) -> Array:
    behind, ahead = (math.ceil(length_m / ROW_M - 1e-6) for length_m in (behind_m, ahead_m))
    kernel = np.ones((1, behind + ahead + 1), np.uint8)
    return cv2.dilate(np.ascontiguousarray(marked).view(np.uint8), kernel, anchor=(ahead, 0)).view(bool)


def _count_runs(marked: Array) -> int:
    return int(np.count_nonzero(np.diff(marked, prepend=0) > 0))
