"""Why a count is not valid or every valve is kept closed, and what to do, for reports and the live page."""

from edge.core.doubts import DOUBTS

MISFIT_REASONS = {
    "no_crop_found": "Plants are in view, and the crop model knows none of them. Use a model trained on this "
    "crop, or the default one, which finds any plant.",
    "unfamiliar_scores": "The crop model is far less sure here than on the pictures that it learned from. "
    "Train it on pictures of this field, or use the default model, which finds any plant.",
}

REASONS = {
    **MISFIT_REASONS,
    "no_colour": "Some frames are grey, and the shipped models find plants by colour. Film in colour.",
    "too_dark": "Some frames are too dark to show plants. Add light, or lengthen the exposure.",
    "motion_not_followed": "The picture's motion could not be followed, so plants may be counted twice. "
    "Film at a higher rate or drive slower, so that frames overlap by two thirds or more.",
    **{doubt: DOUBTS[doubt] for doubt in ("several_channels", "transparency")},
}

# The values of `closed` in a `targets` message, and `no_plan` for when those messages stop.
CLOSED_REASONS = {
    "no_speed": "The ground speed is unknown. Check that the controller reports it, or that the camera sees "
    "lit ground that moves.",
    "speed_mismatch": "The given speed and the picture's disagree. Check the speed sensor, and the camera's "
    "height against its calibration.",
    "frames_lost": "Frames stopped coming. Check the camera and its cable.",
    "stopped": "The sprayer is standing, or too slow. Drive on.",
    "reversing": "The sprayer is reversing. Drive forward.",
    "retracing": "The nozzles have passed this ground already. Spraying goes on at new ground.",
    **MISFIT_REASONS,
    "no_plan": "No plan is being made. Check the camera, and the daemon's log.",
}
