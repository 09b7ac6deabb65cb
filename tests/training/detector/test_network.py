from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

import edge.models  # noqa: E402
from edge.engines.factory import open_engine  # noqa: E402
from edge.errors import InputError  # noqa: E402
from edge.training.detector.losses import label_loss, overlaps  # noqa: E402
from edge.training.detector.network import DetectorNetwork, cell_centres, decode  # noqa: E402
from edge.training.detector.prune import remove_channels  # noqa: E402
from edge.training.detector.stored import TrainedDetector, load_detector, save_detector  # noqa: E402

MODELS = Path(edge.models.__file__).parent


def run_file(path, picture):
    with open_engine(path, "onnxruntime") as engine:
        return engine.run(picture.numpy())[0]


def run_network(network, picture):
    with torch.no_grad():
        cells = cell_centres(*picture.shape[2:], network.stride)
        centres, sides, logits = decode(network(picture), cells, network.stride)
    return torch.cat([centres, sides, logits.sigmoid()], 1).numpy()


@pytest.mark.parametrize(("backbone", "stride"), [("mobilenetv2_050", 8), ("mobilenetv3_small_050", 4)])
def test_a_pruned_network_loads_back_from_its_onnx_file(tmp_path, backbone, stride):
    torch.manual_seed(0)
    whole, picture = DetectorNetwork(backbone, 2, stride, pretrained=False), torch.rand(1, 3, 64, 96)
    torch.nn.init.normal_(whole.boxes.weight, std=0.1)
    network = remove_channels(whole, 0.4)
    assert sum(map(torch.numel, network.parameters())) < 0.6 * sum(map(torch.numel, whole.parameters()))
    save_detector(
        TrainedDetector(network, backbone, ("a'b", "mâche"), (64, 96), ("Made up.",), 0.4, True),
        tmp_path / "a.onnx",
    )
    loaded = load_detector(tmp_path / "a.onnx")
    assert loaded.tiled
    assert (loaded.names, loaded.size, loaded.min_score) == (("a'b", "mâche"), (64, 96), 0.4)
    np.testing.assert_array_equal(run_network(loaded.network, picture), run_network(network, picture))
    np.testing.assert_allclose(
        run_file(tmp_path / "a.onnx", picture), run_network(network, picture), atol=1e-3
    )


def test_the_shipped_detector_loads_back():
    model = load_detector(MODELS / "strawberry.onnx")
    picture = torch.rand(1, 3, *model.size, generator=torch.Generator().manual_seed(0))
    expected = run_file(MODELS / "strawberry.onnx", picture)
    np.testing.assert_allclose(run_network(model.network, picture), expected, rtol=1e-3, atol=1e-2)


def test_pruning_takes_the_weakest_channels():
    network = DetectorNetwork("mobilenetv4_conv_small", 1, 8, pretrained=False)
    norm = network.head[1][1]
    with torch.no_grad():
        norm.bias.copy_(torch.arange(64) / 1000)
        for weights in (norm.weight, network.head[1][0].weight, network.scores.weight.transpose(0, 1)):
            weights[::2] *= 0.01
    assert torch.equal(remove_channels(network, 0.5).head[1][1].bias, norm.bias[1::2])


@pytest.mark.parametrize("name", ["droplets.onnx", "droplets.md"])
def test_other_files_are_refused_by_name(name):
    with pytest.raises(InputError, match=name):
        load_detector(MODELS / name)


def test_overlaps_of_known_boxes():
    sides = torch.full((3, 2), 2.0)
    iou, generalised = overlaps(torch.tensor([[0.0, 0], [1, 0], [4, 0]]), sides, torch.zeros(3, 2), sides)
    assert iou.tolist() == pytest.approx([1, 1 / 3, 0])
    assert generalised.tolist() == pytest.approx([1, 1 / 3, -1 / 3])


def test_the_loss_leads_to_every_box_however_small_and_spares_ignored_regions():
    cells, raw = cell_centres(96, 96, 8), torch.zeros(1, 6, 12, 12, requires_grad=True)
    labels = torch.tensor([[7.0, 7, 10, 10, 0], [20, 30, 90, 60, 1], [0, 80, 16, 96, -1]])
    optimiser = torch.optim.Adam([raw])
    for rate in np.geomspace(0.4, 0.01, 200):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        label_loss(decode(raw, cells, 8), [labels], cells, 8).backward()
        optimiser.step()
    centres, sides, logits = (part[0].detach() for part in decode(raw, cells, 8))
    for class_id, best in enumerate(logits.argmax(1)):
        box = torch.cat([centres[:, best] - sides[:, best] / 2, centres[:, best] + sides[:, best] / 2])
        assert box.tolist() == pytest.approx(labels[class_id, :4].tolist(), abs=1.5)
    assert not raw[0, :, 10:, :2].any() and (raw[0, 4:, 11, 11] < -1).all()
