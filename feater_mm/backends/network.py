"""A model and its compiled graphs. While those are in the cache, the model is never built."""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, get_args

import torch
from torch import Tensor

from feater_mm import zoo
from feater_mm.backends import ENGINES, Runtime, engines, int8
from feater_mm.backends.cache import cached, digest_of, folder_named, remembered
from feater_mm.backends.eager import BodyFunction
from feater_mm.backends.graph import to_onnx
from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.structures.mesh_output import MeshOutput

if TYPE_CHECKING:
    from mmengine import Config
    from mmengine.model import BaseModel

Stage = Literal["backbone", "neck", "head"]


class Source(NamedTuple):
    """A model that has been built."""

    model: BaseModel
    config: Config
    example: Tensor  # a batch of two or more inputs
    first_stage: Callable[[Tensor], Sequence[Tensor]] | None = None  # in place of its features


class Built(Protocol):
    """A model with whatever else its user needs of OpenMMLab."""

    source: Source

    def describe(self) -> dict[str, Any]:
        """What its user must know without building it, as plain data."""


class Network[Own: Built]:
    """A model, and what compiling it takes.

    The config's ``backend_cfg.compile_through`` names the last stage that traces to a graph and is
    faster as one. Without that key, ``auto`` stays in PyTorch. ``backend_cfg.dtypes`` lists the
    reduced types that were measured to suit the model, fastest first, and rules out the others.

    Args:
        build: Called at most once.
        packaged: The model's name, if its config and weights are the package's own. What follows
            from them is then remembered between runs.
        weights: A file of the user's, beside which its int8 calibration may lie.
        free_size: Inputs vary in height and width, as a detector's do.
    """

    def __init__(
        self,
        build: Callable[[], Own],
        device: torch.device,
        packaged: str | None = None,
        weights: str | Path | None = None,
        free_size: bool = False,
    ) -> None:
        self._build, self.device = build, device
        self._packaged, self._free_size = packaged, free_size
        own = [int8.beside(weights)] if weights else []
        shipped = sorted((zoo.PACKAGE / "weights" / "data").glob(f"*{int8.SUFFIX}"))
        self._calibrations = [path for path in (*own, *shipped) if path.is_file()]
        settings = self._remembered("settings", self._settings)
        self.compile_through: Stage | None = settings.get("compile_through")
        self.engines: Sequence[str] = settings.get("engines", ENGINES[::-1])
        self.dtypes: Sequence[str] | None = settings.get("dtypes")
        self.facts: dict[str, Any] = self._remembered("facts", lambda: self.built.describe())
        self.trained_in_bfloat16: bool = settings["trained_in_bfloat16"]
        if self.compile_through not in (None, *get_args(Stage)):
            raise InputError(
                f"Expected backend_cfg.compile_through among {get_args(Stage)} or None, but got "
                f"{self.compile_through!r}."
            )

    @cached_property
    def built(self) -> Own:
        """OpenMMLab's model, which a packaged one that is wholly compiled can do without."""
        return self._build()

    @property
    def is_built(self) -> bool:
        """Whether ``built`` has been read."""
        return "built" in vars(self)

    def _settings(self) -> dict[str, Any]:
        config = self.built.source.config
        mixed = "bfloat16" in str(config.get("optim_wrapper")).lower()
        return {**config.get("backend_cfg", {}), "trained_in_bfloat16": mixed}

    def _remembered(self, topic: str, find: Callable[[], Any]) -> Any:
        """The plain data that ``find`` returns, from the cache for a packaged model."""
        return remembered(f"{self._packaged} {topic}", find) if self._packaged else find()

    @cached_property
    def folder(self) -> Path:
        """Where its graphs are kept."""

        def digest() -> str:
            model, config, *_ = self.built.source
            ranges = [zlib.crc32(path.read_bytes()) for path in self._calibrations]
            return digest_of(
                model, ({**config.model, "test_cfg": None}, self.compile_through, ranges)
            )

        return folder_named(self._remembered("folder", digest))

    @cached_property
    def is_calibrated(self) -> bool:
        """Whether there are int8 ranges for these very weights."""
        return bool(cached(self.folder / "calibrated", lambda: b"yes" * bool(self._ranges)))

    @cached_property
    def first_graph(self) -> engines.Graph:
        """The backbone's, with the neck unless ``compile_through`` ends before it."""

        def trace() -> bytes:
            model, _, example, stage = self.built.source
            own = model.backbone if self.compile_through == "backbone" else model.extract_feat
            run = stage or own
            outputs = [f"output{index}" for index in range(len(run(example[:2])))]
            return to_onnx(
                model, lambda x: run(x), {"image": example[:2]}, outputs, self._free_size
            )

        return engines.Graph(self.folder / "first.onnx", trace)

    def _head_graph(self, views: int) -> engines.Graph:
        def trace() -> bytes:
            model, _, example, _ = self.built.source
            maps = model.extract_feat(example[:2])[-1]
            examples = {f"view{index}": maps for index in range(views)}
            return to_onnx(model.head, model.head.solve_unskinned, examples, MeshOutput._fields)

        return engines.Graph(self.folder / f"head{views}.onnx", trace)

    @property
    def has_compiled_head(self) -> bool:
        """Whether it is a mesh model whose head runs as a graph."""
        return "body" in self.facts and self.compile_through in ("head", None)

    def whole_graph(self) -> bytes:
        """All that is compiled, in one graph, on which int8 is calibrated."""
        if not self.has_compiled_head:
            return self.first_graph.read()
        model, _, example, _ = self.built.source

        def run(crops: Tensor) -> tuple[Tensor, ...]:
            mesh = model.head.solve_unskinned(model.extract_feat(crops)[-1])
            return mesh.points_cam, mesh.points_uv

        return to_onnx(model, run, {"image": example[:2]}, ["points_cam", "points_uv"])

    @cached_property
    def _ranges(self) -> list[int8.Range]:
        graphs = [self.first_graph, *[self._head_graph(1)] * self.has_compiled_head]
        return int8.ranges_of((graph.read() for graph in graphs), self._calibrations)

    def _for(self, runtime: Runtime, graph: engines.Graph) -> engines.Graph:
        if runtime.dtype != "int8":
            return graph
        return engines.Graph(
            graph.path.with_stem(f"{graph.path.stem}_{int8.weight_type(runtime.name)}"),
            lambda: int8.quantised(graph.read(), self._ranges, runtime.name),
        )

    def first_stage(self, runtime: Runtime) -> engines.Engine:
        """``first_graph``, ready to run."""
        return engines.OPENERS[runtime.name](self._for(runtime, self.first_graph), runtime.dtype)

    def head(self, runtime: Runtime, views: int) -> engines.Engine:
        """A mesh head. It is never in 16 bits, from which no engine spares the kinematics."""
        return engines.OPENERS[runtime.name](self._for(runtime, self._head_graph(views)), "float32")

    def of_body(
        self, engine: str, function: BodyFunction, body: Body, batches: Sequence[Tensor]
    ) -> engines.Engine:
        """``function`` with the model's body bound, in float32. ``batches`` are to trace it on."""

        def trace() -> bytes:
            inputs = {f"input{at}": torch.cat([x[:1], x[:1]]) for at, x in enumerate(batches)}
            outputs = [f"output{at}" for at in range(len(function(body, *batches)))]
            return to_onnx(body, lambda *own: tuple(function(body, *own)), inputs, outputs)

        graph = engines.Graph(self.folder / f"{function.__name__}.onnx", trace)
        return engines.OPENERS[engine](graph, "float32")
