"""Ray-traces clear drops on a leaf, from flat lenses to the beads of a waxy one.

A drop is an ellipsoid that the leaf cuts. The leaf's axes are u and v, with z above it; the camera is
orthographic, and tilted towards +v. Vectors are (3, rays): a picture's drops are traced together.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.frames import Array
from edge.sources.imaging import blur, lerp, log_uniform, value_noise
from edge.sources.leaves.shapes import colour, inside, polygon

_WATER_INDEX = 1.333
_SKY_PX = 128
# Of the cast shadow, in heights of the drop.
_MAX_SHADOW_LENGTH = 2


class Bead(NamedTuple):
    # The middle of its base, in the picture.
    x: float
    y: float
    # Of the outline that is seen from above.
    radius_px: float
    contact_angle_rad: float
    # The ellipsoid's height over its width. Gravity flattens a large drop.
    aspect: float = 1
    # How far the outline is from a circle, as shares of the radius: an oval, and three lobes.
    oval: float = 0
    lobes: float = 0
    turn_rad: float = 0


@dataclass(frozen=True)
class Lighting:
    # The way that the lamp's light travels.
    direction: Array
    # The lamp's share of the light on the dry leaf, and its size, which softens shadows.
    direct_share: float
    softness: float
    # Radiance over the upper half of all directions, by their u and v. A white leaf has 1.
    sky: Array


def random_lighting(rng: np.random.Generator) -> Lighting:
    """A sun, a lamp or a window, in a sky that foliage or a room partly hides."""
    shape = (_SKY_PX, _SKY_PX)
    zenith, azimuth = rng.uniform(0.3, 1.2), rng.uniform(0, 2 * math.pi)
    towards = np.array([math.cos(azimuth), math.sin(azimuth), 1 / math.tan(zenith)]) * math.sin(zenith)
    blueness = rng.uniform(-0.15, 0.5) * rng.random()
    tint = np.exp(blueness * colour(1, 0.2, -1.2))
    clutter = value_noise(rng, shape, rng.uniform(20, 70))
    clutter += rng.uniform(0, 0.8) * value_noise(rng, shape, rng.uniform(3, 12))
    is_open = inside((clutter + rng.uniform(-1, 1.5)) * log_uniform(rng, 0.4, 8))
    hidden = rng.uniform(0.02, 0.25) * rng.uniform(0.4, 1, 3).astype(np.float32)
    sky = log_uniform(rng, 0.4, 6) * (hidden + is_open[..., None] * tint)
    softness = log_uniform(rng, 0.03, 0.35)
    for lamp in range(rng.choice([0, 1, 2, 4], p=[0.08, 0.62, 0.2, 0.1])):
        place = (rng.uniform(-0.7, 0.7, 2) if lamp else towards[:2]) + 1
        size_px = (softness + 0.04) * _SKY_PX / 2 * rng.uniform(0.6, 1.4)
        lit = blur(polygon(rng, shape, place * _SKY_PX / 2, size_px), size_px * rng.uniform(0, 0.3))
        sky += (lit * log_uniform(rng, 0.6, 6) / (softness + 0.02) ** 1.5)[..., None]
    direct_share = rng.uniform(0.55, 0.95) if rng.random() < 0.8 else rng.uniform(0.1, 0.55)
    return Lighting(-towards.astype(np.float32)[:, None], direct_share, softness, sky.astype(np.float32))


@dataclass(frozen=True)
class Optics:
    """What the leaf and the liquid do to light."""

    # The wet leaf's reflectance over the dry one's, by channel.
    wet_gain: Array
    # The share of the base that rests on trapped air, which mirrors the sky, and how rough that mirror is.
    air_share: float = 0
    roughness: float = 0
    # The share of the light that a cloudy liquid scatters.
    haze: float = 0
    # What one bounce leaves out, as log ratios: light is trapped at the rim, and gathers on the side
    # away from the lamp.
    rim_loss: float = 0
    far_gain: float = 0


def random_optics(rng: np.random.Generator, is_waxy: bool) -> Optics:
    gain = log_uniform(rng, 0.6, 1.9) * np.exp(rng.uniform(-0.1, 0.3) * colour(-1, 0, rng.uniform(-1, 0.5)))
    air_share = rng.uniform(0.3, 1) if is_waxy and rng.random() < 0.75 else 0
    haze = rng.uniform(0, 0.2) if rng.random() < 0.2 else 0
    rim_loss, far_gain = rng.uniform(-0.8, (2.5, 1.8)).clip(0).tolist()
    return Optics(gain.astype(np.float32), air_share, log_uniform(rng, 0.03, 0.5), haze, rim_loss, far_gain)


class _Rays:
    """Parallel rays, one aimed at each pixel of the leaf that a drop may hide from them."""

    def __init__(self, beads: list[Bead], direction: Array, shape: tuple[int, ...], tilt_rad: float) -> None:
        self._squash = math.cos(tilt_rad)
        x, y, radius, angle, aspect, oval, lobes, turn = np.array(beads, np.float32).T
        width = radius / np.sin(np.minimum(angle, math.pi / 2))
        centre_z = -width * aspect * np.cos(angle)
        run = (direction[:2] / -direction[2]).clip(-_MAX_SHADOW_LENGTH, _MAX_SHADOW_LENGTH)
        reach, places = run * (centre_z + width * aspect), np.array([x, y / self._squash])
        margin, to_px = radius * (1 + oval + lobes) + 2, np.array([[1], [self._squash]])
        starts = ((places + np.minimum(reach, 0) - margin) * to_px).clip(0).astype(int)
        stops = np.minimum((places + np.maximum(reach, 0) + margin) * to_px + 1, [[shape[1]], [shape[0]]])
        sizes = (stops.astype(int) - starts).clip(0)
        counts = sizes.prod(axis=0)
        bead = np.repeat(np.arange(len(beads)), counts)
        rows, columns = np.divmod(np.arange(len(bead)) - (counts.cumsum() - counts)[bead], sizes[0, bead])
        rows, columns = rows + starts[1, bead], columns + starts[0, bead]
        aim = np.array([columns, rows / self._squash, 0 * rows], np.float32)
        # An uneven outline is traced as a round one, by moving the ray.
        offset = aim[:2] - places[:, bead]
        bearing = np.arctan2(*(offset - reach[:, bead] / 3)) + turn[bead]
        offset /= 1 + oval[bead] * np.cos(2 * bearing) + lobes[bead] * np.cos(3 * bearing + 5 * turn[bead])
        axes = np.array([width, width, width * aspect])[:, bead]
        # From here on, the ellipsoid is the unit sphere.
        origin, heading = np.vstack([offset, -centre_z[bead]]) / axes, _unit(direction / axes)
        nearest = origin - _dot(origin, heading) * heading
        miss = np.sqrt(_dot(nearest, nearest))
        in_base_px = (width * np.sin(angle))[bead] - np.hypot(*offset)
        depth_px = np.maximum(in_base_px, np.where(nearest[2] > origin[2], (1 - miss) * axes[0], -1))
        cover = inside(depth_px)
        hit = np.flatnonzero(cover)
        self.cover, self.pixels = cover[hit], (rows[hit], columns[hit])
        self.radius_px = radius[bead[hit]]
        # From 0 in the middle of the outline to a unit vector on it.
        outward = (offset - reach[:, bead] / 2)[:, hit]
        self.from_middle = outward / (np.hypot(*outward) + depth_px[hit].clip(0) + 1e-3)
        self._axes, self._base_z = axes[:, hit], origin[2, hit]
        self._centre = aim[:, hit] - origin[:, hit] * self._axes
        self.entry = (nearest - np.sqrt((1 - miss**2).clip(1e-3)) * heading)[:, hit]
        self.mirrored, self.inward, self.reflectance = _interface(
            direction, _unit(self.entry / self._axes), 1 / _WATER_INDEX
        )
        self.end, self.meets_base = self.cross(self.entry, self.inward)

    def cross(self, start: Array, direction: Array) -> tuple[Array, Array]:
        """Where a ray inside the drop ends, and whether that is on the base."""
        heading = _unit(direction / self._axes)
        along = _dot(start, heading)
        to_dome = np.sqrt((along**2 + 1 - _dot(start, start)).clip(0)) - along
        to_base = (start[2] - self._base_z) / (-heading[2]).clip(1e-4)
        meets_base = (to_base < to_dome) & (heading[2] < 0)
        return start + np.where(meets_base, to_base, to_dome) * heading, meets_base

    def leave(self, point: Array, direction: Array) -> tuple[Array, Array, Array]:
        return _interface(direction, -_unit(point / self._axes), _WATER_INDEX)

    def landing(self, point: Array, direction: Array) -> Array:
        """The (x, y) in the picture where a falling ray meets the leaf."""
        start = self._centre + point * self._axes
        u, v = start[:2] + direction[:2] * start[2] / (-direction[2]).clip(0.05)
        return np.array([u, v * self._squash])

    def painted(self, values: Array, shape: tuple[int, ...]) -> Array:
        """The largest of the rays' values at each pixel."""
        picture = np.zeros(shape[:2], np.float32)
        np.maximum.at(picture.ravel(), np.ravel_multi_index(self.pixels, shape[:2]), values)
        return picture


