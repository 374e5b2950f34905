"""A whole FeatER block, a line at a time, so that no attention matrix leaves the cache."""

from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from feater_mm.kernels import LANES
from feater_mm.kernels.simd import (
    exp,
    filled,
    gelu,
    helper,
    kernel,
    load,
    maximum,
    multiply,
    store,
    torch_threads,
)

Array = np.ndarray
Layer = tuple[Array, Array]  # weight and bias


def feater_block(
    maps: Tensor,
    kept: Tensor,
    layers: Sequence[tuple[Tensor, Tensor]],
    heads: int,
    scales: tuple[float, float],
    eps: float,
) -> Tensor:
    """``FeatERBlock``'s formula on maps (B, H, W, n).

    Args:
        kept: (B, 2) the factors of the two residual branches.
        layers: Weight and bias of the two norms, the two qkv layers, and the three linear ones.
        scales: Of the width's and the height's attention scores.
    """
    arrays = [
        tuple(part.detach().float().contiguous().numpy() for part in layer)
        for layer in [*layers[:4], *((weight.T, bias[None]) for weight, bias in layers[4:])]
    ]
    out = maps.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
    height, width, count = maps.shape[1:]
    planes = torch.empty(3, height, width + 1, count).numpy()  # Odd strides spread over the cache.
    with torch_threads() as threads:
        shapes = (3 * max(height, width), count), (count, LANES), (width, len(layers[5][1]))
        scratch = tuple(torch.empty(threads, *shape).numpy() for shape in shapes)
        for sample, factors in zip(out.numpy(), kept.float().numpy(), strict=True):
            _block(sample, factors, *arrays, heads, scales, eps, planes[:, :, :width], scratch)
    return out


@helper
def _normalise(maps: Array, layer: Layer, eps: float, out: Array, moments: Array) -> None:
    height, width, count = maps.shape
    for n in range(0, count, LANES):
        # Sums of rows' sums lose less to rounding.
        mean = variance = filled(0.0)
        for y in range(height):
            row = filled(0.0)
            for x in range(width):
                row = row + load(maps[y], x, n)
            mean = mean + row / (height * width)
        for y in range(height):
            row = filled(0.0)
            for x in range(width):
                centred = load(maps[y], x, n) - mean
                row = row + centred * centred
            variance = variance + row / (height * width)
        store(moments, 0, 0, variance + eps)
        for lane in range(LANES):
            moments[0, lane] = 1 / np.sqrt(moments[0, lane])
        scale = load(moments, 0, 0)
        for y in range(height):
            for x in range(width):
                normed = (load(maps[y], x, n) - mean) * scale
                store(out[y], x, n, normed * layer[0][y, x] + layer[1][y, x])


@helper
def _attend(
    line: Array, layer: Layer, heads: int, scale: float, out: Array, qkv: Array, scores: Array
) -> None:
    length, count = line.shape
    multiply(layer[0], line, qkv)
    for row in range(3 * length):
        for n in range(0, count, LANES):
            store(qkv, row, n, (load(qkv, row, n) + layer[1][row]) * (scale if row < length else 1))
    size = length // heads
    for first in range(0, length, size):
        query = qkv[first : first + size]
        key = qkv[length + first : length + first + size]
        value = qkv[2 * length + first : 2 * length + first + size]
        for n in range(0, count, LANES):
            multiply(key.T, query[:, n : n + LANES], scores)
            top, weight = load(scores, 0, 0), filled(0.0)
            for row in range(count):
                top = maximum(top, load(scores, row, 0))
            for row in range(count):
                share = exp(load(scores, row, 0) - top)
                weight = weight + share
                store(scores, row, 0, share)
            multiply(value, scores, out[first : first + size, n : n + LANES])
            weight = 1.0 / weight
            for row in range(first, first + size):
                store(out, row, n, load(out, row, n) * weight)


@helper
def _add_linear(line: Array, layer: Layer, factor: float, out: Array, product: Array) -> None:
    multiply(line, layer[0], product)
    for x in range(len(out)):
        for n in range(0, out.shape[1], LANES):
            store(
                out, x, n, load(out, x, n) + factor * (load(product, x, n) + load(layer[1], 0, n))
            )


@helper
def _project(
    across: Array, down: Array, layer: Layer, factor: float, out: Array, product: Array
) -> None:
    for x in range(len(out)):
        for n in range(0, out.shape[1], LANES):
            store(across, x, n, load(across, x, n) + load(down, x, n))
    _add_linear(across, layer, factor, out, product)


@helper
def _feed_forward(
    line: Array,
    expand: Layer,
    reduce: Layer,
    factor: float,
    out: Array,
    hidden: Array,
    product: Array,
) -> None:
    multiply(line, expand[0], hidden)
    for x in range(len(line)):
        for n in range(0, hidden.shape[1], LANES):
            store(hidden, x, n, gelu(load(hidden, x, n) + load(expand[1], 0, n)))
    _add_linear(hidden, reduce, factor, out, product)


@kernel
def _block(
    maps: Array,
    kept: Array,
    norm1: Layer,
    norm2: Layer,
    by_width: Layer,
    by_height: Layer,
    proj: Layer,
    expand: Layer,
    reduce: Layer,
    heads: int,
    scales: tuple[float, float],
    eps: float,
    planes: Array,
    scratch: tuple[Array, Array, Array],
) -> None:
    normed, across, down = planes[0], planes[1], planes[2]
    narrow, scores, hidden = scratch
    threads = len(narrow)
    _normalise(maps, norm1, eps, normed, scores[0])
    for t in prange(threads):
        for y in range(t * len(maps) // threads, (t + 1) * len(maps) // threads):
            _attend(normed[y], by_width, heads, scales[0], across[y], narrow[t], scores[t])
        for x in range(t * maps.shape[1] // threads, (t + 1) * maps.shape[1] // threads):
            _attend(normed[:, x], by_height, heads, scales[1], down[:, x], narrow[t], scores[t])
    for t in prange(threads):
        for y in range(t * len(maps) // threads, (t + 1) * len(maps) // threads):
            _project(across[y], down[y], proj, kept[0], maps[y], narrow[t])
    _normalise(maps, norm2, eps, normed, scores[0])
    for t in prange(threads):
        for y in range(t * len(maps) // threads, (t + 1) * len(maps) // threads):
            _feed_forward(normed[y], expand, reduce, kept[1], maps[y], hidden[t], narrow[t])
