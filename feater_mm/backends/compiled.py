"""The backends of OpenVINO and ONNX Runtime, which run traced graphs on the CPU."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

from torch import Tensor

from feater_mm.backends import Runtime
from feater_mm.backends.eager import Backend, BodyFunction, Features
from feater_mm.backends.engines import Engine
from feater_mm.backends.network import Network
from feater_mm.body import Body
from feater_mm.structures.mesh_output import MeshOutput


def open_backend(network: Network, runtime: Runtime, body: Body | None = None) -> Backend:
    """A backend that is ready to run. ``body`` is a mesh model's, on the CPU."""
    if runtime.name == "torch":
        return Backend(network.built.source.model, runtime)
    return CompiledBackend(network, runtime, body)


class CompiledBackend(Backend):
    """Graphs for the first stages, and PyTorch for the rest."""

    def __init__(self, network: Network, runtime: Runtime, body: Body | None) -> None:
        self.runtime, self._device, self._body = runtime, "cpu", body
        self._network, self._last = network, network.compile_through or "head"
        self._backbone = network.first_stage(runtime)
        self._head = cache(partial(network.head, runtime))
        self._functions: dict[BodyFunction, Engine] = {}
        if network.has_compiled_head:
            self._head(1)  # If it cannot be traced, that shows now.

    @cached_property
    def model(self) -> Any:
        """Built only for the stages that are not compiled."""
        return self._network.built.source.model

    def features(self, images: Tensor) -> Features:
        return super().features(images) if self._last == "backbone" else (*self._backbone(images),)

    def solve(self, *views: Tensor) -> MeshOutput:
        if self._last != "head":
            return super().solve(*views)
        return MeshOutput(*self._head(len(views))(*views))

    def skin(self, rotations: Tensor, betas: Tensor) -> Tensor:
        assert self._body is not None
        return self.run(_skinned, self._body, rotations, betas)[0]

    def run(self, function: BodyFunction, body: Body, *batches: Tensor) -> Sequence[Tensor]:
        """As a graph: between two networks, PyTorch's small calls find nothing in the caches."""
        if function not in self._functions:
            engine = self._network.of_body(self.runtime.name, function, body, batches)
            self._functions[function] = engine
        return self._functions[function](*batches)


def _skinned(body: Body, rotations: Tensor, betas: Tensor) -> tuple[Tensor]:
    return (body(rotations, betas).vertices,)
