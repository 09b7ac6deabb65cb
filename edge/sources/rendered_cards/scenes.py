"""Small whole pictures for the card finder: cards in fields, on sheets, cropped, or absent."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, composite, log_uniform, quantize
from edge.sources.rendered_cards import grounds
from edge.sources.rendered_cards.capture import degrade
from edge.sources.rendered_cards.card import KINDS
from edge.sources.rendered_cards.fasteners import obstruct
from edge.sources.rendered_cards.grounds import polygon_alpha
from edge.sources.rendered_cards.light import cast_shadow, field_light
from edge.sources.rendered_cards.stains import packed_stains, scatter_stains
from edge.sources.rendered_cards.varied import varied_surface

# The share of each layout. `close` is a card as the finder sees it on its second look.
_LAYOUTS = {"close": 0.18, "cropped": 0.13, "scattered": 0.34, "sheet": 0.09, "empty": 0.26}
_TILE_PX = 160
_UNIT_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


@dataclass(frozen=True)
class CardScene:
    # 8-bit BGR.
    picture: Array
    # Each card's alpha, hidden parts included, and whether it is only blank white or grey paper.
    cards: list[tuple[Array, bool]]
    # The alpha of what lies over the cards.
    hidden: Array


def render_scene(rng: np.random.Generator, shape: tuple[int, int], photos: Sequence[Array]) -> CardScene:
    """`photos` are real pictures without cards, in 8-bit BGR."""
    layout = str(rng.choice(list(_LAYOUTS), p=list(_LAYOUTS.values())))
    is_scan = rng.random() < {"sheet": 0.85, "cropped": 0.6, "close": 0.3}.get(layout, 0.15)
    scene = _ground(rng, shape, photos, is_scan, layout == "empty")
    kind = str(rng.choice(KINDS, p=[0.6, 0.17, 0.23]))
    cards: list[tuple[Array, bool]] = []
    hidden = np.zeros(shape, np.float32)
    for corners in _places(rng, shape, layout):
        size = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).round().astype(int).clip(4).tolist()
        face, is_blank = _face(rng, size[::-1], kind)
        pose = cv2.getPerspectiveTransform(
            *np.array([(_UNIT_SQUARE + 0.5) * size - 0.5, corners], np.float32)
        )
        alpha = polygon_alpha(shape, corners if is_scan or layout == "cropped" else _bent(rng, corners))
        if not is_scan and rng.random() < 0.15:
            # A label or a peg behind the card.
            start, end = np.roll(corners, rng.integers(4), axis=0)[:2]
            label = _quad(
                rng,
                start + rng.uniform(0.3, 0.7) * (end - start),
                min(size) * rng.uniform(0.2, 0.8, 2),
                0,
                0.1,
            )
            scene = composite(scene, np.full(3, rng.uniform(150, 255)), polygon_alpha(shape, label))
        if rng.random() < 0.5:
            shadow = np.roll(blur(alpha, rng.uniform(0.5, 2)), rng.integers(-2, 3, 2), (0, 1))
            scene = composite(scene, np.zeros(3), rng.uniform(0.05, 0.5) * shadow)
        placed = cv2.warpPerspective(face, pose, shape[::-1], borderMode=cv2.BORDER_REFLECT)
        scene = composite(scene, placed, alpha)
        cards = [(earlier * (1 - alpha), blank) for earlier, blank in cards] + [(alpha, is_blank)]
        hidden *= 1 - alpha
        if min(size) > 24 and rng.random() < {"close": 0.6, "sheet": 0.1}.get(layout, 0.3):
            scene, over = obstruct(rng, scene, corners)
            hidden = np.maximum(hidden, over)
    if not is_scan:
        scene = field_light(rng, scene) if rng.random() < 0.75 else scene
    if rng.random() < 0.2:
        scene = cast_shadow(rng, scene, 0.3)
    noise = rng.uniform(0, 3) * rng.standard_normal((*shape, 1), np.float32)
    picture = degrade(rng, quantize(blur(scene, log_uniform(rng, 0.15, 0.9)) + noise), 1.2)
    is_white = kind != "yellow" or bool((picture[..., 0] == picture[..., 2]).all())
    return CardScene(picture, [(alpha, is_blank and is_white) for alpha, is_blank in cards], hidden)


def _ground(
    rng: np.random.Generator, shape: tuple[int, int], photos: Sequence[Array], is_scan: bool, is_empty: bool
) -> Array:
    def surface(shape: tuple[int, int], choice: float, may_be_pale: bool) -> Array:
        if choice < 0.12:
            return grounds.plain_ground(rng, shape, may_be_pale)
        if choice < 0.17:
            return grounds.printed_page(rng, shape)
        if choice < 0.21:
            return grounds.noise_ground(rng, shape)
        return grounds.leaf_surface(rng, shape) if choice < 0.42 else grounds.field_ground(rng, shape, photos)

    ground = surface(shape, 0 if is_scan and not is_empty else rng.random(), not is_empty)
    # Rectangles that are no cards: labels, boards, and photos within the picture.
    for _ in range(rng.choice([0, 0, 0, 0, 1, 3])):
        size = np.array([log_uniform(rng, 0.15, 0.9) * side for side in shape[::-1]])
        corners = _quad(
            rng, rng.uniform(0.1, 0.9, 2) * shape[::-1], size, rng.choice([0, 7 * rng.random()]), 0
        )
        ground = composite(ground, surface(shape, rng.random() ** 2, False), polygon_alpha(shape, corners))
    return ground


def _places(rng: np.random.Generator, shape: tuple[int, int], layout: str) -> list[Array]:
    """The corners of each card, clockwise."""
    size = np.array(shape[::-1], float)
    middle, aspect = size / 2 - 0.5, rng.choice([76 / 26, 76 / 26, log_uniform(rng, 1, 5)])
    if layout == "cropped":
        margins = rng.uniform(-6, 8, 2) if rng.random() < 0.3 else -2
        return [_quad(rng, middle + rng.uniform(-1, 1, 2), size - 2 * margins, 0, 0)]
    if layout == "close":
        sides = np.maximum(size - rng.uniform(20, 60, 2), 0.5 * size)
        corners = _quad(rng, middle + rng.normal(0, 4, 2), sides, rng.normal(0, 0.03), 0.03)
        steps = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]]) * (sides + rng.uniform(5, 25, 2))
        return [*(corners + step for step in steps[rng.random(4) < rng.choice([0, 0, 0, 0.6])]), corners]
    if layout == "scattered":
        short_px = log_uniform(rng, rng.choice([12, 35]), 0.7 * min(shape))
        sides, count = short_px * np.array([aspect, 1]), rng.integers(1, 4) if short_px < 35 else 1
        centres = (np.stack([np.arange(count) + 0.5, np.full(count, count / 2)], axis=1) / count) * size
        centres += rng.uniform(-0.2, 0.2, (count, 2)) * size / (count, 1)
        return [_quad(rng, centre, sides, rng.choice([0.4, 3]) * rng.normal(), 0.07) for centre in centres]
    if layout == "sheet":
        sides = rng.permutation(log_uniform(rng, 22, 70) * np.array([aspect, 1]))
        gap_px = log_uniform(rng, 2.5, 30)
        first = sides / 2 + rng.choice([0, rng.uniform(0, 30)])
        columns, rows = (
            np.arange(start, end, pitch)
            for start, end, pitch in zip(first, size, sides + gap_px, strict=True)
        )
        centres = np.stack(np.meshgrid(columns, rows), axis=2).reshape(-1, 2)[:12]
        wobble_rad = 0.3 * gap_px / sides.max()
        return [
            _quad(rng, each, sides, wobble_rad * rng.uniform(-1, 1), 0)
            for each in centres
            if rng.random() < 0.85
        ]
    return []


def _quad(rng: np.random.Generator, centre: Array, sides: Array, angle_rad: float, skew: float) -> Array:
    """A turned rectangle whose corners stray by about `skew` of its short side."""
    cosine, sine = np.cos(angle_rad), np.sin(angle_rad)
    corners = _UNIT_SQUARE * sides + rng.normal(0, skew * sides.min(), (4, 2))
    return corners @ np.array([[cosine, sine], [-sine, cosine]]) + centre


def _bent(rng: np.random.Generator, corners: Array) -> Array:
    """The outline of a card that curls with its leaf."""
    along = np.linspace(0, 1, 8, endpoint=False)[:, None, None]
    sides = np.roll(corners, -1, axis=0) - corners
    bows = rng.choice([0, 0.012]) * rng.normal(size=(4, 1)) * sides[:, ::-1] * (1, -1)
    return (corners + along * sides + 4 * along * (1 - along) * bows).transpose(1, 0, 2).reshape(-1, 2)


def _face(rng: np.random.Generator, shape: Sequence[int], kind: str) -> tuple[Array, bool]:
    """A card's surface at this size, and whether it is blank."""
    coverages = [0, log_uniform(rng, 0.003, 0.08), rng.uniform(0.05, 0.35), rng.uniform(0.35, 0.97)]
    coverage = rng.choice(coverages, p=[0.13, 0.24, 0.31, 0.32]) * (1 if kind == "yellow" else 0.9)
    # Stains are drawn larger and then shrunk, since most are under a pixel wide here.
    zoom = log_uniform(rng, 1, 5)
    drawn = [round(side * zoom) for side in shape]
    tile = (min(drawn[0], _TILE_PX), min(drawn[1], 2 * _TILE_PX))
    if coverage and rng.random() < 0.08:
        share = packed_stains(rng, tile)
    else:
        share = scatter_stains(rng, tile, coverage, 25400 / log_uniform(rng, 70, 500))[0]
    share = cv2.copyMakeBorder(share, 0, drawn[0] - tile[0], 0, drawn[1] - tile[1], cv2.BORDER_WRAP)
    share = cv2.resize(share, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
    if coverage and rng.random() < 0.2:
        # One end was sheltered, or drenched.
        ramp = (np.linspace(-1, 1, shape[1]) * rng.choice([-1, 1]) - rng.uniform(-0.1, 0.8)) * log_uniform(
            rng, 1, 60
        )
        share = quantize(
            share + ramp.clip(0, 1) * (rng.choice([0, 0, 255 * (kind == "yellow")]) - share.astype(float))
        )
    return varied_surface(rng, share, kind, 0.3), not share.any()
