"""What ``backend="auto"`` and ``precision="auto"`` mean on this machine, for these weights."""

import warnings
from importlib.util import find_spec
from typing import Any

import torch

from feater_mm.backends import ENGINES, PRECISIONS, Runtime
from feater_mm.backends.cache import cached
from feater_mm.backends.compiled import Network
from feater_mm.backends.eager import Backend
from feater_mm.backends.engines import openvino_reduced
from feater_mm.backends.graph import ExportError
from feater_mm.engine.precision import fast_bfloat16
from feater_mm.errors import InputError
from feater_mm.models.heads.mesh_head import is_mesh_model

MAX_SHIFT = 0.005
"""Metres by which a checked reduced precision may move the vertices, on average."""


def check_options(backend: str, precision: str) -> None:
    """Refuse a name that does not exist."""
    for name, choices in ((backend, ENGINES), (precision, PRECISIONS)):
        if name not in ("auto", *choices):
            raise InputError(f"Expected auto, {' or '.join(choices)}, but got {name!r}.")


def installed(name: str) -> bool:
    """Whether an engine can be used."""
    return name == "torch" or bool(find_spec(name) and find_spec("onnx"))


def reduced_runtime(name: str, device: torch.device, config: Any) -> Runtime | None:
    """The engine in its fastest reduced type here, if there is one that suits the model."""
    if name == "onnxruntime":
        dtype = "int8"
    elif name == "openvino":
        dtype = {"bf16": "bfloat16", "f16": "float16"}.get(openvino_reduced() or "", "")
    elif fast_bfloat16(device.type)._enabled:
        dtype = "bfloat16"
    else:
        dtype = "float16" if device.type == "cuda" else ""
    # Nothing in such a training kept the activations within float16's range.
    trained_in_bfloat16 = "bfloat16" in str(config.get("optim_wrapper")).lower()
    if not dtype or (dtype == "float16" and trained_in_bfloat16):
        return None
    return Runtime(name, dtype)


def choose_backend(network: Network, backend: str, precision: str) -> Backend:
    """A pose estimator's backend. ``network.example`` must be crops of a person."""
    try:
        chosen = _choose(network, _fastest_first(network, backend), precision)
        if is_mesh_model(network.model):  # A head is traced when it first runs.
            chosen(network.example[:1], vertices=False)
    except ExportError as error:
        if backend != "auto":
            raise
        warnings.warn(f"{error} Running in PyTorch instead.", stacklevel=2)
        chosen = _choose(network, ["torch"], precision)
    if precision == "reduced" and not chosen.runtime.reduced:
        warnings.warn(
            "Running in float32: this machine has no 16-bit type for this model and backend, and "
            f"int8 is used only where it moves the vertices by under {1000 * MAX_SHIFT:g} mm.",
            stacklevel=2,
        )
    return chosen


def _fastest_first(network: Network, backend: str) -> list[str]:
    device = network.example.device
    if backend not in ("auto", "torch") and device.type != "cpu":
        raise InputError(f"The backend {backend} runs on the CPU, not on {device}.")
    if backend != "auto":
        return [backend]
    if device.type != "cpu" or network.compile_through is None:
        return ["torch"]
    return list(filter(installed, network.config.backend_cfg.get("engines", ENGINES[::-1])))


def _choose(network: Network, names: list[str], precision: str) -> Backend:
    offers = (reduced_runtime(name, network.example.device, network.config) for name in names)
    reduced = next(filter(None, offers), None) if precision != "full" else None
    if reduced is not None:
        trusted = precision == "reduced" and reduced.dtype != "int8"
        if trusted or (is_mesh_model(network.model) and _shift(network, reduced) < MAX_SHIFT):
            return network.backend(reduced)
    return network.backend(Runtime(names[0]))


def _shift(network: Network, runtime: Runtime) -> float:
    """The mean distance in metres from float32's vertices, measured once and then kept."""

    def measure() -> bytes:
        exact, rough = (network.backend(r)(network.example) for r in (Runtime("torch"), runtime))
        return str(float((rough.vertices - exact.vertices).norm(dim=-1).mean())).encode()

    name = f"shift-{network.example.device.type}-{'-'.join(runtime)}.txt"
    return float(cached(network.folder / name, measure))
