from enum import IntEnum

from edge._native.droplets.background import FrameViews
from edge.core.frames import Array

class DropColumn(IntEnum):
    """The columns of a table of sightings; sighting.pxd describes them."""

    FRAME = 0
    X = 1
    Y = 2
    EXTENT = 3
    PEAK = 4
    DARKNESS = 5
    SCORE = 6
    DIAMETER = 7
    BLUR = 8
    ELONGATION = 9
    ANGLE = 10
    SIZE_SIGMA = 11
    LOG_FULL = 12
    FULL_SIGMA = 13
    CLEAR = 14
    CLEAR_SIGMA = 15
    COHERENCE = 16
    COHERENCE_SIGMA = 17
    MIDTONE = 18
    MIDTONE_SIGMA = 19
    SMEAR = 20
    TALLNESS = 21
    OVALNESS = 22
    BLOCKED = 23
    CENTRED = 24

# The network's outputs. Offsets are in cells; extents and diameters are over half the patch's side.
OUTPUT_NAMES: tuple[str, ...]
# Cells along a patch's side, and floats in the network's input.
INPUT_SIDE: int
INPUT_FLOATS: int
# A frame with more spots than this is not measured.
MAX_SPOTS_PER_FRAME: int
# Blur under this share of the diameter is unresolved. The network's blur includes it, in quadrature.
UNRESOLVED_BLUR: float
# The network gives the log of 1 plus a smear over this share of the diameter.
UNRESOLVED_SMEAR: float
# How many inputs and outputs the network of each version has.
SHAPES_BY_VERSION: dict[int, tuple[int, int]]

class PatchExtractor:
    """Not thread-safe. The patches that it returns are overwritten by its next call."""

    def __init__(self, floats: int = ...) -> None:
        """`floats` is the width of the network's input."""

    def find(self, views: FrameViews, start: int) -> tuple[Array, Array, int]:
        """Gates frames from `start` until the buffers fill: the spots, their patches, and the next frame."""

    def extract(self, views: FrameViews, spots: Array) -> Array:
        """The patches of these spots, whose DARKNESS it fills in."""

def patch_geometry(spots: Array) -> Array:
    """The `Window` of each spot's patch, as in window.pxd."""

def decode_outputs(spots: Array, outputs: Array, min_score: float, tolerance: float) -> Array:
    """Sized drops, and spots that need another pass. `tolerance` widens what counts as centred."""
