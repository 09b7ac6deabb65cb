"""Accepts or rejects drops, links them, and builds the task's table."""

import numpy as np

from edge._native.droplets.patches import DropColumn
from edge._native.droplets.static_filter import MIN_STEP_PX
from edge._native.droplets.tracker import FIRST_ACCEPTED, TRACK_END, DropletTracker
from edge.calibration import Calibration
from edge.core.frames import Array, Detections, FrameBatch
from edge.tasks.droplets import focus
from edge.tasks.droplets.repeats import StillLinker
from edge.tasks.droplets.spectra import Scales

# A shorter streak, in diameters or in pixels, gives no speed.
_MIN_STREAK, _MIN_STREAK_PX = 0.4, 3.0
_COLUMNS = ("frame", "x_px", "y_px", "diameter_px", "diameter_um", "score", "in_focus", "track", "speed_m_s")
_PICKED = {
    "x_px": DropColumn.X,
    "y_px": DropColumn.Y,
    "diameter_px": DropColumn.DIAMETER,
    "score": DropColumn.SCORE,
    "blur_px": DropColumn.BLUR,
    "angle": DropColumn.ANGLE,
    "ovalness": DropColumn.OVALNESS,
}
_PICKED_COLUMNS = np.array(list(_PICKED.values()))


def rows_within(detections: Detections, frames: range) -> Detections:
    ends = frames.start, frames.stop
    own, rows = (
        slice(*numbers.searchsorted(ends)) for numbers in (detections.numbers, detections.columns["frame"])
    )
    columns, details = (
        {name: column[rows] for name, column in table.items()}
        for table in (detections.columns, detections.details)
    )
    return Detections(detections.numbers[own], detections.t_ns[own], columns, details)


class DetectionBuilder:
    """Buffers rows until the tracker has finished their frames."""

    def __init__(
        self,
        tracker: DropletTracker | StillLinker,
        scales: Scales,
        calibration: Calibration | None,
        boxes: bool = False,
    ) -> None:
        """With `boxes`, scores are a whole-frame detector's, and say nothing of the sizing."""
        self._tracker, self._min_sized_score = tracker, 0 if boxes else focus.MIN_SIZED_SCORE
        self._lens = calibration if calibration and calibration.lens else None
        self._um_per_px = np.float32(scales.um_per_px or np.nan)
        self._m_s_per_px = self._um_per_px * np.float32(1e-6 / (scales.step_s or np.nan))
        self._step_per_smear = np.float32((scales.step_s or np.nan) / (scales.exposure_s or np.nan))
        self._numbers = self._t_ns = np.empty(0, np.int64)
        self._pending: dict[str, Array] = {}

    def add(self, batch: FrameBatch, drops: Array, per_area: Array, last: bool = False) -> Detections:
        fresh = self._classify(batch, drops, per_area)
        countable = fresh["accepted"]
        if isinstance(self._tracker, StillLinker):
            is_new = self._tracker.are_new(drops, len(batch))
            countable, fresh["per_area"] = countable & is_new, fresh["per_area"] * is_new
        rows = (
            {name: np.concatenate([self._pending[name], column]) for name, column in fresh.items()}
            if self._pending
            else fresh
        )
        numbers, t_ns = (
            np.concatenate([self._numbers, batch.numbers]),
            np.concatenate([self._t_ns, batch.t_ns]),
        )
        frames, track, velocity, flags = self._tracker.link(
            np.ascontiguousarray(batch.numbers), batch.times, drops, countable, last
        )
        self._pending = {name: column[len(track) :] for name, column in rows.items()}
        self._numbers, self._t_ns = numbers[frames:], t_ns[frames:]
        rows = {name: column[: len(track)] for name, column in rows.items()}
        step_px = np.hypot(*velocity.T)
        rows.update(
            track=track,
            vx_px=velocity[:, 0],
            vy_px=velocity[:, 1],
            step_px=step_px,
            counts=flags & FIRST_ACCEPTED,
            ends=flags >= TRACK_END,
        )
        # Where a drop has no track, the length of its streak gives its speed.
        rows["step_px"] = np.where(np.isnan(step_px), rows.pop("streak_step_px"), step_px)
        static = step_px < MIN_STEP_PX
        if static.any():
            rows = {name: column[~static] for name, column in rows.items()}
        rows.update(
            diameter_um=rows["true_px"] * self._um_per_px, speed_m_s=rows["step_px"] * self._m_s_per_px
        )
        return Detections(numbers[:frames], t_ns[:frames], {name: rows.pop(name) for name in _COLUMNS}, rows)

    def _classify(self, batch: FrameBatch, drops: Array, per_area: Array) -> dict[str, Array]:
        """Also undistorts the positions in `drops`, since the tracker assumes straight paths."""
        rows = dict(zip(_PICKED, np.ascontiguousarray(drops.T[_PICKED_COLUMNS]), strict=True))
        true_px, smear_px = rows["diameter_px"], drops[:, DropColumn.SMEAR]
        smear_px = np.where(smear_px > np.maximum(_MIN_STREAK * true_px, _MIN_STREAK_PX), smear_px, np.nan)
        if self._lens:
            drops[:, DropColumn.X], drops[:, DropColumn.Y], scale = self._lens.undistort(
                rows["x_px"], rows["y_px"]
            )
            true_px, smear_px = (true_px * scale).astype(np.float32), (smear_px * scale).astype(np.float32)
            per_area = per_area / scale**2
        in_focus = rows["blur_px"] <= focus.BLUR_LIMITS_PX[focus.size_class(true_px)]
        in_focus &= rows["score"] >= self._min_sized_score
        accepted = (
            in_focus
            & (per_area > 0)
            & (true_px >= focus.MIN_DIAMETER_PX)
            & (true_px < focus.CLASS_EDGES_PX[-1])
        )
        frame = batch.numbers[drops[:, DropColumn.FRAME].astype(np.intp)]
        return {
            **rows,
            "frame": frame,
            "true_px": true_px,
            "streak_step_px": smear_px * self._step_per_smear,
            "per_area": per_area,
            "in_focus": in_focus.view(np.uint8),
            "accepted": accepted.view(np.uint8),
        }
