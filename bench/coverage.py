"""The stain segmenter's coverage, boundary and speed, beside Otsu's threshold."""

import csv
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array
from edge.core.levels import to_bgr8
from edge.settings import TaskSettings
from edge.sources.files.decoding import read_picture
from edge.sources.rendered_cards import KINDS, field_view, photograph, render_card
from edge.tasks.cards.outline import Outline, warp
from edge.tasks.cards.reader import CardReader
from edge.tasks.cards.segment import StainSegmenter
from edge.tasks.cards.view import front_view

from .card_forms import FORMS, blank_in_poor_light
from .options import Options
from .timing import elapsed_s, median_s

Segment = Callable[[Array], Array]

# No training or tuning has used these.
FIRST_SEED = 700_000
_MIX = ("yellow", "yellow", "yellow", "grey", "dye")
_SIZE_CLASSES_PX = ((3, 6), (6, 12), (12, 30), (30, 200))
_REAL_SCANS = (
    "cards-hard/soft-x1.png",
    "cards-hard/dye.png",
    "cards-hard/dithered-grey.png",
    "cards-assorted/hazy-dithered.bmp",
    "cards-assorted/grey-scan.png",
    *(f"cards-swath/{name}.png" for name in ("L-8", "CENTER", "R-8", "R-16", "R-24", "R-32")),
)


def run(options: Options) -> dict[str, Any]:
    settings, threads = TaskSettings(task="cards"), len(os.sched_getaffinity(0))
    with closing(StainSegmenter(settings, threads)) as segmenter, CardReader(settings, threads) as reader:
        methods: dict[str, Segment] = {"edge": segmenter.segment, "Otsu": otsu}
        figures = {
            "coverage_error_points": coverage_errors(methods, reader, 2 if options.quick else 50),
            "98_pct_covered_reads": _nearly_full(methods, 1 if options.quick else 12),
            "blanks_in_poor_light": _blanks(reader, blank_in_poor_light, 1 if options.quick else 100),
            "blanks_in_field_light": _blanks(reader, blank_in_field_light, 1 if options.quick else 200),
            "diameter_bias_px": _diameter_bias(methods, 1 if options.quick else 12),
            "segment_s": _timings(segmenter.segment, options.quick),
        }
        if options.data:
            figures["cards-swath"] = _swath(segmenter.segment, options.data / "cards-swath")
            paths = [options.data / name for name in _REAL_SCANS[: 1 if options.quick else None]]
            figures["real_cards_in_other_forms"] = {path.name: read_in_forms(reader, path) for path in paths}
    return figures


def otsu(card_bgr: Array) -> Array:
    grey = cv2.cvtColor(card_bgr, cv2.COLOR_BGR2GRAY)
    return cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]


def _covered_pct(soft: Array) -> float:
    return 100 * np.count_nonzero(soft >= 128) / soft.size


def coverage_errors(methods: dict[str, Segment], reader: CardReader, count: int) -> dict[str, Any]:
    errors, missed = defaultdict(list), 0
    for number, coverage in enumerate(np.linspace(0, 0.8, count)):
        card = render_card(FIRST_SEED + number, coverage, kind=_MIX[number % len(_MIX)])
        photo = photograph(card, FIRST_SEED + number)
        outline = Outline(photo.corners)
        view = front_view(photo.picture, outline)
        to_card = np.linalg.inv(outline.to_picture(*card.share.shape[::-1])) @ view.to_picture
        in_view = warp(card.share, to_card, view.pixels.shape[1::-1], cv2.INTER_NEAREST)
        for name, segment in methods.items():
            errors[f"{name}, scans"].append(_covered_pct(segment(card.picture)) - _covered_pct(card.share))
            errors[f"{name}, photos"].append(_covered_pct(segment(view.pixels)) - _covered_pct(in_view))
        if len(found := list(reader.read(photo.picture))) == 1:
            figures = found[0].figures
            verdict = "valid" if figures.coverage_valid else "not valid"
            errors[f"edge, photos, finder too, {verdict}"].append(
                figures.coverage_pct - _covered_pct(card.share)
            )
        else:
            missed += 1
    return {"cards": count, "not_found": missed, **{name: _sizes(each) for name, each in errors.items()}}


