"""The gradients of ``block_forward``'s two branches. ``d_x`` is the gradient of ``x``.

Each thread adds to its own copy of a layer's gradients. ``weight`` is as PyTorch stores it.
"""

from numba import prange

from feater_mm.kernels import LANES
from feater_mm.kernels.block_forward import (
    Array,
    Layer,
    add_to,
    exponentiate,
    moments,
    normalise,
    share_of,
    to_qkv,
)
from feater_mm.kernels.simd import exp, filled, gelu, helper, kernel, load, multiply, store, total


@helper
def _normalise(
    maps: Array, weight: Array, eps: float, d_out: Array, d_maps: Array, d_norm: Layer, spare: Array
) -> None:
    height, width, count = maps.shape
    for n in range(0, count, LANES):
        mean, scale = moments(maps, n, eps, spare)
        shift = slope = filled(0.0)
        for y in range(height):
            for x in range(width):
                normed, d = (load(maps[y], x, n) - mean) * scale, load(d_out[y], x, n)
                d_norm[0][0, y, x] += total(d * normed)
                d_norm[1][0, y, x] += total(d)
                shift, slope = shift + d * weight[y, x], slope + d * weight[y, x] * normed
        shift, slope = shift / (height * width), slope / (height * width)
        for y in range(height):
            for x in range(width):
                normed = (load(maps[y], x, n) - mean) * scale
                d = load(d_out[y], x, n) * weight[y, x] - shift - normed * slope
                store(d_maps[y], x, n, load(d_maps[y], x, n) + d * scale)


@helper
def _linear(line: Array, weight: Array, d_out: Array, d_line: Array, d: Layer, t: int) -> None:
    """``d_line`` may be ``line``."""
    multiply(d_out.T, line, d[0][t], True)
    for x in range(len(d_out)):
        add_to(d[1][t : t + 1], d_out[x : x + 1], 1.0)
    multiply(d_out, weight, d_line, False)


@helper
def _scale(line: Array, factor: float, out: Array) -> None:
    for x in range(len(line)):
        for n in range(0, line.shape[1], LANES):
            store(out, x, n, factor * load(line, x, n))


@helper
def _activations(line: Array, expand: Layer, hidden: Array, slopes: Array) -> None:
    multiply(line, expand[0], hidden, False)
    for x in range(len(line)):
        for n in range(0, hidden.shape[1], LANES):
            value, slope = gelu(load(hidden, x, n) + load(expand[1], 0, n))
            store(hidden, x, n, value)
            store(slopes, x, n, slope)


@helper
def _multiply_each(out: Array, other: Array) -> None:
    for x in range(len(out)):
        for n in range(0, out.shape[1], LANES):
            store(out, x, n, load(out, x, n) * load(other, x, n))


@kernel
def through_feed_forward(
    maps: Array,
    d_maps: Array,
    kept: float,
    norm: Layer,
    expand: Layer,
    weights: tuple[Array, Array],
    eps: float,
    d_norm: Layer,
    d_expand: Layer,
    d_reduce: Layer,
    normed: Array,
    narrow: Array,
    hidden: Array,
    slopes: Array,
) -> None:
    """Take ``d_maps`` from after the second branch to before it, in place."""
    normalise(maps, norm, eps, normed, narrow[0])
    for t in prange(len(narrow)):
        for y in share_of(t, len(narrow), len(maps)):
            _activations(normed[y], expand, hidden[t], slopes[t])
            d_out = narrow[t, : maps.shape[1]]
            _scale(d_maps[y], kept, d_out)
            _linear(hidden[t], weights[1], d_out, hidden[t], d_reduce, t)
            _multiply_each(hidden[t], slopes[t])
            _linear(normed[y], weights[0], hidden[t], normed[y], d_expand, t)
    _normalise(maps, norm[0], eps, normed, d_maps, d_norm, narrow[0])


