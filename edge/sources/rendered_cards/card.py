"""Colours a sprayed card: its paper, its stains, and the haze that damp air leaves."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, cloud_noise, composite
from edge.sources.rendered_cards.capture import simulate_scanner
from edge.sources.rendered_cards.stains import scatter_stains

KINDS = ("yellow", "grey", "dye")

# In BGR. A card takes a blend of two rows of a table.
_YELLOW_PAPERS = [
    (112, 218, 250),
    (40, 225, 245),
    (20, 190, 225),
    (140, 235, 245),
    (70, 210, 200),
    (0, 215, 255),
]
_WET_INDICATOR = [
    (135, 65, 92),
    (150, 60, 30),
    (90, 35, 30),
    (210, 115, 110),
    (135, 125, 110),
    (50, 45, 20),
    (45, 55, 95),
]
_HAZES = [(125, 150, 130), (110, 150, 90), (130, 125, 130)]
# These are not blended: blue, rhodamine, red, violet, green and black.
_DYES = [(200, 110, 30), (170, 70, 225), (60, 50, 200), (150, 50, 110), (90, 135, 30), (55, 50, 50)]


@dataclass(frozen=True)
class RenderedCard:
    # As a scanner gives it: 8-bit BGR.
    picture: Array
    # The stained share of each pixel, from 0 to 255.
    share: Array
    # `x_px`, `y_px` and `area_px` of each stain. The area includes parts overlapped or off the card.
    stains: np.recarray
    # The card itself, before any lens: 8-bit BGR.
    surface: Array

    @property
    def mask(self) -> Array:
        """True where half or more of a pixel is stained."""
        return self.share >= 128


def render_card(
    seed: int,
    coverage: float,
    dpi: float = 600,
    card_mm: tuple[float, float] = (76, 26),
    kind: str = "yellow",
) -> RenderedCard:
    """`coverage` is a share from 0 to 1. It is met only approximately; `mask` gives the exact figure."""
    if kind not in KINDS or not 0 <= coverage <= 1:
        raise ValueError(f"a card is {' or '.join(KINDS)}, and covered from 0 to 1; not {kind}, {coverage}")
    rng = np.random.default_rng((seed, 0))
    width, height = (round(side_mm / 25.4 * dpi) for side_mm in card_mm)
    share, stains = scatter_stains(rng, (height, width), coverage, 25400 / dpi)
    surface = paint(rng, share.astype(np.float32) / 255, kind, dpi / 600, *card_colours(rng, kind))
    return RenderedCard(
        simulate_scanner(rng, surface, kind == "grey"), share, stains, cv2.convertScaleAbs(surface)
    )


def paint(rng: np.random.Generator, share: Array, kind: str, zoom: float, paper: Array, ink: Array) -> Array:
    """The card's surface, from the stained share of each pixel. `zoom` is 1 at 600 dpi."""
    shape = share.shape
    sheet = cv2.merge([np.full(shape, value, np.float32) for value in paper])
    # Small stains and rims are thinner, so paler; the middle of a large one dries darker or lighter.
    around = blur(share, rng.uniform(2, 4) * max(zoom, 0.7))
    depth = 2 * around - 1
    thinness = rng.uniform(0, 0.45) * (1 - around / 0.35).clip(0, 1)
    core = (ink * rng.uniform(0.75, 1.3) * np.exp(rng.normal(0, 0.08, 3))).clip(0, 235)
    rim = ink * (rng.uniform(0.6, 1), rng.uniform(1, 1.15), 1) if kind == "yellow" else ink
    stained = composite(
        sheet, rim, 1 - thinness - rng.uniform(0, 0.12) * (1 + cloud_noise(rng, shape, 25 * zoom))
    )
    stained = composite(stained, core, depth)
    haze = np.zeros(shape, np.float32)
    if rng.random() < 0.35:
        haze += _haze(rng, shape, zoom)
    if rng.random() < 0.4:
        # Drops dampen the paper around them, most where they crowd.
        haze += rng.uniform(0, 1.3) ** 2 * blur(share, rng.uniform(2, 8) * zoom)
    sheet = composite(sheet, _haze_colour(rng, kind, paper, ink), haze)
    fibres = cloud_noise(rng, shape, max(rng.uniform(1.5, 4) * zoom, 1.5), rng.uniform(1, 4))
    texture = (
        1 + rng.uniform(0.003, 0.025) * fibres + rng.uniform(0, 0.02) * cloud_noise(rng, shape, 40 * zoom)
    )
    surface = (composite(sheet, stained, share) * cv2.merge([texture] * 3)).clip(0, 255)
    if kind == "grey":
        return cv2.cvtColor(cv2.cvtColor(surface, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return surface


def card_colours(rng: np.random.Generator, kind: str) -> tuple[Array, Array]:
    """The BGR colours of the paper and of its stains."""
    if kind == "grey":
        paper = np.full(3, rng.uniform(170, 252))
        return paper, paper * rng.uniform(0.05, 0.45)
    if kind == "dye":
        paper = rng.uniform(222, 250) + rng.uniform(-6, 6, 3)
        ink = rng.choice(_DYES) * np.exp(rng.normal(0, 0.1, 3))
        return paper, (ink + rng.uniform(0, 0.25) * (paper - ink)).clip(0, 245)
    return _random_blend(rng, _YELLOW_PAPERS), _random_blend(rng, _WET_INDICATOR) * rng.uniform(0.75, 1.1)


def _random_blend(rng: np.random.Generator, colours: list[tuple[int, int, int]]) -> Array:
    return rng.dirichlet([1, 1]) @ rng.choice(colours, 2) * np.exp(rng.normal(0, 0.02, 3))


def _haze_colour(rng: np.random.Generator, kind: str, paper: Array, ink: Array) -> Array:
    """The colour of the densest humidity haze, which stays much paler than a stain."""
    damp = _random_blend(rng, _HAZES) if kind == "yellow" else ink
    reach = (
        {"yellow": 0.55, "grey": 0.35, "dye": 0.2}[kind] * (paper - ink)[1:].sum() / (paper - damp)[1:].sum()
    )
    return paper + min(reach, 1) * (damp - paper)


def _haze(rng: np.random.Generator, shape: tuple[int, ...], zoom: float) -> Array:
    """Broad, grainy patches without an outline."""
    patches = (rng.uniform(0, 0.7) + 0.4 * cloud_noise(rng, shape, rng.uniform(40, 300) * zoom)).clip(0, 1)
    grain = 1 + rng.uniform(0.05, 0.35) * cloud_noise(rng, shape, max(rng.uniform(1.5, 4) * zoom, 1.5))
    return rng.uniform(0.25, 1) * patches * grain
