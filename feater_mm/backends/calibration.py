"""Find the ranges that ``int8`` needs, and the layers to spare, by running on real inputs."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from feater_mm.backends.engines import onnxruntime_session
from feater_mm.backends.int8 import INPUT_LEVELS, WEIGHT_LEVELS, Layer, Range, layers_of, quantised
from feater_mm.errors import InputError, require
from feater_mm.kernels.int8 import smoothed_steps

SPARED = 0.04
"""The share of the large layers' multiply-adds that may stay in float32, at four times the cost."""
_LEAST_MACS = 10**7, 10**6  # A smaller product, or convolution, would be no faster in int8.
_UNCLIPPED = 0.75  # the share of the inputs whose most extreme value is within a range
_STRENGTHS = np.linspace(0.3, 0.9, 7)  # of SmoothQuant
_PROBES = 16  # inputs on which each layer is tried alone
_SENSITIVE = 2  # times the error that an average multiply-add brings


class _Seen(NamedTuple):
    """What a layer met with, for each of N inputs."""

    extremes: np.ndarray  # (N, 2, C) the lowest and the highest of each channel of its input
    means: np.ndarray  # (N, C)
    variances: np.ndarray  # (N, C)
    output: np.ndarray  # (N, 2, 1) the extremes of its output
    macs: np.ndarray  # (N,)


def calibrate(graph: bytes, inputs: Iterable[Tensor], spared: float = SPARED) -> list[Range]:
    """The ranges of a graph's large layers, but for the most sensitive.

    Args:
        inputs: Batches of one.
    """
    model = require("onnx", "runtimes").load_from_string(graph)
    # A depthwise convolution is bound by memory, and bears rounding worst.
    layers = [layer for layer in layers_of(model) if not layer.is_grouped]
    seen, probes = _observe(model, layers, inputs)
    macs = np.array([own.macs.mean() for own in seen])
    large = np.flatnonzero(macs >= [_LEAST_MACS[layer.is_conv] for layer in layers])
    ranges = [_range(layers[at], seen[at]) for at in large]
    if not spared or not ranges:
        return ranges
    kept = _robust(_errors(graph, ranges, probes), macs[large], spared)
    return [ranges[at] for at in kept]


def _observe(
    model: Any, layers: Sequence[Layer], inputs: Iterable[Tensor]
) -> tuple[list[_Seen], list[dict]]:
    """What each layer sees, and the first few inputs."""
    names = list({name: 0 for x in layers for name in (x.node.input[0], x.node.output[0])})
    known, entry = {entry.name for entry in model.graph.output}, type(model.graph.output[0])
    model.graph.output.extend(entry(name=name) for name in names if name not in known)
    session, seen, probes = onnxruntime_session(model.SerializeToString()), [], list[dict]()
    for sample in inputs:
        feed = {model.graph.input[0].name: sample.contiguous().numpy()}
        tensors = dict(zip(names, session.run(names, feed), strict=True))
        seen.append(
            [_summary(x, tensors[x.node.input[0]], tensors[x.node.output[0]]) for x in layers]
        )
        probes = [*probes, feed][:_PROBES]
    if not seen:
        raise InputError("There is nothing to calibrate int8 on.")
    by_layer = zip(*seen, strict=True)
    return [_Seen(*map(np.array, zip(*own, strict=True))) for own in by_layer], probes


def _summary(layer: Layer, given: np.ndarray, out: np.ndarray) -> tuple:
    rows = (np.moveaxis(given, 1, -1) if layer.is_conv else given).reshape(
        -1, layer.weight.shape[1]
    )
    extremes, output = [rows.min(0), rows.max(0)], [[out.min()], [out.max()]]
    return extremes, rows.mean(0), rows.var(0), output, out.size * layer.weight[0].size


def _span(extremes: np.ndarray) -> np.ndarray:
    reaches = [-extremes[:, 0].min(1), extremes[:, 1].max(1)]
    return np.quantile(reaches, _UNCLIPPED, 1).clip(0) * (-1, 1)


def _range(layer: Layer, seen: _Seen) -> Range:
    """With the smoothing that leaves the least rounding noise in the layer's output."""
    weight = np.abs(layer.weight).reshape(*layer.weight.shape[:2], -1)
    peaks, powers = weight.max(2), np.square(weight).sum((0, 2))
    variances = seen.variances.mean(0) + seen.means.var(0)  # The mean's error is corrected.

    def noise(gains: np.ndarray) -> float:
        input_step = np.ptp(_span(seen.extremes * gains)) / INPUT_LEVELS
        weight_steps = (peaks / gains).max(1) / WEIGHT_LEVELS
        of_weights = np.square(weight_steps).sum() * (variances * gains**2).sum()
        return input_step**2 * (powers / gains**2).sum() + weight.shape[2] * of_weights

    reach = np.abs(seen.extremes).max((0, 1))
    # A channel that is nearly silent here may not be on other people.
    a, b = (torch.tensor(own + 1e-2 * own.mean()) for own in (reach, peaks.max(0)))
    gains = min((1 / smoothed_steps(a, b, strength).numpy() for strength in _STRENGTHS), key=noise)
    # Without gains, convolutions share one rounded input, and engines fuse more of them.
    if layer.is_conv and noise(np.ones_like(gains)) < 2 * noise(gains):
        spans, gains = _span(seen.extremes), gains[:0]
    else:
        spans = _span(seen.extremes * gains)
    return Range(layer.signature, np.array([spans, _span(seen.output)]), gains, seen.means.mean(0))


def _errors(graph: bytes, ranges: Sequence[Range], probes: Sequence[dict]) -> np.ndarray:
    """The relative squared error of the graph's outputs, with each layer alone in int8."""

    def outputs(graph: bytes) -> list[np.ndarray]:
        session = onnxruntime_session(graph)
        parts = zip(*(session.run(None, feed) for feed in probes), strict=True)
        return [np.reshape(part, (len(probes), -1)) for part in parts]

    exact, errors = outputs(graph), []
    for own in ranges:
        pairs = zip(outputs(quantised(graph, [own], "onnxruntime")), exact, strict=True)
        each = sum(np.square(a - b).mean(1) / (np.square(b).mean() + 1e-20) for a, b in pairs)
        errors.append(np.exp(np.log(each + 1e-20).mean()))  # A peak that jumps must not decide.
    return np.array(errors)


def _robust(errors: np.ndarray, macs: np.ndarray, spared: float) -> list[int]:
    """All layers but those that bring the most error for their work, as far as ``spared`` goes."""
    kept, shares = [], macs / macs.sum()
    for at in np.argsort(-errors / shares):
        if errors[at] > _SENSITIVE * shares[at] * errors.sum() and shares[at] <= spared:
            spared -= shares[at]
        else:
            kept.append(at)
    return sorted(kept)
