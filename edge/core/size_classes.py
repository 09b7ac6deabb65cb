"""Droplet size classes after ASABE S572.3, which defines them by six reference nozzles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from edge.core.spectrum import Spectrum

SIZE_CLASSES = ("very fine", "fine", "medium", "coarse", "very coarse", "extremely coarse", "ultra coarse")
# A 95% interval misses one time in twenty, so a class that is to stay put gets this log ratio beyond it.
DEAD_BAND = 0.02

Kind = Literal["flux", "spatial"]
KINDS: tuple[Kind, ...] = ("flux", "spatial")
# Dv10, Dv50 and Dv90 in µm.
Boundary = tuple[float, float, float]
# The user's own reference nozzles, finest first, for each kind of spectrum that they were measured as.
Boundaries = Mapping[Kind, Sequence[Boundary]]

# The nozzle and its pressure in psi at each boundary.
REFERENCE_NOZZLES = (
    ("11001", 65.3),
    ("11003", 43.5),
    ("11006", 29.0),
    ("8008", 31.9),
    ("6510", 17.4),
    ("6515", 14.5),
)

# Means of USDA-ARS runs of those nozzles: by imaging in still air, and by laser diffraction in a
# 15 mph airstream, which evens out speeds and so comes close to flux.
_PUBLISHED: Boundaries = {
    "spatial": (
        (71, 122, 211),
        (100, 206, 362),
        (125, 318, 558),
        (148, 385, 641),
        (237, 546, 861),
        (300, 675, 1080),
    ),
    "flux": (
        (62, 134, 231),
        (106, 240, 401),
        (157, 355, 583),
        (199, 441, 742),
        (304, 619, 974),
        (384, 779, 1239),
    ),
}


def size_class_named(name: str) -> str:
    """The class that a user means, as by `Very-Coarse`."""
    for known in SIZE_CLASSES:
        if re.split(r"[ _-]+", known.lower()) == re.split(r"[ _-]+", name.strip().lower()):
            return known
    raise ValueError(f"{name!r} is not one of {', '.join(SIZE_CLASSES)}")


def reference_boundaries(kind: Kind, boundaries: Boundaries | None = None) -> Sequence[Boundary]:
    """The six boundaries, finest first: the user's own where there are some, else the published ones."""
    return (boundaries or {}).get(kind) or _PUBLISHED[kind]


def class_number(dv10_um: float, dv50_um: float, rows: Sequence[Sequence[float]]) -> int:
    """The finer of the classes that Dv10 and Dv50 fall in, from 0 for very fine."""
    return int(min(sum(dv10_um >= row[0] for row in rows), sum(dv50_um >= row[1] for row in rows)))


def classify(spectrum: "Spectrum", kind: Kind, boundaries: Boundaries | None = None) -> "Spectrum":
    rows = reference_boundaries(kind, boundaries)
    # The classes are relative: only nozzles measured on the same instrument settle them.
    basis = "indicative" if rows is _PUBLISHED[kind] else "reference nozzles"
    return replace(
        spectrum,
        size_class=SIZE_CLASSES[class_number(spectrum.dv10_um, spectrum.dv50_um, rows)],
        class_basis=basis,
    )
