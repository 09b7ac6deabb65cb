"""Training examples for the stain model: rendered cards, users' masks, and users' scans with their photos."""

from pathlib import Path

import cv2
import numpy as np

from edge.core.frames import Array
from edge.errors import InputError
from edge.sources.imaging import quantize
from edge.sources.rendered_cards import KINDS
from edge.sources.rendered_cards.capture import degrade, simulate_phone_camera, simulate_scanner
from edge.sources.rendered_cards.light import cast_shadow
from edge.sources.rendered_cards.stains import packed_stains, scatter_stains
from edge.sources.rendered_cards.varied import varied_surface
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.outline import Outline, frame_corners, warp
from edge.tasks.cards.segment import StainSegmenter, level_table, paper_level
from edge.tasks.cards.training.registration import register
from edge.tasks.cards.view import FrontView, front_view
from edge.tasks.cards.zoom import working_zoom
from edge.training.segmenter.crops import Example
from edge.training.segmenter.folders import read_bgr, read_masked

# Rendered cards for training start here, clear of the seeds that tests and benchmarks use.
_FIRST_SEED = 2**40
_SIDE_PX = 224
# With no paper in sight, a full card of any colour but the indicator's could be a blank one in tinted light.
_MAX_COVERAGE_IN_GREY = 0.85
_MIN_CORRELATION = 0.5
# A blank card has no stains to register on, and its mask is empty anyway.
_MAX_BLANK_COVERAGE = 0.0005


def rendered_example(seed: int, number: int) -> Example:
    """A piece of a rendered card in two views: a scan and a field photo."""
    rng = np.random.default_rng(_FIRST_SEED * (seed + 1) + number)
    kind = str(rng.choice(KINDS, p=[0.55, 0.2, 0.25]))
    coverage = rng.choice(
        [
            0,
            rng.uniform(0, 0.08),
            rng.uniform(0.05, 0.3),
            rng.uniform(0.3, 0.9),
            1 - 0.1 * rng.random() ** 2,
        ],
        p=[0.05, 0.27, 0.45, 0.17, 0.06],
    )
    # On white paper a shadow looks most like a stain, so blank white cards are made more often.
    if kind != "yellow":
        coverage = 0 if rng.random() < 0.2 else min(coverage, _MAX_COVERAGE_IN_GREY)
    dpi, shape = 600 * 2 ** np.clip(rng.normal(-0.5, 0.9), -2.5, 1.4), (_SIDE_PX, _SIDE_PX)
    is_packed = rng.random() < 0.11
    share = packed_stains(rng, shape) if is_packed else scatter_stains(rng, shape, coverage, 25400 / dpi)[0]
    surface = varied_surface(rng, share, kind, dpi / 600, 0.6 if is_packed else 0.12)
    shaded = cast_shadow(rng, surface, 0.3) if rng.random() < (0.25 if coverage else 0.8) else surface
    scan = quantize(shaded) if rng.random() < 0.2 else simulate_scanner(rng, shaded, kind == "grey")
    # Blur that would erase the stains teaches nothing.
    max_blur_px = float(np.clip(dpi / 200, 1, 3))
    views = [scan, simulate_phone_camera(rng, surface)]
    if coverage <= _MAX_COVERAGE_IN_GREY:
        views = [degrade(rng, view, max_blur_px) for view in views]
    # The rest of the card may be better lit than this piece.
    brighter = (rng.uniform(1, 2.2) if rng.random() < 0.25 else rng.uniform(0.98, 1.08) for _ in range(2))
    return Example(tuple(map(_normalised, views, brighter)), share)


def masked_examples(picture_path: Path, mask_path: Path, finder: CardFinder) -> list[Example]:
    """One for each card, as the reader would see it. A picture in which none is found is taken as cropped."""
    picture, mask = read_masked(picture_path, mask_path)
    examples = []
    for outline in finder.find(picture) or [Outline(frame_corners(*mask.shape[::-1]), (False,) * 4)]:
        view = _working_view(picture, outline)
        share = warp(mask, view.to_picture, view.pixels.shape[1::-1], cv2.INTER_LINEAR)
        examples.append(Example((_normalised(view.pixels),), share))
    return examples


def paired_example(
    photo_path: Path, scan_path: Path, finder: CardFinder, segmenter: StainSegmenter
) -> Example:
    """Labels a photo with the stains that `segmenter` finds in the scan, registered to the photo."""
    photo, scan = _only_card(photo_path, finder), _only_card(scan_path, finder)
    stains = segmenter.segment(scan) >= 128
    layers = np.dstack([scan, stains.astype(np.uint8) * 255])
    aligned, inside, correlation = register(layers, photo)
    if stains.mean() < _MAX_BLANK_COVERAGE:
        return Example((_normalised(photo),), np.zeros(photo.shape[:2], np.uint8))
    if correlation < _MIN_CORRELATION:
        raise InputError(
            f"{photo_path}: its stains do not line up with those of {scan_path}; "
            "give a sharp photo of the same card, lying flat"
        )
    views = _normalised(aligned[inside][..., :3]), _normalised(photo[inside])
    return Example(views, aligned[inside][..., 3].copy())


def _only_card(path: Path, finder: CardFinder) -> Array:
    picture = read_bgr(path)
    outlines = finder.find(picture)
    if len(outlines) != 1:
        raise InputError(f"{path}: {len(outlines)} cards were found in it; each picture of a pair needs one")
    return _working_view(picture, outlines[0]).pixels


def _working_view(picture: Array, outline: Outline) -> FrontView:
    view = front_view(picture, outline)
    return view.zoomed(working_zoom(view.pixels))


def _normalised(card_bgr: Array, brighter: float = 1) -> Array:
    return cv2.LUT(card_bgr, level_table(min(paper_level(card_bgr) * brighter, 255)))
