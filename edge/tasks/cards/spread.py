"""How far a droplet spreads on a card: by a published equation, or by the user's own factors."""

from collections.abc import Callable

import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.settings import own_spread_factors


def _usda(stain_um: Array) -> Array:
    # The parabola turns over at 3156 µm. Larger stains keep the spread factor that it has there.
    return stain_um * (0.53549306 - 0.000084839 * np.minimum(stain_um, 3156))


# From a stain's diameter to its droplet's, in µm.
_EQUATIONS: dict[str, Callable[[Array], Array]] = {
    "depositscan": lambda stain_um: 0.95 * stain_um**0.91,
    "accupatt": lambda stain_um: stain_um / (1.6333 + 0.0009 * stain_um),
    "usda": _usda,
    "none": lambda stain_um: stain_um,
}


def spread_equation(spread: str) -> Callable[[Array], Array]:
    if spread in _EQUATIONS:
        return _EQUATIONS[spread]
    sizes_um, factors = zip(*own_spread_factors(spread), strict=True)
    return lambda stain_um: stain_um / np.interp(stain_um, sizes_um, factors)
