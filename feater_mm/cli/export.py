"""``feater export``: a model as one ONNX graph, from the crop to the vertices."""

import json
import sys
from pathlib import Path

import torch

from feater_mm.backends.graph import to_onnx
from feater_mm.body import BodyKind
from feater_mm.crops import CropSettings
from feater_mm.errors import InputError, require
from feater_mm.inference.estimator import Estimator
from feater_mm.structures.mesh_output import MeshOutput
from feater_mm.utils.atomic import atomic_write


def export(out: Path, model: str, weights: str | None, body: str | None) -> None:
    """The graph computes ``model(crops, None, mode="tensor")``."""
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: expected a name that ends in .onnx.")
    estimator = Estimator(model, weights, body, torch.device("cpu"))
    crops, network = estimator.sample_crops()[:2], estimator.built.model
    outputs = MeshOutput._fields if estimator.info.body else ["heatmaps"]
    graph = to_onnx(network, lambda x: network(x, None, mode="tensor"), {"crops": crops}, outputs)
    with atomic_write(out) as file:
        file.write(_described(graph, estimator))
    shape = ", ".join(map(str, crops.shape[1:]))
    print(f"Wrote {out}: crops (batch, {shape}) -> {', '.join(outputs)}")
    if estimator.info.body and estimator.info.body.kind == BodyKind.SMPL:
        print(
            f"warning: {out} contains the SMPL model. It is licensed material, which SMPL's "
            "licence does not let you pass on.",
            file=sys.stderr,
        )


def _described(graph: bytes, estimator: Estimator) -> bytes:
    """The graph with what its users need besides: how to cut a crop, and the mesh's faces."""
    onnx = require("onnx", "runtimes")
    metadata = {"crop": json.dumps(CropSettings.of(estimator.built.model.cfg)._asdict())}
    if body := estimator.info.body:
        metadata["faces"] = json.dumps(body.faces.tolist())
    model = onnx.load_from_string(graph)
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()
