"""One training loop for any torch module: seeded, scheduled, averaged, stopped early and resumable."""

import copy
import hashlib
import math
import pickle
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from edge.errors import EdgeError, InputError

Network = TypeVar("Network", bound=nn.Module)
Report = Callable[[str], None]

LARGEST_GRADIENT = 10.0
LEAST_HIDDEN_CHANNELS = 8
# Shares of the run.
WARM_UP, AVERAGED = 0.04, 0.06


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    # How many times in the run the network is scored, reported on and saved.
    checks: int = 20
    # Checks in a row without a better score that end the run. 0 never ends it.
    patience: int = 8
    # Muon for the hidden layers' weights. It learns more from a step than AdamW, most of all from scratch.
    muon: bool = False


@dataclass
class Progress:
    step: int = 0
    best_step: int = 0
    # None until the network has been scored.
    best_score: float | None = None
    checks_since_best: int = 0


def checkpoint_path(work: Path, *recipe: object) -> Path:
    """Named after the `repr` of all that shapes the run, so that only the very same run resumes from it."""
    return work / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.pt"


def mixed_precision(device: str = "cpu") -> torch.autocast:
    """For the forward pass: bfloat16 where the processor has it, since emulating it is slow."""
    native = (
        torch.cuda.is_bf16_supported(False) if device == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device, torch.bfloat16, enabled=native)


def fit(
    network: Network,
    batch_loss: Callable[[Network, np.random.Generator], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    report: Report,
    score: Callable[[Network], float] | None = None,
) -> Progress:
    """Leaves `network` in eval mode, with the averaged weights that scored best, or else the last ones.

    `batch_loss` draws its batch from the generator, which depends on the seed and step alone: a resumed run
    ends as an unbroken one does. `score` judges a network on held-out data; higher is better.
    Call `torch.manual_seed` before making the network.
    """
    average, best = (copy.deepcopy(network).eval().requires_grad_(False) for _ in range(2))
    optimisers = _optimisers(network, schedule)
    parts: list[Any] = [network, average, best, *optimisers]
    progress = _resume(checkpoint, parts, report)
    followers, leaders = (_floats(module) for module in (average, network))
    steps_a_check = math.ceil(schedule.steps / schedule.checks)
    first_step, start_s, losses = progress.step, time.monotonic(), []
    network.train()
    while progress.step < schedule.steps and not 0 < schedule.patience <= progress.checks_since_best:
        losses.append(_descend(network, batch_loss, optimisers, schedule, progress.step))
        progress.step += 1
        torch._foreach_lerp_(followers, leaders, 1 / (1 + AVERAGED * progress.step))
        if progress.step % steps_a_check and progress.step < schedule.steps:
            continue
        scored = score(average) if score else None
        progress.checks_since_best += 1
        # A tie goes to the later weights, so a network that has yet to find anything is not given up on.
        if scored is None or progress.best_score is None or scored >= progress.best_score:
            progress = Progress(progress.step, progress.step, scored)
            best.load_state_dict(average.state_dict())
        _save(checkpoint, parts, progress)
        step_s = (time.monotonic() - start_s) / (progress.step - first_step)
        report(
            f"Step {progress.step} of {schedule.steps}: loss {np.mean(losses):.3f}"
            + ("" if scored is None else f", hold-out score {scored:.3f}")
            + f", {step_s * (schedule.steps - progress.step) / 60:.1f} min left"
        )
        losses.clear()
    if progress.step < schedule.steps:
        report(f"Stopped early: no better score since step {progress.best_step}")
    network.load_state_dict(best.state_dict())
    network.eval()
    return progress


def _optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    hidden, decayed, free = [], [], []
    for value in filter(lambda value: value.requires_grad, network.parameters()):
        if value.ndim <= 1:
            free.append(value)
        elif schedule.muon and min(value.shape[:2]) >= LEAST_HIDDEN_CHANNELS:
            hidden.append(value)
        else:
            decayed.append(value)
    groups = [{"params": decayed, "weight_decay": schedule.weight_decay}, {"params": free, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), foreach=True)
    if not hidden:
        return [adam]
    # Muon takes only matrices, so it is given views of the kernels and of their gradients.
    matrices = [_as_matrix(value.detach()) for value in hidden]
    muon = torch.optim.Muon(matrices, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw")

    def share_gradients(*_: object) -> None:
        for matrix, value in zip(matrices, hidden, strict=True):
            matrix.grad = None if value.grad is None else _as_matrix(value.grad)

    muon.register_step_pre_hook(share_gradients)
    return [adam, muon]


def _as_matrix(kernel: Tensor) -> Tensor:
    """A row for each output channel, whether the channels lie first or last in memory."""
    columns = kernel[0].numel()
    return kernel.as_strided((len(kernel), columns), (columns, 1))


def _floats(network: nn.Module) -> list[Tensor]:
    return [value for value in network.state_dict().values() if value.is_floating_point()]


def _descend(
    network: Network,
    batch_loss: Callable[[Network, np.random.Generator], Tensor],
    optimisers: list[torch.optim.Optimizer],
    schedule: Schedule,
    step: int,
) -> float:
    rng = np.random.default_rng((schedule.seed, step))
    torch.default_generator.manual_seed(int(rng.integers(2**62)))
    share = min((step + 1) / (WARM_UP * schedule.steps), 1 - step / schedule.steps)
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        group["lr"] = schedule.learning_rate * share
    network.zero_grad()
    loss = batch_loss(network, rng)
    loss.backward()
    if not nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT, foreach=True).isfinite():
        raise EdgeError(f"training diverged at step {step + 1}; try a lower learning rate or another seed")
    for optimiser in optimisers:
        optimiser.step()
    return loss.item()


def _save(checkpoint: Path, parts: list[Any], progress: Progress) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    unfinished = checkpoint.with_suffix(".partial")
    states = [part.state_dict() for part in parts]
    torch.save({"v": 1, "progress": asdict(progress), "states": states}, unfinished)
    unfinished.replace(checkpoint)


def _resume(checkpoint: Path, parts: list[Any], report: Report) -> Progress:
    if not checkpoint.exists():
        return Progress()
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
        progress = Progress(**saved["progress"])
    except (OSError, EOFError, LookupError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{checkpoint}: this checkpoint cannot be read; delete it to start again") from error
    report(f"Resuming after step {progress.step}")
    return progress
