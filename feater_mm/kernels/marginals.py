"""The softmax of each joint's volume, summed to its cells and its depths in one pass."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from feater_mm.kernels import LANES
from feater_mm.kernels.simd import (
    exp,
    filled,
    helper,
    kernel,
    load,
    maximum,
    store,
    torch_threads,
    total,
)

_RUN = 64  # cells summed at a time, since long sums lose to rounding


def marginals(logits: Tensor, depth_bins: int) -> tuple[Tensor, Tensor]:
    """Logits (B, cells, J * D) to unnormalised sums (B, J, cells) and (B, J, D)."""
    if logits.dtype == torch.bfloat16:
        array = logits.contiguous().view(torch.int16).numpy()
    else:
        array = logits.float().contiguous().numpy()
    batch, count, joints = len(logits), logits.shape[1], logits.shape[2] // depth_bins
    cells, depths = torch.zeros(batch, joints, count), torch.zeros(batch, joints, depth_bins)
    with torch_threads():
        _all_volumes(array, cells.numpy(), depths.numpy())
    return cells, depths


@helper
def _volume(logits: np.ndarray, cells: np.ndarray, depths: np.ndarray) -> None:
    count, bins = logits.shape
    tops = load(logits, 0, 0)
    for cell in range(count):
        for d in range(0, bins, LANES):
            tops = maximum(tops, load(logits, cell, d))
    store(depths, 0, 0, tops)
    top = depths[0, 0]
    for lane in range(LANES):
        top, depths[0, lane] = max(top, depths[0, lane]), 0
    for first in range(0, count, _RUN):
        for d in range(0, bins, LANES):
            run = filled(0.0)
            for cell in range(first, min(first + _RUN, count)):
                shares = exp(load(logits, cell, d) - top)
                run = run + shares
                cells[cell] += total(shares)
            store(depths, 0, d, load(depths, 0, d) + run)


@kernel
def _all_volumes(logits: np.ndarray, cells: np.ndarray, depths: np.ndarray) -> None:
    batch, joints, bins = depths.shape
    for index in prange(batch * joints):
        b, j = divmod(np.int64(index), joints)
        _volume(logits[b, :, j * bins : (j + 1) * bins], cells[b, j], depths[b, j : j + 1])
