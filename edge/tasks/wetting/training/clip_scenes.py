"""Simulated examples for the network that has a dry reference: windows on a leaf, as a clip gives them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, jpeg_round_trip, lerp, log_uniform, quantize, value_noise
from edge.sources.leaves.beads import Bead, paint_beads, random_lighting, random_optics
from edge.sources.leaves.liquid import WetAppearance, WetRegion
from edge.sources.leaves.scenery import photographed_leaf, shaded, shadow
from edge.sources.leaves.shapes import colour, inside, spots, turned_axes
from edge.sources.leaves.surface import Surface, leaf, sheet
from edge.tasks.wetting.features import as_reference, features, with_gain
from edge.tasks.wetting.training.examples import WetExample, cropped
from edge.training.segmenter.crops import SegmentationBatch

_SIDE_PX = 96
_SHAPE = (_SIDE_PX, _SIDE_PX)
_BATCH_SIZE = 12
# A scene costs more to make than a moment of it does, so each gives several.
_MOMENTS = 3


class _Moment(NamedTuple):
    picture: Array
    cover: Array
    is_plain: bool
    # What was wet in the first frame, should the clip start wet.
    first_cover: Array | None


def simulate(rng: np.random.Generator, photographs: Sequence[Array]) -> list[WetExample]:
    view_px = log_uniform(rng, 100, 700)
    is_sheet = rng.random() < 0.15
    if is_sheet:
        surface = sheet(rng, _SHAPE, view_px)
    elif rng.random() < 0.3:
        surface = photographed_leaf(rng, _SHAPE, view_px, photographs)
    else:
        surface = leaf(rng, _SHAPE, view_px)
    kind = rng.random()
    if is_sheet:
        moments = _films(rng, surface, is_front=kind < 0.7)
    else:
        moments = (_beads if kind < 0.17 else _shadows if kind < 0.25 else _films)(rng, surface)
    camera = _CameraModel(rng, is_grey=rng.random() < (0.8 if is_sheet else 0.15))
    dry = camera.take(surface.picture)
    examples = []
    for picture, cover, is_plain, first_cover in moments:
        if not (is_plain or is_sheet) and cover.mean() > 0.03 and rng.random() < 0.07:
            # Beside liquid that shines, a shadow is known for what it is.
            picture = shaded(rng, picture, _hard_shadow(rng))
        picture, cover = _disturbed(rng, picture, cover)
        gain = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.02, 3) * (not camera.is_grey)).astype(np.float32)
        hidden = _hidden(rng, first_cover) if first_cover is not None and rng.random() < 0.45 else None
        reference = with_gain(as_reference(dry, hidden), gain * np.exp(rng.normal(0, 0.012)))
        inputs = features(camera.take(picture * gain), _misaligned(rng, reference))
        examples.append(WetExample(inputs, quantize(255 * cover), is_plain))
    return examples


def batch(buffer: Sequence[WetExample], rng: np.random.Generator) -> SegmentationBatch:
    return cropped([buffer[index] for index in rng.integers(len(buffer), size=_BATCH_SIZE)], rng, _SIDE_PX)


def _place(rng: np.random.Generator, radius_px: float) -> tuple[float, float]:
    x, y = (_SIDE_PX / 2 + rng.uniform(-1, 1, 2) * max(0.6 * radius_px, 20)).tolist()
    return x, y


def _films(rng: np.random.Generator, surface: Surface, is_front: bool = False) -> Iterator[_Moment]:
    radius_px = log_uniform(rng, 3, 20) if rng.random() < 0.15 else rng.uniform(20, 80)
    if is_front:
        radius_px = rng.uniform(50, 160)
    region = WetRegion(rng, surface, _place(rng, radius_px), radius_px, is_front)
    if not is_front and rng.random() < 0.4:
        region.add_islands(rng)
    is_matt, is_paler = is_front or rng.random() < 0.1, rng.random() < (0.08 if is_front else 0.4)
    appearance = WetAppearance(rng, surface, min(radius_px, 60), is_matt, is_paler, rng.uniform(-1, 2))
    if not is_front and rng.random() < 0.3:
        appearance.make_even()
    widest = inside(region.depth_px(1, 0))
    for _ in range(_MOMENTS):
        dried = rng.uniform(0, 1.3) if rng.random() < 0.35 else 0
        spread = 1 if dried else min(rng.uniform(0.2, 1.4), 1) * (rng.random() > 0.08)
        depth_px = region.depth_px(spread, dried)
        first = None if is_front else inside(region.depth_px(min(rng.uniform(0.4, 1.3), 1), 0))
        # A front that soaks into a sheet has no shine, and is liquid all the same.
        is_plain = not is_front and appearance.is_plain(depth_px)
        yield _Moment(
            appearance.paint(depth_px, widest if dried else None), inside(depth_px), is_plain, first
        )


def _beads(rng: np.random.Generator, surface: Surface) -> Iterator[_Moment]:
    is_waxy, radius_px = rng.random() < 0.3, rng.uniform(6, 75)
    lighting, optics = random_lighting(rng), random_optics(rng, is_waxy)
    (x, y), tilt_rad = _place(rng, radius_px), max(rng.uniform(-0.8, 0.8), 0)
    for _ in range(_MOMENTS):
        angle_rad = math.radians(rng.uniform(105, 155) if is_waxy else rng.uniform(10, 105))
        bead = Bead(
            x, y, radius_px * rng.uniform(0.5, 1), angle_rad, *rng.uniform((0.6, 0, 0, 0), (1, 0.15, 0.06, 7))
        )
        light, cover = paint_beads(rng, np.square(surface.picture), [bead], lighting, optics, tilt_rad)
        yield _Moment(np.sqrt(light.clip(0, 2)), cover, False, cover)


def _shadows(rng: np.random.Generator, surface: Surface) -> Iterator[_Moment]:
    """One frame cannot tell these from a matt film, so both are outlined, and both are plain."""
    for _ in range(_MOMENTS):
        share = _hard_shadow(rng)
        yield _Moment(shaded(rng, surface.picture, share), share * (surface.margin_px > 0), True, None)


def _hard_shadow(rng: np.random.Generator) -> Array:
    if rng.random() < 0.5:
        return blur(shadow(rng, _SHAPE), log_uniform(rng, 0.2, 2.5))
    radius_px = rng.uniform(10, 70)
    along, across = turned_axes(_SHAPE, _place(rng, radius_px), rng.uniform(0, 7))
    return blur(inside(radius_px - np.hypot(along, across * rng.uniform(1, 2))), log_uniform(rng, 0.2, 2.5))


class _CameraModel:
    def __init__(self, rng: np.random.Generator, is_grey: bool) -> None:
        self._rng, self.is_grey = rng, is_grey
        self._blur_px, self._noise = rng.uniform(0, 1) ** 1.5 * 2, log_uniform(rng, 0.4, 5)
        self._quality = int(rng.integers(40, 95)) if rng.random() < 0.4 else None
        self._exposure = 255 * log_uniform(rng, 0.55, 1.2)

    def take(self, picture: Array) -> Array:
        grain = self._noise * value_noise(self._rng, _SHAPE, 1 if self._blur_px < 1 else 2)
        frame = quantize(blur(picture, self._blur_px) * self._exposure + grain[..., None])
        if self._quality:
            frame = jpeg_round_trip(frame, self._quality)
        return (
            cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
            if self.is_grey
            else frame
        )


def _disturbed(rng: np.random.Generator, picture: Array, cover: Array) -> tuple[Array, Array]:
    """What changes between frames and is not liquid: the light, a soft shadow, glare, a pipette."""
    light = 1 + log_uniform(rng, 0.003, 0.03) * value_noise(rng, _SHAPE, rng.uniform(30, 100))
    if rng.random() < 0.08:
        light -= rng.uniform(-0.1, 0.3) * blur(spots(rng, _SHAPE, 1, 25), rng.uniform(8, 14))
    picture = picture * light[..., None]
    if rng.random() < 0.04:
        glare = blur(shadow(rng, _SHAPE), rng.uniform(0, 2))
        if (glare * cover).sum() < 1:
            picture = lerp(picture, colour(1, 1, 1) * rng.uniform(1, 2), glare)
    if rng.random() < 0.04:
        along, across = turned_axes(_SHAPE, (rng.uniform(20, 76), rng.uniform(20, 76)), rng.uniform(0, 7))
        tip = inside(np.minimum(along, rng.uniform(1, 5) + 0.08 * along - np.abs(across)))
        picture = lerp(picture, colour(1, 1, 1) * rng.uniform(0.5, 1), blur(tip, rng.uniform(0.5, 2)))
        cover = cover * (1 - tip)
    return picture, cover


def _hidden(rng: np.random.Generator, first_cover: Array) -> Array:
    """The part of the reference that is unknown: a drop, or a false detection, was in the first frame."""
    if rng.random() < 0.15:
        return (spots(rng, _SHAPE, 2, 20) > 0).astype(np.uint8)
    first = (first_cover > 0.5).astype(np.uint8)
    return cv2.dilate(first, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(rng.integers(5, 15)),) * 2))


def _misaligned(rng: np.random.Generator, reference: Array) -> Array:
    """Alignment is never exact, and a leaf may curl or move over a stage that does not."""
    motion = np.eye(2, 3)
    motion[:, 2] = rng.normal(0, 0.25 if rng.random() < 0.8 else 1.2, 2)
    return cv2.warpAffine(reference, motion, _SHAPE, borderMode=cv2.BORDER_REPLICATE)
