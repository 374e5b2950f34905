"""Turn a graph's large layers to int8, with input ranges that were calibrated on real people."""

import itertools
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from feater_mm import kernels
from feater_mm.errors import InputError, require
from feater_mm.utils.atomic import atomic_write

SUFFIX = ".int8.npz"
INPUT_LEVELS, WEIGHT_LEVELS = 255, 127
_WEIGHT_TYPES = {  # the levels on either side of the zero point, and that point
    "int8": (WEIGHT_LEVELS, np.int8(0)),
    "uint8": (WEIGHT_LEVELS, np.uint8(128)),
    "int7": (63, np.int8(0)),
}
_FORMAT_VERSION = 2  # The first had no means, and no gains for convolutions.
_SAME_WEIGHT = 1e-5  # the relative difference that rounding leaves in a signature


class Layer(NamedTuple):
    """A convolution or a matrix product in an ONNX graph, with constant weights."""

    node: Any
    weight: np.ndarray  # (outputs, inputs, ...)
    signature: np.ndarray  # Names in a graph change with the exporter, and its weights do not.

    @property
    def is_conv(self) -> bool:
        """Whether its input's channels are on axis 1, and not last."""
        return self.node.op_type == "Conv"

    @property
    def is_grouped(self) -> bool:
        """Whether each output reads only some of the input's channels."""
        return any(own.name == "group" and own.i > 1 for own in self.node.attribute)


class Range(NamedTuple):
    """What a layer's input spans, once each of its channels is multiplied by its gain."""

    signature: np.ndarray
    spans: np.ndarray  # (2, 2) the lowest and highest value of the input, then of the output
    gains: np.ndarray  # empty for a convolution whose input is left as it is
    means: np.ndarray = np.zeros(0)  # of the input's channels, before the gains


def weight_type(engine: str) -> str:
    """One of ``_WEIGHT_TYPES``, with which the engine cannot overflow on this processor.

    Without VNNI, two products of a signed weight are added in 16 bits. ONNX Runtime has slightly
    slower kernels for unsigned weights, which are not.
    """
    if kernels.has_vnni():
        return "int8"
    return "uint8" if engine == "onnxruntime" else "int7"


def layers_of(model: Any) -> list[Layer]:
    """The layers of a ``ModelProto``, in order."""
    onnx, found = require("onnx", "runtimes"), []
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in ("Conv", "MatMul", "Gemm") and node.input[1] in constants:
            weight = onnx.numpy_helper.to_array(constants[node.input[1]])
            moments = [weight.size, *(f(weight).sum(dtype=float) for f in (np.abs, np.square))]
            found.append(
                Layer(node, weight.T if _is_transposed(node) else weight, np.array(moments))
            )
    return found


def _is_transposed(node: Any) -> bool:
    return node.op_type != "Conv" and not any(a.name == "transB" and a.i for a in node.attribute)


def beside(weights: str | Path) -> Path:
    """Where the calibration of a file of weights is looked for."""
    path = Path(weights).expanduser()
    return path.parent / f"{path.stem}{SUFFIX}"


def write_ranges(path: Path, ranges: list[Range]) -> None:
    """Save a calibration."""
    signatures, spans, gains, means = zip(*ranges, strict=True)
    with atomic_write(path) as file:
        np.savez_compressed(
            file,
            format_version=_FORMAT_VERSION,
            signatures=signatures,
            spans=spans,
            gains=np.concatenate(gains),
            ends=np.cumsum(list(map(len, gains))),
            means=np.concatenate(means),
            mean_ends=np.cumsum(list(map(len, means))),
        )


def read_ranges(path: Path) -> list[Range]:
    """The inverse of ``write_ranges``."""
    try:
        with np.load(path) as file:
            if file["format_version"] > _FORMAT_VERSION:
                raise ValueError("it was written by a newer feater_mm")
            gains = np.split(file["gains"], file["ends"][:-1])
            means = [np.split(file["means"], file["mean_ends"][:-1])] if "means" in file else []
            return list(map(Range, file["signatures"], file["spans"], gains, *means, strict=False))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: expected what tools/calibrate_int8.py writes ({error}). Delete it."
        ) from error


def ranges_of(graphs: Iterable[bytes], calibrations: Iterable[Path]) -> list[Range]:
    """The first calibration that is of these graphs' weights, if there is one."""
    models = map(require("onnx", "runtimes").load_from_string, graphs)
    signatures = [layer.signature for model in models for layer in layers_of(model)]
    for ranges in map(read_ranges, calibrations):
        if all(len(_matches(signatures, own)) == 1 for own in ranges):
            return ranges
    return []


