"""Fits a report's pictures into a number of bytes."""

import math
from dataclasses import replace

import cv2
import numpy as np

from edge.reporting.display import to_jpeg
from edge.reporting.gallery import ReservoirSample
from edge.reporting.section import Picture, Section

# Under this a picture shows little. Each section gets at least so much, however large the report becomes.
_MIN_PICTURE_BYTES = 8_000
# The markup around a picture.
_MARKUP_BYTES = 200
_QUALITY = 60


def without_pictures(section: Section) -> Section:
    return replace(section, main_picture=None, pictures=(), galleries=())


def fit_pictures(sections: list[Section], max_bytes: float) -> list[Section]:
    """The sections that have pictures share the bytes equally."""
    sharing = sum(bool(each.main_picture or each.pictures or each.galleries) for each in sections)
    return [_fit_section(each, max(max_bytes / max(sharing, 1), _MIN_PICTURE_BYTES)) for each in sections]


def _fit_section(section: Section, max_bytes: float) -> Section:
    pictures = [each for each in (section.main_picture, *section.pictures) if each]
    if section.main_picture and max_bytes < _MIN_PICTURE_BYTES * len(pictures):
        pictures = pictures[:1]
    tile_bytes = sum(map(_gallery_bytes, section.galleries))
    picture_bytes = (max_bytes - min(tile_bytes, max_bytes / 2)) / max(len(pictures), 1) - _MARKUP_BYTES
    jpegs = [_shrunk(each, picture_bytes) for each in pictures]
    fitted = [Picture(jpeg, each.caption) for jpeg, each in zip(jpegs, pictures, strict=True)]
    left_bytes = max_bytes - sum(len(jpeg) + _MARKUP_BYTES for jpeg in jpegs)
    galleries = section.galleries
    if tile_bytes > left_bytes:
        # The first gallery matters most, and the others share what it leaves.
        first, *others = galleries
        first = _shortened(first, left_bytes, min_tiles=1)
        share = (left_bytes - _gallery_bytes(first)) / max(sum(map(_gallery_bytes, others)), 1)
        galleries = [first, *(_shortened(each, share * _gallery_bytes(each), min_tiles=0) for each in others)]
    main_picture = fitted.pop(0) if section.main_picture else None
    return replace(section, main_picture=main_picture, pictures=fitted, galleries=galleries)


def _gallery_bytes(gallery: ReservoirSample) -> int:
    return sum(len(tile.jpeg) + _MARKUP_BYTES for tile in gallery.tiles)


def _shortened(gallery: ReservoirSample, max_bytes: float, min_tiles: int) -> ReservoirSample:
    tile_bytes = max((len(tile.jpeg) for tile in gallery.tiles), default=0) + _MARKUP_BYTES
    return gallery.first(max(int(max_bytes / tile_bytes), min_tiles))


def _shrunk(picture: Picture, max_bytes: float) -> bytes:
    jpeg = picture.jpeg if isinstance(picture.jpeg, bytes) else picture.jpeg.read_bytes()
    if len(jpeg) <= max_bytes:
        return jpeg
    # Decoding at half size is much quicker. The lower quality alone saves about half the bytes.
    is_halved = len(jpeg) > 12 * max_bytes
    pixels = cv2.imdecode(
        np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_2 if is_halved else cv2.IMREAD_COLOR
    )
    assert pixels is not None
    zoom = min(math.sqrt(2 * max_bytes / len(jpeg)) * (1 + is_halved), 1)
    while True:
        size = [max(round(side * zoom), 1) for side in pixels.shape[1::-1]]
        jpeg = to_jpeg(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), _QUALITY)
        if len(jpeg) <= max_bytes or max(size) <= 64:
            return jpeg
        zoom *= 0.95 * math.sqrt(max(max_bytes, 1) / len(jpeg))
