import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge.engines.factory import open_engine, read_metadata
from edge.errors import InputError

from ..onnx_models import perceptron


def test_describes_and_runs_a_model_from_many_threads(tmp_path):
    path = perceptron(tmp_path / "mödel 1.ONNX", author="nobody")
    rows = np.random.default_rng(0).random((64, 16), np.float32)
    with open_engine(path, "onnxruntime") as engine, ThreadPoolExecutor(4) as pool:
        assert engine.backend == "onnxruntime"
        assert engine.metadata == read_metadata(path) == {"author": "nobody"}
        assert [spec.shape for spec in (*engine.inputs, *engine.outputs)] == [
            (None, 16),
            (None, 4),
            (None, 2),
        ]
        whole = engine.run(rows)[0]
        for count, outputs in enumerate(pool.map(lambda count: engine.run(rows[:count]), range(64))):
            np.testing.assert_allclose(outputs[0], whole[:count], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.onnx", None, "no such"),
        ("a.onnx", b"", "empty"),
        ("a.onnx", b"version https://git-lfs.github.com/spec/v1\n", "not a usable ONNX model"),
        ("a.onnx", "half", "not a usable ONNX model"),
        ("best.pt", b"PK", "export this model to ONNX"),
    ],
)
def test_a_broken_model_is_one_line_that_names_it(tmp_path, capfd, name, content, cause):
    path = tmp_path / name
    if content == "half":
        content = perceptron(path).read_bytes()[:900]
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=cause) as error:
        open_engine(path, "onnxruntime")
    assert str(error.value).startswith(str(path))
    assert "\n" not in str(error.value)
    assert capfd.readouterr() == ("", "")


def test_a_lower_precision_is_refused_rather_than_ignored(tmp_path):
    with pytest.raises(InputError, match="--precision fp16 needs TensorRT"):
        open_engine(perceptron(tmp_path / "a.onnx"), "onnxruntime", "fp16")


def test_telemetry_is_off_before_the_runtime_loads():
    script = (
        "import os, sys, edge.engines; assert 'onnxruntime' not in sys.modules; "
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", script], env=environment, check=False).returncode == 0
