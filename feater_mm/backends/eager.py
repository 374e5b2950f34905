"""The PyTorch backend, which the others extend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from feater_mm.backends import Runtime
from feater_mm.body import Body
from feater_mm.structures.mesh_output import MeshOutput

Features = tuple[Tensor, ...]
BodyFunction = Callable[..., Sequence[Tensor]]


class Backend:
    """Turns normalised crops into a ``MeshOutput``. It leaves ``model`` as it is.

    Args:
        model: An OpenMMLab model in evaluation mode. One without a mesh head has only ``features``.
    """

    def __init__(self, model: Any, runtime: Runtime) -> None:
        self.model = model
        self.runtime = runtime
        self._device = next(model.parameters()).device.type
        self._backbone: Callable[[Tensor], Sequence[Tensor]] = self.model.backbone
        if runtime.name == "torch" and runtime.reduced:
            self._backbone = _converted(self.model.backbone, getattr(torch, runtime.dtype))

    def __call__(self, crops: Tensor, flip_test: bool = False, vertices: bool = True) -> MeshOutput:
        """The mesh in each crop (B, 3, H, W); with ``flip_test``, its mean with the mirror's.

        Without ``vertices``, they are left empty if the rotations and the shape determine them.
        """
        views = (crops, crops.flip(-1)) if flip_test else (crops,)
        output = self.solve(*(self.features(view)[-1] for view in views))
        if output.vertices.numel() or not vertices:
            return output
        return output._replace(vertices=self.skin(output.rotations, output.betas))

    def features(self, images: Tensor) -> Features:
        """The output of the backbone and the neck."""
        neck = getattr(self.model, "neck", None) or nn.Identity()
        with self.precision():
            return tuple(maps.float() for maps in neck(self._backbone(images)))

    def solve(self, *views: Tensor) -> MeshOutput:
        """The mesh head's unskinned output, for the last features of one view or of two."""
        with self.precision():
            return self.model.head.solve_unskinned(*views)

    def skin(self, rotations: Tensor, betas: Tensor) -> Tensor:
        """The vertices of the model's body."""
        with ieee_float32():
            return self.model.head.mesh.body(rotations, betas).vertices

    def run(self, function: BodyFunction, body: Body, *batches: Tensor) -> Sequence[Tensor]:
        """``function(body, *batches)``, for a named function that can be traced."""
        return function(body, *batches)

    @contextmanager
    def precision(self) -> Iterator[None]:
        """Make PyTorch compute in the runtime's type."""
        if self.runtime.dtype in ("bfloat16", "float16"):
            with torch.autocast(self._device, getattr(torch, self.runtime.dtype)):
                yield
        else:
            with ieee_float32():
                yield

    def as_model(self) -> Any:
        """A shallow copy of the model with ``features`` as its backbone, for its own decoding."""
        model = copy(self.model)
        model._modules = {**self.model._modules, "backbone": _Function(self.features), "neck": None}
        return model


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Features]) -> None:
        super().__init__()
        self.function = function

    def forward(self, images: Tensor) -> Features:
        return self.function(images)


@contextmanager
def ieee_float32() -> Iterator[None]:
    """Keep a GPU from rounding float32 to TF32's ten bits, as its convolutions do by default."""
    backends: Any = torch.backends
    owners = backends.cudnn.conv, backends.cuda.matmul
    before = [owner.fp32_precision for owner in owners]
    for owner in owners:
        owner.fp32_precision = "ieee"
    try:
        yield
    finally:
        for owner, precision in zip(owners, before, strict=True):
            owner.fp32_precision = precision


def _converted(backbone: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy with its weights in ``dtype``. Autocast would convert them at every call."""
    backbone = deepcopy(backbone)
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.to(dtype)
    return backbone
