"""One training loop for any torch module: seeded, scheduled, averaged, stopped early and resumable."""

import copy
import hashlib
import io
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

from edge.core.atomic import write_atomically
from edge.errors import EdgeError, InputError

Module = TypeVar("Module", bound=nn.Module)
Report = Callable[[str], None]

CHECKPOINT_VERSION = 1
MAX_GRADIENT_NORM = 10.0
# Narrower layers are a network's input or output, where Muon does worse than AdamW.
MIN_MUON_CHANNELS = 8
WARM_UP_SHARE = 0.04
# The moving average of the weights spans this share of the steps so far.
AVERAGED_SHARE = 0.06


@dataclass(frozen=True)
class Schedule:
    """Its `repr` goes into the names of checkpoints, so renaming it or a field strands users' runs."""

    steps: int
    seed: int = 0
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    # How many times in the run the network is scored, reported on and saved.
    checks: int = 20
    # Checks in a row without a better score that end the run. 0 never ends it.
    patience: int = 8
    # Muon for the hidden layers: it converges in fewer steps than AdamW, most of all from scratch.
    muon: bool = False


@dataclass
class FitProgress:
    step: int = 0
    best_step: int = 0
    # None until the network has been scored.
    best_score: float | None = None
    checks_since_best: int = 0


def checkpoint_path(work: Path, *key: object) -> Path:
    """Named after the `repr` of all that shapes the run, so that only the very same run resumes from it."""
    return work / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.pt"


def seed_step(seed: int, step: int) -> np.random.Generator:
    """Seeds torch's generator for one step, and returns numpy's."""
    rng = np.random.default_rng((seed, step))
    torch.default_generator.manual_seed(int(rng.integers(2**62)))
    return rng


def mixed_precision(device: str = "cpu") -> torch.autocast:
    """bfloat16 for the forward pass, but only where the processor has it: emulating it is slow."""
    native = (
        torch.cuda.is_bf16_supported(False) if device == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device, torch.bfloat16, enabled=native)


def fit(
    network: Module,
    batch_loss: Callable[[Module, np.random.Generator], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    report: Report,
    score: Callable[[Module], float] | None = None,
    optimisers: list[torch.optim.Optimizer] | None = None,
    on_resume: Callable[[int], None] | None = None,
) -> FitProgress:
    """Leaves `network` in eval mode, with the averaged weights that scored best, or else the last ones.

    Call `torch.manual_seed` before making the network. `batch_loss` draws its batch from the generator, which
    depends on the seed and step alone, so a resumed run ends as an uninterrupted one does. If it also keeps
    state between steps, `on_resume` rebuilds that, given the number of steps already done.
    `score` rates a network on held-out data; higher is better. `optimisers` replace those that the schedule's
    `weight_decay` and `muon` describe; a group's `lr_scale` multiplies its learning rate.
    """
    average, best = (copy.deepcopy(network).eval().requires_grad_(False) for _ in range(2))
    optimisers = optimisers or _optimisers(network, schedule)
    parts: list[Any] = [network, average, best, *optimisers]
    progress = FitProgress()
    if checkpoint.exists():
        progress = _load_checkpoint(checkpoint, parts)
        report(f"Resuming after step {progress.step}")
        if on_resume and progress.step < schedule.steps:
            on_resume(progress.step)
    averaged_weights, weights = (_float_tensors(module) for module in (average, network))
    steps_per_check = math.ceil(schedule.steps / schedule.checks)
    first_step, start_s, losses = progress.step, time.monotonic(), []
    network.train()
    while progress.step < schedule.steps and not 0 < schedule.patience <= progress.checks_since_best:
        losses.append(_train_step(network, batch_loss, optimisers, schedule, progress.step))
        progress.step += 1
        torch._foreach_lerp_(averaged_weights, weights, 1 / (1 + AVERAGED_SHARE * progress.step))
        if progress.step % steps_per_check and progress.step < schedule.steps:
            continue
        scored = score(average) if score else None
        progress.checks_since_best += 1
        # A tie goes to the later weights, so that a score still at 0 does not stop the run early.
        if scored is None or progress.best_score is None or scored >= progress.best_score:
            progress = FitProgress(progress.step, progress.step, scored)
            best.load_state_dict(average.state_dict())
        _save_checkpoint(checkpoint, parts, progress)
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
    hidden, decayed, undecayed = [], [], []
    for value in filter(lambda value: value.requires_grad, network.parameters()):
        if value.ndim <= 1:
            undecayed.append(value)
        elif schedule.muon and min(value.shape[:2]) >= MIN_MUON_CHANNELS:
            hidden.append(value)
        else:
            decayed.append(value)
    groups = [
        {"params": decayed, "weight_decay": schedule.weight_decay},
        {"params": undecayed, "weight_decay": 0},
    ]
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


def _float_tensors(network: nn.Module) -> list[Tensor]:
    return [value for value in network.state_dict().values() if value.is_floating_point()]


def _train_step(
    network: Module,
    batch_loss: Callable[[Module, np.random.Generator], Tensor],
    optimisers: list[torch.optim.Optimizer],
    schedule: Schedule,
    step: int,
) -> float:
    rng = seed_step(schedule.seed, step)
    share = min((step + 1) / (WARM_UP_SHARE * schedule.steps), 1 - step / schedule.steps)
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        group["lr"] = schedule.learning_rate * share * group.get("lr_scale", 1)
    network.zero_grad()
    loss = batch_loss(network, rng)
    loss.backward()
    if not nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True).isfinite():
        raise EdgeError(f"training diverged at step {step + 1}; try a lower learning rate or another seed")
    for optimiser in optimisers:
        optimiser.step()
    return loss.item()


def _save_checkpoint(checkpoint: Path, parts: list[Any], progress: FitProgress) -> None:
    states = [part.state_dict() for part in parts]
    torch.save(
        {"v": CHECKPOINT_VERSION, "progress": asdict(progress), "states": states}, stream := io.BytesIO()
    )
    write_atomically(checkpoint, stream.getvalue())


def _load_checkpoint(checkpoint: Path, parts: list[Any]) -> FitProgress:
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if isinstance(saved, list):
            # 0.2.0 also wrote this form, which has no version, no averaged weights and no best ones.
            step, weights, *optimisers = saved
            saved = {
                "v": 1,
                "progress": {"step": step, "best_step": step},
                "states": [weights] * 3 + optimisers,
            }
        if saved["v"] > CHECKPOINT_VERSION:
            raise InputError(f"{checkpoint}: this checkpoint is of a later version; upgrade edge")
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
        return FitProgress(**saved["progress"])
    except (
        OSError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        pickle.UnpicklingError,
    ) as error:
        raise InputError(f"{checkpoint}: this checkpoint cannot be read; delete it to start again") from error
