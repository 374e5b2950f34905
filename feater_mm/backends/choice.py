"""What ``backend="auto"`` and ``precision="auto"`` mean on this machine, for these weights."""

import platform
import warnings
from collections.abc import Iterator
from importlib.util import find_spec

import torch

from feater_mm.backends import ENGINES, PRECISIONS, Runtime
from feater_mm.backends.cache import cached
from feater_mm.backends.compiled import open_backend
from feater_mm.backends.eager import Backend
from feater_mm.backends.engines import openvino_half
from feater_mm.backends.graph import ExportError
from feater_mm.backends.network import Network
from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.utils.devices import fast_bfloat16

MAX_SHIFT = 0.005
"""Metres by which a checked reduced precision may move the vertices, on average."""
MAX_INT8_SHIFT = 0.012
"""The same for int8, which is judged by its accuracy when it is calibrated. This catches faults."""


def check_options(backend: str, precision: str) -> None:
    """Refuse a name that does not exist."""
    for name, choices in ((backend, ENGINES), (precision, PRECISIONS)):
        if name not in ("auto", *choices):
            raise InputError(f"Expected auto, {' or '.join(choices)}, but got {name!r}.")


def installed(name: str) -> bool:
    """Whether an engine can be used."""
    return name == "torch" or bool(find_spec(name) and find_spec("onnx"))


def reduced_runtimes(name: str, network: Network) -> Iterator[Runtime]:
    """The engine in each reduced type that it has here and that suits the model, fastest first."""
    has_int8 = name == "onnxruntime" or platform.machine().lower() in ("x86_64", "amd64")
    if name != "torch" and has_int8 and network.is_calibrated:
        yield Runtime(name, "int8")
    if name != "torch":
        dtype = openvino_half() if name == "openvino" else None
    elif fast_bfloat16(network.device.type)._enabled:
        dtype = "bfloat16"
    else:
        dtype = "float16" if network.device.type == "cuda" else None
    # Nothing in such a training kept the activations within float16's range.
    if dtype and not (dtype == "float16" and network.trained_in_bfloat16):
        yield Runtime(name, dtype)


def choose_backend(network: Network, body: Body | None, backend: str, precision: str) -> Backend:
    """A pose estimator's backend. The network's example must be crops of a person."""
    try:
        chosen = _choose(network, body, _fastest_first(network, backend), precision)
    except ExportError as error:
        if backend != "auto":
            raise
        warnings.warn(f"{error} Running in PyTorch instead.", stacklevel=2)
        chosen = _choose(network, body, ["torch"], precision)
    if precision == "reduced" and not chosen.runtime.reduced:
        warnings.warn(
            "Running in float32: this machine has no 16-bit type for this model and backend, and "
            "int8 needs a calibration that keeps the mesh (tools/calibrate_int8.py).",
            stacklevel=2,
        )
    return chosen


def refused_int8(network: Network, runtime: Runtime) -> bool:
    """Whether a model runs in ``runtime`` although its engine offered int8."""
    offered = Runtime(runtime.name, "int8")
    return runtime != offered and offered in reduced_runtimes(runtime.name, network)


def _fastest_first(network: Network, backend: str) -> list[str]:
    if backend not in ("auto", "torch") and network.device.type != "cpu":
        raise InputError(f"The backend {backend} runs on the CPU, not on {network.device}.")
    if backend != "auto":
        return [backend]
    if network.device.type != "cpu" or network.compile_through is None:
        return ["torch"]
    return list(filter(installed, network.engines))


def _choose(network: Network, body: Body | None, names: list[str], precision: str) -> Backend:
    offers = (runtime for name in names for runtime in reduced_runtimes(name, network))
    for runtime in offers if precision != "full" else ():
        is_int8 = runtime.dtype == "int8"
        if body is None:
            accepted = is_int8 or precision == "reduced"
        elif is_int8:
            accepted = _shift(network, body, runtime) < MAX_INT8_SHIFT
        else:
            accepted = precision == "reduced" or _shift(network, body, runtime) < MAX_SHIFT
        if accepted:
            return open_backend(network, runtime, body)
    return open_backend(network, Runtime(names[0]), body)


def _shift(network: Network, body: Body, runtime: Runtime) -> float:
    """The mean distance in metres from float32's vertices, measured once and then kept."""

    def measure() -> bytes:
        backends = (open_backend(network, own, body) for own in (Runtime("torch"), runtime))
        exact, rough = (backend(network.source().example) for backend in backends)
        return str(float((rough.vertices - exact.vertices).norm(dim=-1).mean())).encode()

    # A cache may be shared between machines.
    machine = "-".join([network.device.type, torch.backends.cpu.get_cpu_capability(), *runtime])
    name = f"shift-{machine}.txt"
    return float(cached(network.folder / name, measure))
