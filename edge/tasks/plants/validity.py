"""What frames add up to, in a recording or a live period: the mean cover, and whether to trust the count."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from edge.core.frames import Footage
from edge.tasks.plants.crop_fit import Evidence
from edge.tasks.plants.reasons import REASONS
from edge.tasks.plants.task import FrameFigures

# Of the frames. A few bad ones change little, since each plant is seen in many.
_MAX_BAD_SHARE = 0.02


def frame_sums(frames: Iterable[FrameFigures]) -> Counter[str]:
    sums: Any = Counter()
    for frame in frames:
        sums.update(frames=1, motion_not_followed=int(frame.is_lost))
        if frame.unreadable:
            sums[frame.unreadable] += 1
        if not math.isnan(frame.cover_pct):
            sums.update(read=1, cover_pct=frame.cover_pct)
    return sums


def verdict(sums: Mapping[str, float], fit: Evidence, footage: Footage) -> dict[str, Any]:
    allowed = 0 if footage.stills else _MAX_BAD_SHARE * sums.get("frames", 0)
    applies = {*footage.doubts, fit.misfit(), *(reason for reason, count in sums.items() if count > allowed)}
    reasons = [reason for reason in REASONS if reason in applies]
    cover_pct = sums["cover_pct"] / sums["read"] if sums.get("read") else None
    return {"cover_pct": cover_pct, "valid": not reasons, "reasons": reasons}
