"""ONNX Runtime and OpenVINO on the CPU, as functions from tensors to tensors."""

import ctypes
import io
import os
import sys
import threading
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from feater_mm import kernels
from feater_mm.backends.cache import cached
from feater_mm.errors import require

Engine = Callable[..., tuple[Tensor, ...]]
_OPENVINO_TYPES = {"bfloat16": "bf16", "float16": "f16"}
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


def openvino_half() -> str | None:
    """The 16-bit type that this processor computes in, if any."""
    if kernels.onednn_limit():  # OpenVINO would still name one, and then fail to compile.
        return None
    kind = _openvino().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return next((dtype for dtype, name in _OPENVINO_TYPES.items() if name == kind), None)


def openvino(graph: Graph, dtype: str) -> Engine:
    """Between the layers of an int8 graph it computes in float32.

    It takes a batch one sample at a time. On a CPU that is as fast for large layers, and with known
    shapes the many small operators of the kinematics cost a third.
    """
    options = {
        "INFERENCE_PRECISION_HINT": _OPENVINO_TYPES.get(dtype, "f32"),
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,
    }
    core, busy = _openvino(), threading.Lock()
    processor = [core.get_property("CPU", key) for key in _PROCESSOR_PROPERTIES]
    variant = f"{zlib.crc32(repr((options, processor, kernels.onednn_limit())).encode()):08x}"

    def compile_graph() -> bytes:
        model, blob = core.read_model(graph.read()), io.BytesIO()
        model.reshape({port: [1, *list(port.partial_shape)[1:]] for port in model.inputs})
        core.compile_model(model, "CPU", options).export_model(blob)
        return blob.getvalue()

    # OpenVINO's own cache would load damaged weights without a word.
    blob = cached(graph.path.with_suffix(f".{variant}.blob"), compile_graph)
    request = core.import_model(io.BytesIO(blob), "CPU", options).create_infer_request()
    shared = partial(sys.modules["openvino"].Tensor, shared_memory=True)

    def infer(sample: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        # Given arrays, ``infer`` takes as long to sort them out as a small graph takes to run.
        request.set_input_tensors(dict(enumerate(map(shared, sample))))
        return request.infer().to_tuple()

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        samples = zip(*(np.ascontiguousarray(x.numpy())[:, None] for x in inputs), strict=True)
        _rest_torch_threads()
        with busy:
            rows = list(map(infer, samples))
        parts = rows[0] if len(rows) == 1 else map(np.concatenate, zip(*rows, strict=True))
        return tuple(map(torch.from_numpy, parts))

    return run


def onnxruntime_session(graph: bytes) -> Any:
    """A session on PyTorch's number of threads."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    library = require("onnxruntime", "runtimes")
    library.disable_telemetry_events()
    options = library.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    # Each stage has threads of its own, which must not spin while the next one works.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return library.InferenceSession(graph, options, ["CPUExecutionProvider"])


def onnxruntime(graph: Graph, _: str) -> Engine:
    """It computes in the graph's own types."""
    session = onnxruntime_session(graph.read())
    names = [entry.name for entry in session.get_inputs()]

    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        arrays = dict(zip(names, (tensor.contiguous().numpy() for tensor in inputs), strict=True))
        _rest_torch_threads()
        return tuple(map(torch.from_numpy, session.run(None, arrays)))

    return run


OPENERS = {"openvino": openvino, "onnxruntime": onnxruntime}
