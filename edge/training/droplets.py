"""Trains the droplet network on simulated patches."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch

from edge._native.patches import Cutter
from edge.training.droplet_network import DropletNetwork, loss, reflect
from edge.training.droplet_patches import scene_patches

SCENES_A_SHARD = 100
BATCH = 1024
_STEPS_A_CHECKPOINT = 2000


def _write_shard(path: Path, seed: int, shard: int) -> None:
    if path.exists():
        return
    cv2.setNumThreads(1)
    cutter, first = Cutter(), shard * SCENES_A_SHARD
    patches, labels = zip(
        *(scene_patches((seed, first + n), cutter) for n in range(SCENES_A_SHARD)), strict=True
    )
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, patches=np.concatenate(patches), labels=np.concatenate(labels))
    partial.replace(path)


def _simulate(work: Path, seed: int, scenes: int) -> tuple[torch.Tensor, torch.Tensor]:
    shards = range(-(-scenes // SCENES_A_SHARD))
    paths = [work / f"patches-{seed}-{shard}.npz" for shard in shards]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_write_shard, paths, [seed] * len(paths), shards))
    patches, labels = (
        np.concatenate([np.load(path)[name] for path in paths]) for name in ("patches", "labels")
    )
    return torch.from_numpy(patches), torch.from_numpy(labels)


def train(out: Path, work: Path, scenes: int, steps: int, seed: int, report: Callable[[str], None]) -> None:
    """Writes the ONNX file `out`. Patches and checkpoints in `work` let an interrupted run carry on."""
    work.mkdir(parents=True, exist_ok=True)
    report(f"Simulating {scenes} rigs")
    patches, labels = _simulate(work, seed, scenes)
    report(f"Training on {len(patches)} patches")
    # Matrices this small gain nothing from a second thread.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    network = DropletNetwork(patches[:: len(patches) // 20000 + 1].float().mean(0))
    hidden = [layer.weight for layer in list(network.layers)[:-1]]
    others = [value for value in network.parameters() if not any(value is weight for weight in hidden)]
    optimisers = [
        torch.optim.Muon(hidden, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0),
    ]
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    checkpoint, first = work / f"checkpoint-{seed}-{scenes}-{steps}.pt", 0
    if checkpoint.exists():
        first, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    recent = 0.0
    for step in range(first, steps):
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 4e-3 * min((step + 1) / 200, 1 - step / steps)
        rows = torch.from_numpy(np.random.default_rng((seed, step)).integers(len(patches), size=BATCH))
        inputs, targets = reflect(
            patches.index_select(0, rows).float(), labels.index_select(0, rows), step % 8
        )
        network.zero_grad()
        batch_loss = loss(network(inputs), targets)
        batch_loss.backward()
        for optimiser in optimisers:
            optimiser.step()
        recent += batch_loss.item()
        if (step + 1) % _STEPS_A_CHECKPOINT == 0:
            torch.save([step + 1, *(part.state_dict() for part in parts)], checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            report(f"Step {step + 1} of {steps}: loss {recent / _STEPS_A_CHECKPOINT:.3f}")
            recent = 0
    out.write_bytes(network.to_onnx().SerializeToString())
