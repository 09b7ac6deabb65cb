"""Splitting overlapping stains: rendered clusters, real touching particles, and time against pixels."""

import csv
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.core.frames import Array
from edge.tasks.cards.split import Stains, StainSplitter
from edge.tasks.cards.training.overlaps import scenes
from edge.tasks.cards.training.overlaps.examples import training_scene
from edge.tasks.cards.training.overlaps.scenes import BlobScene, StainStyle, log_uniform

from .card_forms import painted
from .command import command_line, run_command
from .options import Options
from .splitting_peers import ConcaveCuts, PeerStains, watershed
from .timing import median_s

Split = Callable[[Array], Stains | PeerStains]

# Neither trained on nor looked at while the method was worked out.
SEED = 7_003
KINDS = ("clusters", "clusters as hard masks", "clusters of any sizes", "single stains", "streaks")
CARD_PX = (614, 1795)


def rendered(kind: str, count: int, seed: int = SEED) -> Iterator[BlobScene]:
    for number in range(count):
        rng = np.random.default_rng((seed, number))
        look = StainStyle(1.25, rng.uniform(0.005, 0.025), rng.uniform(0.3, 0.7), 1, rng.uniform(0, 0.1))
        if kind == "single stains":
            drops = [scenes.stain(rng, look, scenes.mixed_sizes(rng, 1, 1)[0])]
        elif kind == "streaks":
            drops = [scenes.streak(rng, look, log_uniform(rng, 8, 60))]
        else:
            sizes = scenes.mixed_sizes(rng, 2 + number % 3, 200 / 3 if kind == "clusters of any sizes" else 4)
            drops = scenes.overlapped(rng, [scenes.stain(rng, look, size) for size in sizes], 0.5)
        yield scenes.render(rng, replace(look, steepness=np.inf) if "hard" in kind else look, drops)


def score_scenes(split: Split, examples: list[BlobScene]) -> dict[str, Any]:
    right, size_errors = [], []
    for scene in examples:
        found = split(scene.soft)
        right.append(scene.mistakes(found.x_px, found.y_px) == 0)
        for true, index in scene.match_centres(found.x_px, found.y_px):
            size_errors.append(2 * np.sqrt(found.area_px[index] / np.pi) / scene.diameters_px[true] - 1)
    bands = np.digitize([scene.diameters_px.min() for scene in examples], [5, 10, 30])
    return {
        "right_pct": 100 * float(np.mean(right)),
        "median_diameter_error_pct": 100 * float(np.median(np.abs(size_errors))),
        "diameter_bias_pct": 100 * float(np.mean(size_errors)),
        "right_pct_by_smallest_stain": {
            name: 100 * float(np.mean(np.array(right)[bands == band]))
            for band, name in enumerate(("3-5 px", "5-10 px", "10-30 px", "30-200 px"))
            if (bands == band).any()
        },
    }


def particle_counts(split: Split, truth: Array) -> Array:
    """Particles matched at an intersection over union above a half, particles found, and true ones."""
    labels = split(np.where(truth > 0, 255, 0).astype(np.uint8)).labels
    shape = int(truth.max()) + 1, int(labels.max()) + 1
    shared = np.bincount(np.ravel_multi_index((truth, labels), shape).ravel(), minlength=shape[0] * shape[1])
    shared = shared.reshape(shape)
    true_px, found_px = shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]
    matched = 3 * shared[1:, 1:] > true_px[:, None] + found_px
    return np.array([matched.sum(), np.count_nonzero(found_px), np.count_nonzero(true_px)])


def read_maps(folder: Path) -> list[Array]:
    return [np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)) for path in sorted(folder.glob("*.png"))]


def score_particles(split: Split, maps: list[Array]) -> dict[str, float]:
    """The odd-numbered maps, by name, were looked at while the method was worked out."""
    counts = np.array([particle_counts(split, truth) for truth in maps])
    halves = {"f1": counts, "f1_odd_maps": counts[::2], "f1_even_maps": counts[1::2]}
    figures = {name: float(2 * rows[:, 0].sum() / rows[:, 1:].sum()) for name, rows in halves.items()}
    return {**figures, "found": int(counts[:, 1].sum()), "particles": int(counts[:, 2].sum())}


def score_centres(centres: list[Array], maps: list[Array]) -> float:
    """F1 from rows of x and y alone, as stains.csv has them: a particle is found if a centre lies in it."""
    hits = sum(
        np.count_nonzero(np.unique(truth[tuple(np.rint(points).astype(int).T[::-1])]))
        for points, truth in zip(centres, maps, strict=True)
    )
    particles = sum(np.count_nonzero(np.unique(truth)) for truth in maps)
    return float(2 * hits / (particles + sum(map(len, centres))))


def centres_by_command(maps: list[Array], folder: Path) -> list[Array]:
    """Paints each map's particles as stains on a card, and reads them with `edge analyze cards`."""
    paths = [folder / f"particles{index}.png" for index in range(len(maps))]
    for path, truth in zip(paths, maps, strict=True):
        cv2.imwrite(str(path), painted(truth > 0))
    run_command(command_line("analyze", "cards", *paths, "--out", folder / "particles"))
    rows = list(csv.DictReader((folder / "particles/stains.csv").read_text().splitlines()))
    return [
        np.array([(row["x_px"], row["y_px"]) for row in rows if row["source"] == path.name], float)
        for path in paths
    ]


