"""How far the sprayer went, where it was and which way it faced. What is unknown is NaN."""

import math
from dataclasses import dataclass

import numpy as np

from edge.core.frames import Array
from edge.records.applied.timeline import Timeline, ratio
from edge.records.recorder import MAX_SILENCE_MS

# WGS 84.
_RADIUS_M, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3
# Slower than this, the direction of travel is noise.
_MIN_MOVING_M_S = 0.05
# The fixes of a standing receiver wander by up to this.
_MAX_WANDER_M_S = 0.3
# Two fixes further apart than this allows are not joined.
_MAX_JUMP_M, _MAX_SPEED_M_S = 5.0, 25.0
# The course is taken over twice this; over the shorter where the track ends.
_BASELINES_MS = (500, 50)
# For this many steps around a change of gear, the course may still be that of the other direction.
_GEAR_CHANGE_STEPS = 12
# After turning this far, what lies ahead is no longer the ground that was backed over.
_MAX_RETRACING_TURN_RAD = math.radians(30)


def metres_per_degree(latitude_deg: Array) -> Array:
    """Eastward and northward, in the last axis."""
    latitude = np.radians(np.clip(latitude_deg, -89, 89))
    squash = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    radii = [np.cos(latitude) / np.sqrt(squash), (1 - _ECCENTRICITY_SQUARED) / squash**1.5]
    return np.stack(radii, axis=-1) * math.radians(_RADIUS_M)


def wrapped_deg(longitude_deg: Array) -> Array:
    return (longitude_deg + 180) % 360 - 180


def _between_reports(samples: Array, at_ms: Array) -> Array:
    """Interpolates, but neither beyond the reports nor across a silence."""
    times_ms, values = samples
    if not len(times_ms):
        return np.full(len(at_ms), np.nan)
    is_joined = np.r_[False, np.diff(times_ms) <= MAX_SILENCE_MS, False]
    return np.where(is_joined[np.searchsorted(times_ms, at_ms)], np.interp(at_ms, times_ms, values), np.nan)


def _first_known(*choices: Array) -> Array:
    best, *others = choices
    return np.where(np.isnan(best), _first_known(*others), best) if others else best


class Fixes:
    """The receiver's track. It breaks where fixes stop, jump, or stay the same while the sprayer moves."""

    def __init__(self, timeline: Timeline) -> None:
        self._times_ms, latitude_deg, longitude_deg = timeline.samples("position", 2)
        self._places = np.stack([np.unwrap(longitude_deg, period=360), latitude_deg], axis=1)
        moved_m = np.hypot(*(np.diff(self._places, axis=0) * metres_per_degree(latitude_deg[1:])).T)
        apart_ms = np.diff(self._times_ms)
        speeds = (
            _between_reports(timeline.samples(name), self._times_ms[1:] - apart_ms / 2)
            for name in ("speed_m_s", "plan_speed_m_s")
        )
        is_frozen = (moved_m == 0) & (np.abs(_first_known(*speeds)) > _MAX_WANDER_M_S)
        is_broken = (apart_ms > MAX_SILENCE_MS) | (moved_m > _MAX_JUMP_M + _MAX_SPEED_M_S * apart_ms / 1000)
        is_broken |= is_frozen | np.r_[False, is_frozen][:-1]
        # For the time before each fix and after the last, the number of its unbroken piece of track.
        self._pieces = np.r_[np.nan, np.where(is_broken, np.nan, np.cumsum(is_broken)), np.nan]

    def ends(self, from_ms: Array, to_ms: Array) -> Array:
        """By end, then by row: longitude and latitude. Both ends are NaN if the track breaks between them."""
        if not len(self._times_ms):
            return np.full((2, len(from_ms), 2), np.nan)
        at_ms = np.stack([from_ms, to_ms])
        places = np.stack([np.interp(at_ms, self._times_ms, each) for each in self._places.T], axis=-1)
        first, last = self._pieces[np.searchsorted(self._times_ms, at_ms)]
        places[:, first != last] = np.nan
        return places

    def velocity(self, at_ms: Array) -> Array:
        """Metres a second, as northward + 1j * eastward, so that its angle is the course."""
        choices = []
        for half_ms in _BASELINES_MS:
            start, end = self.ends(at_ms - half_ms, at_ms + half_ms)
            east_m, north_m = ((end - start) * metres_per_degree(start[:, 1])).T
            choices.append((north_m + 1j * east_m) * 500 / half_ms)
        return _first_known(*choices)


