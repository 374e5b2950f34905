"""``feater export``: a model as one ONNX graph, from the crop to the vertices."""

import json
import sys
from pathlib import Path

import torch

from feater_mm.backends.graph import to_onnx
from feater_mm.benchmark.complexity import crop_size
from feater_mm.body import BodyKind
from feater_mm.datasets.table import CROP_PADDING
from feater_mm.errors import InputError, require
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
    onnx, config = require("onnx", "runtimes"), estimator.model.cfg
    steps = {step["type"]: step for step in config.test_dataloader.dataset.pipeline}
    crop = {
        "input_size": crop_size(config),
        "padding": steps.get("GetBBoxCenterScale", {}).get("padding", CROP_PADDING),
        "antialias": "SmoothAffine" in steps,
        "shade": "ShadeOutsideBox" in steps,
        "blank_patches": steps.get("ShadeOutsideBox", {}).get("blank_patches", 0),
        **{key: config.model.get("data_preprocessor", {}).get(key) for key in ("mean", "std")},
    }
    metadata = {"crop": json.dumps(crop)}
    if body := estimator.info.body:
        metadata["faces"] = json.dumps(body.faces.tolist())
    model = onnx.load_from_string(graph)
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()
