"""From what each frame shows to the times at which each valve opens and closes."""

import math
from collections.abc import Callable

import numpy as np

from edge.core.frames import Array
from edge.messages import Message
from edge.tasks.plants.ground_map import ROW_M, GroundMap, GroundObservation
from edge.tasks.plants.messages import Targets
from edge.tasks.plants.odometer import CameraMotion
from edge.tasks.plants.settings import TargetSettings
from edge.tasks.plants.speed import STALE_NS, GroundSpeed, Travel
from edge.tasks.plants.view import TopView

# Falling back less than this from the furthest position is noise, not retracing.
_RETRACING_M = 0.01


class NozzlePlanner:
    """Times are monotonic. A plan's `late`, `passed_m` and `unseen_m` count from the previous plan."""

    def __init__(self, settings: TargetSettings, view: TopView, now_ns: Callable[[], int]) -> None:
        self._settings, self._view, self._now_ns = settings, view, now_ns
        self.speed = GroundSpeed(settings)
        self._map = GroundMap(settings, view)
        self._travel: Travel | str = "no_speed"
        self._misfit: str | None = None
        self._t_ns = 0
        self._pose = (0.0, 0.0)
        self._seen_pct = self._drift_m = self._passed_m = self._unseen_m = 0.0

    def update(
        self, observation: GroundObservation, motion: CameraMotion | None, misfit: str | None, t_ns: int
    ) -> None:
        """Adds a frame. `misfit` is why the crop model is not to be trusted in it."""
        view, ground, visual_m = self._view, self._map, None
        if motion:
            right_m, visual_m = (motion.position_px * view.pixel_size).tolist()
            self._pose = (right_m, motion.heading_rad)
        self._seen_pct = 100 * int(np.count_nonzero(observation.is_seen)) / ground.max_visible_cells
        self._t_ns, self._travel = t_ns, self.speed.update(t_ns, visual_m)
        if isinstance(self._travel, str):
            ground.reset()
            return
        advance_m = self._travel.distance_m - ground.furthest_m
        ground.move_to(self._travel.distance_m)
        self._misfit = misfit
        if misfit:
            observation = observation._replace(is_seen=np.zeros_like(observation.is_seen), is_clear=None)
        self._drift_m = ground.record(observation, *self._pose, self._travel.slip_m)
        if 0 < advance_m < math.inf:
            self._count_passed_ground(advance_m)

    def plan(self) -> Message:
        """The `targets` message for the latest frame. It replaces all earlier plans."""
        settings, travel = self._settings, self._travel
        expires_ns = self._t_ns + round(settings.valid_s * 1e9)
        if self.speed.source == "controller" and not isinstance(travel, str) and self.speed.report:
            expires_ns = min(expires_ns, self.speed.report[0] + STALE_NS)
        closed, late = self._why_closed(), 0
        windows: list[tuple[int, int, int]] = []
        if isinstance(travel, Travel):
            ahead_m = self._map.rows_m - self._map.nozzles_m
            is_wanted = self._map.spray_mask(max(travel.speed_m_s, 0) * settings.open_lag_s + ROW_M)
            if closed:
                # Ground that passes while the valves are kept closed is skipped, and does not count as late.
                self._map.mark_handled(is_wanted, np.zeros_like(is_wanted), ahead_m < self._overrun_m(travel))
            else:
                windows, late = self._windows(is_wanted, ahead_m / travel.speed_m_s, travel, expires_ns)
        fields: Targets = {
            "mode": settings.mode,
            "nozzles": len(settings.nozzles),
            "t_expires_ns": expires_ns,
            "nozzle": [nozzle for nozzle, _, _ in windows],
            "t_open_ns": [open_ns for _, open_ns, _ in windows],
            "t_close_ns": [close_ns for _, _, close_ns in windows],
            "closed": closed,
            "speed_m_s": travel.speed_m_s if isinstance(travel, Travel) else None,
            "speed_source": self.speed.source,
            "seen_pct": self._seen_pct,
            "drift_m": self._drift_m if isinstance(travel, Travel) else None,
            "late": late,
            "passed_m": self._passed_m,
            "unseen_m": self._unseen_m,
        }
        self._passed_m = self._unseen_m = 0.0
        return Message("targets", self._t_ns, fields)

    def _why_closed(self) -> str | None:
        travel, min_m_s = self._travel, self._settings.min_speed_m_s
        if isinstance(travel, str):
            return travel
        if travel.speed_m_s < min_m_s:
            return "reversing" if travel.speed_m_s < -min_m_s else "stopped"
        # Ground that the nozzles have passed once never gets a second dose.
        return "retracing" if self._map.furthest_m - travel.distance_m > _RETRACING_M else self._misfit

    def _overrun_m(self, travel: Travel) -> float:
        """The distance ahead of the nozzles that is skipped while the valves are kept closed."""
        speed_m_s = max(travel.speed_m_s, self._settings.min_speed_m_s)
        reach_m = speed_m_s * (self._settings.valid_s + self._settings.open_lag_s)
        return self._map.furthest_m - travel.distance_m + reach_m

    def _windows(
        self, is_wanted: Array, arrives_s: Array, travel: Travel, expires_ns: int
    ) -> tuple[list[tuple[int, int, int]], int]:
        """(nozzle, open time, close time) for each run of wanted ground, and the number of late runs.

        `arrives_s` is when the middle of each row is under its nozzle, from the frame's capture.
        """
        open_lag_s, close_lag_s = self._settings.open_lag_s, self._settings.close_lag_s
        now_s, expires_s = (self._now_ns() - self._t_ns) / 1e9, (expires_ns - self._t_ns) / 1e9
        half_row_s = ROW_M / 2 / travel.speed_m_s
        is_past = arrives_s + half_row_s < now_s + open_lag_s
        is_planned = is_wanted & (arrives_s - half_row_s < expires_s + open_lag_s) & (now_s < expires_s)
        late = self._map.mark_handled(is_wanted, is_past, is_planned)
        lanes, rows = np.nonzero(np.diff(is_wanted & (arrives_s > -half_row_s), prepend=False, append=False))
        edges_s = (arrives_s[lanes, 0] + (2 * rows - 1) * half_row_s).tolist()
        windows = []
        shut_s: dict[int, float] = {}
        for lane, start_s, end_s in zip(lanes[::2].tolist(), edges_s[::2], edges_s[1::2], strict=True):
            # A valve that is told to open before it has shut may never shut, and would spray the gap.
            open_s = max(start_s - open_lag_s, shut_s.get(lane, -math.inf))
            close_s, shut_s[lane] = min(end_s - close_lag_s, expires_s), end_s
            if close_s > max(open_s, now_s):
                close_ns = min(self._t_ns + int(close_s * 1e9), expires_ns)
                windows.append((lane, self._t_ns + int(open_s * 1e9), close_ns))
        return windows, late

    def _count_passed_ground(self, advance_m: float) -> None:
        ground = self._map
        behind_m = ground.nozzles_m - ground.rows_m
        # The length of each row that has passed its nozzle since the last frame.
        passed_m = (np.minimum(behind_m + ROW_M / 2, advance_m) - np.maximum(behind_m - ROW_M / 2, 0)).clip(0)
        self._passed_m += advance_m * len(passed_m)
        self._unseen_m += max(advance_m * len(passed_m) - float(passed_m[ground.is_seen].sum()), 0)