def quantised(graph: bytes, ranges: Iterable[Range], engine: str) -> bytes:
    """The graph for an engine, with int8 in each layer that one of the ranges is for."""
    model = require("onnx", "runtimes").load_from_string(graph)
    layers, editor = layers_of(model), _Editor(model.graph, *_WEIGHT_TYPES[weight_type(engine)])
    for own in ranges:
        for at in _matches([layer.signature for layer in layers], own):
            editor.quantise(layers[at], own)
    editor.finish()
    return model.SerializeToString()


def _matches(signatures: list[np.ndarray], own: Range) -> np.ndarray:
    same = np.isclose(np.reshape(signatures, (-1, 3)), own.signature, _SAME_WEIGHT, 0)
    return np.flatnonzero(same.all(1))


class _Editor:
    """Puts QuantizeLinear and DequantizeLinear before layers, which the engines fuse into them."""

    def __init__(self, graph: Any, levels: int, zero: np.integer) -> None:
        self.graph, self.onnx = graph, require("onnx", "runtimes")
        self.levels, self.zero = levels, zero
        self.added: dict[str, list] = defaultdict(list)  # by the tensor after which they go
        self.rounded: dict[str, str] = {}  # the inputs of convolutions, and their rounded copies
        self.spans: dict[str, np.ndarray] = {}  # of their outputs
        self.names = (f"int8_{number}" for number in itertools.count())

    def quantise(self, layer: Layer, own: Range) -> None:
        node, source = layer.node, layer.node.input[0]
        gains = own.gains.reshape(-1, *[1] * (layer.weight.ndim - 2))
        weight = layer.weight / gains if len(gains) else layer.weight
        steps = np.abs(weight).reshape(len(weight), -1).max(1).clip(1e-20) / self.levels
        levels, axis = (weight.T / steps).round(), int(_is_transposed(node))
        stored = (levels + self.zero).astype(self.zero.dtype)
        parts = stored if axis else stored.T, steps.astype("f4"), np.full(len(steps), self.zero)
        node.input[1] = self._node("", "DequantizeLinear", *map(self._constant, parts), axis=axis)
        if len(own.means):
            lost = (weight - (levels * steps).T).reshape(*weight.shape[:2], -1).sum(2)
            self._add_to_bias(node, lost @ (own.means * own.gains if len(gains) else own.means))
        if len(gains):
            scaled = self._node(source, "Mul", source, self._constant(gains))
            node.input[0] = self._round(source, scaled, own.spans[0])
            return
        if source not in self.rounded:
            self.rounded[source] = self._round(source, source, own.spans[0])
        node.input[0], self.spans[node.output[0]] = self.rounded[source], own.spans[1]

    def finish(self) -> None:
        """Keep the skip connections in int8 too, order the nodes, and drop the float weights."""
        graph = self.graph
        for node in (node for node in graph.node if node.op_type == "Add"):
            if all(name in self.spans for name in node.input):
                skip = node.input[1]
                self.rounded[skip] = self._round(skip, skip, self.spans[skip])
            node.input[:] = [self.rounded.get(name, name) for name in node.input]
        nodes = [new for name in ("", *(x.name for x in graph.input)) for new in self.added[name]]
        for node in graph.node:
            nodes += [node, *(new for name in node.output if name for new in self.added[name])]
        used = {name for node in nodes for name in node.input}
        constants = [tensor for tensor in graph.initializer if tensor.name in used]
        graph.CopyFrom(
            self.onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, constants)
        )

    def _add_to_bias(self, node: Any, shift: np.ndarray) -> None:
        """What rounding the weights takes from the mean output is most of a small CNN's error."""
        owner = node
        if node.op_type == "MatMul":
            readers = [other for other in self.graph.node if node.output[0] in other.input]
            if [other.op_type for other in readers] != ["Add"]:
                return
            (owner,) = readers
        elif len(node.input) == 2:
            node.input.append(self._constant(np.zeros(len(shift), np.float32)))
        constants = {tensor.name: tensor for tensor in self.graph.initializer}
        for at, name in enumerate(owner.input):
            if name in constants and list(constants[name].dims) == [len(shift)]:
                bias = self.onnx.numpy_helper.to_array(constants[name])
                owner.input[at] = self._constant((bias + shift).astype(np.float32))

    def _round(self, after: str, tensor: str, span: np.ndarray) -> str:
        step = np.float32(max(span[1] - span[0], 1e-20) / INPUT_LEVELS)
        grid = self._constant(step), self._constant(np.uint8(round(-span[0] / step)))
        levels = self._node(after, "QuantizeLinear", tensor, *grid)
        return self._node(after, "DequantizeLinear", levels, *grid)

    def _constant(self, value: Any) -> str:
        name = next(self.names)
        self.graph.initializer.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _node(self, after: str, kind: str, *inputs: str, **attributes: int) -> str:
        name = next(self.names)
        self.added[after].append(self.onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name
