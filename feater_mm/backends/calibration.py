"""Measure the ranges that ``int8`` needs, by running a graph on real inputs."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from feater_mm.backends.engines import onnxruntime_session
from feater_mm.backends.int8 import Layer, Range, layers_of
from feater_mm.errors import InputError, require
from feater_mm.kernels.int8 import smoothed_steps

_LEAST_MACS = 10**7  # A smaller layer would only add rounding.
_UNCLIPPED = 0.75  # the share of the inputs whose most extreme value is within a range


def calibrate(graph: bytes, inputs: Iterable[Tensor]) -> list[Range]:
    """The ranges of a graph's large layers. Each input is a batch of one."""
    onnx = require("onnx", "runtimes")
    model = onnx.load_from_string(graph)
    layers = layers_of(model)
    names = list({name: 0 for x in layers for name in (x.node.input[0], x.node.output[0])})
    known = {entry.name for entry in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in known)
    session = onnxruntime_session(model.SerializeToString())

    # For each layer and input: the extremes (2, C) of its input's channels, and of its output.
    extremes: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in layers]
    macs = np.zeros(len(layers))
    for sample in inputs:
        arrays = session.run(names, {model.graph.input[0].name: sample.contiguous().numpy()})
        tensors = dict(zip(names, arrays, strict=True))
        for at, layer in enumerate(layers):
            given, out = tensors[layer.node.input[0]], tensors[layer.node.output[0]]
            width = 1 if layer.is_conv else layer.weight.shape[1]
            extremes[at].append((_extremes(given, width), _extremes(out, 1)))
            macs[at] += out.size * layer.weight[0].size
    if not macs.any():
        raise InputError("There is nothing to calibrate int8 on.")
    large = np.flatnonzero(macs >= _LEAST_MACS * len(extremes[0]))
    return [_range(layers[at], *map(np.array, zip(*extremes[at], strict=True))) for at in large]


def _extremes(values: np.ndarray, width: int) -> np.ndarray:
    rows = values.reshape(-1, width)
    return np.stack([rows.min(0), rows.max(0)])


def _range(layer: Layer, given: np.ndarray, out: np.ndarray) -> Range:
    gains = np.zeros(0, np.float32)
    if not layer.is_conv:
        peaks = torch.tensor(np.abs(given).max((0, 1))), torch.tensor(layer.weight).abs().amax(0)
        gains = 1 / smoothed_steps(*peaks).numpy()
        given = given * gains
    reaches = [[-own[:, 0].min(1), own[:, 1].max(1)] for own in (given, out)]
    return Range(layer.signature, np.quantile(reaches, _UNCLIPPED, 2).clip(0) * (-1, 1), gains)