def sprayed(coverage: float, seed: int = SEED) -> Array:
    """A 76×26 mm card at 600 dpi under a fine spray, which is the most work: thousands of small stains."""
    rng = np.random.default_rng(seed)
    look = StainStyle(1.25, 0.015, 0.5, 1, 0.05)
    stamps = [
        scenes.render(rng, look, [scenes.stain(rng, look, size)]).soft
        for size in np.clip(rng.lognormal(np.log(6), 0.5, 300), 3, 60)
    ]
    margin = max(max(stamp.shape) for stamp in stamps)
    card = np.zeros(np.add(CARD_PX, 2 * margin), np.uint8)
    mean_px = np.mean([np.count_nonzero(stamp >= 128) for stamp in stamps])
    spots = np.add(CARD_PX, margin)
    for number, (top, left) in enumerate(
        rng.integers(0, spots, (int(-np.log(1 - coverage) * spots.prod() / mean_px), 2))
    ):
        stamp = stamps[number % len(stamps)]
        under = card[top : top + stamp.shape[0], left : left + stamp.shape[1]]
        np.maximum(under, stamp, out=under)
    return card[margin:-margin, margin:-margin].copy()


def timed(splitter: StainSplitter, soft: Array, repeats: int) -> dict[str, float]:
    stains, seconds = len(splitter.split(soft)), median_s(repeats, splitter.split, soft)
    return {"stains": stains, "seconds": seconds, "ns_a_pixel": 1e9 * seconds / soft.size}


def timings(splitter: StainSplitter, quick: bool) -> dict[str, Any]:
    card, flooded = sprayed(0.15), sprayed(0.8)
    figures = {
        "a card, 15%": timed(splitter, card, 9),
        "a card, 80%": timed(splitter, flooded, 1 if quick else 3),
    }
    if not quick:
        figures["ten cards, 15%"] = timed(splitter, np.tile(card, (5, 2)), 3)
        figures["a tenth of a card, 80%"] = timed(splitter, flooded[:, : CARD_PX[1] // 10].copy(), 3)
        figures["A4 at 1200 dpi, 15%"] = timed(splitter, np.tile(card, (23, 6))[:14031, :9921].copy(), 1)
    return figures


def _best_watershed(
    score: Callable[[Split], dict[str, Any]], key: str, settings: list[Any]
) -> dict[str, Any]:
    """The peer is given its best setting on the very data that it is scored on."""
    tried = [
        {"blur_px": blur_px, "apart_px": apart_px}
        | score(partial(watershed, blur_px=blur_px, min_distance_px=apart_px))
        for blur_px, apart_px in settings
    ]
    return max(tried, key=lambda figures: figures[key])


def run(options: Options) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    with closing(StainSplitter()) as splitter:
        methods: dict[str, Split] = {"edge": splitter.split}
        if options.peers:
            examples = (
                training_scene(np.random.default_rng((0, n))) for n in range(200 if options.quick else 4000)
            )
            cuts = ConcaveCuts(examples, trials=1 if options.quick else 6)
            methods["concave-point cuts"] = cuts.split
            figures["concave-point cuts' type accuracy"] = cuts.type_accuracy
        for kind in KINDS:
            rendered_scenes = list(
                rendered(kind, 30 if options.quick else 3000 if kind == "clusters" else 600)
            )
            figures[kind] = {name: score_scenes(split, rendered_scenes) for name, split in methods.items()}
            if options.peers and kind == "clusters":
                score = partial(score_scenes, examples=rendered_scenes[:300])
                best = _best_watershed(score, "right_pct", list(product((0, 0.5, 1), (1, 2, 3))))
                methods["distance peaks"] = partial(
                    watershed, blur_px=best["blur_px"], min_distance_px=best["apart_px"]
                )
                figures[kind]["distance peaks"] = score_scenes(methods["distance peaks"], rendered_scenes)
        if options.data:
            maps = read_maps(options.data / "touching-particles")[: 2 if options.quick else None]
            methods.pop("distance peaks", None)
            figures["touching particles"] = {
                name: score_particles(split, maps) for name, split in methods.items()
            }
            by_centres = {
                "edge, by the command": score_centres(centres_by_command(maps, options.workdir), maps)
            }
            figures["touching particles as stains"] = by_centres
            if options.peers:
                settings = [(2, 7)] if options.quick else list(product((1, 2, 4), (3, 7, 12)))
                best = _best_watershed(partial(score_particles, maps=maps), "f1", settings)
                figures["touching particles"]["watershed"] = best
                found = (watershed(255 * (truth > 0), best["blur_px"], best["apart_px"]) for truth in maps)
                centres = [np.column_stack([each.x_px, each.y_px]) for each in found]
                by_centres["watershed, on the true masks"] = score_centres(centres, maps)
        figures["time"] = timings(splitter, options.quick)
    return figures
