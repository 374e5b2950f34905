"""The backends of OpenVINO and ONNX Runtime, which run traced graphs on the CPU."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from torch import Tensor, nn

from feater_mm.backends import Runtime, engines
from feater_mm.backends.cache import folder_for
from feater_mm.backends.eager import Backend, Features
from feater_mm.backends.graph import to_onnx
from feater_mm.errors import InputError
from feater_mm.models.records import MeshOutput

Stage = Literal["backbone", "neck", "head"]


class Network:
    """A model, and what compiling it takes.

    Args:
        config: The model's. Its ``backend_cfg.compile_through`` names the last stage that traces
            to a graph and is faster as one. Without that key, ``auto`` stays in PyTorch.
        example: A batch of two or more inputs.
        free_size: Inputs vary in height and width, as a detector's do.
    """

    def __init__(
        self, model: nn.Module, config: Any, example: Tensor, free_size: bool = False
    ) -> None:
        self.model: Any = model
        self.config, self.example, self.free_size = config, example, free_size
        self.compile_through: Stage | None = config.get("backend_cfg", {}).get("compile_through")
        if self.compile_through not in (None, *get_args(Stage)):
            raise InputError(
                f"Expected backend_cfg.compile_through among {get_args(Stage)} or None, but got "
                f"{self.compile_through!r}."
            )

    @cached_property
    def folder(self) -> Path:
        """Where its graphs are kept."""
        return folder_for(self.model, {**self.config.model, "test_cfg": None})

    def backend(self, runtime: Runtime) -> Backend:
        """A backend that is ready to run."""
        if runtime.name == "torch":
            return Backend(self.model, runtime)
        return CompiledBackend(self, runtime)


class CompiledBackend(Backend):
    """Graphs for the first stages, and PyTorch for the rest.

    A compiled head stays in float32, since the engines cannot spare just its kinematics.
    """

    def __init__(self, network: Network, runtime: Runtime) -> None:
        super().__init__(network.model, runtime)
        self._network, self._last = network, network.compile_through or "head"
        self._heads: dict[int, engines.Engine] = {}
        if self._last == "backbone":
            self._backbone = self._first_stage("backbone", self.model.backbone)
        else:
            self._features = self._first_stage("features", self.model.extract_feat)

    def features(self, images: Tensor) -> Features:
        return super().features(images) if self._last == "backbone" else self._features(images)

    def solve(self, *views: Tensor) -> MeshOutput:
        if self._last != "head":
            return super().solve(*views)

        def trace() -> bytes:
            maps = self.model.extract_feat(self._network.example[:2])[-1]
            examples = {f"view{index}": maps for index in range(len(views))}
            head = self.model.head
            return to_onnx(head, head.solve_unskinned, examples, MeshOutput._fields)

        if len(views) not in self._heads:
            self._heads[len(views)] = self._open(f"head{len(views)}", trace, reduced=False)
        return MeshOutput(*self._heads[len(views)](*views))

    def _first_stage(self, name: str, stage: Callable[[Tensor], Sequence]) -> engines.Engine:
        def trace() -> bytes:
            example, free_size = self._network.example[:2], self._network.free_size
            levels = [f"level{index}" for index in range(len(stage(example)))]
            return to_onnx(self.model, lambda x: stage(x), {"image": example}, levels, free_size)

        return self._open(name, trace, self.runtime.reduced)

    def _open(self, name: str, trace: Callable[[], bytes], reduced: bool) -> engines.Engine:
        graph = engines.Graph(self._network.folder / f"{name}.onnx", trace)
        return engines.OPENERS[self.runtime.name](graph, reduced)