def paint_beads(
    rng: np.random.Generator,
    leaf: Array,
    beads: list[Bead],
    lighting: Lighting,
    optics: Optics,
    tilt_rad: float = 0,
) -> tuple[Array, Array]:
    """The picture, and the share of each pixel that is liquid. Both pictures are in linear light."""
    beads = sorted(beads, key=lambda bead: bead.y)
    view = np.array([[0], [-math.sin(tilt_rad)], [-math.cos(tilt_rad)]], np.float32)
    rays = _Rays(beads, view, leaf.shape, tilt_rad)
    cover = rays.painted(rays.cover, leaf.shape)
    if not cover.any():
        return leaf, cover
    lit = leaf * _irradiance(beads, lighting, leaf.shape, tilt_rad)[..., None]

    def seen(point: Array, direction: Array) -> Array:
        sky = _sampled(lighting.sky, (direction[:2] + 1) * (_SKY_PX / 2))
        return np.where(direction[2, :, None] < 0, _sampled(lit, rays.landing(point, direction)), sky)

    base = _sampled(lit, rays.landing(rays.end, rays.inward)) * optics.wet_gain
    end, heading, onward = rays.end, rays.inward, 1 - rays.meets_base.astype(np.float32)
    if optics.air_share:
        cell_px = max(float(rays.radius_px.mean()) * log_uniform(rng, 0.04, 0.4), 1.5)
        slopes = np.array([value_noise(rng, leaf.shape, cell_px)[rays.pixels] for _ in range(2)])
        normal = _unit(np.vstack([optics.roughness * slopes, np.ones_like(onward)]))
        bounced, _, reflectance = _interface(heading, normal, _WATER_INDEX)
        bounced[2] = np.abs(bounced[2])
        heading = np.where(rays.meets_base, bounced, heading)
        end = np.where(rays.meets_base, rays.cross(end, bounced)[0], end)
        onward = np.maximum(onward, optics.air_share * (0.12 + 0.88 * reflectance))
    trapped, outward, reflectance = rays.leave(end, heading)
    # A ray that is reflected inside is followed no further, but shows what it points at.
    beyond = lerp(seen(end, outward), 0.6 * seen(end, trapped), reflectance)
    through = lerp(base, beyond, onward) * (1 - optics.haze) + optics.haze * 0.6
    away = rays.from_middle.T @ _unit(lighting.direction * [[1], [1], [0]])[:2, 0]
    rim = np.hypot(*rays.from_middle) ** rng.uniform(4, 20)
    through = through * np.exp(optics.far_gain * away - optics.rim_loss * rim)[:, None]
    colours = lerp(through, seen(rays.entry, rays.mirrored), rays.reflectance)
    lit[rays.pixels] = lerp(lit[rays.pixels], colours, rays.cover)
    return lit, cover


