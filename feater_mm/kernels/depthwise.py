"""A depthwise convolution whose weight's gradient is a kernel of ours.

oneDNN has none for windows over 3x3, and takes ten times its forward pass for them.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from feater_mm.kernels import LANES
from feater_mm.kernels.simd import filled, kernel, load, store, torch_threads


def depthwise(maps: Tensor, weight: Tensor) -> Tensor:
    """``F.conv2d`` of maps (B, C, H, W) by (C, 1, k, k), with k odd, that keeps their size."""
    return _Depthwise.apply(maps, weight)


def _convolved(maps: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(maps, weight.to(maps.dtype), padding=weight.shape[2] // 2, groups=len(weight))


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(maps, weight)
        return _convolved(maps, weight)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        maps, weight = context.saved_tensors
        cells = (x.float().movedim(1, 3).contiguous().numpy(force=True) for x in (maps, gradient))
        sums = torch.zeros(len(maps), *weight.shape[2:], len(weight))
        with torch_threads():
            _correlate(*cells, sums.numpy())
        return _convolved(gradient, weight.flip(2, 3)), sums.sum(0).movedim(2, 0)[:, None]


@kernel
def _correlate(maps: np.ndarray, gradient: np.ndarray, out: np.ndarray) -> None:
    """For each sample (H, W, C), the sums (k, k, C) of the gradient times the shifted maps."""
    height, width, count = maps.shape[1:]
    size = out.shape[1]
    for sample in prange(len(maps)):
        for y in range(height):
            line = gradient[sample, y]
            for down in range(max(0, size // 2 - y), min(size, height + size // 2 - y)):
                source, sums = maps[sample, y + down - size // 2], out[sample, down]
                for n in range(0, count, LANES):
                    for across in range(size):
                        shift, part = across - size // 2, filled(0.0)
                        for x in range(max(0, -shift), min(width, width - shift)):
                            part = part + load(line, x, n) * load(source, x + shift, n)
                        store(sums, across, n, load(sums, across, n) + part)
