"""Trace a stage of a model to an ONNX graph of standard operators, with a free batch size.

Code that is traced must not take ``len`` of a batch or call ``unflatten``, which fix its size, nor
give ``movedim`` a negative axis.
"""

import inspect
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from feater_mm.errors import InputError, require

_OPSET = 17


class ExportError(InputError):
    """A model cannot be turned into a graph here."""


class _Stage(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable) -> None:
        super().__init__()
        self.owner, self.function = owner, function  # The tracer looks for weights in ``owner``.

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _swap_last_axes(graph: object, tensor: Any) -> Any:  # torch 2.1 wants a class for the first.
    make = graph.op  # type: ignore[attr-defined]
    rank = tensor.type().dim()
    if rank is None:
        return make("Einsum", tensor, equation_s="...ij->...ji")
    return make("Transpose", tensor, perm_i=[*range(rank - 2), rank - 1, rank - 2])


def to_onnx(
    owner: nn.Module,
    function: Callable,
    examples: dict[str, Tensor],
    outputs: Sequence[str],
    free_size: bool = False,
) -> bytes:
    """The graph of ``function``, which uses the weights of ``owner``.

    Args:
        examples: Its inputs by name, with a batch of two or more.
        free_size: Leave the height and width of inputs and outputs open too.
    """
    require("onnx", "runtimes")
    torch.onnx.register_custom_op_symbolic("aten::mT", _swap_last_axes, _OPSET)
    # The tracing exporter is the one that every supported torch has, and ten times as quick.
    tracing = (
        {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    )
    axes = {
        name: {0: "batch"} | ({2: f"{name}_height", 3: f"{name}_width"} if free_size else {})
        for name in (*examples, *outputs)
    }
    file: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
        warnings.simplefilter("ignore")  # about constants in the trace, which are meant
        torch.onnx.export(
            _Stage(owner, function).eval(),
            tuple(example.clone() for example in examples.values()),
            file,
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            **tracing,  # type: ignore[arg-type]
        )
    return file.getvalue()
