"""A FeatER block on one sample, a line at a time, so that no attention matrix leaves the cache."""

from typing import Any

import numpy as np
from numba import prange

from feater_mm.kernels import LANES
from feater_mm.kernels.simd import exp, filled, gelu, helper, kernel, load, maximum, multiply, store

Array = np.ndarray
Layer = tuple[Array, Array]  # weight and bias; a linear layer's are (in, out) and (1, out)


@helper
def share_of(thread: int, threads: int, count: int) -> range:
    """The lines that one thread takes."""
    return range(thread * count // threads, (thread + 1) * count // threads)


@helper
def add_to(out: Array, other: Array, factor: float) -> None:
    """``out += factor * other``."""
    for row in range(len(out)):
        for n in range(0, out.shape[1], LANES):
            store(out, row, n, load(out, row, n) + factor * load(other, row, n))


@helper
def moments(maps: Array, n: int, eps: float, spare: Array) -> tuple[Any, Any]:
    """The means and inverse deviations of the maps from ``n`` on."""
    height, width = maps.shape[:2]
    mean = variance = filled(0.0)
    for y in range(height):
        row = filled(0.0)  # Sums of rows' sums lose less to rounding.
        for x in range(width):
            row = row + load(maps[y], x, n)
        mean = mean + row / (height * width)
    for y in range(height):
        row = filled(0.0)
        for x in range(width):
            centred = load(maps[y], x, n) - mean
            row = row + centred * centred
        variance = variance + row / (height * width)
    store(spare, 0, 0, variance + eps)
    for lane in range(LANES):
        spare[0, lane] = 1 / np.sqrt(spare[0, lane])
    return mean, load(spare, 0, 0)


@helper
def normalise(maps: Array, layer: Layer, eps: float, out: Array, spare: Array) -> None:
    """``MapNorm``."""
    for n in range(0, maps.shape[2], LANES):
        mean, scale = moments(maps, n, eps, spare)
        for y in range(maps.shape[0]):
            for x in range(maps.shape[1]):
                normed = (load(maps[y], x, n) - mean) * scale
                store(out[y], x, n, normed * layer[0][y, x] + layer[1][y, x])


@helper
def to_qkv(line: Array, layer: Layer, scale: float, qkv: Array) -> None:
    """A line's scaled queries, its keys and its values, one below the other."""
    length, count = line.shape
    multiply(layer[0], line, qkv, False)
    for row in range(3 * length):
        for n in range(0, count, LANES):
            store(qkv, row, n, (load(qkv, row, n) + layer[1][row]) * (scale if row < length else 1))


@helper
def exponentiate(key: Array, query: Array, scores: Array) -> tuple[Any, Any]:
    """The softmax for one vector of queries, undivided. Returns its shift and its factor."""
    multiply(key.T, query, scores, False)
    top, weight = load(scores, 0, 0), filled(0.0)
    for row in range(key.shape[1]):
        top = maximum(top, load(scores, row, 0))
    for row in range(key.shape[1]):
        share = exp(load(scores, row, 0) - top)
        weight = weight + share
        store(scores, row, 0, share)
    return top, 1.0 / weight


@helper
def _attend(
    line: Array, layer: Layer, heads: int, scale: float, out: Array, qkv: Array, scores: Array
) -> None:
    length, count = line.shape
    to_qkv(line, layer, scale, qkv)
    size = length // heads
    for first in range(0, length, size):
        query, key = qkv[first : first + size], qkv[length + first : length + first + size]
        value = qkv[2 * length + first : 2 * length + first + size]
        for n in range(0, count, LANES):
            _, factor = exponentiate(key, query[:, n : n + LANES], scores)
            multiply(value, scores, out[first : first + size, n : n + LANES], False)
            for row in range(first, first + size):
                store(out, row, n, load(out, row, n) * factor)


@helper
def _add_linear(line: Array, layer: Layer, factor: float, out: Array, product: Array) -> None:
    multiply(line, layer[0], product, False)
    for x in range(len(out)):
        for n in range(0, out.shape[1], LANES):
            linear = load(product, x, n) + load(layer[1], 0, n)
            store(out, x, n, load(out, x, n) + factor * linear)


@kernel
def add_attention(
    maps: Array,
    kept: float,
    norm: Layer,
    by_width: Layer,
    by_height: Layer,
    proj: Layer,
    heads: int,
    scales: tuple[float, float],
    eps: float,
    planes: Array,
    narrow: Array,
    scores: Array,
) -> None:
    """The first residual branch, in place. ``planes`` keep its normed and its mixed maps."""
    normed, mixed, down = planes[0], planes[1], planes[2]
    height, width, threads = maps.shape[0], maps.shape[1], len(narrow)
    normalise(maps, norm, eps, normed, scores[0])
    for t in prange(threads):
        for y in share_of(t, threads, height):
            _attend(normed[y], by_width, heads, scales[0], mixed[y], narrow[t], scores[t])
        for x in share_of(t, threads, width):
            _attend(normed[:, x], by_height, heads, scales[1], down[:, x], narrow[t], scores[t])
    for t in prange(threads):
        for y in share_of(t, threads, height):
            add_to(mixed[y], down[y], 1.0)
            _add_linear(mixed[y], proj, kept, maps[y], narrow[t])


@helper
def _activations(line: Array, expand: Layer, hidden: Array) -> None:
    multiply(line, expand[0], hidden, False)
    for x in range(len(line)):
        for n in range(0, hidden.shape[1], LANES):
            store(hidden, x, n, gelu(load(hidden, x, n) + load(expand[1], 0, n))[0])


@kernel
def add_feed_forward(
    maps: Array,
    kept: float,
    norm: Layer,
    expand: Layer,
    reduce: Layer,
    eps: float,
    normed: Array,
    narrow: Array,
    hidden: Array,
) -> None:
    """The second residual branch, in place."""
    normalise(maps, norm, eps, normed, narrow[0])
    for t in prange(len(narrow)):
        for y in share_of(t, len(narrow), len(maps)):
            _activations(normed[y], expand, hidden[t])
            _add_linear(hidden[t], reduce, kept, maps[y], narrow[t])
