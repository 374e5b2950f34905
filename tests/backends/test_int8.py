"""Calibration and int8 graphs, on a small network with both kinds of layer and a skip."""

from types import SimpleNamespace

import onnx
import pytest
import torch
from mmengine import Config
from torch import nn

from feater_mm.backends import engines, int8
from feater_mm.backends.calibration import calibrate
from feater_mm.backends.choice import Chooser
from feater_mm.backends.graph import to_onnx
from feater_mm.backends.network import Network, Source
from feater_mm.errors import InputError


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.main, self.skip, self.last = (nn.Conv2d(64, 64, 3, padding=1) for _ in range(3))
        self.wide, self.narrow = nn.Linear(64, 512), nn.Linear(512, 4)
        self.loudness = torch.ones(64).index_fill(0, torch.tensor(3), 200)
        self.wide.weight.data /= self.loudness

    def forward(self, maps):
        maps = (self.main(maps) + self.skip(maps)).relu()
        rows = (maps + self.last(maps)).movedim(1, 3) * self.loudness
        return (self.narrow(self.wide(rows).relu()),)


def graph_of(network):
    return to_onnx(network, network, {"x": torch.ones(2, 64, 20, 20)}, ["y"])


@pytest.fixture
def calibrated(tmp_path):
    network, path = Small().requires_grad_(False), tmp_path / "small.int8.npz"
    int8.write_ranges(path, calibrate(graph_of(network), torch.randn(12, 1, 64, 20, 20), spared=0))
    return network, path


def error_of(network, ranges, engine, folder):
    graph, maps = int8.quantised(graph_of(network), ranges, engine), torch.randn(3, 64, 20, 20)
    opened = engines.OPENERS[engine](
        engines.Graph(folder / str(len(ranges)), lambda: graph), "int8"
    )
    return (opened(maps)[0] - network(maps)[0]).norm() / network(maps)[0].norm()


@pytest.mark.parametrize("name", engines.OPENERS)
def test_the_large_layers_are_rounded_and_the_result_hardly_changes(name, calibrated, tmp_path):
    network, path = calibrated
    graph = graph_of(network)
    ranges = int8.ranges_of([graph], [path])
    assert len(ranges) == 4 and len(int8.quantised(graph, ranges, name)) < 0.3 * len(graph)
    assert 1e-3 < error_of(network, ranges, name, tmp_path) < 0.04


def test_a_calibration_is_for_its_own_weights_alone(calibrated):
    network, path = calibrated
    network.last.weight += 1e-3 * torch.randn_like(network.last.weight)
    assert int8.ranges_of([graph_of(network)], [path]) == []
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"small\.int8\.npz: expected"):
        int8.ranges_of([graph_of(network)], [path])


@pytest.mark.parametrize(("loudness", "dtype"), [(1, "int8"), (0.05, "float32")])
def test_a_2d_model_drops_an_int8_that_spoils_its_maps(loudness, dtype, tmp_path):
    model, crops = nn.ModuleDict({"backbone": Small()}).eval(), torch.randn(4, 64, 20, 20)
    ranges = calibrate(graph_of(model.requires_grad_(False).backbone), loudness * crops[:, None], 0)
    int8.write_ranges(int8.beside(tmp_path / "own.pth"), ranges)
    config = Config(dict(model={}, backend_cfg=dict(compile_through="backbone")))
    built = SimpleNamespace(
        source=Source(model, config, crops), describe=lambda: {"keypoint_names": []}
    )
    network = Network(lambda: built, torch.device("cpu"), weights=tmp_path / "own.pth")
    assert Chooser("onnxruntime", "auto").for_pose(network, None).runtime.dtype == dtype


class Awkward(nn.Module):
    """One channel of ``loud``'s input is loud. ``offset``'s carries a constant that it drops."""

    def __init__(self, constant):
        super().__init__()
        self.loud, self.offset = nn.Conv2d(64, 64, 3), nn.Conv2d(64, 64, 1)
        self.loudness, self.constant = torch.ones(64, 1, 1), constant
        self.loudness[3] = 200
        self.loud.weight.data /= self.loudness
        self.offset.weight.data -= self.offset.weight.data.mean(1, keepdim=True)

    def forward(self, maps):
        return (self.offset(self.loud(maps * self.loudness).relu() + self.constant),)


@pytest.mark.parametrize("name", engines.OPENERS)
def test_a_convolution_is_smoothed_and_a_sensitive_layer_is_spared(name, tmp_path):
    inputs = torch.randn(12, 1, 64, 20, 20)
    for constant, layers in ((0, 2), (100, 1)):
        network = Awkward(constant).requires_grad_(False)
        ranges = calibrate(graph_of(network), inputs, spared=0.2 if constant else 0)
        assert len(ranges) == layers and error_of(network, ranges, name, tmp_path) < 0.04
    everything = calibrate(graph_of(network), inputs, spared=0.05)  # too little for ``offset``
    assert error_of(network, everything, name, tmp_path / "all") > 0.1


def test_the_bias_makes_up_for_rounded_weights_on_a_steady_input(tmp_path):
    class Steady(nn.Conv2d):
        def forward(self, maps):
            return (super().forward(maps / 10 + 2),)

    network = Steady(64, 64, 3).requires_grad_(False)
    network.bias.copy_(-2 * network.weight.sum((1, 2, 3)))
    (own,) = calibrate(graph_of(network), torch.randn(12, 1, 64, 20, 20), spared=0)
    int8.write_ranges(tmp_path / "ranges", [own])
    corrected, plain = int8.read_ranges(tmp_path / "ranges"), [own._replace(means=own.means[:0])]
    assert error_of(network, corrected, "onnxruntime", tmp_path / "corrected") < 0.04
    assert error_of(network, plain, "onnxruntime", tmp_path / "plain") > 0.06


@pytest.mark.parametrize("name", engines.OPENERS)
def test_the_largest_products_do_not_overflow(name, tmp_path):
    class Level(nn.Conv2d):
        def forward(self, maps):
            return (super().forward(maps.sign()),)

    network = Level(64, 64, 3).requires_grad_(False)
    network.weight.copy_(network.weight.sign())
    ranges = calibrate(graph_of(network), torch.randn(4, 1, 64, 20, 20), spared=0)
    assert ranges and error_of(network, ranges, name, tmp_path) < 0.02


@pytest.mark.parametrize(
    ("limit", "engine", "span"),
    [("", "openvino", 254), ("AVX2", "openvino", 126), ("AVX2", "onnxruntime", 254)],
)
def test_weights_lose_a_bit_only_where_they_must(limit, engine, span, calibrated, monkeypatch):
    network, path = calibrated
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: True, raising=False)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    model = onnx.load_from_string(int8.quantised(graph_of(network), int8.read_ranges(path), engine))
    constants = map(onnx.numpy_helper.to_array, model.graph.initializer)
    weights = [own.astype(int) for own in constants if own.itemsize == 1 and own.ndim > 1]
    assert {own.max() - own.min() for own in weights} == {span}
