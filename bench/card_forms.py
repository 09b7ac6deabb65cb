"""One picture of a card in other forms, all of which must read the same. None uses the training renderer."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from edge.core.frames import Array

YELLOW, BLUE = (90, 220, 245), (140, 60, 70)


def resized(picture: Array, zoom: float) -> Array:
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=interpolation)


def in_grey(picture: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def shaded(picture: Array, corners: Array, gains: float | Array = 0.5, edge_px: float = 0.5) -> Array:
    """With a shadow over the polygon at `corners`, which are in shares of the width and height."""
    shade: Array = np.zeros(picture.shape[:2], np.float32)
    cv2.fillPoly(shade, [np.rint(corners * shade.shape[::-1]).astype(np.int32)], (1,))
    shade = cv2.GaussianBlur(shade, (0, 0), edge_px)[..., None]
    return cv2.convertScaleAbs(picture * (1 - shade * np.float32(1 - gains)))


def blank_in_poor_light(seed: int, shape: tuple[int, int] = (307, 898)) -> Array:
    """A white or grey card under tinted light, with a hard shadow over a part of it."""
    rng = np.random.default_rng(seed)
    paper = rng.uniform(150, 245) * np.exp(-rng.uniform(0, 0.35, 3) * rng.integers(2))
    card = cv2.convertScaleAbs(rng.normal(paper, rng.uniform(0.5, 4), (*shape, 3)))
    # One end, a band across, or a wedge from one side.
    first, width, slant = rng.uniform(0.15, 0.6), rng.choice([0.1, 0.3, 2]), rng.uniform(-0.2, 0.2)
    top_width = width * rng.choice([0, 1, 1])
    corners = np.array([[first, 0], [first + top_width, 0], [first + width + slant, 1], [first + slant, 1]])
    gains = rng.uniform(0.35, 0.75) * np.array([rng.uniform(1, 1.25), 1, 1])
    return shaded(card, corners, gains, rng.choice([0.5, 1, 3]))


def painted(is_stained: Array) -> Array:
    """A mask as blue stains on yellow paper, in a clean scan."""
    share = cv2.GaussianBlur(is_stained.astype(np.float32), (0, 0), 0.6)[..., None]
    noise = np.random.default_rng(0).normal(0, 2, (*is_stained.shape, 3))
    return cv2.convertScaleAbs((1 - share) * YELLOW + share * BLUE + noise)


HALF = np.array([[0, 0], [0.6, 0], [0.4, 1], [0, 1]])
# For a scan at 600 dpi.
FORMS: dict[str, Callable[[Array], Array]] = {
    **{f"{round(600 * zoom)} dpi": partial(resized, zoom=zoom) for zoom in (0.25, 0.5, 2.5, 4)},
    "soft": lambda picture: cv2.GaussianBlur(picture, (0, 0), 2),
    "in shadow": partial(shaded, corners=HALF),
    "in grey": in_grey,
}
