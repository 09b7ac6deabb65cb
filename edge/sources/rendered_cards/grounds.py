"""What lies around a card, or is taken for one: fields, leaves, lids, desks and print. All float32 BGR."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, cloud_noise, composite, log_uniform
from edge.sources.rendered_cards.light import leaf_outline

_LETTERS = list("ABCDEFGHKLMNPRSTabcdefghiklmnoprstuy0123456789     ")


def hsv_colour(hue_deg: float, saturation: float, value: float) -> Array:
    return cv2.cvtColor(np.array([[[hue_deg % 360, saturation, value]]], np.float32), cv2.COLOR_HSV2BGR)[0, 0]


def field_ground(rng: np.random.Generator, shape: tuple[int, int], photos: Sequence[Array]) -> Array:
    """A part of a real photo, often recoloured, and often under large leaves."""
    photo = np.rot90(photos[int(rng.integers(len(photos)))], int(rng.integers(4)))
    zoom = min(np.divide(photo.shape[:2], shape)) * log_uniform(rng, 0.12 if rng.random() < 0.4 else 0.5, 1)
    height, width = (int(side * zoom) for side in shape)
    top, left = rng.integers(np.subtract(photo.shape[:2], (height, width)) + 1)
    part = np.ascontiguousarray(photo[top : top + height, left : left + width])
    ground = cv2.resize(part, shape[::-1], interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_CUBIC)
    ground = ground.astype(np.float32)
    if rng.random() < 0.5:
        hsv = cv2.cvtColor(ground, cv2.COLOR_BGR2HSV)
        hsv[..., 0] = (hsv[..., 0] + rng.normal(0, 22)) % 360
        hsv[..., 1] = np.minimum(hsv[..., 1] * log_uniform(rng, 0.3, 2.2), 1)
        ground = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR) * np.float32(log_uniform(rng, 0.4, 1.5))
    if rng.random() < 0.2:
        # Pale, dry soil, or haze.
        ground = composite(
            ground, rng.uniform(140, 230) + rng.uniform(-15, 15, 3), np.full(shape, rng.uniform(0.2, 0.6))
        )
    for _ in range(rng.choice([0, 0, 1, 2, 5])):
        length_px = log_uniform(rng, 0.3, 3) * max(shape)
        centre = rng.uniform(0.1, 0.9, 2) * shape[::-1]
        outline = leaf_outline(rng, centre, length_px, length_px * rng.uniform(0.1, 0.6))
        ground = composite(ground, leaf_surface(rng, shape), polygon_alpha(shape, outline))
    return ground


def leaf_surface(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """A leaf from close up: green to straw, veined, and perhaps with lesions or drops of water."""
    hue_deg = rng.uniform(75, 165) if rng.random() < 0.8 else rng.uniform(35, 75)
    colour = hsv_colour(hue_deg, rng.uniform(0.1, 0.95), rng.uniform(50, 240))
    shading = 1 + rng.uniform(0.03, 0.2) * cloud_noise(rng, shape, rng.uniform(40, 200))
    shading += rng.uniform(0, 0.07) * cloud_noise(rng, shape, rng.uniform(1.5, 6))
    # A yellow leaf without veins would be a blank card.
    depth = rng.uniform(0.12 if hue_deg < 85 else 0, 0.35) * rng.choice([-1, 1]).item()
    if rng.random() < 0.3:
        # The cells between the finest veins.
        seeds = (rng.random(shape) > log_uniform(rng, 6, 40) ** -2).view(np.uint8)
        cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 3)[1].astype(np.float32)
        veins = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)).clip(0, 1)
        shading += 1.5 * depth * blur(veins, rng.uniform(0.5, 1.5))
    elif rng.random() < 0.4:
        net = cloud_noise(rng, shape, log_uniform(rng, 5, 30))
        shading += depth * (1 - np.abs(net) / rng.uniform(0.15, 0.5)).clip(0)
    else:
        side = 2 * max(shape)
        ribs = cloud_noise(rng, (side, side), log_uniform(rng, 1.5, 8), 60)
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)
        shading += depth / 2 * cv2.warpAffine(ribs, turn, shape[::-1], borderMode=cv2.BORDER_REFLECT)
    midribs = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(4)):
        ends = np.rint(rng.uniform(-0.5, 1.5, (2, 2)) * shape[::-1]).astype(int).tolist()
        cv2.line(midribs, ends[0], ends[1], (255,), int(log_uniform(rng, 1, 14)), cv2.LINE_AA)
    shading += blur(midribs, rng.uniform(0.5, 2)) * np.float32(rng.uniform(0.1, 0.5) / 255)
    leaf = cv2.merge([shading * value for value in colour])
    if rng.random() < 0.4:
        spots = cloud_noise(rng, shape, log_uniform(rng, 4, 35)) - rng.uniform(1, 2)
        spots += 0.15 * cloud_noise(rng, shape, 3)
        leaf = composite(leaf, hsv_colour(55, 0.6, 210), rng.uniform(0, 1.5) * (spots + 0.4))
        lesion = hsv_colour(rng.uniform(-10, 40), rng.uniform(0.2, 0.8), rng.uniform(40, 190))
        leaf = composite(leaf, lesion, 5 * spots)
    for _ in range(rng.choice([0, 0, 0, 2, 20])):
        centre, radius_px = rng.integers(shape[::-1]), int(log_uniform(rng, 2, 25))
        cv2.circle(leaf, centre.tolist(), radius_px, (colour * rng.uniform(0.7, 1.4)).tolist(), cv2.FILLED)
        cv2.circle(leaf, centre.tolist(), radius_px, (colour * 0.45).tolist(), 1 + radius_px // 8)
        cv2.circle(leaf, (centre - radius_px // 3).tolist(), radius_px // 4, (255,) * 3, cv2.FILLED)
    return leaf.clip(0, 255)


def plain_ground(rng: np.random.Generator, shape: tuple[int, int], may_be_pale: bool = True) -> Array:
    """A lid, a desk, a board or a cloth. None is the indicator's yellow."""
    if may_be_pale and rng.random() < 0.55:
        colour = np.full(3, rng.choice([255, rng.uniform(225, 255), rng.uniform(100, 225)]), np.float32)
    elif rng.random() < 0.3:
        colour = np.full(3, rng.uniform(0, 70), np.float32)
    else:
        colour = hsv_colour(rng.uniform(90, 390), rng.uniform(0.35, 0.9), rng.uniform(40, 235))
    grain = cloud_noise(rng, shape, log_uniform(rng, 1.5, 12), log_uniform(rng, 1, 40))
    texture = 1 + rng.choice([0, 0.005, rng.uniform(0, 0.15)]).item() * grain
    return cv2.merge([texture * value for value in colour]).clip(0, 255)