@dataclass
class Odometer:
    """What one Timeline hands on to the next."""

    facing_rad: float = math.nan
    # How far the sprayer is behind its furthest point, and the way that it faced there.
    behind_m: float = 0.0
    furthest_facing_rad: float = math.nan

    def new_ground_m(self, steps_m: Array, facing_rad: Array) -> Array:
        """The part of each step that is forward, over ground that was not passed before reversing."""
        new_m = []
        for step_m, facing in zip(steps_m.tolist(), facing_rad.tolist(), strict=True):
            turned_rad = abs((facing - self.furthest_facing_rad + math.pi) % math.tau - math.pi)
            if not self.behind_m or turned_rad > _MAX_RETRACING_TURN_RAD:
                self.behind_m, self.furthest_facing_rad = 0.0, facing
            new_m.append(max(step_m - self.behind_m, 0))
            self.behind_m = max(self.behind_m - step_m, 0)
        return np.array(new_m, float)


class Travel:
    """The arrays have a value for each step of the timeline."""

    def __init__(self, timeline: Timeline, odometer: Odometer, min_speed_m_s: float) -> None:
        self._at_ms = at_ms = timeline.middles_ms
        self.fixes = Fixes(timeline)
        velocity = self.fixes.velocity(at_ms)
        reported, planned = (
            _between_reports(timeline.samples(name), at_ms) for name in ("speed_m_s", "plan_speed_m_s")
        )
        headings = timeline.samples("heading_deg")
        headings[1] = np.unwrap(np.radians(headings[1]))
        heading = _between_reports(headings, at_ms)
        by_fixes = np.abs(velocity)
        is_under_way = by_fixes > _MAX_WANDER_M_S
        speed = np.abs(_first_known(reported, np.where(is_under_way, by_fixes, planned), 0 * by_fixes))
        speed[speed < min_speed_m_s] = 0
        # A receiver's speed has no sign. The picture shows reversing, as does a heading against the course.
        course = np.where(by_fixes > _MIN_MOVING_M_S, np.angle(velocity), np.nan)
        agreement = np.cos(heading - course)
        is_reversing = reported < 0
        if not is_reversing.any():
            is_reversing = np.where(np.isnan(planned), is_under_way & (agreement < -0.5), False)
        is_reversing |= planned < -_MIN_MOVING_M_S
        self.speed_m_s = np.where(is_reversing, -speed, speed)
        self.step_m = np.nan_to_num(self.speed_m_s) * timeline.step_s

        # A receiver's heading is its course, which points backward in reverse.
        facing = _first_known(heading, course) + np.pi * (
            is_reversing & (np.isnan(heading) | (agreement > 0))
        )
        changes = np.diff(is_reversing, prepend=is_reversing[0])
        nearby = np.convolve(changes, np.ones(2 * _GEAR_CHANGE_STEPS + 1))[_GEAR_CHANGE_STEPS:][: len(at_ms)]
        is_sure = (speed > 0) & (nearby == 0) & ~np.isnan(facing)
        self.facing_rad = _held_facing(facing, is_sure, odometer.facing_rad)
        odometer.facing_rad = self.facing_rad[-1]
        self.new_m = odometer.new_ground_m(self.step_m, self.facing_rad)
        turn_rad = np.nan_to_num(np.gradient(self.facing_rad))
        # Positive to the right.
        self.curvature_per_m = ratio(turn_rad * np.sign(self.step_m), np.abs(self.step_m), 0)

    def facing_at(self, at_ms: Array) -> Array:
        return np.interp(at_ms, self._at_ms, self.facing_rad)


def _held_facing(facing_rad: Array, is_sure: Array, earlier_rad: float) -> Array:
    """Keeps the last sure value through the steps that have none. It is unwrapped, and all NaN or none."""
    sure = facing_rad[is_sure]
    choices = np.r_[earlier_rad, sure, facing_rad]
    return np.unwrap(np.r_[choices[np.isnan(choices).argmin()], sure])[np.cumsum(is_sure)]
