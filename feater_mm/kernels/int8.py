"""A linear layer whose three products, one forwards and two backwards, are in int8.

Each column of the input and of the gradient gets its own step from the batch's own peaks, so the
layer keeps no state. The gradient passes straight through the rounding.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor, nn

from feater_mm.kernels import LANES
from feater_mm.kernels.block_forward import share_of
from feater_mm.kernels.simd import gelu, kernel, load, maximum, store, torch_threads

Array = np.ndarray
_LEVELS = 127
_TINY = 1e-15  # A column of zeros still needs a step.
_GELU_DIP = 0.17  # the size of its lowest value


def linear(layer: nn.Linear, rows: Tensor, after_gelu: bool = False) -> Tensor:
    """``layer(rows)``, or ``layer(gelu(rows))``, in autocast's type."""
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    with torch.autocast("cpu", enabled=False):
        flat = rows.reshape(-1, layer.in_features)
        out = _Linear.apply(flat, layer.weight, layer.bias, after_gelu, dtype)
    return out.view(*rows.shape[:-1], -1)


def simulated_linear(layer: nn.Linear, rows: Tensor, after_gelu: bool = False) -> Tensor:
    """The same rounding in the forward pass, with plain operators in floating point."""
    rows, weight = F.gelu(rows) if after_gelu else rows, layer.weight
    sizes = weight.detach().abs()
    steps = smoothed_steps(rows.detach().abs().flatten(0, -2).amax(0).float(), sizes.amax(0))
    out_steps = ((sizes * steps).amax(1, keepdim=True) + _TINY) / _LEVELS

    def rounded(values: Tensor, step: Tensor) -> Tensor:
        return values + ((values / step).round() * step - values).detach().to(values.dtype)

    return F.linear(rounded(rows, steps), rounded(weight, out_steps / steps), layer.bias)


def smoothed_steps(peaks: Tensor, weight_peaks: Tensor, strength: float = 0.5) -> Tensor:
    """Each input channel's step, with ``strength`` of its range moved to the weight.

    This is SmoothQuant (Xiao et al., ICML 2023).
    """
    shares = (peaks + _TINY) ** strength / (weight_peaks + _TINY) ** (1 - strength)
    return shares * ((peaks + _TINY) / shares).max() / _LEVELS


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, bias: Tensor, after_gelu: bool, dtype: Any
    ) -> Tensor:
        rows, sizes = rows.contiguous(), weight.abs()
        highest, deepest, _ = _statistics(rows)
        peaks = highest.clamp(min=_GELU_DIP) if after_gelu else torch.maximum(highest, deepest)
        steps = smoothed_steps(peaks, sizes.amax(0))
        out_steps = (sizes.mul_(steps).amax(1) + _TINY) / _LEVELS
        levels = _rounded(rows, 1 / steps, activate=after_gelu)
        products = torch._int_mm(levels, _rounded(weight, steps, 1 / out_steps).T)
        context.save_for_backward(levels, steps, weight, rows if after_gelu else None)
        context.dtype = rows.dtype
        return _scaled(products, out_steps, dtype, bias=bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        levels, steps, weight, before_gelu = context.saved_tensors
        gradient = gradient.contiguous()
        highest, deepest, of_bias = _statistics(gradient)
        gradient_steps = (torch.maximum(highest, deepest) + _TINY) / _LEVELS
        rounded = _rounded(gradient, 1 / gradient_steps)
        of_weight = _scaled(torch._int_mm(rounded.T, levels), steps, torch.float32)
        in_steps = (weight.abs().mul_(gradient_steps[:, None]).amax(0) + _TINY) / _LEVELS
        products = torch._int_mm(rounded, _rounded(weight, 1 / in_steps, gradient_steps))
        of_rows = _scaled(products, in_steps, context.dtype, slope_at=before_gelu)
        return of_rows, of_weight.mul_(gradient_steps[:, None]), of_bias, None, None


def _array(values: Tensor) -> Array:
    """A matrix, with bfloat16 as int16."""
    values = torch.atleast_2d(values.detach())
    return (values.view(torch.int16) if values.dtype == torch.bfloat16 else values).numpy()


def _statistics(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """How far each column reaches above and below 0, and its sum."""
    with torch_threads() as count:
        out = torch.zeros(count, 3, rows.shape[1])
        _add_statistics(_array(rows), out.numpy())
    return out[:, 0].amax(0), out[:, 1].amax(0), out[:, 2].sum(0)


def _rounded(
    values: Tensor, column_gains: Tensor, row_gains: Tensor | None = None, activate: bool = False
) -> Tensor:
    out = torch.empty(values.shape, dtype=torch.int8)
    row_gains = torch.ones(len(values)) if row_gains is None else row_gains
    with torch_threads():
        _round(_array(values), _array(column_gains), row_gains.numpy(), activate, out.numpy())
    return out


def _scaled(
    products: Tensor,
    steps: Tensor,
    dtype: torch.dtype,
    bias: Tensor | None = None,
    slope_at: Tensor | None = None,
) -> Tensor:
    out = torch.empty(products.shape, dtype=dtype)
    terms = torch.stack([steps, torch.zeros_like(steps) if bias is None else bias])
    before_gelu = out[:0] if slope_at is None else slope_at
    with torch_threads():
        _scale(products.numpy(), _array(terms), _array(before_gelu), _array(out))
    return out


@kernel
def _add_statistics(rows: Array, out: Array) -> None:
    for thread in prange(len(out)):
        own = out[thread]
        for row in share_of(thread, len(out), len(rows)):
            for column in range(0, rows.shape[1], LANES):
                value = load(rows, row, column)
                store(own, 0, column, maximum(value, load(own, 0, column)))
                store(own, 1, column, maximum(0.0 - value, load(own, 1, column)))
                store(own, 2, column, value + load(own, 2, column))


@kernel
def _round(values: Array, gains: Array, row_gains: Array, activate: bool, out: Array) -> None:
    for row in prange(len(values)):
        for column in range(0, values.shape[1], LANES):
            value = load(values, row, column)
            if activate:
                value = gelu(value)[0]
            store(out, row, column, value * load(gains, 0, column) * row_gains[row])


@kernel
def _scale(products: Array, terms: Array, before_gelu: Array, out: Array) -> None:
    for row in prange(len(products)):
        for column in range(0, products.shape[1], LANES):
            value = load(products, row, column) * load(terms, 0, column) + load(terms, 1, column)
            if len(before_gelu):
                value = value * gelu(load(before_gelu, row, column))[1]
            store(out, row, column, value)
