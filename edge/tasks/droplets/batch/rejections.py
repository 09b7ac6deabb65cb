"""Why sightings were left out of the spectra."""

import numpy as np

from edge.core.frames import Detections
from edge.tasks.droplets import focus

# Each sighting goes under the first that applies. One too large for this view alone is at its border.
CAUSES = ("blurred", "unlike_a_drop", "too_small", "too_large", "at_border")


def count_rejections(detections: Detections) -> dict[str, int]:
    size_px, blur_px, accepted = (detections.details[name] for name in ("true_px", "blur_px", "accepted"))
    in_focus = detections.columns["in_focus"] > 0
    # `in_focus` also needs a high score.
    doubted = np.flatnonzero(~in_focus & (detections.columns["score"] < focus.MIN_SIZED_SCORE))
    unlike = np.count_nonzero(blur_px[doubted] <= focus.BLUR_LIMITS_PX[focus.size_class(size_px[doubted])])
    sharp_px = size_px[in_focus & (accepted == 0)]
    small, large = np.sum([sharp_px < focus.MIN_DIAMETER_PX, sharp_px >= focus.CLASS_EDGES_PX[-1]], axis=1)
    counts = np.count_nonzero(~in_focus) - unlike, unlike, small, large, len(sharp_px) - small - large
    return dict(zip(CAUSES, map(int, counts), strict=True))
