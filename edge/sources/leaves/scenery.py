"""Leaves as photographs show them: real textures, relief, lesions, shadows, and what lies behind.

Much of this is round, bright or dark without being liquid, which a network has to be shown.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import apply_gains, blur, cloud_noise, composite, log_uniform, upsample, value_noise
from edge.sources.leaves.shapes import Shape, colour, inside, polygon, slope, spots, turned_axes
from edge.sources.leaves.surface import Surface, leaf


def photographed_leaf(
    rng: np.random.Generator, shape: Shape, view_px: float, photographs: Sequence[Array]
) -> Surface:
    """`photographs` are 8-bit BGR pictures of dry plants, and may be none."""
    texture = _leafy_crop(rng, photographs) if photographs and rng.random() < 0.35 else None
    drawn = leaf(rng, shape, view_px, texture)
    picture = drawn.picture * _relief(rng, drawn.veins, view_px)[..., None]
    if rng.random() < 0.6:
        picture = _recoloured(rng, picture)
    if rng.random() < 0.15:
        hairs = blur(spots(rng, shape, int(rng.integers(3, 50)), log_uniform(rng, 0.5, 2), 25), 0.7)
        picture = composite(picture, colour(0.9, 0.95, 0.9), hairs * rng.uniform(0.3, 0.9))
    for _ in range(rng.choice(5, p=[0.4, 0.27, 0.18, 0.1, 0.05])):
        picture = _with_blemish(rng, picture, photographs)
    margin_px = drawn.margin_px
    if rng.random() < 0.45:
        outline_px = _outline(rng, shape)
        rim = np.exp(-np.abs(outline_px) / rng.uniform(0.7, 3)) * rng.uniform(0, 1)
        picture = composite(picture, _any_colour(rng), rim)
        edge = blur(inside(outline_px), log_uniform(rng, 0.2, 3))
        picture = composite(_background(rng, shape, photographs), picture, edge)
        margin_px = np.minimum(margin_px, outline_px)
    return Surface(np.maximum(picture, 0), drawn.veins, margin_px)


def magnified_leaf(rng: np.random.Generator, shape: Shape) -> Surface:
    """So close that each cell between the finest veins is a sparkling dome, as large as a drop."""
    small = shape[0] // 2, shape[1] // 2
    cell_px, drawn = rng.uniform(16, 42), leaf(rng, small, 600)
    valleys = blur(_walls(rng, small, cell_px), cell_px * rng.uniform(0.03, 0.12))
    valleys /= valleys.max() + 1e-6
    veins = inside((valleys - rng.uniform(0.35, 0.7)) * rng.uniform(1.5, 6))
    gain = np.exp(rng.uniform(-1, 1) * cv2.Sobel(valleys, -1, 1, 0, ksize=1) - rng.uniform(0, 0.2) * valleys)
    gain *= 1 + rng.uniform(0, 0.07) * value_noise(rng, small, cell_px / 2)
    picture = _recoloured(rng, drawn.picture * gain[..., None])
    sparkle = value_noise(rng, small, rng.uniform(1, 3)) - rng.uniform(0.3, 1.8)
    picture = composite(picture, colour(1, 1, 1), sparkle * rng.uniform(0.05, 0.35))
    tint = rng.uniform(0.55, 1) * colour(rng.uniform(0.7, 1), 1, rng.uniform(1, 1.15))
    picture = composite(picture, apply_gains(picture, tint), veins)
    if rng.random() < 0.4:
        picture = _with_blemish(rng, picture, ())
    return Surface(*(upsample(each, shape) for each in (picture, drawn.veins, drawn.margin_px)))


def crop_of(rng: np.random.Generator, photographs: Sequence[Array], shape: Shape) -> Array:
    """Any part of any photograph, from 0 to 1."""
    photograph = photographs[int(rng.integers(len(photographs)))]
    side = max(int(min(photograph.shape[:2]) * log_uniform(rng, 0.1, 0.9)), 1)
    top, left = (int(rng.integers(size - side + 1)) for size in photograph.shape[:2])
    crop = photograph[top : top + side, left : left + side]
    method = cv2.INTER_AREA if side > shape[0] else cv2.INTER_CUBIC
    return cv2.resize(crop, shape[::-1], interpolation=method).astype(np.float32) / 255


def shadow(rng: np.random.Generator, shape: Shape) -> Array:
    """From 0 to 1, the hard shadow of something that no liquid is shaped like: a rod, a hand, foliage."""
    kind, centre = rng.random(), rng.random(2) * shape[::-1]
    if kind < 0.3:
        return polygon(rng, shape, centre, min(shape) * rng.uniform(0.15, 0.9), int(rng.integers(3, 6)))
    along, across = turned_axes(shape, tuple(centre), rng.uniform(0, 7))
    if kind < 0.55:
        return inside(np.minimum(along + rng.uniform(0, 150), log_uniform(rng, 3, 40) - np.abs(across)))
    if kind < 0.8:
        return inside(along + rng.uniform(0, 6) * cloud_noise(rng, shape, rng.uniform(40, 120)))
    return blur(inside(20 * (cloud_noise(rng, shape, rng.uniform(25, 70)) - 0.3)), rng.uniform(1.5, 4))


def shaded(rng: np.random.Generator, picture: Array, share: Array) -> Array:
    """Shade is often bluer, since the sky lights it."""
    depth = log_uniform(rng, 0.12, 1.1) * (1 + max(rng.uniform(-0.2, 0.2), 0) * colour(-1, 0, 0.7))
    return composite(picture, apply_gains(picture, np.exp(-depth)), share)


def _leafy_crop(rng: np.random.Generator, photographs: Sequence[Array]) -> Array:
    """The most evenly green of some small squares of one photograph."""
    photograph = photographs[int(rng.integers(len(photographs)))]
    side = max(int(min(photograph.shape[:2]) * log_uniform(rng, 0.07, 0.3)), 1)
    corners = rng.integers(np.array(photograph.shape[:2]) - side + 1, size=(12, 2))
    crops = [photograph[top : top + side, left : left + side] for top, left in corners]
    greenness = [crop[::4, ::4] @ np.array([-1, 2, -1]) for crop in crops]
    return crops[int(np.argmax([each.mean() - each.std() for each in greenness]))]


def _relief(rng: np.random.Generator, veins: Array, view_px: float) -> Array:
    """A gain for each pixel: sunken veins, the cells between them, and folds, lit from one side."""
    shape = veins.shape
    height = rng.uniform(-0.6, 0.6) * blur(veins, rng.uniform(0.5, 3))
    gain = np.exp(rng.uniform(0, 0.25) * cloud_noise(rng, shape, view_px * rng.uniform(0.15, 0.5), 2))
    if rng.random() < 0.55:
        cell_px = log_uniform(rng, 4, 60)
        walls = _walls(rng, shape, cell_px)
        if cell_px > 15 and rng.random() < 0.5:
            walls = np.maximum(walls, rng.uniform(0.2, 0.7) * _walls(rng, shape, cell_px / 2.5))
        gain *= 1 + rng.uniform(-0.5, 0.2) * (walls - walls.mean())
        height = height - rng.uniform(0, 0.1) * cell_px * blur(walls, min(cell_px / 8, 4))
    height = height + log_uniform(rng, 0.01, 0.15) * value_noise(rng, shape, log_uniform(rng, 1.5, 5))
    if rng.random() < 0.3:
        # Wax and the skin's cells sparkle.
        sparkle = value_noise(rng, shape, rng.uniform(1.5, 4)) + 0.5 * cloud_noise(rng, shape, 30)
        gain *= 1 + rng.uniform(0.1, 0.5) * (sparkle - rng.uniform(0.8, 2)).clip(0)
    return gain * np.exp(cv2.Sobel(height, -1, 1, 0, ksize=1) * rng.uniform(0, 0.8))


def _walls(rng: np.random.Generator, shape: Shape, cell_px: float) -> Array:
    """The borders of crooked Voronoi cells, from 0 to 1."""
    seeds = (rng.random(shape, np.float32) > 1 / cell_px**2).astype(np.uint8)
    cells: Array = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)[1].astype(np.float32)
    crooked = rng.uniform(0, 0.1) * cell_px
    y, x = (each + crooked * value_noise(rng, shape, cell_px / 2) for each in np.indices(shape, np.float32))
    cells = cv2.remap(cells, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    width_px = 0.5 + cell_px * rng.uniform(0, 0.06)
    return np.minimum(blur((slope(cells) > 0.1).astype(np.float32), width_px) * max(width_px, 1), 1)


def _recoloured(rng: np.random.Generator, picture: Array) -> Array:
    """Glaucous, washed out, autumnal, or as saturated as an edited photograph."""
    saturation = rng.uniform(0.15, 1.7)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.1, 0.6, 0.3])
    if rng.random() < 0.15:
        mixing = mixing[[0, 2, 1]]
    picture = cv2.transform(picture, mixing * np.exp(rng.normal(-0.1, 0.1, (3, 1))))
    return picture + max(rng.uniform(-0.4, 0.3), 0) * (1 - picture)


def _any_colour(rng: np.random.Generator) -> Array:
    """Mostly between brown, yellow and white."""
    red = rng.uniform(0.08, 1)
    green = red * rng.uniform(0.5, 1.15)
    return colour(green * rng.uniform(0.2, 1.1), green, red)


def _with_blemish(rng: np.random.Generator, picture: Array, photographs: Sequence[Array]) -> Array:
    """A lesion with its halo and pustules, a hole, a crumb of soil or an insect's egg."""
    radius_px = log_uniform(rng, 3, 14) if rng.random() < 0.5 else rng.uniform(12, 45)
    y, x = (int(side * rng.uniform(0.1, 0.9)) for side in picture.shape[:2])
    reach = int(2.5 * radius_px)
    around = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
    part = picture[around]
    shape = part.shape[:2]
    along, across = turned_axes(shape, (min(x, reach), min(y, reach)), rng.uniform(0, 7))
    depth = 1 - np.hypot(along * rng.uniform(0.6, 1), across) / radius_px
    depth += log_uniform(rng, 0.03, 0.25) * value_noise(rng, shape, max(radius_px * rng.uniform(0.3, 1), 2))

    def stained(share: Array) -> Array:
        """Another colour, through which the leaf's texture may show."""
        texture = (part[..., 1].clip(0) + 0.05) / (part[..., 1].clip(0).mean() + 0.05)
        return composite(part, (texture ** rng.uniform(0, 1.2))[..., None] * _any_colour(rng), share)

    if rng.random() < 0.5:
        part = stained(
            inside((depth + rng.uniform(0.1, 0.8)) * log_uniform(rng, 1, 8)) * rng.uniform(0.3, 0.9)
        )
    cover = inside(depth * radius_px / log_uniform(rng, 1, radius_px))
    if rng.random() < 0.3:
        part = shaded(rng, part, blur(np.roll(cover, int(radius_px / 3), 0), 1.5))
    if photographs and rng.random() < 0.25:
        part = composite(part, crop_of(rng, photographs, shape) * rng.uniform(0.6, 1.3), cover)
    else:
        part = stained(cover * rng.uniform(0.5, 1.2))
    gain = rng.uniform(0, 0.35) * along / radius_px
    if rng.random() < 0.35:
        gain -= rng.uniform(0, 0.8) * np.exp(-np.abs(depth) / rng.uniform(0.04, 0.2))
    for _ in range(rng.integers(3)):
        mottle = value_noise(rng, shape, max(radius_px * rng.uniform(0.3, 0.9), 2))
        part = stained(
            cover * inside(log_uniform(rng, 1, 8) * (depth - 0.4 + 0.25 * mottle)) * rng.uniform(0.4, 1)
        )
    if rng.random() < 0.7:
        grain = value_noise(rng, shape, max(radius_px * rng.uniform(0.06, 0.3), 1.5))
        gain += rng.uniform(0.08, 0.45) * grain * inside(3 * (depth - rng.uniform(-0.2, 0.5)))
    picture[around] = part * np.exp(gain * cover)[..., None]
    return picture


