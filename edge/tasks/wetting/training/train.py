"""Trains the wetting networks on simulated leaves, or fine-tunes one on a user's pictures and masks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from edge.core.frames import Array
from edge.engines.factory import read_metadata
from edge.errors import InputError
from edge.models import MODELS
from edge.sources.files.decoding import PICTURE_SUFFIXES
from edge.tasks.wetting import stills
from edge.tasks.wetting.features import CHANNELS, features
from edge.tasks.wetting.reference import overview_of, resized
from edge.tasks.wetting.segment import REFERENCE_KEY, WetSegmenter
from edge.tasks.wetting.settings import WettingSettings
from edge.tasks.wetting.training import clip_scenes, still_scenes
from edge.tasks.wetting.training.examples import WetExample, WetObjective
from edge.training.export import write_card
from edge.training.fitting import Report, Schedule, checkpoint_path, seed_step
from edge.training.segmenter.crops import SegmentationBatch
from edge.training.segmenter.evaluation import MaskScores, score_masks
from edge.training.segmenter.folders import masked_pictures, read_bgr, read_masked
from edge.training.segmenter.network import SegmentationNetwork, Shape, UNet
from edge.training.segmenter.pretrained import CREDIT, PretrainedUNet, load_pretrained_unet
from edge.training.segmenter.stored import load_unet, save_unet
from edge.training.segmenter.train import train

_MODEL = MODELS["wetting"]
_STILLS_METADATA = _MODEL.metadata | {REFERENCE_KEY: "none"}
FINE_TUNING_STEPS = 600
# Each step adds one scene to a buffer of this many examples, and draws its batch from them all.
_BUFFER_EXAMPLES = 2000
_MAX_PHOTOGRAPHS, _MAX_PHOTOGRAPH_PX = 200, 640
_MIN_PICTURES = 5
# For each of a user's pictures: windows on its largest drops, and on places that may be dry.
_DROP_WINDOWS, _DECOY_WINDOWS = 4, 2
_SUMMARY = "Gives the wet share of each pixel, for `edge analyze wetting` and `edge run --task wetting`."

Pairs = Sequence[tuple[Path, Path]]


class Recipe(NamedTuple):
    network: Callable[[], SegmentationNetwork]
    started_from: str
    simulate: Callable[[np.random.Generator, Sequence[Array]], list[WetExample]]
    batch: Callable[[Sequence[WetExample], np.random.Generator], SegmentationBatch]
    objective: WetObjective
    steps: int
    metadata: dict[str, str]


CLIPS = Recipe(
    partial(UNet, Shape(CHANNELS, edges=True, maps=2)),
    "random weights",
    clip_scenes.simulate,
    clip_scenes.batch,
    WetObjective(),
    30_000,
    _MODEL.metadata,
)
STILLS = Recipe(
    partial(PretrainedUNet, CHANNELS, maps=2),
    CREDIT,
    still_scenes.simulate,
    still_scenes.batch,
    # Few of its scenes are plain, and with less weight it calls none so.
    WetObjective(plain=3),
    9_500,
    _STILLS_METADATA,
)


def train_on_simulation(
    recipe: Recipe, out: Path, work: Path, textures: Path | None, steps: int | None, seed: int, report: Report
) -> None:
    photographs = _photographs(textures) if textures else []
    buffer: deque[WetExample] = deque(maxlen=_BUFFER_EXAMPLES)

    def batches(rng: np.random.Generator) -> SegmentationBatch:
        buffer.extend(recipe.simulate(rng, photographs))
        return recipe.batch(buffer, rng)

    def refill_buffer(steps_done: int) -> None:
        for step in range(steps_done)[-_BUFFER_EXAMPLES:]:
            buffer.extend(recipe.simulate(seed_step(seed, step), photographs))

    torch.manual_seed(seed)
    network = recipe.network()
    schedule = Schedule(steps or recipe.steps, seed, muon=True)
    checkpoint = checkpoint_path(work, network.shape, schedule, textures)
    train(network, batches, recipe.objective, schedule, checkpoint, report, on_resume=refill_buffer)
    save_unet(network, out, recipe.metadata)
    source = f", some on {len(photographs)} photographs from {textures.name}" if textures else ""
    trained_on = f"{schedule.steps:,} simulated scenes{source}; seed {seed}"
    write_card(out, _SUMMARY, {"Trained on": trained_on, "Started from": recipe.started_from})


def fine_tune(
    out: Path, work: Path, folder: Path, start: Path | None, steps: int | None, seed: int, report: Report
) -> MaskScores:
    """Returns the scores on the held-out pictures."""
    start = start or MODELS["wetting-stills"].path
    _MODEL.check(start, read_metadata(start))
    training, held_out = split(masked_pictures(folder))
    if len(training) + len(held_out) < _MIN_PICTURES:
        raise InputError(f"{folder}: it takes at least {_MIN_PICTURES} pictures with masks")
    rng = np.random.default_rng(seed)
    views = [WetExample(*view, False) for pair in training for view in _views(*read_masked(*pair), rng)]
    if not any(view.cover.any() for view in views):
        raise InputError(f"{folder}: the masks to train on are all black; paint the wet area white")
    before = evaluate(start, held_out)
    report(
        f"Training on {len(training)} pictures; {len(held_out)} are held out, from {held_out[0][0].name} on"
    )
    torch.manual_seed(seed)
    network = load_pretrained_unet(start, CHANNELS) or load_unet(start)
    schedule = Schedule(steps or FINE_TUNING_STEPS, seed, checks=5, muon=True)
    # A video's frames have no time stamps of their own.
    files = [path for pair in (*training, (start,)) for path in pair if path.exists()]
    stamps = [(path, path.stat().st_mtime_ns) for path in files]
    checkpoint = checkpoint_path(work, network.shape, stamps, schedule)
    batches = partial(still_scenes.batch, views, to_inputs=partial(features, reference=None))
    train(network, batches, WetObjective(), schedule, checkpoint, report)
    save_unet(network, out, _STILLS_METADATA)
    after = evaluate(out, held_out)
    result = f"{after.iou:.3f} on {len(held_out)} pictures; {before.iou:.3f} before fine-tuning"
    rows = {
        "Trained on": f"{len(training)} pictures from {folder.resolve().name}",
        "Steps": f"{schedule.steps:,}; seed {seed}",
        "Started from": start.name,
        "Held-out IoU": result,
    }
    write_card(out, _SUMMARY, rows, "It learned from single pictures, so it runs without a dry reference.")
    report(f"Held-out IoU: {result}")
    return after


def split(pairs: Pairs) -> tuple[Pairs, Pairs]:
    """The last fifth by name is held out. A random share would put neighbouring frames on both sides."""
    cut = len(pairs) - max(round(len(pairs) / 5), 1)
    return pairs[:cut], pairs[cut:]


def evaluate(model: Path, pairs: Pairs) -> MaskScores:
    """Through the task's own segmenter, at the pictures' full size."""
    with closing(WetSegmenter(WettingSettings(model=model, backend="onnxruntime"))) as segmenter:
        return score_masks(
            (segmenter.segment(picture), mask) for picture, mask in (read_masked(*pair) for pair in pairs)
        )


def _photographs(folder: Path) -> list[Array]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in PICTURE_SUFFIXES)
    if not paths:
        raise InputError(f"--textures {folder}: it holds no pictures")
    chosen = paths[:: len(paths) // _MAX_PHOTOGRAPHS + 1]
    return [overview_of(read_bgr(path), _MAX_PHOTOGRAPH_PX) for path in chosen]


def _views(picture: Array, mask: Array, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The picture and its mask as the search for drops sees them: whole, and in windows."""
    sides_px = stills.STILL_SEARCH.sides_px[:3]
    yield from zip(stills.search_levels(picture, sides_px), stills.search_levels(mask, sides_px), strict=True)
    decoys = np.zeros_like(mask)
    for x, y, size in rng.random((_DECOY_WINDOWS, 3)) * (*mask.shape[::-1], min(mask.shape) / 10):
        cv2.circle(decoys, (int(x), int(y)), int(size) + 3, (1,), cv2.FILLED)
    for drop, _ in [*list(stills.components(mask))[:_DROP_WINDOWS], *stills.components(decoys)]:
        box, size = stills.window_around(drop, mask.shape, 0)
        yield resized(box.of(picture), size), resized(box.of(mask), size)
