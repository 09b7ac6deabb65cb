"""How far a spectrum is from a size class."""

import math

from edge.core.size_classes import SIZE_CLASSES
from edge.messages import Fields

# The share of a class's width, about its middle, that needs no correction.
_DEADBAND = 0.25


def size_error(spectrum: Fields, size_class: str) -> float:
    """The log of the factor that would bring all sizes to the middle of the class.

    It is 0 unless the spray is outside the deadband at both ends of Dv50's interval. A second's drops give
    Dv50 to about half a class, so acting on every reading would chase the noise.
    """
    # The class is the finer of Dv10's and Dv50's, so a boundary is crossed when both have crossed it.
    to_boundaries = [
        max(math.log(dv10_um / spectrum["dv10_um"]), math.log(dv50_um / spectrum["dv50_um"]))
        for dv10_um, dv50_um, _ in spectrum["class_boundaries_um"]
    ]
    number, last = SIZE_CLASSES.index(size_class), len(to_boundaries) - 1
    # The two end classes are open. Each is aimed at as if it were as wide as its neighbour.
    above = min(max(number, 1), last)
    width = to_boundaries[above] - to_boundaries[above - 1]
    error = to_boundaries[above] + (number - above - 0.5) * width
    if (number == 0 and error > 0) or (number > last and error < 0):
        return 0.0
    low_um, high_um = spectrum["dv50_ci_um"]
    return error if abs(error) > (math.log(high_um / low_um) + _DEADBAND * width) / 2 else 0.0