def printed_page(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """Text, a table or a ruler's marks on white."""
    zoom = int(rng.integers(1, 4))
    page = np.full((zoom * shape[0], zoom * shape[1], 3), rng.uniform(200, 255), np.uint8)
    pitch_px, ink = int(log_uniform(rng, 12, 60)), rng.uniform(0, 90, 3).tolist()
    is_ruled, has_text = [(False, True), (False, True), (True, True), (True, False)][rng.integers(4)]
    for top in range(pitch_px, len(page), pitch_px):
        if has_text:
            text = "".join(rng.choice(_LETTERS, rng.integers(4, 60)))
            cv2.putText(
                page, text, (pitch_px, top - 3), int(rng.integers(4)), pitch_px / 45, ink, 1 + pitch_px // 30
            )
    if is_ruled:
        page[::pitch_px] = page[:, :: pitch_px * rng.integers(1, 5)] = ink
    return cv2.resize(page, shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)


def noise_ground(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """Gravel, straw or a dead sensor."""
    colour = hsv_colour(rng.uniform(0, 70), rng.choice([0, rng.uniform(0, 0.6)]), rng.uniform(90, 190))
    grain = cloud_noise(rng, shape, log_uniform(rng, 1, 5), rng.choice([1, 1, 5]).item())
    texture = 1 + rng.uniform(0.1, 0.5) * grain
    speckle = rng.choice([0, 0, 40]).item() * rng.standard_normal((*shape, 3), np.float32)
    return (cv2.merge([texture * value for value in colour]) + speckle).clip(0, 255)


def polygon_alpha(shape: tuple[int, ...], points: Array) -> Array:
    """From 0 to 1, with smooth edges. Pixel centres are at whole numbers."""
    canvas = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)
    cv2.fillPoly(canvas, [np.rint((2 * points + 0.5) * 16).astype(np.int32)], (255,), cv2.LINE_8, 4)
    return cv2.resize(canvas, shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
