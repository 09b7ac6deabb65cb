"""The settings of the cards task."""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from edge.core.settings import Option, Positive, ScaleSettings, StrictModel

_SPREAD_NAMES = ("depositscan", "accupatt", "usda", "none")
MAX_SPREAD_FACTOR = 20


def own_spread_factors(spread: str) -> list[tuple[float, float]]:
    """Stain diameters in µm with their factors: from one factor, as `2.1`, or from `100:1.7,500:2.1`."""
    # A lone factor may have a decimal comma.
    text = re.sub(r"\s*:\s*", ":", spread) if ":" in spread else "1:" + spread.replace(",", ".")
    try:
        pairs = [pair.split(":") for pair in re.findall(r"[^,;\s]+", text)]
        table = sorted((float(size), float(factor)) for size, factor in pairs)
    except ValueError:
        raise ValueError(
            f"give {', '.join(_SPREAD_NAMES)}, a spread factor such as 2.1, or factors by stain size in µm, "
            "such as 100:1.7,500:2.1"
        ) from None
    if not all(0 < size < math.inf and 1 <= factor <= MAX_SPREAD_FACTOR for size, factor in table):
        raise ValueError(
            f"a spread factor is a stain's diameter over its droplet's, from 1 to {MAX_SPREAD_FACTOR}"
        )
    if any(a == b or a / a_factor >= b / b_factor for (a, a_factor), (b, b_factor) in pairwise(table)):
        raise ValueError("a larger stain must come from a larger droplet")
    return table


def _checked_spread(value: object) -> str:
    if value not in _SPREAD_NAMES:
        own_spread_factors(str(value))
    return str(value)


class CardSettings(ScaleSettings):
    dpi: Annotated[Positive | None, Option("The resolution at which cards were scanned.", "N")] = None
    card_mm: Annotated[
        tuple[Positive, Positive] | None,
        Option(
            "The sides of a card in either order, which give a photo its scale.",
            "76x26",
            lambda text: text.lower().replace("mm", "").replace("×", "x").split("x"),
            "give both sides in millimetres, such as 76x26",
        ),
    ] = None
    spread: Annotated[
        str,
        BeforeValidator(_checked_spread),
        Option(
            "From stain to droplet size: depositscan, accupatt, usda or none; your own spread factor; or "
            "factors by stain size in µm, as 100:1.7,500:2.1.",
            "NAME|X",
        ),
    ] = "depositscan"


class CardBatchSettings(StrictModel):
    positions: Annotated[
        Path | None, Option("A --sheet that must say where each card lay across a swath.", "FILE")
    ] = None
