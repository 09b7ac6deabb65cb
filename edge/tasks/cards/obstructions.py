"""What hides a part of a card: staples, holders, fingers, leaves, and the picture's own border."""

from collections.abc import Iterator

import cv2
import numpy as np

from edge.frames import Array
from edge.tasks.cards.outline import frame_corners, transform
from edge.tasks.cards.view import STAIN_LEVEL, FrontView

# The card is searched with its short side this long, which makes a staple's wire about 3 px wide.
_SIDE_PX = 160
_SMALLEST_HOLDER_PX = 150
_SMALLEST_BLOCK_PX = 600
_SHORTEST_STAPLE_PX = 36
_STAPLE_PX = 5
# Between shares of red, green and blue.
_TINT_GAP = 0.06
_USUAL_STAIN_TINT = np.array([0.5, 0.24, 0.26], np.float32)
# Whatever seems to hide more than this is the card's own colouring.
_MOST_HIDDEN = 0.4


def find_obstructions(view: FrontView, soft: Array, picture_size: tuple[int, int]) -> Array:
    """A small mask of the view's shape: 255 where the card is hidden."""
    height, width = soft.shape
    zoom = min(_SIDE_PX / min(width, height), 1)
    size = round(width * zoom), round(height * zoom)
    # Picking pixels keeps paper and stain pure; their average would be as grey as steel.
    pixels, levels = (
        cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT) for each in (view.pixels, soft)
    )
    stained = cv2.threshold(levels, STAIN_LEVEL - 1, 255, cv2.THRESH_BINARY)[1]
    odd = _odd_colours(pixels, stained)
    hidden = np.zeros_like(stained)
    cv2.drawContours(hidden, [*_holders(pixels, odd), *_blocks(stained)], -1, (255,), cv2.FILLED)
    for start, end in _staples(odd):
        cv2.line(hidden, start, end, (255,), _STAPLE_PX)
    hidden = cv2.dilate(hidden, _disc(5))
    if hidden.mean() > 255 * _MOST_HIDDEN:
        hidden[:] = 0
    return hidden | _beyond_picture(view, picture_size, size)


def _odd_colours(pixels: Array, stained: Array) -> Array:
    """Where the card has the tint of neither its paper nor its stains, whatever the light."""
    colours = pixels.astype(np.float32) + 10
    tint = colours / cv2.transform(colours, np.ones((3, 3), np.float32))
    # A dark holder passes for a stain, so the stains' tint is taken away from the edges.
    inner = stained.copy()
    cv2.drawContours(inner, list(_at_edge(stained)), -1, (0,), cv2.FILLED)
    inner = stained if stained.mean() > 255 * _MOST_HIDDEN else inner
    cores, bare = (tint[::2, ::2][cv2.erode(mask, _disc(3))[::2, ::2] > 0] for mask in (inner, ~stained))
    stain = np.median(cores, axis=0) if len(cores) > 3 else _USUAL_STAIN_TINT
    paper = np.median(bare, axis=0) if len(bare) > 3 else stain
    gap = max(_TINT_GAP, 0.3 * float(np.linalg.norm(paper - stain)))
    from_paper, from_stain = (
        cv2.transform(cv2.transform(tint, np.c_[np.eye(3), -each]) ** 2, np.ones((1, 3))) > gap**2
        for each in (paper, stain)
    )
    # On a white card, steel and black have the paper's tint.
    return 255 * (from_stain & (from_paper | (stained > 0))).view(np.uint8)


def _at_edge(mask: Array) -> Iterator[Array]:
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        if 0 in (left, top, mask.shape[1] - left - width, mask.shape[0] - top - height):
            yield contour


def _holders(pixels: Array, odd: Array) -> Iterator[Array]:
    """Odd patches that reach in from an edge. Haze has no outline, and a fine spray no smooth middle."""
    patches = cv2.morphologyEx(odd, cv2.MORPH_OPEN, _disc(5))
    contours = [each for each in _at_edge(patches) if cv2.contourArea(each) > _SMALLEST_HOLDER_PX]
    if not contours:
        return
    smooth = cv2.blur(pixels, (2, 2))
    contrast = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _disc(5)).max(axis=2) / (
        smooth.max(axis=2) + 20.0
    )
    for contour in contours:
        x, y = contour[:, 0].T
        on_card = (x > 0) & (y > 0) & (x < odd.shape[1] - 1) & (y < odd.shape[0] - 1)
        middle = cv2.drawContours(np.zeros_like(odd), [contour], -1, (255,), cv2.FILLED)
        middle = cv2.erode(middle, _disc(5)) > 0
        if on_card.any() and middle.any():
            outline = np.quantile(contrast[y, x][on_card], 0.3)
            if outline > max(0.2, 1.5 * np.quantile(contrast[middle], 0.3)):
                yield contour


def _blocks(stained: Array) -> Iterator[Array]:
    """A holder may have the stains' colour, but no stain is a large, straight-sided block."""
    if stained.mean() > 255 * 0.6:
        return
    for contour in _at_edge(cv2.morphologyEx(stained, cv2.MORPH_OPEN, _disc(11))):
        area, (width, height) = cv2.contourArea(contour), cv2.minAreaRect(contour)[1]
        if area > max(_SMALLEST_BLOCK_PX, 0.9 * width * height):
            yield contour


def _staples(odd: Array) -> Iterator[tuple[list[int], list[int]]]:
    """Long, straight, thin and odd. A streak has the stains' colour, and only its rim is odd."""
    wires = cv2.morphologyEx(odd, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    if wires.mean() > 255 * 0.25:
        return
    lines = cv2.HoughLinesP(wires, 1, np.pi / 180, 30, minLineLength=_SHORTEST_STAPLE_PX, maxLineGap=2)
    for start, end in [] if lines is None else lines.reshape(-1, 2, 2):
        across = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
        points = np.linspace(start, end, 30) + np.array([0, -6, 6])[:, None, None] * across
        x, y = np.clip(np.rint(points), 0, np.array(odd.shape[::-1]) - 1).astype(int).T
        on_line, *beside = (odd[y, x] > 0).mean(axis=0)
        if on_line > 0.8 and max(beside) < 0.4:
            yield start.tolist(), end.tolist()


def _beyond_picture(view: FrontView, picture_size: tuple[int, int], size: tuple[int, int]) -> Array:
    """A corner of the card may lie outside the picture."""
    corners = transform(frame_corners(*view.pixels.shape[1::-1]), view.to_picture)
    if (corners > -2).all() and (corners < np.add(picture_size, 1)).all():
        return np.zeros(size[::-1], np.uint8)
    centres = np.indices(size).reshape(2, -1).T + 0.5
    points = transform(centres * view.pixels.shape[1] / size[0] - 0.5, view.to_picture)
    is_beyond = ((points < -1) | (points > picture_size)).any(axis=1)
    return 255 * np.ascontiguousarray(is_beyond.reshape(size).T).view(np.uint8)


def _disc(diameter_px: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))