def _outline(rng: np.random.Generator, shape: Shape) -> Array:
    """The distance inside the edge of a round or pointed leaf."""
    side_px = min(shape)
    along, across = turned_axes(shape, tuple(rng.uniform(0.2, 0.8, 2) * shape[::-1]), rng.uniform(0, 7))
    width_px = side_px * log_uniform(rng, 0.15, 0.6)
    bulge_px = width_px * rng.uniform(0.5, 6) * (rng.random() < 0.5)
    distance_px = width_px + bulge_px - np.hypot(along * rng.uniform(0.6, 1), np.abs(across) + bulge_px)
    return distance_px + rng.uniform(0, 2.5) * cloud_noise(rng, shape, rng.uniform(12, 60))


def _background(rng: np.random.Generator, shape: Shape, photographs: Sequence[Array]) -> Array:
    """Out of focus, often dark, and with the discs into which a lens spreads points of light."""
    if photographs and rng.random() < 0.7:
        picture = blur(crop_of(rng, photographs, shape), log_uniform(rng, 0.4, 5))
        picture = cv2.pow(np.maximum(picture, 0), rng.uniform(1, 2.5)) * log_uniform(rng, 0.2, 1.8)
    else:
        clouds = np.exp(rng.uniform(0, 0.6) * cloud_noise(rng, shape, rng.uniform(20, 90)))
        picture = clouds[..., None] * (log_uniform(rng, 0.03, 0.8) * rng.uniform(0.4, 1, 3)).astype(
            np.float32
        )
    for _ in range(rng.choice([0, 2, 4], p=[0.5, 0.3, 0.2])):
        radius_px = log_uniform(rng, 3, 28)
        discs = spots(rng, shape, math.ceil(rng.uniform(0, 50) / radius_px), radius_px, rng.uniform(1, 1.3))
        light = rng.uniform(0.7, 1.1, 3).astype(np.float32)
        picture = composite(picture, light, blur(discs, rng.uniform(0.5, 2.5)) * rng.uniform(0.15, 1))
    return picture
