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

from feater_mm.backends.cache import cached
from feater_mm.backends.engines import ENGINES, openvino_reduced
from feater_mm.backends.graph import to_onnx
from feater_mm.engine.precision import fast_bfloat16
from feater_mm.models.necks.feater import FeatERBlock
from feater_mm.models.records import MeshOutput

MANY_BLOCKS = 8  # From here on, the fused kernels beat OpenVINO, which keeps only the backbone.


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


def count_blocks(model: nn.Module) -> int:
    """How many FeatER blocks it has."""
    return sum(isinstance(module, FeatERBlock) for module in model.modules())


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
    dtype, device = getattr(torch, backend.dtype), example.device.type

    def engine(name: str, owner: nn.Module, function: Callable) -> Callable:
        def graph() -> bytes:
            names = [f"level{index}" for index in range(len(function(example)))]
            return to_onnx(owner, function, {"image": example}, names, free_size)

        return ENGINES[backend.name](cached(folder() / f"{name}.onnx", graph), backend.reduced)

    if backend.name == "torch":
        if backend.reduced:
            _in_torch(model, _converted(model.backbone, dtype), mesh_head, dtype, device)
    elif backend.name == "openvino" and count_blocks(model) >= MANY_BLOCKS:
        backbone = engine("backbone", model.backbone, model.backbone.forward)
        _in_torch(model, backbone, mesh_head, dtype, device)
    else:
        if mesh_head:
            mesh_head.solve = _head_engine(model, ENGINES[backend.name], example, folder)
        model.extract_feat = engine("features", model, model.extract_feat)


def _head_engine(
    model: Any, open_engine: Callable, example: Tensor, folder: Callable[[], Path]
) -> Callable:
    solve, extract = model.head.solve, model.extract_feat

    @cache
    def engine(views: int) -> Callable:
        def graph() -> bytes:
            examples = {f"view{index}": extract(example)[-1].clone() for index in range(views)}
            return to_onnx(model.head, solve, examples, MeshOutput._fields)

        return open_engine(cached(folder() / f"head{views}.onnx", graph), False)

    return lambda *views: MeshOutput(*engine(len(views))(*views))


def _converted(backbone: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy with its weights in ``dtype``. Autocast would convert them at every call."""
    backbone = deepcopy(backbone)
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.to(dtype)
    return backbone


def _in_torch(
    model: Any, backbone: Callable, mesh_head: Any, dtype: torch.dtype, device: str
) -> None:
    """Run all that follows ``backbone`` in PyTorch, in mixed precision unless it is float32."""

    def mixed(function: Callable) -> Callable:
        if dtype == torch.float32:
            return function
        return lambda *inputs: torch.autocast(device, dtype)(function)(*inputs)

    neck = getattr(model, "neck", None) or nn.Identity()
    model.extract_feat = mixed(lambda image: tuple(maps.float() for maps in neck(backbone(image))))
    if mesh_head:
        mesh_head.solve = mixed(mesh_head.solve)
