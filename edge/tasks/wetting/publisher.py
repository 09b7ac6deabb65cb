"""The `wetting` message: the area now, and the figures so far of the latest drop."""

import math

from edge.core.frames import Footage
from edge.messages import Message
from edge.tasks.wetting.curve import WET_SHARE
from edge.tasks.wetting.series import WettingSeries, nan_to_none

_PERIOD_NS = 250_000_000


class WettingPublisher:
    def __init__(self, footage: Footage, um_per_px: float | None) -> None:
        self._footage, self._um_per_px = footage, um_per_px
        self._series = WettingSeries(footage, um_per_px)
        self._drops = 0
        self._last_wet = self._due_ns = -math.inf
        self._last_dry: float | None = None
        self._lap = 0
        # The number, times and area of the latest frame, until it is published.
        self._pending: tuple[int, float, int, float] | None = None

    def add(
        self,
        number: int,
        time: float,
        t_ns: int,
        area_px: float,
        at_border: bool,
        view_changed: bool,
        doubtful_px: float = 0,
    ) -> list[Message]:
        """`time` is in frame periods."""
        messages = []
        if (lap := number // (self._footage.lap_frames or number + 1)) != self._lap:
            # Each lap of a looped clip shows its drop afresh.
            messages = self.flush()
            self._series, self._last_dry, self._lap = WettingSeries(self._footage, self._um_per_px), None, lap
        is_wet = area_px > WET_SHARE * self._series.max_area_px
        was_long_dry = (
            self._last_dry is not None and self._last_dry - self._last_wet > self._series.dry_spell_frames
        )
        if self._footage.stills or (is_wet and (was_long_dry or not self._series.max_area_px)):
            self._series = WettingSeries(self._footage, self._um_per_px)
            self._drops += area_px > 0
            if self._last_dry is not None and not self._footage.stills:
                self._series.add(self._last_dry, 0)
        if is_wet:
            self._last_wet = time
        elif not math.isnan(area_px):
            self._last_dry = time
        self._series.add(time, area_px, at_border, view_changed, doubtful_px)
        self._pending = number, time, t_ns, area_px
        return messages + (self.flush() if t_ns >= self._due_ns or self._footage.stills else [])

    def was_dry_until(self, time: float) -> None:
        """Discards the drop so far, which has turned out to be a blemish."""
        self._series = WettingSeries(self._footage, self._um_per_px)
        self._drops, self._last_dry = 0, time - 1

    def flush(self) -> list[Message]:
        if self._pending is None:
            return []
        (number, time, t_ns, area_px), self._pending = self._pending, None
        self._due_ns = t_ns + _PERIOD_NS
        is_wet = area_px > WET_SHARE * self._series.max_area_px
        fields = {
            "frame": number,
            "t_s": nan_to_none(time * self._series.s_per_frame),
            "state": "obscured" if math.isnan(area_px) else "wet" if is_wet else "dry",
            "area_px": nan_to_none(area_px),
            "area_mm2": nan_to_none(area_px * self._series.mm2_per_px),
            "drop": self._drops,
        }
        return [Message("wetting", t_ns, fields | self._series.summary())]
