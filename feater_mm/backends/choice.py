"""What ``backend="auto"`` and ``precision="auto"`` mean on this machine, for these weights."""

import platform
import timeit
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import torch

from feater_mm import kernels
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
"""The same for int8, in the median crop. This catches faults; calibration judges its accuracy."""
MAX_INT8_ERROR = 0.25
"""The same for a 2D model, as a share of the norm of the maps that its head reads."""
_MAX_TIME_RATIO = 0.9  # of float32's time, up to which int8 is worth its rounding
_DTYPES = ("int8", "bfloat16", "float16")


def installed(name: str) -> bool:
    """Whether an engine can be used."""
    return name == "torch" or bool(find_spec(name) and find_spec("onnx"))


def reduced_runtimes(name: str, network: Network) -> Iterator[Runtime]:
    """The engine in each reduced type that it has here and that suits the model, fastest first."""
    for dtype in _DTYPES if network.dtypes is None else network.dtypes:
        if dtype == "int8":
            on_x86 = platform.machine().lower() in ("x86_64", "amd64")
            has_int8 = name == "onnxruntime" or (name == "openvino" and on_x86)
            suits = has_int8 and network.is_calibrated
        else:
            # Nothing in such a training kept the activations within float16's range.
            overflows = dtype == "float16" and network.trained_in_bfloat16
            suits = not overflows and dtype == _half_type(name, network.device)
        if suits:
            yield Runtime(name, dtype)


def _half_type(name: str, device: torch.device) -> str | None:
    if name != "torch":
        return openvino_half() if name == "openvino" else None
    if fast_bfloat16(device.type)._enabled:
        return "bfloat16"
    return "float16" if device.type == "cuda" else None


class Chooser:
    """Opens each network of an inferencer. ``Inferencer`` describes the arguments."""

    def __init__(self, backend: str = "torch", precision: str = "full") -> None:
        for name, choices in ((backend, ENGINES), (precision, PRECISIONS)):
            if name not in ("auto", *choices):
                raise InputError(f"Expected auto, {' or '.join(choices)}, but got {name!r}.")
        self.backend, self.precision = backend, precision
        self._faulty: set[Runtime] = set()  # What fails on one model is not trusted with another.

    def for_pose(self, network: Network, body: Body | None) -> Backend:
        """A pose estimator's backend. The network's example must be crops of a person."""
        if self.backend not in ("auto", "torch") and network.device.type != "cpu":
            raise InputError(
                f"The backend {self.backend} runs on the CPU, not on {network.device}."
            )
        if self.backend == "auto":
            chosen = self._or_in_torch(network, body)
        else:
            chosen = self._first_accepted(network, body, [self.backend])
        if self.precision == "reduced" and not chosen.runtime.reduced:
            warnings.warn(
                "Running in float32: this machine has no 16-bit type for this model and backend, "
                "and int8 needs a calibration that keeps the mesh (tools/calibrate_int8.py).",
                stacklevel=2,
            )
        return chosen

    def for_detector(self, network: Network) -> Backend:
        """A detector's backend, which is PyTorch wherever the one asked for cannot run it."""
        return self._or_in_torch(network, None)

    def _or_in_torch(self, network: Network, body: Body | None) -> Backend:
        if network.device.type == "cpu" and network.compile_through:
            names = filter(installed, network.engines) if self.backend == "auto" else [self.backend]
            try:
                return self._first_accepted(network, body, list(names))
            except ExportError as error:
                warnings.warn(f"{error} Running in PyTorch instead.", stacklevel=3)
        return self._first_accepted(network, body, ["torch"])

    def _first_accepted(self, network: Network, body: Body | None, names: list[str]) -> Backend:
        offers = (runtime for name in names for runtime in reduced_runtimes(name, network))
        plain = Runtime(names[0])
        for runtime in offers if self.precision != "full" else ():
            # The check comes first, since the detector relies on it.
            if runtime in self._faulty or not self._accepts(network, body, runtime):
                continue
            if not self._is_no_gain(network, body, runtime, plain):
                return open_backend(network, runtime, body)
        return open_backend(network, plain, body)

    def _is_no_gain(
        self, network: Network, body: Body | None, runtime: Runtime, plain: Runtime
    ) -> bool:
        """Without VNNI, it depends on the engine and the layers whether int8 is any faster."""
        unsure = runtime.dtype == "int8" and not kernels.has_vnni()
        if body is None or not unsure or (self.backend, self.precision) != ("auto", "auto"):
            return False
        return _time_ratio(network, body, runtime, plain) > _MAX_TIME_RATIO

    def _accepts(self, network: Network, body: Body | None, runtime: Runtime) -> bool:
        if runtime.dtype == "int8":
            if not _bears_int8(network, body, runtime):
                self._faulty.add(runtime)
            return runtime not in self._faulty
        if self.precision == "reduced":
            return True
        if body is None:
            return network.dtypes is not None
        return _shift(network, body, runtime) < MAX_SHIFT


def _bears_int8(network: Network, body: Body | None, runtime: Runtime) -> bool:
    """A detector has no check of its own, and follows the pose model's."""
    limit = MAX_INT8_ERROR if body is None else MAX_INT8_SHIFT
    return "keypoint_names" not in network.facts or _shift(network, body, runtime) < limit


def _shift(network: Network, body: Body | None, runtime: Runtime) -> float:
    """From float32: the vertices' mean distance in metres, or a 2D model's relative error."""

    def measure() -> float:
        crops = network.built.source.example
        backends = (open_backend(network, own, body) for own in (Runtime("torch"), runtime))
        if body is None:
            exact, rough = (backend.features(crops)[-1] for backend in backends)
            return float((rough - exact).norm() / exact.norm())
        exact, rough = (backend(crops).vertices for backend in backends)
        shifts = (rough - exact).norm(dim=-1).mean(1)
        # Rounding may tip one unsure pose over. A faulty engine spoils them all.
        return float(shifts.quantile(0.5) if runtime.dtype == "int8" else shifts.mean())

    return _measured_once(network, ["shift", *runtime], measure)


def _time_ratio(network: Network, body: Body, runtime: Runtime, other: Runtime) -> float:
    """The best time for a crop over the other's best, taken in turns."""

    def measure() -> float:
        crop = network.built.source.example[:1]
        runs = [partial(open_backend(network, own, body), crop) for own in (runtime, other)]
        rounds = [[timeit.timeit(run, number=1) for run in runs] for _ in range(8)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        return ours / theirs

    return _measured_once(network, ["time", *runtime, *other], measure)


def _measured_once(network: Network, topic: list[str], measure: Callable[[], float]) -> float:
    # A cache may be shared between machines.
    features: dict = getattr(torch.cpu, "get_capabilities", dict)()
    processor = sorted(features.items()), kernels.has_vnni()
    machine = network.device.type, f"{zlib.crc32(repr(processor).encode()):08x}"
    path = network.folder / f"{'-'.join([*topic, *machine])}.txt"
    return float(cached(path, lambda: str(measure()).encode()))
