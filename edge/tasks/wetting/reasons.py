"""Why a figure is missing or in doubt, and what to do: for the report, the terminal and the live page."""

from edge.core.doubts import DOUBTS

REASONS = {
    "no_scale": "There is no scale, so areas are in pixels only. Give --um-per-px or --calibration.",
    "no_time_base": "There is no frame rate, so there are no times. Give --fps.",
    "never_wet": "No liquid was seen. Check that the drop lands in view, and light it "
    "so that it glints: a dark patch that neither shines nor spreads is taken for a shadow.",
    "unchanging": "The patch never changes, so it may be a blemish or a shadow. Look at the outline, and "
    "start recording before the drop lands.",
    "still_spreading": "The area is still rising at the end, so there is no plateau, and it may grow larger. "
    "Record for longer.",
    "shadow_or_liquid": "Some of the area only dims the leaf, and could not be told from a shadow. Keep "
    "shadows off the leaf, and light it so that the liquid glints.",
    "leaves_view": "The liquid reaches the edge of the view, so only the part in view is measured. Widen "
    "the view, or use a smaller drop.",
    "several_drops": "The leaf dries and gets wet again, and the figures are those of the largest drop. "
    "Record one drop to a clip.",
    "view_changed": "The view changed, and a new dry reference was taken. Fix the camera and the leaf, and "
    "keep the light steady.",
    **DOUBTS,
}

DOSE_REASONS = {
    "too_few_doses": "The critical wetting concentration needs at least three doses with a wet clip. Add "
    "doses.",
    "no_sudden_rise": "The largest area does not stay level and then jump by more than the repeats differ, "
    "so there is no critical wetting concentration in this range. Try a wider range, or more repeats.",
    "no_time_base": "There is no frame rate, so there is no area × time. Give --fps.",
    "cut_short": "Clips of other doses start or end wet, so one of those may really give more area × time. "
    "Record from before the drop lands until it has dried.",
    "leaves_view": "In some clips the liquid reaches the edge of the view, so those doses' areas read low. "
    "Widen the view, or use a smaller drop.",
    "dose_not_valid": "Some dose has no valid clip, so its figures may be wrong. Record that dose again.",
    "clips_missing": "Some clips of the sheet could not be measured or are not valid, and are left out. "
    "Correct their names, or record them again.",
}
