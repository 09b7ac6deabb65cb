"""Why sightings were left out of the spectra."""

import numpy as np

from edge.core.frames import Detections
from edge.tasks.droplets import focus

# Each sighting goes under the first that applies.
CAUSES = ("blurred", "unlike_a_drop", "too_small", "too_large", "at_border")


def count_rejections(detections: Detections) -> dict[str, int]:
    """`too_large` takes in only what no view could measure; one too large for this view is at its border."""
    details = detections.details
    rejected = np.flatnonzero(details["accepted"] == 0)
    size_px, blur_px = details["true_px"].take(rejected), details["blur_px"].take(rejected)
    applies = [
        blur_px > focus.BLUR_LIMITS_PX[focus.size_class(size_px)],
        detections.columns["in_focus"].take(rejected) == 0,
        size_px < focus.MIN_DIAMETER_PX,
        size_px >= focus.CLASS_EDGES_PX[-1],
        np.ones(len(rejected), bool),
    ]
    return dict(
        zip(CAUSES, np.bincount(np.argmax(applies, axis=0), minlength=len(CAUSES)).tolist(), strict=True)
    )
