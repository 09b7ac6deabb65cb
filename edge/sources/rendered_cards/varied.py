"""Cards for training, which vary more than `render_card`'s: faint dyes, and ragged or glinting stains."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, cloud_noise, composite, log_uniform
from edge.sources.rendered_cards.card import card_colours, paint

# In BGR. Cameras turn the paper lemon or olive, and its stains anything from sky blue to black.
_PAPERS = [(80, 205, 200), (110, 252, 235), (10, 242, 252), (60, 205, 220), (120, 215, 245)]
_INKS = [(245, 115, 105), (28, 22, 22), (35, 55, 10), (105, 18, 25), (135, 90, 45), (135, 130, 130)]


def varied_surface(
    rng: np.random.Generator, share: Array, kind: str, zoom: float, flat_share: float = 0.12
) -> Array:
    """Float32 BGR, from the stained share of each pixel, 0 to 255. `zoom` is 1 at 600 dpi.

    `flat_share` of the cards have flat colours, as in a scan with its contrast turned up.
    """
    stained = share.astype(np.float32) / 255
    paper, ink = _colours(rng, kind, float(stained.mean()))
    if rng.random() < flat_share:
        surface = composite(np.full((*share.shape, 3), paper, np.float32), ink, stained)
    else:
        surface = _surface(rng, stained, kind, zoom, paper, ink)
    if kind != "yellow" and stained.mean() < 0.35 and rng.random() < 0.4:
        # A weak dye.
        fading = 1 - log_uniform(rng, 0.14 if kind == "grey" else 0.3, 0.8)
        return composite(surface, paper, np.full(share.shape, fading))
    return surface


def _surface(
    rng: np.random.Generator, stained: Array, kind: str, zoom: float, paper: Array, ink: Array
) -> Array:
    shape = stained.shape
    is_close_up = rng.random() < 0.3
    if is_close_up:
        stained = _ragged(rng, stained)
    surface = paint(rng, stained, kind, zoom, paper, ink)
    if rng.random() < 0.3:
        # Dye gathers at the rim as a drop dries, and half-turned indicator absorbs both blue and yellow.
        rim = stained * (2 - 2 * blur(stained, rng.uniform(1, 4))).clip(0, 1)
        depth = rng.uniform(0.2, 0.8) * (1 - ink[1:].sum() / paper[1:].sum())
        surface = composite(surface, surface * np.float32(1 - depth), rim)
    if is_close_up:
        # Fibres that stayed dry, and glints on the coating.
        for colour in (paper, np.full(3, 235.0)):
            specks = cloud_noise(rng, shape, rng.uniform(1.5, 5)) - rng.uniform(0.3, 2)
            surface = composite(surface, colour, rng.uniform(0.2, 0.8) * specks.clip(0, 1) * stained)
    if rng.random() < 0.12:
        # A drop that is still wet mirrors the lamp.
        middles = blur(stained, rng.uniform(2, 6))
        glints = (cloud_noise(rng, shape, rng.uniform(4, 10)) - rng.uniform(0.7, 1.5)) * 4
        surface = composite(surface, np.full(3, 250.0), glints.clip(0, 1) * (10 * middles - 8).clip(0, 1))
    if kind == "yellow" and rng.random() < 0.15 + 0.5 * is_close_up:
        # Mist too fine to turn the indicator deepens its yellow, and dulls a fibre here and there.
        mist = cloud_noise(rng, shape, rng.uniform(3, 9)) - rng.uniform(1, 2)
        surface = composite(surface, surface * np.array([0.2, 0.93, 0.97], np.float32), 2 * mist)
        fibres = cloud_noise(rng, shape, 2.5).clip(0, 1.5) * (2 * mist).clip(0, 1)
        surface = composite(surface, ink * (0.3, 1, 0.6), rng.uniform(0, 0.4) * is_close_up * fibres)
    return surface


def _colours(rng: np.random.Generator, kind: str, coverage: float) -> tuple[Array, Array]:
    paper, ink = card_colours(rng, kind)
    if kind == "yellow":
        if rng.random() < 0.35:
            paper = (rng.choice(_PAPERS) * np.exp(rng.normal(0, 0.03, 3))).clip(0, 255)
        # With little paper in sight, only a blue stain can be told from a blank card in poor light.
        if coverage < 0.7 and rng.random() < 0.4:
            ink = (rng.choice(_INKS) * np.exp(rng.normal(0, 0.1, 3))).clip(0, 250)
        while coverage > 0.88 and ink[0] < 1.35 * ink[1:].max():
            ink = card_colours(rng, kind)[1]
    return paper, ink


def _ragged(rng: np.random.Generator, stained: Array) -> Array:
    """Water runs along the paper's fibres, which moves the edge in and out but keeps the area."""
    cell_px = rng.uniform(2, 6)
    y, x = (
        axis + rng.uniform(0.1, 0.45) * cell_px * cloud_noise(rng, stained.shape, cell_px)
        for axis in np.indices(stained.shape, np.float32)
    )
    return cv2.remap(stained, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
