"""Train on stacked batches, fast enough to keep a GPU busy with a small model."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.optim import AmpOptimWrapper
from mmpose.registry import LOOPS
from torch import Tensor, nn

from feater_mm.datasets.collate import as_samples
from feater_mm.engine.loops import ResumableIterLoop
from feater_mm.engine.runner_parts import estimator_of
from feater_mm.models.heads.mesh_head import targets_of
from feater_mm.targets import MeshTargets

_WARM_UP_STEPS = 3  # They compile, choose kernels and fill caches, which a graph cannot hold.


@LOOPS.register_module()
class StackedIterLoop(ResumableIterLoop):
    """For pipelines that end with ``PackMeshTargets``. With any other it is its base class.

    On one GPU, the forward and backward passes are replayed as a CUDA graph.

    Args:
        echoes: After each new batch, also train on so many earlier ones (data echoing, Choi et
            al. 2019), where the GPU is faster than the loader or the teacher. Checkpoints do not
            hold those batches, so a resumed run then differs from an unbroken one.
        echo_memory: How many batches the device keeps for that.
        compile: The submodules that ``torch.compile`` fuses on a GPU.
        cuda_graph: Turn it off for a model that branches on values, or on the epoch.
    """

    def __init__(
        self,
        *args: Any,
        echoes: int = 0,
        echo_memory: int = 100,
        compile: Sequence[str] = (),
        cuda_graph: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.echoes, self.compile, self.cuda_graph = echoes, compile, cuda_graph
        self._earlier: deque[list[Tensor]] = deque(maxlen=echo_memory if echoes else 0)
        self._update: Callable[[list[Tensor]], dict[str, Tensor]] | None = None

    def run_iter(self, data_batch: Any) -> None:
        if not isinstance(data_batch["inputs"], Tensor):
            return super().run_iter(data_batch)
        batch = estimator_of(self.runner).data_preprocessor.cast_data(data_batch)
        self.runner.call_hook("before_train_iter", batch_idx=self._iter, data_batch=batch)
        new = [batch["inputs"], *targets_of(batch["data_samples"])]
        losses = {name: loss.detach().clone() for name, loss in self._train_on(new).items()}
        self._earlier.append(new)
        draws = np.random.default_rng([self.runner.seed, self._iter]).random(self.echoes)
        for draw in draws:
            self._train_on(self._earlier[int(draw * len(self._earlier))])
        self.runner.call_hook(
            "after_train_iter", batch_idx=self._iter, data_batch=batch, outputs=losses
        )
        self._iter += 1

    def _train_on(self, batch: list[Tensor]) -> dict[str, Tensor]:
        batch = [normalised(estimator_of(self.runner), batch[0]), *batch[1:]]
        self._update = self._update or self._prepare(batch)
        return self._update(batch)

    def _losses(self, batch: list[Tensor]) -> dict[str, Tensor]:
        model, estimator = self.runner.model, estimator_of(self.runner)
        with self.runner.optim_wrapper.optim_context(model):
            losses = model(batch[0], as_samples(MeshTargets(*batch[1:])), mode="loss")
        return estimator.parse_losses(losses)[1]

    def _eager_update(self, batch: list[Tensor]) -> dict[str, Tensor]:
        losses = self._losses(batch)
        self.runner.optim_wrapper.update_params(losses["loss"])
        return losses

    def _prepare(self, batch: list[Tensor]) -> Callable[[list[Tensor]], dict[str, Tensor]]:
        if not batch[0].is_cuda:
            return self._eager_update
        for name in self.compile:
            _compile_for_training(estimator_of(self.runner).get_submodule(name))
        wrapper = self.runner.optim_wrapper
        plain = wrapper._accumulative_counts == 1 and not isinstance(wrapper, AmpOptimWrapper)
        if self.cuda_graph and plain and not self.runner.distributed:
            return self._graphed_update(batch)
        return self._eager_update

    def _graphed_update(self, example: list[Tensor]) -> Callable[[list[Tensor]], dict[str, Tensor]]:
        wrapper, inputs = self.runner.optim_wrapper, [part.clone() for part in example]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_STEPS):
                self._losses(inputs)["loss"].backward()
                wrapper.zero_grad(set_to_none=True)
        # The loader's thread that pins memory goes on meanwhile.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            losses = self._losses(inputs)
            losses["loss"].backward()

        def update(batch: list[Tensor]) -> dict[str, Tensor]:
            for kept, part in zip(inputs, batch, strict=True):
                kept.copy_(part)
            graph.replay()  # It overwrites the gradients, so they need no clearing.
            wrapper.step()
            return losses

        return update


def _compile_for_training(module: nn.Module) -> None:
    """Validation stays eager: compiling for its batch sizes would take longer than it does."""
    eager, compiled = module.forward, torch.compile(module.forward, dynamic=False)
    module.forward = lambda *inputs: (compiled if module.training else eager)(*inputs)


def normalised(estimator: Any, crops: Tensor | list[Tensor]) -> Tensor:
    """A loader's crops as the estimator's preprocessor gives them to its backbone."""
    return estimator.data_preprocessor({"inputs": crops, "data_samples": []})["inputs"]
