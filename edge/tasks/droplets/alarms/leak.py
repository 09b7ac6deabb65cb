"""Notices spray while the valve is reported closed."""

from collections import deque
from itertools import pairwise

from edge.tasks.droplets.alarms.flow import UsualFlow
from edge.tasks.droplets.alarms.result import CheckResult, verdict
from edge.tasks.droplets.flow.sums import FlowSums, total

# Of the usual flow. Just after the valve has closed, slow drops still trail in.
_MAX_SHARE, _MAX_TRAILING_SHARE = 0.03, 0.4
# A leak must show in each third of this time, so that a late report or a splash is none.
_MIN_S, _PARTS, _MIN_SLICES = 1.5, 3, 6
# Time with the valve open counts toward that too, but no more than this at a stretch.
_MAX_OPEN_S = 0.4
_MIN_DROPLETS = 15


class LeakCheck:
    def __init__(self) -> None:
        # The latest slices with closed frames. Their seconds take in the open time before them.
        self._slices: deque[FlowSums] = deque()
        self._open_s = 0.0

    def check(self, flow: FlowSums, usual: UsualFlow | None) -> CheckResult | None:
        slices = self._slices
        if not flow.closed_frames:
            self._open_s = min(self._open_s + flow.seconds, _MAX_OPEN_S)
            return None
        slices.append(flow._replace(seconds=flow.seconds + self._open_s))
        self._open_s = 0
        while (
            len(slices) > _MIN_SLICES and sum(each.seconds for each in slices) - slices[0].seconds >= _MIN_S
        ):
            slices.popleft()
        whole, listed = total(slices), list(slices)
        if len(slices) < _MIN_SLICES or whole.seconds < _MIN_S:
            return None
        ends = [len(slices) * part // _PARTS for part in range(_PARTS + 1)]
        parts = [total(listed[start:end]) for start, end in pairwise(ends)]
        usual_px2 = usual.shadow_px2 if usual else 0
        leaks = whole.closed_droplets >= _MIN_DROPLETS and all(
            part.closed_shadow_px2 > usual_px2 * _allowed_frames(part) for part in parts
        )
        is_dry = (
            whole.closed_droplets < _MIN_DROPLETS / 5
            or whole.closed_shadow_px2 < usual_px2 * _MAX_SHARE / 2 * whole.closed_frames
        )
        share = whole.closed_shadow_px2 / whole.closed_frames / usual_px2 if usual else None
        amount = "drops are still seen" if share is None else f"flow is {share:.0%} of the usual"
        text = (
            "The valve is closed, and the spray has stopped."
            if is_dry
            else f"The valve is closed, but {amount}."
        )
        return CheckResult(verdict(leaks, is_dry), text, share and 100 * share, 100 * _MAX_SHARE)


def _allowed_frames(flow: FlowSums) -> float:
    """How many frames of full spray are no leak."""
    trailing_frames = flow.closed_frames - flow.long_closed_frames
    return _MAX_SHARE * flow.long_closed_frames + _MAX_TRAILING_SHARE * trailing_frames
