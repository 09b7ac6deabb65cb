"""Trains the card finder on rendered cards over real photos, and on those photos alone."""

import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge.core.frames import Array
from edge.errors import InputError
from edge.models import MODELS
from edge.sources.files.decoding import PICTURE_SUFFIXES
from edge.sources.rendered_cards.scenes import render_scene
from edge.tasks.cards.maps import INSET_PX
from edge.tasks.cards.outline import shrink
from edge.training.export import write_card
from edge.training.fitting import Report, Schedule, checkpoint_path, fit, mixed_precision
from edge.training.segmenter.crops import SegmentationBatch, as_inputs
from edge.training.segmenter.folders import read_bgr
from edge.training.segmenter.pretrained import CREDIT, PretrainedUNet
from edge.training.segmenter.stored import save_unet
from edge.training.shards import simulate_in_shards

SHIPPED_STEPS = 8000
_BATCH = 8
# Height and width: one for long cards, and one for the rest.
_CANVASES = ((160, 352), (224, 256))
_SCENES_PER_STEP = 2
_SCENES_PER_SHARD = 500
_PHOTO_PX = 640


def example(photos: Sequence[Array], canvas: tuple[int, int], seed: int, number: int) -> tuple[Array, Array]:
    """One row each: a scene on black, as the finder sees a picture, and its maps at half size."""
    rng = np.random.default_rng((seed, *canvas, number))
    margins = rng.integers(6, 36, (2, 2)) * (rng.random((2, 2)) < rng.choice([0, 0.5, 1, 1]))
    height, width = (canvas - margins.sum(axis=1)).tolist()
    scene = render_scene(rng, (height, width), photos)
    maps = np.zeros((*canvas, 3), np.float32)
    for alpha, is_blank in scene.cards:
        inner = cv2.erode(np.pad(alpha, margins), np.ones((2 * INSET_PX + 1,) * 2, np.uint8))
        maps[..., : 1 + is_blank] += inner[..., None]
    maps[..., 2] = cv2.dilate(np.pad(scene.hidden, margins), np.ones((3, 3), np.uint8))
    halved = cv2.resize(maps, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.pad(scene.picture, (*margins, (0, 0)))[None], cv2.convertScaleAbs(halved, alpha=255)[None]


def _batch(sets: Sequence[Sequence[Array]], rng: np.random.Generator) -> SegmentationBatch:
    pictures, maps = sets[int(rng.integers(len(sets)))]
    rows = rng.integers(len(pictures), size=_BATCH)
    turns = 2 * rng.integers(2, size=_BATCH) + rng.integers(2)
    flips = rng.choice([1, -1], _BATCH)
    pictures, maps = (
        np.stack(
            [np.rot90(each[::flip], turn) for each, flip, turn in zip(part[rows], flips, turns, strict=True)]
        )
        for part in (pictures, maps)
    )
    gains = np.exp(rng.normal(0.03, 0.12, (_BATCH, 1, 1, 1)) + rng.normal(0, 0.02, (_BATCH, 1, 1, 3)))
    inputs = as_inputs(np.minimum(pictures * gains.astype(np.float32), 255))
    return SegmentationBatch(inputs, maps.transpose(0, 3, 1, 2) / np.float32(255))


def _batch_loss(sets: Sequence[Sequence[Array]], network: PretrainedUNet, rng: np.random.Generator) -> Tensor:
    """Edges and the gaps between cards count most. The other two maps mean something only on a card."""
    inputs, maps = map(torch.from_numpy, _batch(sets, rng))
    with mixed_precision():
        logits = network.outputs(inputs.contiguous(memory_format=torch.channels_last)).logits
    card, hidden = maps[:, :1], maps[:, 2:]
    around = functional.avg_pool2d(card, 5, 1, 2)
    weights = torch.cat([1 + 12 * around * (1 - around), 0.3 * card, card * (1.5 + 2 * hidden)], dim=1)
    truth, weights = (
        functional.interpolate(each, scale_factor=2, mode="bilinear") for each in (maps, weights)
    )
    return 3 * functional.binary_cross_entropy_with_logits(logits, truth, weights)


def train_finder(
    folders: Sequence[Path], out: Path, work: Path, steps: int, seed: int, report: Report
) -> None:
    paths = [path for folder in folders for path in _photos_in(folder)]
    photos = [shrink(read_bgr(path), _PHOTO_PX) for path in paths]
    key = zlib.crc32(b"".join(photo[::16].tobytes() for photo in photos))
    count = _SCENES_PER_STEP * steps // len(_CANVASES)
    report(f"Rendering {count * len(_CANVASES)} scenes on {len(photos)} photos")
    sets = [
        simulate_in_shards(
            partial(example, photos, canvas, seed),
            count,
            _SCENES_PER_SHARD,
            work / f"finder-{key}-{seed}-{canvas[0]}",
        )
        for canvas in _CANVASES
    ]
    torch.manual_seed(seed)
    network = PretrainedUNet(maps=3).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Muon for the encoder too: it learns the task several times faster than the network's own optimisers.
    schedule = Schedule(steps, seed, 2.5e-3, weight_decay=0.02, muon=True)
    fit(network, partial(_batch_loss, sets), schedule, checkpoint_path(work, schedule, key), report)
    save_unet(network, out, MODELS["finder"].metadata)
    names = " ".join(f"DATA/{'/'.join(folder.resolve().parts[-3:])}" for folder in folders)
    weights = sum(value.numel() for value in network.parameters())
    rows = {
        "Layers": f"A U-Net on {CREDIT}; {weights:,} weights, float32",
        "Input": "`pictures`, [batch, 3, height, width], sides in multiples of 32: (B, G, R − 128) / 64, "
        "black beyond the picture",
        "Output": f"`mask`, [batch, 3, height, width]: the probabilities of lying {INSET_PX} px or more "
        "inside a card, of that card being blank white paper, and of something hiding it",
        "Trained on": f"{count * len(_CANVASES):,} rendered scenes, with {len(photos)} real photos as "
        "grounds and as pictures without a card. No real card",
        "Rebuilt by": f"`edge model train finder {names} --out {out.name} --steps {steps} --seed {seed}`",
    }
    write_card(out, "Finds spray cards in a picture, and what hides parts of them.", rows)


def _photos_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in PICTURE_SUFFIXES)
    if not paths:
        raise InputError(f"{folder}: not a folder with pictures in it")
    return paths