def _sizes(errors: Sequence[float]) -> dict[str, float]:
    sizes = np.abs(errors)
    return {"cards": len(sizes), "mean": sizes.mean(), "bias": float(np.mean(errors)), "worst": sizes.max()}


def _nearly_full(methods: dict[str, Segment], count: int) -> dict[str, Any]:
    """What cards that are 98% covered read in field light."""
    seeds = range(FIRST_SEED + 1000, FIRST_SEED + 1000 + count)
    views = [field_view(render_card(seed, 0.98, 400), seed) for seed in seeds]
    read = {name: [_covered_pct(segment(view)) for view in views] for name, segment in methods.items()}
    return {name: {"least": min(each), "most": max(each)} for name, each in read.items()}


def blank_in_field_light(seed: int) -> Array:
    """With haze, glare, tints and dappled shade."""
    return field_view(render_card(seed, 0, 400, kind=KINDS[seed % len(KINDS)]), seed)


def _blanks(reader: CardReader, draw: Callable[[int], Array], count: int) -> dict[str, float]:
    cards = [card.figures for seed in range(count) for card in reader.read(draw(FIRST_SEED + seed))]
    valid_pct = [card.coverage_pct for card in cards if card.coverage_valid]
    return {
        "pictures": count,
        "found": len(cards),
        "valid": len(valid_pct),
        "valid_over_half_a_percent": sum(each > 0.5 for each in valid_pct),
        "worst_valid_pct": max(valid_pct, default=0),
    }


def read_in_forms(reader: CardReader, path: Path) -> dict[str, float | None]:
    """A real scan's coverage, and the change in each of its forms: None unless just one card is found."""
    picture = to_bgr8(read_picture(path))
    (original,) = (card.figures.coverage_pct for card in reader.read(picture))
    changes: dict[str, float | None] = {}
    for name, form in FORMS.items():
        cards = list(reader.read(form(picture)))
        changes[name] = cards[0].figures.coverage_pct - original if len(cards) == 1 else None
    return {"coverage_pct": original, **changes}


def _diameter_bias(methods: dict[str, Segment], count: int) -> dict[str, Any]:
    """The mean error in the diameter of stains that touch no other, on scans."""
    errors: dict[str, list[float]] = defaultdict(list)
    for seed in range(FIRST_SEED + 2000, FIRST_SEED + 2000 + count):
        card = render_card(seed, 0.04, kind=KINDS[seed % len(KINDS)])
        # Each stain's pixels and the two around them; touching stains share a region and are left out.
        _, regions = cv2.connectedComponents(cv2.dilate(card.share, np.ones((5, 5), np.uint8)))
        centres = regions[np.rint(card.stains.y_px).astype(int), np.rint(card.stains.x_px).astype(int)]
        alone = centres[np.bincount(centres)[centres] == 1]
        true_px = np.sqrt(4 / np.pi * np.bincount(regions.ravel(), card.share.ravel() / 255)[alone])
        for name, segment in methods.items():
            areas = np.bincount(regions.ravel(), segment(card.picture).ravel() >= 128)[alone]
            for low, high in _SIZE_CLASSES_PX:
                chosen = (low <= true_px) & (true_px < high)
                errors[f"{name}, {low} to {high} px"] += list((np.sqrt(4 / np.pi * areas) - true_px)[chosen])
    return {name: float(np.mean(each)) for name, each in errors.items() if each}


def _timings(segment: Segment, quick: bool) -> dict[str, float]:
    card = render_card(FIRST_SEED, 0.15).picture
    if quick:
        return {"one card": elapsed_s(segment, card)}
    pictures = {"one card": card, "ten cards' pixels": np.tile(card, (5, 2, 1))}
    return {label: median_s(5, segment, picture) for label, picture in pictures.items()}


def _swath(segment: Segment, folder: Path) -> dict[str, Any]:
    with (folder / "accupatt1_results.csv").open(newline="") as stream:
        theirs = {row["file"]: float(row["coverage_pct"]) for row in csv.DictReader(stream)}
    ours = {name: _covered_pct(segment(read_picture(folder / name))) for name in theirs}
    cards = {name: {"edge_pct": ours[name], "accupatt_pct": theirs[name]} for name in theirs}
    return {**cards, "difference_points": _sizes([ours[name] - theirs[name] for name in theirs])}
