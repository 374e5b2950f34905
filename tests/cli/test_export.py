import onnx
import pytest
import torch

from feater_mm import Inferencer
from feater_mm.cli import main
from tests.graphs import run_onnx


@pytest.mark.parametrize("name", ["feater-open", "feater-open-tiny", "feater-released"])
def test_one_standard_graph_goes_from_any_batch_of_crops_to_vertices(
    name, released_weights, smpl, tmp_path, capsys
):
    own = dict(weights=released_weights, body=smpl) if name == "feater-released" else {}
    main(
        [
            "export",
            "--model",
            name,
            "--out",
            str(tmp_path / "m.onnx"),
            *(f"--{k}={v}" for k, v in own.items()),
        ]
    )
    assert ("licensed" in capsys.readouterr().err) == bool(own)
    graph = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    plain = Inferencer(name, **own, backend="torch", precision="full", device="cpu")
    for batch in (1, 3):
        crops = plain.estimator.sample_crops()[:batch]
        with torch.no_grad():
            exact = plain.model(crops, None, mode="tensor").vertices
        assert (run_onnx(tmp_path / "m.onnx", crops) - exact).norm(dim=-1).mean() < 1e-4
