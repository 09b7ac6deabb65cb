"""Runs each shipped model on each back end, against a reference, and times it.

ONNX Runtime's reference is stored, so that a fault of its own on this CPU shows. It is in turn the reference
of the other back ends. After changing a shipped model, store them again: `python -m edge.doctor.models`.
"""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import numpy as np

from edge.core.finding import Finding, attempt
from edge.core.frames import Array
from edge.core.settings import DetectorSettings
from edge.engines import host
from edge.engines.base import Engine
from edge.engines.checks import DEFAULT_CHECK, MEAN_MASK_CHANGE, Metric, PlanCheck, Results
from edge.engines.tensorrt.plans import PlanConfig, open_cached_plan, sample_feeds
from edge.errors import EdgeError
from edge.models import MODELS, ModelSpec

REFERENCES = Path(__file__).with_name("references.json")
_STORED_VALUES = 32
_PATTERN_ROWS, _PATTERN_SIDE_PX = 64, 128
_TIMING_S = 2.0
# In 8 bits one logit may move far without changing any size, so the mean is judged. It is about 0.04.
_ROUNDED_CHECK = PlanCheck(replace(MEAN_MASK_CHANGE, name="mean change in an output"), {"int8": 0.2})


def check_models() -> Iterator[Finding]:
    reinstall = "install edge again in this environment"
    for name, spec in MODELS.items():
        yield attempt(f"{name} on onnxruntime", partial(_check_onnx_runtime, spec), reinstall)
        if spec.is_perceptron:
            yield attempt(f"{name} on native", partial(_check_native, spec), "pass --backend onnxruntime")
        if spec.tolerances and host.has_tensorrt():
            yield attempt(f"{name} on tensorrt", partial(_check_tensorrt, spec), host.gpu_remedy())


def _check_onnx_runtime(spec: ModelSpec) -> str:
    stored = [np.array(values) for values in json.loads(REFERENCES.read_bytes())[spec.name]]
    with spec.open() as engine:
        tolerance = DEFAULT_CHECK.tolerances["fp32"]
        verdict = _judge(DEFAULT_CHECK.metric, tolerance, [stored], [_pattern_outputs(engine)])
        return f"against stored outputs, {verdict}; {_time(engine, _calls(spec, engine)[1])}"


def _check_native(spec: ModelSpec) -> str:
    with spec.open_on_cpu() as engine:
        if engine.backend != "native":
            return "this CPU has no kernel for it, so ONNX Runtime is used"
    return _against_onnx_runtime(spec, lambda _: spec.open_on_cpu(), "int8" if spec.typical else "fp32")


def _check_tensorrt(spec: ModelSpec) -> str:
    return _against_onnx_runtime(spec, open_cached_plan, "fp32")


def _against_onnx_runtime(
    spec: ModelSpec, open_engine: Callable[[PlanConfig], Engine], precision: str
) -> str:
    with spec.open() as reference:
        config, calls = _calls(spec, reference)
        expected = [reference.run(*arrays) for arrays in calls]
    with open_engine(config) as engine:
        check = config.check if precision == "fp32" else _ROUNDED_CHECK
        actual = [engine.run(*arrays) for arrays in calls]
        verdict = _judge(check.metric, check.tolerances[precision], expected, actual)
        return f"against ONNX Runtime, {verdict}; {_time(engine, calls)}"


@cache
def _plan_config(name: str) -> PlanConfig:
    """Its samples are rendered once, for all back ends."""
    spec = MODELS[name]
    if spec.plan_from_footage:
        config = spec.plan_from_footage.load()(DetectorSettings(model=spec.path, backend="onnxruntime"), [])
    elif spec.tolerances:
        config = spec.plan_config(spec.path, "fp32")
    else:
        return PlanConfig(spec.path, max_batch=_PATTERN_ROWS)
    return replace(config, samples=config.samples and cache(config.samples))


def _calls(spec: ModelSpec, reference: Engine) -> tuple[PlanConfig, list[list[Array]]]:
    """The model's own samples, in batches of a live size; or for a CPU model of pictures, the pattern."""
    config = _plan_config(spec.name)
    if not spec.tolerances and None in reference.inputs[0].shape[1:]:
        return config, [_pattern_inputs(reference)]
    return config, [
        [array[: math.ceil(config.live_share * len(array))] for array in feed.values()]
        for feed in sample_feeds(config, reference)
    ]


def _judge(metric: Metric, tolerance: float, expected: Results, actual: Results) -> str:
    difference = metric.difference(expected, actual)
    verdict = f"{metric.name} {difference:.2g}, tolerance {tolerance:g}"
    if not difference <= tolerance:
        raise EdgeError(f"it differs from its reference: {verdict}")
    return verdict


def _time(engine: Engine, calls: Sequence[Sequence[Array]]) -> str:
    engine.run(*calls[0])
    times_ms: list[float] = []
    end_s = time.perf_counter() + _TIMING_S
    for arrays in cycle(calls):
        start_s = time.perf_counter()
        engine.run(*arrays)
        times_ms.append(1e3 * (time.perf_counter() - start_s))
        if time.perf_counter() > end_s:
            break
    p50, p99 = np.percentile(times_ms, [50, 99])
    shape = "x".join(map(str, calls[0][0].shape))
    return f"{1e3 / np.mean(times_ms):.0f} calls a second of {shape}, p50 {p50:.3g} ms, p99 {p99:.3g} ms"


def _pattern_inputs(engine: Engine) -> list[Array]:
    """The same to the bit on every machine."""
    inputs = []
    for spec in engine.inputs:
        rows = spec.shape[0] or (_PATTERN_ROWS if len(spec.shape) == 2 else 1)
        shape = (rows, *(side or _PATTERN_SIDE_PX for side in spec.shape[1:]))
        levels = np.arange(math.prod(shape)) ** 2 // 4099 % 256
        inputs.append((levels / 256).astype(spec.dtype).reshape(shape))
    return inputs


def _pattern_outputs(engine: Engine) -> list[Array]:
    """Some values of each output. A fixed stride could fall on one column of it every time."""
    outputs = engine.run(*_pattern_inputs(engine))
    return [output.ravel()[np.arange(_STORED_VALUES) * 1_000_003 % output.size] for output in outputs]


def _store_references() -> None:
    lines = []
    for name, spec in MODELS.items():
        with spec.open() as engine:
            outputs = [[float(f"{value:.6g}") for value in output] for output in _pattern_outputs(engine)]
        lines.append(f'"{name}": {json.dumps(outputs)}')
    REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    _store_references()
