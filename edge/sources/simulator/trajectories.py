"""Where every simulated drop is in every frame."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from edge._native.simulator.render import SHAPE
from edge.core.frames import Array
from edge.sources.scenes import Scene, Spray
from edge.sources.simulator.defocus import blur_at_depth_px

# `diameter` is by volume and `blur` is the defocus radius. Lengths are pixels, and velocities pixels a frame.
TRUTH = np.dtype([*SHAPE.descr, ("drop", "i8"), ("vx", "f4"), ("vy", "f4"), ("ligament", "?")])

_FRAMES_PER_BLOCK = 64
_SIZE_STEPS = 2048


def population(spray: Spray) -> tuple[Array, Array, Array]:
    """The nozzle's size distribution, as arrays of diameter_um, typical speed_m_s and relative flux."""
    if spray.measured is not None:
        return spray.measured[:, 0], spray.measured[:, 1], spray.measured[:, 2]
    scale_um = spray.dv50_um / np.log(2) ** (1 / spray.exponent)
    size_um = np.geomspace(spray.smallest_um, scale_um * 9 ** (1 / spray.exponent), _SIZE_STEPS)
    reduced = (size_um / scale_um) ** spray.exponent
    inertia = 1 - np.exp(-((size_um / (0.7 * spray.dv50_um)) ** 2))
    speed_m_s = spray.air_m_s + (spray.jet_m_s - spray.air_m_s) * inertia
    return size_um, speed_m_s, reduced * np.exp(-reduced) / size_um**3


class Trajectories:
    """Drops leave the nozzle at random and cross the view in straight lines."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._scene, self._rng = scene, rng
        self._next_id = 0
        # For the drops yet to leave, against the scene's. Through the same orifice, flow goes as speed.
        self.speed_ratio = self.size_ratio = 1.0
        spray = scene.spray
        size_um, speed_m_s, flux = population(spray)
        self._diameter_px = size_um / scene.um_per_px
        self._speed_px = speed_m_s * 1e6 / scene.um_per_px / scene.fps
        self._share = flux / flux.sum()
        # Drops are aimed anywhere across a circle round the view, wide enough for their shadows to enter.
        self._open_share = scene.optics.exposure_us * 1e-6 * scene.fps
        self._radius_px = np.hypot(scene.width, scene.height) / 2 + spray.depth_blur_px
        self._radius_px += np.maximum(self._diameter_px, self._speed_px * self._open_share).max()
        frames_per_px = float((self._share / self._speed_px).sum())
        density = spray.drops_in_view / (scene.width * scene.height)
        self._launches_per_frame = density * 2 * self._radius_px / frames_per_px
        self._max_crossing_frames = 2 * self._radius_px / max(self._speed_px.min() / 2, 0.25)

    def frames(self) -> Iterator[Array]:
        """The TRUTH rows of each frame, drops whose shadow may reach in from outside included."""
        scene = self._scene
        drops, entry = self._launch(-self._max_crossing_frames, self._max_crossing_frames)
        for first in count(0, _FRAMES_PER_BLOCK):
            flying = (first - entry) * np.hypot(drops["vx"], drops["vy"]) < 2 * self._radius_px
            new_drops, new_entry = self._launch(first, _FRAMES_PER_BLOCK)
            drops, entry = (
                np.concatenate([drops[flying], new_drops]),
                np.concatenate([entry[flying], new_entry]),
            )
            age = np.arange(first, first + _FRAMES_PER_BLOCK)[:, None] - entry
            x, y = drops["x"] + drops["vx"] * age, drops["y"] + drops["vy"] * age
            reach = drops["diameter"] * np.sqrt(drops["aspect"]) + drops["blur"]
            reach += np.hypot(drops["smear_x"], drops["smear_y"]) / 2
            near = (x > -reach) & (x < scene.width + reach) & (y > -reach) & (y < scene.height + reach)
            frame, drop = np.nonzero(near & (age >= 0))
            rows = drops[drop]
            rows["x"], rows["y"] = x[frame, drop], y[frame, drop]
            yield from np.split(rows, np.searchsorted(frame, np.arange(1, _FRAMES_PER_BLOCK)))

    def _launch(self, first: float, frames: float) -> tuple[Array, Array]:
        """The drops that enter the circle in a span of frames, and when each does."""
        scene, spray, rng = self._scene, self._scene.spray, self._rng
        n = rng.poisson(self._launches_per_frame * frames * self.speed_ratio / self.size_ratio**3)
        drops = np.zeros(n, TRUTH)
        drops["drop"] = self._next_id + np.arange(n)
        self._next_id += n
        kind = rng.choice(len(self._share), n, p=self._share)
        drops["diameter"] = self._diameter_px[kind] * self.size_ratio
        speed = self._speed_px[kind] * self.speed_ratio * rng.lognormal(0, spray.speed_scatter, n)
        heading = np.radians(rng.normal(spray.direction_deg, spray.direction_sd_deg, n))
        along_x, along_y = np.cos(heading), np.sin(heading)
        aside = rng.uniform(-self._radius_px, self._radius_px, n)
        drops["x"] = scene.width / 2 - self._radius_px * along_x - aside * along_y
        drops["y"] = scene.height / 2 - self._radius_px * along_y + aside * along_x
        drops["vx"], drops["vy"] = speed * along_x, speed * along_y
        drops["smear_x"], drops["smear_y"] = drops["vx"] * self._open_share, drops["vy"] * self._open_share
        depth = rng.random(n) if spray.depth_profile == "even" else np.abs(rng.normal(0, 0.5, n))
        drops["blur"] = blur_at_depth_px(scene, depth) + spray.misfocus_px
        self._set_shapes(drops)
        return drops, first + rng.uniform(0, frames, n)

    def _set_shapes(self, drops: Array) -> None:
        spray, optics, rng, n = self._scene.spray, self._scene.optics, self._rng, len(drops)
        # Surface tension keeps small drops round.
        wobble = spray.wobble * np.minimum(drops["diameter"] / 20, 1)
        drops["aspect"] = np.exp(np.minimum(np.abs(rng.normal(0, wobble)), np.log(2)))
        drops["bend"], drops["taper"] = rng.normal(0, wobble / 3, (2, n)).clip(-0.3, 0.3)
        drops["angle"] = rng.uniform(0, np.pi, n)
        drops["opacity"], drops["glint_spread"] = 1, optics.glint_spread
        drops["glint"], drops["glint_level"] = optics.glint, optics.glint_level
        drops["glint_edge"], drops["glint_x"], drops["glint_y"] = optics.glint_edge, *optics.glint_offset
        ligament = (rng.random(n) < spray.ligament_share) & (drops["diameter"] > 6)
        drops["ligament"] = ligament
        drops["aspect"][ligament] = np.exp(rng.uniform(np.log(3), np.log(20), ligament.sum()))
        drops["bend"][ligament] = rng.normal(0, 1, ligament.sum())
        drops["glint"][ligament] = 0
