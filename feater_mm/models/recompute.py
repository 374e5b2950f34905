"""Activation checkpointing: keep a function's inputs, and run it again in the backward pass."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from feater_mm import kernels


def recomputed(function: Callable, *inputs: Tensor, parameters: Iterable[Tensor]) -> Tensor:
    """``function(*inputs)``, which may use ``parameters``, but not randomness or other samples.

    Unlike ``torch.utils.checkpoint``, the first pass runs without gradients, and so may use a
    fused kernel, while distributed training still sees the parameters in the graph.
    """
    if kernels.exporting():  # A compiler chooses for itself what to keep.
        return function(*inputs)
    if torch.is_grad_enabled():
        used = tuple(parameters)

        def run(*parts: Tensor) -> Tensor:
            return _Recomputed.apply(function, len(parts), *parts, *used)
    else:
        run = function
    if inputs[0].device.type != "cpu" or len(inputs[0]) == 1:
        return run(*inputs)
    # One sample's temporaries stay in the cache, and need no fresh pages from the system.
    return torch.cat(list(map(run, *(tensor.split(1) for tensor in inputs), strict=True)))


def _autocast_dtype(like: Tensor) -> torch.dtype:
    probe = like.new_empty(0, 0, dtype=torch.float32)
    return (probe @ probe).dtype  # torch's own query fails on a device without autocast.


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable, count: int, *tensors: Tensor) -> Any:
        ctx.function, ctx.parameters = function, tensors[count:]
        ctx.dtype = _autocast_dtype(tensors[0])
        ctx.save_for_backward(*tensors[:count])
        return function(*tensors[:count])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [saved.detach().requires_grad_(saved.requires_grad) for saved in ctx.saved_tensors]
        device, mixed = inputs[0].device.type, ctx.dtype != torch.float32
        precision = torch.autocast(device, ctx.dtype if mixed else None, mixed, cache_enabled=False)
        with torch.enable_grad(), precision:
            outputs = ctx.function(*inputs)
        sources = [*inputs, *ctx.parameters]
        found = iter(
            torch.autograd.grad(outputs, [s for s in sources if s.requires_grad], gradients)
        )
        return None, None, *(next(found) if s.requires_grad else None for s in sources)
