"""Trace a stage of a model to an ONNX graph of standard operators, with a free batch size.

Code that is traced must not take ``len`` of a batch or call ``unflatten``, which fix its size, nor
give ``movedim`` a negative axis.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from feater_mm.errors import InputError, is_out_of_memory, require

_OPSET = 17


class ExportError(InputError):
    """A model cannot be turned into a graph here."""


class _Stage(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable) -> None:
        super().__init__()
        self.owner, self.function = owner, function  # The tracer looks for weights in ``owner``.

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _swap_last_axes(graph: Any, tensor: Any) -> Any:
    make, rank = graph.op, tensor.type().dim()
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
    stage, failures = _Stage(owner, function).eval(), []
    # The tracing exporter is deprecated, but every supported torch has it, and it is the quicker.
    for export in (_by_tracing, _by_torch_export):
        with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
            warnings.simplefilter("ignore")  # about constants in the trace, which are meant
            inputs = {name: example.clone() for name, example in examples.items()}
            try:
                return export(stage, inputs, list(outputs), free_size)
            except Exception as error:  # Each version of torch has its own kinds.
                if is_out_of_memory(error):
                    raise
                failures.append(error)
    causes = "; then ".join(str(error).partition("\n")[0][:120] for error in failures)
    raise ExportError(f"The model cannot be exported to ONNX ({causes}).") from failures[0]


def _by_tracing(
    stage: nn.Module, inputs: dict[str, Tensor], outputs: list[str], free_size: bool
) -> bytes:
    torch.onnx.register_custom_op_symbolic("aten::mT", _swap_last_axes, _OPSET)
    axes = {
        name: {0: "batch"} | ({2: f"{name}_height", 3: f"{name}_width"} if free_size else {})
        for name in (*inputs, *outputs)
    }
    options: Any = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    file: Any = io.BytesIO()
    torch.onnx.export(
        stage, tuple(inputs.values()), file, opset_version=_OPSET, dynamo=False, **options
    )
    return file.getvalue()


def _by_torch_export(
    stage: nn.Module, inputs: dict[str, Tensor], outputs: list[str], free_size: bool
) -> bytes:
    if not find_spec("onnxscript"):
        raise ModuleNotFoundError("torch's newer exporter needs: pip install onnxscript")
    free = dict.fromkeys((0, 2, 3) if free_size else (0,), torch.export.Dim.DYNAMIC)
    program = torch.onnx.export(
        stage,
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=((free,) * len(inputs),),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    return program.model_proto.SerializeToString()
