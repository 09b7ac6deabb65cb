"""What the worker tells the supervisor of the flow, ten times a second. It is not published."""

from collections.abc import Iterable
from typing import NamedTuple

FLOW_TOPIC = "flow"


class FlowSums(NamedTuple):
    """Over some frames. The commands are those of the valve's delay earlier."""

    seconds: float = 0
    frames: float = 0
    droplets: float = 0
    sightings: float = 0
    # Ordered pairs of sightings that share a frame.
    pairs: float = 0
    # At most so many frames lie within pulses, by the rhythm of the drops up to them.
    pulse_frames: float = 0
    shadow_px2: float = 0

    # Those with the valve open, and the openings that ended.
    open_frames: float = 0
    open_s: float = 0
    bursts: float = 0
    # Open frames of a valve that the controller does report.
    reported_frames: float = 0
    # Open frames weighted by their duty, and those whose duty is not reported.
    duty_frames: float = 0
    unknown_duty_frames: float = 0

    # Frames that no opening can account for, and those of them long after the last.
    closed_frames: float = 0
    long_closed_frames: float = 0
    closed_droplets: float = 0
    closed_shadow_px2: float = 0

    # With the view lost or fouled, and with pixels at the sensor's limit.
    blind_frames: float = 0
    clipped_frames: float = 0


def total(parts: Iterable[FlowSums]) -> FlowSums:
    return FlowSums(*map(sum, zip(*parts, strict=True)))
