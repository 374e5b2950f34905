"""The engines, their cache and the exporters, on a small network."""

import shutil

import pytest
import torch
from torch.testing import assert_close

from feater_mm.backends import engines, graph


@pytest.fixture
def network():
    return torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()).requires_grad_(False)


def opened(name, network, folder):
    def trace():
        return graph.to_onnx(network, lambda x: (network(x),), {"x": torch.ones(2, 256)}, ["y"])

    return engines.OPENERS[name](engines.Graph(folder / "small.onnx", trace), "float32")


def zeroed(content):
    middle = len(content) // 2
    return content[:middle] + bytes(4096) + content[middle + 4096 :]


@pytest.mark.parametrize("name", engines.OPENERS)
@pytest.mark.parametrize("damage", [zeroed, lambda c: c[: len(c) // 2], lambda c: bytes(4)])
def test_a_damaged_cache_is_rebuilt(name, damage, network, tmp_path):
    rows = torch.randn(1, 256)
    opened(name, network, tmp_path)(rows)
    damaged = {path: damage(path.read_bytes()) for path in tmp_path.iterdir()}
    for path, content in damaged.items():
        path.write_bytes(content)
    assert_close(opened(name, network, tmp_path)(rows)[0], network(rows), atol=1e-4, rtol=0)
    assert damaged and all(path.read_bytes() != content for path, content in damaged.items())


def test_an_engine_outlives_its_graphs_in_the_cache(network, tmp_path):
    run, rows = opened("openvino", network, tmp_path / "cache"), torch.randn(3, 256)
    shutil.rmtree(tmp_path / "cache")
    assert_close(run(rows)[0], network(rows), atol=1e-4, rtol=0)


def test_the_newer_exporter_takes_over_from_the_deprecated_one(network, monkeypatch, tmp_path):
    pytest.importorskip("onnxscript")
    monkeypatch.setattr(graph, "_by_tracing", None)
    rows = torch.randn(3, 256)
    assert_close(opened("openvino", network, tmp_path)(rows)[0], network(rows), atol=1e-4, rtol=0)


def test_openvino_has_no_16_bit_type_when_onednn_is_limited(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert engines.openvino_half() is None


def test_a_graph_compiled_under_a_limit_is_kept_apart(network, monkeypatch, tmp_path):
    opened("openvino", network, tmp_path)
    monkeypatch.setattr(engines.kernels, "onednn_limit", lambda: "another")
    opened("openvino", network, tmp_path)
    assert len(list(tmp_path.glob("*.blob"))) == 2
