"""A second renderer of films and shadows, which shares no code with the one that trained the networks."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.frames import Array, Frame

SHADOWS = ("switched", "fading", "passing", "from the side")


class PaintedLeaf:
    """A leaf before a camera with automatic gain. Outlines are whole pixels, and noise is Gaussian."""

    def __init__(
        self, seed: int, shape: tuple[int, int] = (384, 512), photograph: Array | None = None
    ) -> None:
        random = self._random = np.random.default_rng(seed)
        self._shape, self._side = shape, min(shape)
        y, x = np.indices(shape, np.float32)
        self._x, self._y = (
            x - shape[1] * random.uniform(0.45, 0.55),
            y - shape[0] * random.uniform(0.45, 0.55),
        )
        if photograph is None:
            grain = 1 + 0.06 * self._field(1.5) + 0.08 * self._field(self._side / 12)
            self._leaf: Array = random.uniform((40, 110, 50), (80, 170, 110)).astype("f") * grain[..., None]
            for row in random.uniform(-0.2, 1.2, 6) * shape[0]:
                ends = (0, round(row)), (shape[1], round(row + random.uniform(-0.4, 0.4) * shape[0]))
                cv2.line(self._leaf, *ends, (100, 185, 140), int(random.integers(1, 4)), cv2.LINE_AA)
        else:
            self._leaf = 0.8 * cv2.resize(photograph, shape[::-1], interpolation=cv2.INTER_AREA).astype("f")

    def film(self, sizes: Sequence[float], is_paler: bool = False) -> tuple[list[Frame], Array]:
        """Frames and their wet areas. `sizes` are shares of the film's largest radius."""
        random, side = self._random, self._side
        radius = side * random.uniform(0.15, 0.42)
        reach = np.hypot(self._x, self._y * random.uniform(1, 1.4)) / radius
        reach *= 1 + random.uniform(0.03, 0.2) * self._field(radius * random.uniform(0.08, 0.3))
        islands = self._field(side * random.uniform(0.008, 0.03)) > random.uniform(1.1, 1.9)
        glints = (self._field(side * random.uniform(0.004, 0.02)) - random.uniform(1.5, 2.3)).clip(0)
        glints = (glints * random.uniform(2, 10)).clip(max=1)[..., None]
        gain = random.uniform(1.2, 1.5) if is_paler else random.uniform(0.55, 0.85)
        liquid = self._leaf * np.float32(gain * random.uniform(0.95, 1.05, 3))
        liquid += (255 - liquid) * glints
        wet = [(reach < size) & ~islands for size in sizes]
        frames = self._filmed([np.where(each[..., None], liquid, self._leaf) for each in wet])
        return frames, np.count_nonzero(wet, axis=(1, 2))

    def shadow(self, kind: str, frames: int) -> list[Frame]:
        """A hard shadow that comes after a fifth of the clip, and has gone by four fifths."""
        random, side = self._random, self._side
        depth, (across, down) = random.uniform(0.25, 0.6), side * random.uniform(0.12, 0.3, 2)
        power, slant = random.choice([2, 2, 8]), random.uniform(-0.5, 0.5)
        pictures = []
        for moment in np.linspace(-5 / 3, 5 / 3, frames).tolist():
            presence = max(1 - abs(moment), 0)
            x = self._x + slant * self._y - (kind == "passing") * moment * 1.2 * side
            shade = np.abs(x / across) ** power + np.abs(self._y / down) ** power < 1
            if kind == "from the side":
                shade = x < (presence - 0.9) * side
            strength = depth * (min(2 * presence, 1) if kind == "fading" else presence > 0)
            pictures.append(self._leaf * (1 - strength * shade.astype("f"))[..., None])
        return self._filmed(pictures)

    def _field(self, sigma_px: float) -> Array:
        shrink = max(int(sigma_px / 2), 1)
        coarse = self._random.standard_normal([side // shrink for side in self._shape], np.float32)
        field = cv2.GaussianBlur(coarse, (0, 0), sigma_px / shrink)
        return cv2.resize(field / field.std(), self._shape[::-1], interpolation=cv2.INTER_CUBIC)

    def _filmed(self, pictures: list[Array]) -> list[Frame]:
        random = self._random
        blur_px, swing = random.uniform(0.4, 1.3), random.uniform(0, 0.15)
        noise = random.uniform(1, 4) * random.standard_normal(self._leaf.shape, np.float32)
        frames = []
        for number, picture in enumerate(pictures):
            gain = float(self._leaf.mean() / picture.mean() * (1 + swing * np.sin(number)))
            picture = gain * cv2.GaussianBlur(picture, (0, 0), blur_px) + np.roll(noise, 7 * number, 0)
            frames.append(picture.clip(0, 255).round().astype(np.uint8))
        return frames
