"""The figures of one clip or one drop, as summary.json and the `wetting` message give them."""

import math
from typing import Any

from edge.core.frames import Array, Footage
from edge.tasks.wetting.curve import AreaCurve, WettingFigures, compute_figures, despike

_DRY_SPELL_S = 2.0
_DRY_SPELL_FRAMES = 60
# Of the area × time.
_MAX_DOUBTFUL_SHARE = 0.02


class WettingSeries:
    def __init__(self, footage: Footage, um_per_px: float | None) -> None:
        self._stills, self._doubts, fps = footage.stills, footage.doubts, footage.frame_rate
        self.s_per_frame = 1 / fps if fps else math.nan
        self.mm2_per_px = (um_per_px / 1000) ** 2 if um_per_px else math.nan
        self.dry_spell_frames = _DRY_SPELL_S * fps if fps else _DRY_SPELL_FRAMES
        self.max_area_px = 0.0
        self._curve = AreaCurve()
        self._max_area_at_border_px = 0.0
        self._view_changed = False
        self._doubtful_px = 0.0

    def add(
        self,
        time: float,
        area_px: float,
        at_border: bool = False,
        view_changed: bool = False,
        doubtful_px: float = 0,
    ) -> None:
        """`time` is in frame periods. `doubtful_px` is as `ShadowFilter.apply` gives it."""
        self._doubtful_px += doubtful_px
        self._view_changed |= view_changed
        if not math.isnan(area_px):
            self._curve.add(time, area_px)
            self.max_area_px = max(self.max_area_px, area_px)
            self._max_area_at_border_px = max(self._max_area_at_border_px, area_px * at_border)

    def points(self) -> tuple[Array, Array]:
        """Times in frame periods, and areas in pixels."""
        numbers, area_px = self._curve.points()
        return numbers, area_px if self._stills else despike(area_px)

    def summary(self) -> dict[str, Any]:
        """Plain values, with None for what is unknown."""
        found = compute_figures(*self.points(), self.dry_spell_frames)
        reasons = self._reasons(found)
        mm2, s = self.mm2_per_px, self.s_per_frame
        level = None if "still_spreading" in reasons else found
        figures: dict[str, Any] = {
            "max_area_mm2": found and found.max_area * mm2,
            "max_area_px": found and found.max_area,
            "t_max_s": found and found.t_max * s,
            "plateau_area_mm2": level and level.plateau_area * mm2,
            "plateau_start_s": level and level.plateau_start * s,
            "plateau_end_s": level and level.plateau_end * s,
            "spreading_rate_mm2_s": found and found.spreading_rate and found.spreading_rate * mm2 / s,
            "wet_from_s": found and found.wet_from * s,
            "lifetime_s": found and (found.wet_until - found.wet_from) * s,
            "area_time_mm2_s": found and found.area_time * mm2 * s,
            "area_time_px_s": found and found.area_time * s,
        }
        timed = None if self._stills else found
        return {name: nan_to_none(value) for name, value in figures.items()} | {
            "starts_wet": timed and timed.starts_wet,
            "ends_wet": timed and timed.ends_wet,
            "lifetime_lower_bound": timed and (timed.starts_wet or timed.ends_wet),
            "valid": not reasons,
            "reasons": reasons,
        }

    def _reasons(self, found: WettingFigures | None) -> list[str]:
        timed = None if self._stills else found
        applies = {
            "no_scale": math.isnan(self.mm2_per_px),
            "no_time_base": math.isnan(self.s_per_frame),
            "never_wet": not found,
            "unchanging": timed and timed.starts_wet and timed.is_constant,
            "still_spreading": timed and timed.is_rising,
            "shadow_or_liquid": found and self._doubtful_px > _MAX_DOUBTFUL_SHARE * found.area_time,
            "leaves_view": found and self._max_area_at_border_px > found.max_area / 2,
            "several_drops": timed and timed.has_other_drops,
            "view_changed": self._view_changed,
        }
        return [reason for reason in applies if applies[reason]] + list(self._doubts)


def nan_to_none(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else float(value)
