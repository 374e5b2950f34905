"""``feater export``: a model as one ONNX graph, from the crop to the vertices."""

import sys
from pathlib import Path

import torch

from feater_mm.backends.graph import to_onnx
from feater_mm.body import BodyKind
from feater_mm.errors import InputError
from feater_mm.inference.estimator import Estimator
from feater_mm.models.records import MeshOutput
from feater_mm.utils.atomic import atomic_write


def export(out: Path, model: str, weights: str | None, body: str | None) -> None:
    """The graph computes ``model(crops, None, mode="tensor")``."""
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: expected a name that ends in .onnx.")
    estimator = Estimator(model, weights, body, torch.device("cpu"))
    crops, network = estimator.sample_crops()[:2], estimator.model
    outputs = MeshOutput._fields if estimator.info.body else ["heatmaps"]
    graph = to_onnx(network, lambda x: network(x, None, mode="tensor"), {"crops": crops}, outputs)
    with atomic_write(out) as file:
        file.write(graph)
    shape = ", ".join(map(str, crops.shape[1:]))
    print(f"Wrote {out}: crops (batch, {shape}) -> {', '.join(outputs)}")
    if estimator.info.body and estimator.info.body.kind == BodyKind.SMPL:
        print(
            f"warning: {out} contains the SMPL model. It is licensed material, which SMPL's "
            "licence does not let you pass on.",
            file=sys.stderr,
        )
