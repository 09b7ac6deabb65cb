import grp
import os
import sys

import pytest

from edge.engines import host
from edge.engines.factory import choose_backend, open_engine
from edge.errors import EdgeError, InputError

from ..onnx_models import perceptron


@pytest.fixture
def model(tmp_path):
    return perceptron(tmp_path / "model.onnx")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "ROOT", tmp_path)
    return tmp_path


def write(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_auto_takes_tensorrt_only_where_it_is_installed(trt, model, root, monkeypatch):
    assert choose_backend(model) == "tensorrt"
    assert choose_backend(model, "onnxruntime") == "onnxruntime"
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert choose_backend(model) == "onnxruntime"


@pytest.mark.parametrize("marker", ["etc/nv_tegra_release", "proc/device-tree/compatible"])
@pytest.mark.parametrize(
    ("missing", "remedy"), [("tensorrt", "python3-libnvinfer"), ("pycuda.driver", r"\[tensorrt\]")]
)
def test_a_jetson_never_falls_back_to_the_cpu(trt, model, root, monkeypatch, marker, missing, remedy):
    write(root / marker, b"nvidia,p3768-0000\0nvidia,tegra234\0")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, missing, None)
        with pytest.raises(EdgeError, match=f"{remedy}.*--backend onnxruntime"):
            open_engine(model)
        open_engine(model, "onnxruntime").close()


def test_an_unreadable_device_node_names_its_group(gpu, model, root, monkeypatch):
    gpu.usable = False
    with pytest.raises(EdgeError, match="no GPU device under /dev"):
        open_engine(model)
    node = write(root / "dev/nvmap")
    access = os.access
    # File modes do not bind root, who may be running this.
    monkeypatch.setattr(os, "access", lambda path, mode: path != node and access(path, mode))
    with pytest.raises(EdgeError, match=f"nvmap.*usermod -aG {grp.getgrgid(node.stat().st_gid).gr_name} "):
        open_engine(model)


def test_an_old_tensorrt_is_refused(install_stand_in, model):
    install_stand_in("8.5.2.2")
    with pytest.raises(EdgeError, match=r"8\.5\.2\.2 is not supported.*JetPack 6"):
        open_engine(model)


@pytest.mark.parametrize("options", [{"backend": "onnxruntime"}, {"precision": "fp16"}])
def test_options_that_a_plan_cannot_honour_are_refused(root, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        open_engine(write(root / "a.engine", b"plan"), **options)
