"""Whether some pixels look like a card, and of which kind."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from edge.frames import Array

# Water-sensitive paper; the same when nearly covered; and white dye cards or any card scanned in grey.
Kind = Literal["yellow", "blue", "pale"]


class Hues(NamedTuple):
    """Masks, 0 or 255. Shade changes none of them."""

    yellow: Array
    blue: Array
    green: Array
    brown: Array


def hues(picture: Array) -> Hues:
    hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)

    def between(first_deg: int, last_deg: int, saturation: float) -> Array:
        low = np.array([first_deg // 2, round(255 * saturation), 20], np.uint8)
        return cv2.inRange(hsv, low, np.array([last_deg // 2 - 1, 255, 255], np.uint8))

    brown = between(0, 36, 0.3) | between(320, 360, 0.3)
    return Hues(between(36, 74, 0.25), between(196, 300, 0.15), between(74, 170, 0.3), brown)


def kind_of(view: Array, is_outlined: bool) -> Kind | None:
    """A view with no straight edges around it to vouch for it must be purer."""
    masks = hues(view)
    yellow, blue, green, brown = (cv2.mean(mask)[0] / 255 for mask in masks)
    if green + brown < (0.3 if is_outlined else 0.12):
        if yellow > 0.15 and _is_one_colour(view[masks.yellow > 0]):
            return "yellow"
        if blue > 0.5 and _is_stain_blue(view[masks.blue > 0]):
            return "blue"
    return "pale" if _is_pale_paper(view) else None


def _is_one_colour(yellow: Array) -> bool:
    """Straw, dry soil and yellowing leaves run through many yellows."""
    blue, green, red = yellow.T.astype(np.float32)
    low, high = np.quantile((red - green) / (red + green - 2 * blue), (0.25, 0.75))
    return bool(high - low < 0.1)


def _is_stain_blue(blue_pixels: Array) -> bool:
    """The sky, and white things in its light, are paler or greener."""
    blue, green, red = np.median(blue_pixels, axis=0)
    return bool(green < 0.75 * blue and green - red < 0.8 * (blue - green))


def _against_paper(view: Array) -> Array:
    """Each pixel's darkest channel, as a share of the brightest nearby: 255 on clean paper, lit or not."""
    darkest = cv2.min(cv2.min(view[..., 0], view[..., 1]), view[..., 2])
    side = max(min(darkest.shape) // 5, 3) | 1
    paper = cv2.morphologyEx(cv2.blur(darkest, (2, 2)), cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return cv2.divide(darkest, paper, scale=255)


def _is_pale_paper(view: Array) -> bool:
    is_paper = _against_paper(view) > 230
    if is_paper.mean() < 0.12:
        return False
    paper = np.median(view[is_paper], axis=0)
    return bool(paper.max() > 70 and np.ptp(paper) < 0.3 * paper.max())


def is_speckled(view: Array) -> bool:
    """Whether pale paper has stains on it: compact spots, unlike writing, on an even ground."""
    level = _against_paper(view)
    threshold, dark = cv2.threshold(level, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    paper, stain = level[dark == 0], level[dark > 0]
    if not len(paper) or not len(stain) or threshold > 225:
        return False
    if np.median(paper) - stain.mean() < 3 * (np.median(paper) - np.quantile(paper, 0.25)) + 30:
        return False
    width, height, area = cv2.connectedComponentsWithStats(dark)[2][1:, 2:].T
    fill = (area / (width * height))[area >= 6]
    return bool(len(area) >= 3 and (not len(fill) or np.median(fill) > 0.55))