@helper
def _head(qkv: Array, d_qkv: Array, d_out: Array, first: int, length: int, work: Array) -> None:
    size, count = d_out.shape
    q, k, v = first, length + first, 2 * length + first
    query, key, value = qkv[q : q + size], qkv[k : k + size], qkv[v : v + size]
    shares, d_scores, notes = work[:count, :LANES], work[count : 2 * count, :LANES], work[-3:]
    for n in range(0, count, LANES):
        top, factor = exponentiate(key, query[:, n : n + LANES], shares)
        multiply(value.T, d_out[:, n : n + LANES], d_scores, False)
        mean = filled(0.0)
        for row in range(count):
            mean = mean + load(shares, row, 0) * factor * load(d_scores, row, 0)
        for row in range(count):
            store(d_scores, row, 0, load(shares, row, 0) * factor * (load(d_scores, row, 0) - mean))
        multiply(key, d_scores, d_qkv[q : q + size, n : n + LANES], False)
        store(notes, 0, n, top)
        store(notes, 1, n, factor)
        store(notes, 2, n, mean)
    # Keys and values need the transposes, which cost more to make than to compute again.
    for n in range(0, count, LANES):
        multiply(query.T, key[:, n : n + LANES], shares, False)
        multiply(d_out.T, value[:, n : n + LANES], d_scores, False)
        for row in range(count):
            share = exp(load(shares, row, 0) - notes[0, row]) * notes[1, row]
            store(shares, row, 0, share)
            store(d_scores, row, 0, share * (load(d_scores, row, 0) - notes[2, row]))
        multiply(query, d_scores, d_qkv[k : k + size, n : n + LANES], False)
        multiply(d_out, shares, d_qkv[v : v + size, n : n + LANES], False)


@helper
def _attend(
    line: Array,
    layer: Layer,
    heads: int,
    scale: float,
    d_out: Array,
    d_line: Array,
    d: Layer,
    t: int,
    scratch: tuple[Array, Array, Array, Array],
) -> None:
    length, count = line.shape
    qkv, d_qkv, work, turned = (
        scratch[0][t],
        scratch[1][t, : 3 * length],
        scratch[2][t],
        scratch[3][t],
    )
    to_qkv(line, layer, scale, qkv)
    size = length // heads
    for first in range(0, length, size):
        _head(qkv, d_qkv, d_out[first : first + size], first, length, work)
    _scale(d_qkv[:length], scale, d_qkv)
    multiply(layer[0].T, d_qkv, d_line, False)
    for row in range(length):
        for n in range(count):
            turned[n, row] = line[row, n]
    multiply(d_qkv, turned[:, :length], d[0][t], True)
    for row in range(3 * length):
        for n in range(0, count, LANES):
            d[1][t, row] += total(load(d_qkv, row, n))


@kernel
def through_attention(
    maps: Array,
    d_maps: Array,
    kept: float,
    norm: Layer,
    by_width: Layer,
    by_height: Layer,
    proj_weight: Array,
    heads: int,
    scales: tuple[float, float],
    eps: float,
    d_norm: Layer,
    d_by_width: Layer,
    d_by_height: Layer,
    d_proj: Layer,
    planes: Array,
    d_down: Array,
    scratch: tuple[Array, Array, Array, Array],
) -> None:
    """The same for the first branch, with ``planes`` as ``add_attention`` left them."""
    normed, mixed, d_across = planes[0], planes[1], planes[2]
    height, width, narrow = maps.shape[0], maps.shape[1], scratch[0]
    threads = len(narrow)
    for t in prange(threads):
        for y in share_of(t, threads, height):
            d_out = narrow[t, :width]
            _scale(d_maps[y], kept, d_out)
            _linear(mixed[y], proj_weight, d_out, mixed[y], d_proj, t)
    for t in prange(threads):
        for y in share_of(t, threads, height):
            _attend(
                normed[y], by_width, heads, scales[0], mixed[y], d_across[y], d_by_width, t, scratch
            )
        for x in share_of(t, threads, width):
            line, d_mixed, d_line = normed[:, x], mixed[:, x], d_down[:, x]
            _attend(line, by_height, heads, scales[1], d_mixed, d_line, d_by_height, t, scratch)
    for y in range(height):
        add_to(d_across[y], d_down[y], 1.0)
    _normalise(maps, norm[0], eps, d_across, d_maps, d_norm, narrow[0])
