"""The shipped plant detector's accuracy and speed, and what pruning gained."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.engines.factory import open_engine
from edge.models import MODELS

from .options import Options
from .timing import elapsed_s

THREADS = (1, 2)


def run(options: Options) -> dict[str, Any]:
    models = {
        "shipped": MODELS["strawberry"].path,
        **({"unpruned": options.unpruned} if options.unpruned else {}),
    }
    figures: dict[str, Any] = {name: {"file_mb": path.stat().st_size / 1e6} for name, path in models.items()}
    for threads in THREADS:
        for name, ms in zip(models, _network_ms(list(models.values()), threads, options.quick), strict=True):
            figures[name][f"network_ms_{threads}_threads"] = ms
    if options.data:
        for name, path in models.items():
            figures[name].update(_accuracy(path, options.data / "strawberry-plants", options.quick))
    if options.unpruned:
        shipped, unpruned = figures["shipped"], figures["unpruned"]
        figures["pruning"] = {
            f"speedup_{n}_threads": unpruned[f"network_ms_{n}_threads"] / shipped[f"network_ms_{n}_threads"]
            for n in THREADS
        }
        if options.data:
            figures["pruning"]["ap50_lost"] = unpruned["ap50"] - shipped["ap50"]
    return figures


def _network_ms(paths: list[Path], threads: int, quick: bool) -> list[float]:
    """Medians. The models take turns, so that background load slows them alike."""
    with ExitStack() as stack:
        engines = [stack.enter_context(open_engine(path, "onnxruntime", threads=threads)) for path in paths]
        seconds: list[list[float]] = [[] for _ in engines]
        for _ in range(1 if quick else 20):
            for engine, times in zip(engines, seconds, strict=True):
                shape = [side or 1 for side in engine.inputs[0].shape]
                picture: Array = np.random.default_rng(0).random(shape, np.float32)
                times += [elapsed_s(engine.run, picture) for _ in range(3 if quick else 20)]
    return [1000 * float(np.median(times)) for times in seconds]


def _accuracy(model: Path, tiles: Path, quick: bool) -> dict[str, Any]:
    from edge.engines.factory import read_metadata
    from edge.training.datasets import read_dataset
    from edge.training.evaluation import predict, score

    dataset = read_dataset(tiles, merge_classes="plant")
    samples = dataset.splits["valid"][: 10 if quick else None]
    min_score = float(read_metadata(model)["edge_min_score"])
    scores = score(samples, predict(model, samples), dataset.names, min_score)
    named = ("labelled", "ap50", "ap50_95", "min_score", "precision", "recall", "f1")
    return {"tiles": len(samples), **{name: getattr(scores, name) for name in named}}
