"""Simulated photographs, for the network that finds drops with no dry frame to compare with."""

import math
import string
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, composite, jpeg_round_trip, log_uniform, quantize, value_noise
from edge.sources.leaves.beads import Bead, paint_beads, random_lighting, random_optics
from edge.sources.leaves.liquid import WetAppearance, WetRegion
from edge.sources.leaves.scenery import crop_of, magnified_leaf, photographed_leaf, shaded, shadow
from edge.sources.leaves.shapes import colour, inside, spots, turned_axes
from edge.sources.leaves.surface import Surface, leaf, sheet
from edge.tasks.wetting.training.examples import WetExample, cropped
from edge.training.segmenter.crops import SegmentationBatch

_BATCH_PX = 16 * 128**2
_SIDE_PX = 176
_SHAPE = (_SIDE_PX, _SIDE_PX)
_MIN_RADIUS_PX, _MAX_RADIUS_PX = 2.5, 56


def simulate(rng: np.random.Generator, photographs: Sequence[Array]) -> list[WetExample]:
    kind, view_px = rng.random(), log_uniform(rng, 120, 700)
    cover, is_plain = np.zeros(_SHAPE, np.float32), False
    is_film = 0.2 < kind < 0.44
    if kind < 0.16 and photographs:
        surface = Surface(crop_of(rng, photographs, _SHAPE), cover, cover + 1e4)
    elif kind < 0.22:
        surface = sheet(rng, _SHAPE, view_px)
    elif kind > 0.88:
        surface = magnified_leaf(rng, _SHAPE)
    elif is_film and rng.random() < 0.7:
        surface = leaf(rng, _SHAPE, view_px)
    else:
        surface = photographed_leaf(rng, _SHAPE, view_px, photographs)
    picture = surface.picture
    if is_film:
        radius_px = log_uniform(rng, 8, 50)
        region = WetRegion(rng, surface, tuple(rng.uniform(0.3, 0.7, 2) * _SIDE_PX), radius_px)
        if rng.random() < 0.25:
            region.add_islands(rng)
        is_matt = rng.random() < 0.45
        is_paler = not is_matt and rng.random() < 0.25
        appearance = WetAppearance(rng, surface, radius_px, is_matt, is_paler, rng.uniform(-1, 2))
        if rng.random() < (0.6 if is_matt else 0.2):
            appearance.make_even()
        depth_px = region.depth_px(rng.uniform(0.5, 1), 0)
        picture, cover = appearance.paint(depth_px), inside(depth_px)
        is_plain = appearance.is_plain(depth_px)
    if rng.random() < 0.15:
        picture = shaded(rng, picture, blur(shadow(rng, _SHAPE), log_uniform(rng, 0.3, 5)))
    light = np.square(np.maximum(picture, 0))
    tilt_rad = rng.uniform(0, 1.15) if rng.random() < 0.65 else 0
    is_waxy = rng.random() < 0.45
    focus_y = rng.uniform(0, _SIDE_PX)
    if not is_film and rng.random() < (0.8 if 0.16 < kind < 0.88 else 0.3):
        beads = _scatter(rng, surface.margin_px, is_waxy, tilt_rad)
        optics = random_optics(rng, is_waxy)
        wet, wet_cover = paint_beads(rng, light, beads, random_lighting(rng), optics, tilt_rad)
        if _stands_out(wet, light, wet_cover):
            light, cover, focus_y = wet, wet_cover, beads[0].y
    picture = _photograph(rng, light, focus_y, 0 if is_film else tilt_rad)
    return [WetExample(picture, quantize(255 * cover), is_plain)]


def batch(
    buffer: Sequence[WetExample], rng: np.random.Generator, to_inputs: Callable[[Array], Array] = np.asarray
) -> SegmentationBatch:
    """Each scene is seen many times, so its size and colours vary. So does the size of the crops."""
    side_px = int(rng.choice([96, 128, 160]))
    examples = []
    for index in rng.integers(len(buffer), size=_BATCH_PX // side_px**2):
        picture, cover, is_plain = buffer[index]
        size = (
            (rng.uniform(0.75, 1.15) * rng.uniform(0.92, 1.08, 2) * cover.shape[::-1])
            .clip(side_px)
            .astype(int)
        )
        saturation = rng.uniform(0.6, 1.4) * (rng.random() > 0.08)
        mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.11, 0.59, 0.3])
        mixing *= np.exp(rng.normal(0, 0.15) + saturation * rng.normal(0, 0.06, (3, 1)))
        inputs = to_inputs(cv2.transform(cv2.resize(picture, size), mixing))
        examples.append(WetExample(inputs, cv2.resize(cover, size), is_plain))
    return cropped(examples, rng, side_px)


