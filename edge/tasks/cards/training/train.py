"""Trains the stain model on rendered cards, or adapts one to a user's own."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import torch

from edge.engines.factory import read_metadata
from edge.models import MODELS
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.segment import StainSegmenter
from edge.tasks.cards.settings import CardSettings
from edge.tasks.cards.training.examples import masked_examples, paired_example, rendered_example
from edge.training.export import write_card
from edge.training.fitting import Report, Schedule, checkpoint_path
from edge.training.segmenter.crops import Example, random_crops
from edge.training.segmenter.evaluation import MaskScores
from edge.training.segmenter.folders import masked_pictures, scanned_photos
from edge.training.segmenter.losses import Objective
from edge.training.segmenter.network import Shape, UNet
from edge.training.segmenter.stored import load_unet, save_unet
from edge.training.segmenter.train import score_examples, train

_MODEL = MODELS["cards"]
SHIPPED_STEPS, ADAPTING_STEPS = 17_000, 600
# In grey, only its outline tells a large stain from a shadow. Five levels span a stain of 200 px.
_SHAPE = Shape(widths=(16, 32, 48, 64, 64))
# A batch's count and side: many small crops for variety, or a few large ones for context.
_CROPS = ((14, 96), (3, 224))
_MAX_RENDERED = 10_000
_HELD_OUT_EVERY = 5


@dataclass(frozen=True)
class CardTrainConfig:
    pairs: Path | None = None
    masks: Path | None = None
    # The model to adapt. With `pairs` or `masks` it defaults to the shipped one.
    start: Path | None = None
    steps: int | None = None
    seed: int = 0
    contrast: float = 0.02


def train_cards(config: CardTrainConfig, out: Path, work: Path, report: Report) -> None:
    start = config.start or (_MODEL.path if config.pairs or config.masks else None)
    torch.manual_seed(config.seed)
    if start:
        _MODEL.check(start, read_metadata(start))
    network = load_unet(start) if start else UNet(_SHAPE)
    own = _own_examples(config, start, report)
    steps = config.steps or (ADAPTING_STEPS if start else SHIPPED_STEPS)
    count = min(steps + 8, _MAX_RENDERED)
    report(f"Rendering {count} cards")
    rendered = [rendered_example(config.seed, number) for number in range(count)]
    held_out = own[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    training = [example for number, example in enumerate(own, 1) if number % _HELD_OUT_EVERY]
    # Half of each batch stays rendered, so that the model does not forget other kinds of card.
    examples = rendered + (training * max(count // len(training), 1) if training else [])
    before = score_examples(network, held_out) if held_out else None
    schedule = Schedule(steps, config.seed, 1e-3 if start else 3e-3, weight_decay=0.01, muon=True)
    train(
        network,
        lambda rng: random_crops(examples, rng, *_CROPS[rng.integers(2)]),
        Objective(contrast=config.contrast),
        schedule,
        checkpoint_path(work, schedule, config.contrast, _digest(start, own)),
        report,
    )
    save_unet(network, out, _MODEL.metadata)
    rows = {"Trained on": f"{count:,} pieces of rendered cards, each as a scan and as a field photo"}
    rows["Trained on"] += f"; and {len(training)} cards of your own" if own else ". No real picture"
    if before:
        rows["Held out"] = (
            f"{len(held_out)} of your cards: {_change(before, score_examples(network, held_out))}"
        )
        report(f"Held out {rows['Held out']}")
    elif own:
        report(f"Nothing was held out to check on: that takes {_HELD_OUT_EVERY} cards or more")
    _write_card(network, out, rows | {"Rebuilt by": _command(config, steps, out)})


def _own_examples(config: CardTrainConfig, start: Path | None, report: Report) -> list[Example]:
    masked = masked_pictures(config.masks) if config.masks else []
    paired = scanned_photos(config.pairs) if config.pairs else []
    with closing(CardFinder(torch.get_num_threads())) as finder:
        examples = [example for paths in masked for example in masked_examples(*paths, finder)]
        if paired:
            report(f"Aligning {len(paired)} photos with their scans")
            settings = CardSettings(model=start, backend="onnxruntime")
            with closing(StainSegmenter(settings, torch.get_num_threads())) as segmenter:
                examples += [paired_example(*paths, finder, segmenter) for paths in paired]
    return examples


def _digest(start: Path | None, examples: Sequence[Example]) -> str:
    digest = hashlib.sha256(start.read_bytes() if start else b"")
    for example in examples:
        for pixels in (*example.views, example.mask):
            digest.update(pixels.tobytes())
    return digest.hexdigest()


def _change(before: MaskScores, after: MaskScores) -> str:
    return (
        f"coverage error {before.coverage_error_points:.2f} points before and "
        f"{after.coverage_error_points:.2f} after, IoU {before.iou:.3f} before and {after.iou:.3f} after"
    )


def _command(config: CardTrainConfig, steps: int, out: Path) -> str:
    paths = {"--pairs": config.pairs, "--masks": config.masks, "--from": config.start, "--out": out}
    named = " ".join(f"{option} {path.name}" for option, path in paths.items() if path)
    return (
        f"`edge model train cards {named} --steps {steps} --seed {config.seed} --contrast {config.contrast}`"
    )


def _write_card(network: UNet, out: Path, rows: dict[str, str]) -> None:
    widths = ", ".join(map(str, network.shape.widths))
    weights = sum(value.numel() for value in network.parameters())
    layout = {
        "Layers": f"A U-Net of {widths} channels, from half resolution down; {weights:,} weights, float32",
        "Input": "`pictures`, [batch, 3, height, width], sides in multiples of 32: the logarithm of "
        "B, G and R relative to the paper, of a card resized until it is sharp. "
        "`edge/tasks/cards/segment.py` makes them",
        "Output": "`mask`, [batch, 1, height, width]: the probability of stain. The boundary is at one half",
    }
    notes = (
        "It knows yellow water-sensitive paper, grey scans and white dye cards, with stains darker than the\n"
        "paper, in any light. Dark dirt reads as stain. `docs/reference/cards.md` has its limits."
    )
    write_card(out, "Tells stain from paper on one cropped spray card.", layout | rows, notes)