def _irradiance(beads: list[Bead], lighting: Lighting, shape: tuple[int, ...], tilt_rad: float) -> Array:
    """The light on the leaf, 1 in the open: the drops take some of the lamp's, and focus it in a caustic."""
    rays = _Rays(beads, lighting.direction, shape, tilt_rad)
    _, outward, reflectance = rays.leave(rays.end, rays.inward)
    heading = np.where(rays.meets_base, rays.inward, outward)
    power = rays.cover * (1 - rays.reflectance) * np.where(rays.meets_base, 1, 1 - reflectance)
    x, y = np.rint(rays.landing(rays.end, heading)).astype(int)
    lands = (heading[2] < 0) & (x >= 0) & (y >= 0) & (x < shape[1]) & (y < shape[0])
    caustic = np.bincount((y * shape[1] + x)[lands], power[lands], shape[0] * shape[1]).reshape(shape[:2])
    radius_px = float(np.mean([bead.radius_px for bead in beads]))
    blur_px = min(lighting.softness * radius_px, 8)
    shadow = rays.painted(rays.cover, shape)
    direct = 1 - blur(shadow, 0.6 * blur_px) + blur(caustic.astype(np.float32), 0.9 + blur_px)
    # The drop also hides some of the sky from the leaf beside it.
    diffuse = 1 - 0.5 * cv2.blur(shadow, (int(radius_px / 2) + 1,) * 2)
    return lighting.direct_share * np.minimum(direct, 10) + (1 - lighting.direct_share) * diffuse


def _interface(direction: Array, normal: Array, index_ratio: float) -> tuple[Array, Array, Array]:
    """The reflected ray, the refracted one (Snell), and the share reflected (Fresnel, unpolarised)."""
    incident = (-_dot(direction, normal)).clip(1e-3, 1)
    refracted = np.sqrt((1 - index_ratio**2 * (1 - incident**2)).clip(0))
    across = (index_ratio * incident - refracted) / (index_ratio * incident + refracted)
    along = (incident - index_ratio * refracted) / (incident + index_ratio * refracted)
    onward = index_ratio * direction + (index_ratio * incident - refracted) * normal
    return direction + 2 * incident * normal, _unit(onward), (across**2 + along**2) / 2


def _sampled(picture: Array, places: Array) -> Array:
    """The colours at (x, y), as (rays, 3). `remap` takes no more than 32,767 in a row."""
    count = places.shape[1]
    x, y = (np.resize(each.astype(np.float32), (count // 1024 + 1, 1024)) for each in places)
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).reshape(-1, 3)[:count]


def _dot(first: Array, second: Array) -> Array:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def _unit(vectors: Array) -> Array:
    return vectors / np.sqrt(_dot(vectors, vectors) + 1e-12)
