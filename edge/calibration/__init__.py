"""The calibration file. The modules beside this one measure what goes into it."""

from edge.calibration.model import Calibration, load_calibration

__all__ = ["Calibration", "load_calibration"]
