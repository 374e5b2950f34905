"""Replace an OpenMMLab model's ``extract_feat``, and a mesh head's ``solve``, by faster equals.

Only the features run in reduced precision on the runtimes, which cannot spare the kinematics.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from feater_mm.engine.precision import fast_bfloat16
from feater_mm.models.records import MeshOutput
from feater_mm.runtime.cache import cached
from feater_mm.runtime.engines import ENGINES, openvino_reduced
from feater_mm.runtime.graph import to_onnx


class Backend(NamedTuple):
    """An engine, and the type that it computes in."""

    name: str
    dtype: str = "float32"

    @property
    def reduced(self) -> bool:
        """Whether that is anything but float32."""
        return self.dtype != "float32"


def installed(name: str) -> bool:
    """Whether a backend can be used."""
    return name == "torch" or bool(find_spec(name) and find_spec("onnx"))


def reduced_backend(name: str, device: torch.device) -> Backend | None:
    """The backend in the reduced type that it is fastest in here, if the hardware has one."""
    if name == "onnxruntime":
        return Backend(name, "int8")
    if name == "openvino":
        kind = openvino_reduced()
        return Backend(name, {"bf16": "bfloat16", "f16": "float16"}[kind]) if kind else None
    if device.type == "cuda":
        return Backend(name, "float16")
    return Backend(name, "bfloat16") if fast_bfloat16(device.type)._enabled else None


def restore(model: Any) -> None:
    """Undo ``accelerate``."""
    vars(model).pop("extract_feat", None)
    vars(getattr(model, "head", model)).pop("solve", None)


def accelerate(
    model: Any,
    backend: Backend,
    example: Tensor,
    folder: Callable[[], Path],
    free_size: bool = False,
) -> None:
    """Make ``model`` run on ``backend``. Its weights stay as they are.

    Args:
        example: A batch of two inputs.
        folder: Gives the folder where graphs are kept.
        free_size: Inputs vary in height and width, as a detector's do.
    """
    restore(model)
    head = getattr(model, "head", None)
    mesh_head: Any = head if hasattr(head, "solve") else None
    if backend.name == "torch":
        if backend.reduced:
            _autocast(model, mesh_head, getattr(torch, backend.dtype), example.device.type)
        return

    def feature_graph() -> bytes:
        names = [f"level{index}" for index in range(len(model.extract_feat(example)))]
        return to_onnx(model, model.extract_feat, {"image": example}, names, free_size)

    open_engine = ENGINES[backend.name]
    if mesh_head:
        solve, extract = mesh_head.solve, model.extract_feat

        @cache
        def head_engine(views: int) -> Callable:
            def graph() -> bytes:
                examples = {f"view{index}": extract(example)[-1].clone() for index in range(views)}
                return to_onnx(mesh_head, solve, examples, MeshOutput._fields)

            return open_engine(cached(folder() / f"head{views}.onnx", graph), False)

    model.extract_feat = open_engine(
        cached(folder() / "features.onnx", feature_graph), backend.reduced
    )
    if mesh_head:
        mesh_head.solve = lambda *views: MeshOutput(*head_engine(len(views))(*views))


def _autocast(model: Any, mesh_head: Any, dtype: torch.dtype, device: str) -> None:
    def mixed(function: Callable) -> Callable:
        return lambda *inputs: torch.autocast(device, dtype)(function)(*inputs)

    # Autocast would convert the weights at every call.
    backbone = deepcopy(model.backbone)
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.to(dtype)
    neck = getattr(model, "neck", None) or nn.Identity()
    model.extract_feat = mixed(lambda image: tuple(maps.float() for maps in neck(backbone(image))))
    if mesh_head:
        mesh_head.solve = mixed(mesh_head.solve)
