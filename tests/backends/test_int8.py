"""Calibration and int8 graphs, on a small network with both kinds of layer and a skip."""

import pytest
import torch
from torch import nn

from feater_mm.backends import engines, int8
from feater_mm.backends.calibration import calibrate
from feater_mm.backends.graph import to_onnx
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
    int8.write_ranges(path, calibrate(graph_of(network), torch.randn(12, 1, 64, 20, 20)))
    return network, path


@pytest.mark.parametrize("name", engines.OPENERS)
def test_the_large_layers_are_rounded_and_the_result_hardly_changes(name, calibrated, tmp_path):
    network, path = calibrated
    graph, maps = int8.quantised(graph_of(network), [path]), torch.randn(3, 64, 20, 20)
    assert len(int8.read_ranges(path)) == 4 and len(graph) < 0.3 * len(graph_of(network))
    (found,) = engines.OPENERS[name](engines.Graph(tmp_path / "g", lambda: graph), "int8")(maps)
    assert 1e-3 < (found - network(maps)[0]).norm() / network(maps)[0].norm() < 0.04


def test_a_calibration_is_for_its_own_weights_alone(calibrated):
    network, path = calibrated
    network.last.weight += 1e-3 * torch.randn_like(network.last.weight)
    assert int8.quantised(graph_of(network), [path]) == b""
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"small\.int8\.npz: expected"):
        int8.quantised(graph_of(network), [path])
