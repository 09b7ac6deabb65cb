"""Why a spectrum is not valid, and what to do: for the report, the terminal and the live page."""

from edge.core.doubts import DOUBTS

MIN_DROPLETS = 500

REASONS = {
    "no_scale": "There is no scale, so nothing has a physical size. Give --um-per-px or --calibration.",
    "no_spray": "No droplets were seen. Check that the nozzle sprays, and through the camera's view.",
    "too_few_drops": f"Too few droplets were sized: a spectrum needs {MIN_DROPLETS}. Measure for longer, or "
    "nearer the middle of the fan.",
    "too_dense": "Drops cover so much of the picture that they hide each other. Move away from the nozzle, "
    "or choose a thinner part with --roi.",
    "too_fine": "Much of the volume is in drops too small for these optics. Magnify more.",
    "too_coarse": "Much of the volume is in drops too large for this field of view. Magnify less.",
    "motion_smear": "Drops move too far during the exposure to be sized. Shorten the exposure.",
    "too_noisy": "Noise hides the palest shadows. Use more light and less gain, or shorter streaks.",
    "compressed": "Compression has damaged the small drops. Record raw, or at a higher quality.",
    "poor_fit": "The shadows are unlike those of backlit drops. Shield the spray from front light, steady "
    "the camera, and turn off image enhancement.",
    "distorted": "Drops are all stretched one way. Use a global shutter and square pixels.",
    "unknown_gamma": "The shadows are too pale to show the camera's tone curve. Give --gamma.",
    "clipping": "Pixels are at the sensor's limit, which distorts the drops' edges. Dim the light.",
    "lost_focus": "Drops are seen, but almost none is sharp. Focus on the spray.",
    "fouled_window": "Dirt or liquid on the window hides part of the view. Clean it, or mask that part.",
    "view_lost": "Many frames could not be read: a white-out, darkness or a splash. Steady the light, and "
    "shield the lens.",
    "not_steady": "The spray changed while it was measured, so this is a blend of two. Hold the pressure and "
    "the nozzle still. To measure a nozzle that moves on purpose, analyze a recording with --traverse.",
    **DOUBTS,
}

FAN_REASONS = {
    **REASONS,
    "position_missing": "An input is excluded or could not be measured, so part of the fan is missing. "
    "Record that position again.",
    "several_sprays": "The recordings are of several nozzles or pressures, which make no one fan. Part them "
    "with --group-by.",
    "position_without_flux": "A position has no flux: its drops were not followed, or it has no rate. Give "
    "--fps, or record it at a higher frame rate.",
}

# Why a figure of how much spray there is cannot be given. These leave a spectrum valid.
AMOUNT_REASONS = {
    "no_speeds": "Nothing is given for each second, as the drops have no speeds. Record at a higher frame "
    "rate, or give --exposure-us.",
    "no_frame_rate": "Nothing is given for each second, as the capture rate is unknown. Give --fps.",
    "no_depth": "Liquid flux and concentration need the depth of field. Run edge calibrate depth.",
    "depth_of_another_rig": "The depth of field was measured at another scale or gamma, so there is no "
    "liquid flux or concentration. Run edge calibrate depth again, with --gamma if the camera is not linear.",
    "spray_too_thin": "The spray is no deeper than the thinnest depth of field measured, so there is no "
    "liquid flux or concentration. Run edge calibrate depth with smaller dots and steps, or a larger lamp.",
}