def _stands_out(wet: Array, dry: Array, cover: Array) -> bool:
    """Drops that the leaf's own texture hides would teach the network to see drops in any texture."""
    wet, dry = (np.sqrt(each[..., 1].clip(0, 1)) for each in (wet, dry))
    change, texture = ((np.abs(dry - each) * cover).sum() for each in (wet, cv2.blur(dry, (9, 9))))
    return bool(change > 1.5 * texture + 0.02 * cover.sum())


def _scatter(rng: np.random.Generator, margin_px: Array, is_waxy: bool, tilt_rad: float) -> list[Bead]:
    """One large drop, or dew: many, which may touch. The largest is first."""
    largest_px = log_uniform(rng, 6, 22) if rng.random() < 0.4 else rng.uniform(18, _MAX_RADIUS_PX)
    others = 0 if rng.random() < 0.3 else int(log_uniform(rng, 1, 900 / largest_px))
    radii_px = [
        largest_px,
        *sorted(log_uniform(rng, _MIN_RADIUS_PX, largest_px) for _ in range(others))[::-1],
    ]
    angle_deg = rng.uniform(110, 160) if is_waxy else rng.triangular(20, 85, 115)
    unevenness = log_uniform(rng, 0.02, 0.1 if is_waxy else 0.3)
    beads: list[Bead] = []
    for radius_px in radii_px:
        border = 0 if beads else 0.25
        places = rng.uniform(border, 1 - border, (6, 2)) * (_SIDE_PX - 1)
        x, y = max(places.tolist(), key=lambda at: min(margin_px[int(at[1]), int(at[0])], radius_px))
        if beads and (
            margin_px[int(y), int(x)] < 0
            or any(
                math.hypot(x - each.x, (y - each.y) / math.cos(tilt_rad)) < radius_px + each.radius_px
                for each in beads
            )
        ):
            continue
        aspect = 1 - rng.uniform(0, 0.5) * radius_px / largest_px
        oval, lobes = unevenness * rng.random(), unevenness * rng.random() / 2
        angle_rad = math.radians(angle_deg + rng.uniform(-10, 10))
        beads.append(Bead(x, y, radius_px, angle_rad, aspect, oval, lobes, rng.uniform(0, 7)))
    return beads


def _photograph(rng: np.random.Generator, light: Array, focus_y: float, tilt_rad: float) -> Array:
    """From linear light, through a lens of shallow focus, a sensor and an editor, to 8 bits."""
    light = blur(np.minimum(light, 4), log_uniform(rng, 0.3, 1.1))
    if tilt_rad and rng.random() < 0.6:
        rows = np.abs(turned_axes(_SHAPE, (0, focus_y), 0)[1])
        light = composite(light, blur(light, rng.uniform(1, 3.5)), (rows - 25) / rng.uniform(20, 70))
    # Tone curves add contrast, about a middle grey.
    picture = 0.5 * cv2.pow(np.maximum(light, 0) * 4, rng.uniform(0.45, 0.75))
    if rng.random() < 0.3:
        picture = picture + rng.uniform(0.3, 1.5) * (picture - blur(picture, rng.uniform(0.8, 2)))
    if rng.random() < 0.12:
        picture = composite(picture, colour(1, 1, 1), spots(rng, _SHAPE, int(rng.integers(1, 25)), 1.3))
    if rng.random() < 0.12:
        label = np.zeros(_SHAPE, np.uint8)
        text = "".join(rng.choice(list(string.ascii_letters + "0o@O8©®&"), 12))
        place = int(rng.integers(-30, 80)), int(rng.integers(20, _SIDE_PX))
        cv2.putText(label, text, place, 0, log_uniform(rng, 0.3, 4), (255,), int(rng.integers(1, 3)))
        picture = composite(
            picture, colour(1, 1, 1) * (rng.random() < 0.6), label * (rng.uniform(0.2, 1) / 255)
        )
    grain = log_uniform(rng, 0.4, 5) * value_noise(rng, _SHAPE, 1)
    frame = quantize(255 * picture + grain[..., None])
    return jpeg_round_trip(frame, int(rng.integers(45, 95))) if rng.random() < 0.5 else frame
