"""ONNX Runtime and OpenVINO on the CPU, as functions from tensors to tensors."""

import ctypes
import io
import logging
import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from feater_mm.backends.cache import cached
from feater_mm.errors import require

Engine = Callable[..., tuple[Tensor, ...]]
_PROCESSOR_PROPERTIES = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")


class Graph(NamedTuple):
    """An ONNX graph: its place in the cache, and how to make it."""

    path: Path
    trace: Callable[[], bytes]

    def read(self) -> bytes:
        """From the cache, or else traced anew."""
        return cached(self.path, self.trace)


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


def openvino(graph: Graph, reduced: bool) -> Engine:
    """``reduced`` is ``openvino_reduced()``."""
    options = {
        "INFERENCE_PRECISION_HINT": (reduced and openvino_reduced()) or "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,
    }
    core, busy = _openvino(), threading.Lock()
    processor = [core.get_property("CPU", key) for key in _PROCESSOR_PROPERTIES]
    variant = f"{zlib.crc32(repr((options, processor)).encode()):08x}"

    def compile_graph(single: bool) -> bytes:
        model = core.read_model(graph.read())
        if single:  # With known shapes, the many small operators of the kinematics cost far less.
            model.reshape({port: [1, *list(port.partial_shape)[1:]] for port in model.inputs})
        blob = io.BytesIO()
        core.compile_model(model, "CPU", options).export_model(blob)
        return blob.getvalue()

    @cache
    def request(single: bool) -> Any:
        # OpenVINO's own cache would load damaged weights without a word.
        path = graph.path.with_suffix(f".{variant}.{'one' if single else 'any'}.blob")
        blob = cached(path, lambda: compile_graph(single))
        return core.import_model(io.BytesIO(blob), "CPU", options).create_infer_request()

    request(True)

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        arrays = [tensor.contiguous().numpy() for tensor in inputs]
        _rest_torch_threads()
        with busy:
            outputs = request(len(arrays[0]) == 1).infer(arrays, share_inputs=True)
        return tuple(map(torch.from_numpy, outputs.to_tuple()))

    return run


def _int8(graph: bytes) -> bytes:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # It advises, on the root logger, a step that gains nothing.
    try:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "int8.onnx")
            model = onnx.load_from_string(graph)
            quantize_dynamic(
                model, out, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
            )
            return out.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def onnxruntime(graph: Graph, reduced: bool) -> Engine:
    """``reduced`` is int8, in the linear layers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    library = require("onnxruntime", "runtimes")
    library.disable_telemetry_events()
    if reduced:
        graph = Graph(graph.path.with_suffix(".int8.onnx"), lambda exact=graph: _int8(exact.read()))  # type: ignore[misc]
    options = library.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    # Each stage has threads of its own, which must not spin while the next one works.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = library.InferenceSession(graph.read(), options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        arrays = dict(zip(names, (tensor.contiguous().numpy() for tensor in inputs), strict=True))
        _rest_torch_threads()
        return tuple(map(torch.from_numpy, session.run(None, arrays)))

    return run


OPENERS = {"openvino": openvino, "onnxruntime": onnxruntime}
