import gc
import importlib
import os
import sys
from pathlib import Path

import pytest

from edge.engines import host

STAND_IN = Path(__file__).with_name("stand_in")
MODULES = ("tensorrt", "pycuda", "pycuda.driver")


@pytest.fixture(autouse=True)
def plan_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def install_stand_in(monkeypatch):
    """Stands in for TensorRT and pycuda. The test fails if it breaks one of their rules."""
    real = {name: sys.modules.pop(name) for name in MODULES if name in sys.modules}
    monkeypatch.syspath_prepend(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(STAND_IN), prepend=os.pathsep)
    gpu = importlib.import_module("pycuda.driver")._gpu

    def install(version):
        monkeypatch.setenv("STAND_IN_TENSORRT", version)
        sys.modules.pop("tensorrt", None)
        return importlib.import_module("tensorrt")

    yield install
    gc.collect()
    left = (list(gpu.violations), dict(gpu.contexts), list(gpu.memory))
    gpu.violations.clear()
    gpu.contexts.clear()
    for name in MODULES:
        sys.modules.pop(name, None)
    sys.modules.update(real)
    assert left == ([], {}, [])


@pytest.fixture
def trt(install_stand_in, request):
    return install_stand_in(getattr(request, "param", "10.3.0"))


@pytest.fixture
def gpu(trt):
    return trt._cuda._gpu


@pytest.fixture(params=["8.6.2", "10.3.0", "11.4.0", pytest.param("real", marks=pytest.mark.gpu)])
def any_tensorrt(request):
    """The stand-in for each supported release, then the real thing."""
    if request.param != "real":
        request.getfixturevalue("install_stand_in")(request.param)
    elif not host.has_tensorrt():
        pytest.skip("needs an NVIDIA GPU with TensorRT and pycuda")
