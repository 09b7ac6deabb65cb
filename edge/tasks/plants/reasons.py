"""Why every valve is kept closed, and what to do, for the live page."""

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
    "no_plan": "No plan is being made. Check the camera, and the daemon's log.",
}
