"""Whole cards, from the picture to the tables: how well they are found, and how fast they are read."""

import csv
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array
from edge.core.levels import to_bgr8
from edge.offline import analyze
from edge.settings import TaskSettings
from edge.sources.files.decoding import read_picture
from edge.sources.rendered_cards import KINDS, photograph, render_card
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.outline import Outline
from edge.tasks.cards.reader import CardReader

from .card_forms import HALF, shaded
from .card_scenes import lay, scanner_sheet
from .command import command_seconds
from .options import Options
from .timing import elapsed_s

# Far from any seed that the finder or the models were developed on.
_FIRST_SEED = 7_700_000
_COVERAGES = (0, 0.02, 0.1, 0.25, 0.5, 0.8, 0.95)
_LIDS = ((252, 252, 252), (25, 25, 25), (140, 140, 140), (170, 90, 30))
_A4_AT_1200_DPI = (9921, 14031)
# A card counts as found if every corner is within this share of its short side.
_FOUND_WITHIN = 0.05
# Real pictures with no card. The finder was trained on none of them.
_WITHOUT_CARDS = (
    "leaf-masks/original_images",
    "drops-on-leaves/images",
    "field-plants/wheat/images",
    "field-plants/sugar-beet/images",
    "field-plants/maize/images",
    "crop-weed-obb/valid/images",
    "strawberry-plants/valid/images",
)

Find = Callable[[Array], list[Outline]]
# A picture, and the corners of each card in it.
Scenes = Iterator[tuple[Array, list[Array]]]


def run(options: Options) -> dict[str, Any]:
    count = 2 if options.quick else 105
    with closing(CardFinder()) as finder:
        figures: dict[str, Any] = {
            "finding_in_photos": _finding(finder.find, _photos(count)),
            "finding_on_sheets": _finding(finder.find, _sheets(1 if options.quick else 12)),
        }
        if options.data:
            paths = [path for each in _WITHOUT_CARDS for path in sorted((options.data / each).iterdir())]
            paths = paths[:2] if options.quick else paths
            figures["finding_half_shaded"] = _finding(finder.find, _half_shaded(paths, count))
            figures["without_cards"] = _false_finds(finder.find, paths)
            figures["cards_swath"] = _swath(options.data / "cards-swath", options.peers)
    return figures | {"seconds": _timings(options)}


def _photos(count: int) -> Scenes:
    for index in range(count):
        kind = "dye" if index % 3 == 2 else "yellow"
        card = render_card(_FIRST_SEED + index, _COVERAGES[index % len(_COVERAGES)], 300, kind=kind)
        photo = photograph(card, _FIRST_SEED + index)
        yield photo.picture, [photo.corners]


def _half_shaded(grounds: list[Path], count: int) -> Scenes:
    """Cards that are half covered, on real leaves and fields, with half of the picture in hard shadow."""
    for index in range(count):
        seed = _FIRST_SEED + 3000 + index
        card = render_card(seed, 0.5, 200)
        photo = photograph(card, seed)
        ground = cv2.resize(
            to_bgr8(read_picture(grounds[11 * index % len(grounds)])), photo.picture.shape[1::-1]
        )
        lay(ground, card.picture, photo.corners)
        yield shaded(ground, HALF, 0.35 + 0.05 * (index % 6), 1), [photo.corners]


def _sheets(count: int) -> Scenes:
    for index in range(count):
        kind, lid, seed = KINDS[index % 3], _LIDS[index % 4], _FIRST_SEED + 1000 + 10 * index
        cards = [render_card(seed + each, _COVERAGES[each], 300, kind=kind).picture for each in range(6)]
        yield scanner_sheet(cards, 2, lid, seed)


def _finding(find: Find, scenes: Scenes) -> dict[str, float]:
    errors_px, laid, extra = [], 0, 0
    for picture, truths in scenes:
        outlines = find(picture)
        laid += len(truths)
        for outline in outlines:
            gaps = np.linalg.norm(np.array(truths)[:, :, None] - outline.corners, axis=3).min(axis=2)
            nearest = gaps[gaps.max(axis=1).argmin()]
            if nearest.max() < _FOUND_WITHIN * min(outline.size_px):
                errors_px.append(nearest)
            else:
                extra += 1
    return {
        "cards": laid,
        "found_pct": 100 * len(errors_px) / laid,
        "wrong_outlines": extra,
        "mean_corner_error_px": float(np.mean(errors_px)),
        "worst_corner_error_px": float(np.max(errors_px)),
    }


