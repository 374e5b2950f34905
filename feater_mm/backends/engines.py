"""ONNX Runtime and OpenVINO on the CPU, as functions from tensors to tensors."""

import ctypes
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from feater_mm.backends.cache import cached
from feater_mm.errors import require

Engine = Callable[..., tuple[Tensor, ...]]


def _rest_torch_threads() -> None:
    """After their last job they would spin for milliseconds, on the cores that an engine needs."""
    if pause := getattr(ctypes.pythonapi, "omp_pause_resource_all", None):  # from OpenMP 5 on
        pause(1)


@cache
def _openvino() -> Any:
    # Importing its converter, which we never use, reports to Google Analytics.
    converter = "openvino.tools.ovc"
    hidden = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        return require("openvino", "runtimes").Core()
    finally:
        if hidden:
            del sys.modules[converter]


def openvino_reduced() -> str | None:
    """The 16-bit type that this processor computes in, if any."""
    kind = _openvino().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return None if kind == "f32" else kind


def openvino(graph: Path, reduced: bool) -> Engine:
    """``reduced`` is ``openvino_reduced()``."""
    options = {
        "INFERENCE_PRECISION_HINT": (reduced and openvino_reduced()) or "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,
        "CACHE_DIR": str(graph.parent),
    }
    core, busy = _openvino(), threading.Lock()
    source = core.read_model(graph)  # now, since the cache may drop the file later

    @cache
    def request(single: bool) -> Any:
        model = source.clone()
        if single:  # With known shapes, the many small operators of the kinematics cost far less.
            model.reshape({port: [1, *list(port.partial_shape)[1:]] for port in model.inputs})
        return core.compile_model(model, "CPU", options).create_infer_request()

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        arrays = [tensor.contiguous().numpy() for tensor in inputs]
        _rest_torch_threads()
        with busy:
            outputs = request(len(arrays[0]) == 1).infer(arrays, share_inputs=True)
        return tuple(map(torch.from_numpy, outputs.to_tuple()))

    return run


def _int8(graph: Path) -> bytes:
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # It advises, on the root logger, a step that gains nothing.
    try:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "int8.onnx")
            quantize_dynamic(
                graph, out, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
            )
            return out.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def onnxruntime(graph: Path, reduced: bool) -> Engine:
    """``reduced`` is int8, in the linear layers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    library = require("onnxruntime", "runtimes")
    library.disable_telemetry_events()
    if reduced:
        graph = cached(graph.with_suffix(".int8.onnx"), lambda: _int8(graph))
    options = library.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    # Each stage has threads of its own, which must not spin while the next one works.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = library.InferenceSession(str(graph), options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        arrays = dict(zip(names, (tensor.contiguous().numpy() for tensor in inputs), strict=True))
        _rest_torch_threads()
        return tuple(map(torch.from_numpy, session.run(None, arrays)))

    return run


ENGINES = {"openvino": openvino, "onnxruntime": onnxruntime}
