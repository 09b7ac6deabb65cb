"""A card as it was read, for the user to check by eye."""

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.outline import shrink
from edge.tasks.cards.reader import Card
from edge.tasks.cards.view import STAIN_LEVEL

# Blue, green, red. Each shows on yellow, white and blue.
STAIN_COLOUR = (40, 30, 255)
SPLIT_COLOUR = (60, 230, 0)
HIDDEN_COLOUR = (255, 200, 0)
LEGEND = "Red: stains. Green: overlapping stains, as parted. Hatched: left out."

_LENGTH_RANGE_PX = (1200, 4096)
_BANNER_PX = 150
_HATCH_PX = 8
_ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 20, endpoint=False)


def draw_overlay(card: Card, picture: Array) -> Array:
    """The front view, lying on its long side, under a banner that shows where it was found."""
    marked = _marked(card)
    if marked.shape[0] > marked.shape[1]:
        marked = cv2.rotate(marked, cv2.ROTATE_90_COUNTERCLOCKWISE)
    banner = np.full((_BANNER_PX, marked.shape[1], 3), 32, np.uint8)
    thumbnail = shrink(picture, min(_BANNER_PX * max(picture.shape) // picture.shape[0], 400)).copy()[
        :_BANNER_PX
    ]
    draw_outline(thumbnail, card.outline.corners, thumbnail.shape[1] / picture.shape[1])
    banner[: thumbnail.shape[0], : thumbnail.shape[1]] = thumbnail
    figures = card.figures
    lines = [f"{figures.coverage_pct:.1f}% covered, {figures.stains:,} stains", LEGEND]
    if figures.reasons:
        verdict = "Only coverage is valid: " if figures.coverage_valid else "Not valid: "
        lines.insert(1, verdict + ", ".join(figures.reasons).replace("_", " "))
    for row, line in enumerate(lines):
        at, size = (thumbnail.shape[1] + 16, 44 + 42 * row), 0.6 if row else 1.1
        cv2.putText(banner, line, at, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([banner, marked])


def draw_outline(picture: Array, corners: Array, zoom: float) -> None:
    points = np.rint((corners + 0.5) * zoom - 0.5).astype(np.int32)
    cv2.polylines(picture, [points], True, STAIN_COLOUR, 2, cv2.LINE_AA)


def _marked(card: Card) -> Array:
    longest_px = max(card.soft.shape)
    zoom = float(np.clip(longest_px, *_LENGTH_RANGE_PX)) / longest_px

    def resized(pixels: Array) -> Array:
        return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)

    marked = resized(card.view.pixels)
    stained = cv2.threshold(resized(card.soft), STAIN_LEVEL - 1, 255, cv2.THRESH_BINARY)[1]
    # The outline goes just outside each stain, so that the smallest stay visible.
    _paint(
        marked,
        cv2.dilate(stained, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) - stained,
        STAIN_COLOUR,
    )
    ellipses, split = card.ellipses, np.flatnonzero(card.stains["was_split"])[:, None]
    rims = (
        ellipses.major_px[split] * np.cos(_ELLIPSE_ANGLES)
        + 1j * ellipses.minor_px[split] * np.sin(_ELLIPSE_ANGLES)
    ) / 2
    rims = rims * np.exp(1j * ellipses.angle_rad[split]) + ellipses.x_px[split] + 1j * ellipses.y_px[split]
    points = np.rint((np.stack([rims.real, rims.imag], axis=2) + 0.5) * zoom - 0.5).astype(np.int32)
    cv2.polylines(marked, list(points), True, SPLIT_COLOUR)
    if card.hidden is not None:
        rows, columns = ((np.arange(side) % _HATCH_PX).astype(np.uint8) for side in stained.shape)
        _paint(marked, resized(card.hidden) * ((rows[:, None] + columns) % _HATCH_PX < 3), HIDDEN_COLOUR)
    return marked


def _paint(picture: Array, mask: Array, colour: tuple[int, int, int]) -> None:
    cv2.copyTo(
        np.full((picture.shape[1], 3), colour, np.uint8)[None].repeat(len(picture), axis=0), mask, picture
    )