def _false_finds(find: Find, paths: list[Path]) -> dict[str, Any]:
    """Each picture whole, and its middle quarter as a closer view."""
    taken = []
    for path in paths:
        picture = to_bgr8(read_picture(path))
        rows, columns = (slice(side // 4, 3 * side // 4) for side in picture.shape[:2])
        taken += [path.name for view in (picture, picture[rows, columns]) if find(view)]
    return {"pictures": 2 * len(paths), "taken_for_cards": len(taken), "names": " ".join(taken)}


def _swath(folder: Path, peers: bool) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    with CardReader(TaskSettings(task="cards", dpi=600)) as reader:
        for row in csv.DictReader((folder / "accupatt1_results.csv").read_text().splitlines()):
            (card,) = reader.read_file(folder / row["file"])
            figures[row["file"]] = {
                "coverage_pct": card.figures.coverage_pct,
                "accupatt_coverage_pct": float(row["coverage_pct"]),
                "stains": card.figures.stains,
            }
            if peers:
                coverage_pct, stains = _scikit_image(folder / row["file"])
                figures[row["file"]] |= {
                    "scikit_image_coverage_pct": coverage_pct,
                    "scikit_image_stains": stains,
                }
    gaps = [abs(each["coverage_pct"] - each["accupatt_coverage_pct"]) for each in figures.values()]
    return figures | {"largest_gap_points": max(gaps)}


def _scikit_image(path: Path) -> tuple[float, int]:
    """The usual recipe, on a cropped card: Otsu's threshold, then a watershed from the distance's peaks."""
    from scipy import ndimage
    from skimage import feature, filters, measure, segmentation

    grey = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    stained = grey <= filters.threshold_otsu(grey)
    depth = ndimage.distance_transform_edt(stained)
    peaks = feature.peak_local_max(depth, min_distance=3, labels=stained, exclude_border=False)
    markers = np.zeros(grey.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    labels = segmentation.watershed(-depth, markers, mask=stained)
    stains = measure.regionprops_table(labels, properties=("area", "centroid"))
    return 100 * float(stained.mean()), len(stains["area"])


def _seconds(work: Callable[[Path], object], paths: list[Path]) -> float:
    return median(elapsed_s(work, path) for path in paths)


def _saved(path: Path, picture: Array) -> Path:
    cv2.imwrite(str(path), picture)
    return path


def _timings(options: Options) -> dict[str, Any]:
    dpi, count, repeats = (150, 1, 1) if options.quick else (600, 5, 3)
    cards = [render_card(_FIRST_SEED + 2000 + index, 0.15, dpi).picture for index in range(count)]
    paths = [_saved(options.workdir / f"card{index}.png", card) for index, card in enumerate(cards)]
    out = options.workdir / "cards"

    def whole_runs(
        paths: list[Path], repeats: int, option: str, value: Any, **setting: Any
    ) -> dict[str, float]:
        settings = TaskSettings(task="cards", **setting)
        return {
            "analyze": _seconds(lambda path: analyze([path], out, settings), paths * repeats),
            "the command": _seconds(lambda path: _command(path, out, option, value), paths),
        }

    with CardReader(TaskSettings(task="cards", dpi=dpi), len(os.sched_getaffinity(0))) as reader:
        one_card = {"CardReader.read_file": _seconds(reader.read_file, paths * repeats)}
    one_card |= whole_runs(paths, repeats, "--dpi", dpi, dpi=dpi)
    if options.peers:
        one_card["scikit-image, nothing written"] = _seconds(_scikit_image, paths)
    figures = {"one_card": one_card}
    if options.quick:
        return figures
    doubled = [cv2.resize(card, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC) for card in cards]
    sheet = scanner_sheet(cards * 2, 2, _LIDS[0], 0)[0]
    path = _saved(options.workdir / "sheet.jpg", sheet)
    figures["sheet_of_ten"] = {"megapixels": sheet.size / 3e6, **whole_runs([path], 1, "--dpi", dpi, dpi=dpi)}
    sheet = scanner_sheet((doubled * 4)[:18], 2, _LIDS[0], 0, _A4_AT_1200_DPI)[0]
    seconds = _seconds(lambda path: _command(path, out, "--dpi", 1200), [_saved(path, sheet)])
    figures["a4_of_eighteen"] = {"megapixels": sheet.size / 3e6, "the command": seconds}
    photo = photograph(render_card(_FIRST_SEED, 0.15), 0).picture
    zoom = (12e6 / (photo.size / 3)) ** 0.5
    path = _saved(options.workdir / "photo.jpg", cv2.resize(photo, None, fx=zoom, fy=zoom))
    figures["photo"] = {"megapixels": 12, **whole_runs([path], 3, "--card-mm", "76x26", card_mm=(76, 26))}
    return figures


def _command(path: Path, out: Path, *arguments: object) -> None:
    command_seconds("analyze", "cards", path, "--out", out, *arguments)
