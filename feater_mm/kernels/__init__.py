"""Fused CPU kernels for the two parts that are bound by memory and ``exp``, not by multiplies.

Each has a plain PyTorch formula beside its caller, which GPUs and export use.
"""

import torch
from torch import Tensor

LANES = 32
"""Floats in one vector. The axis that a kernel vectorises must be a multiple of it."""


def usable(like: Tensor, width: int) -> bool:
    """Whether a kernel may replace its formula, for a vectorised axis of ``width``."""
    return (
        like.device.type == "cpu"
        and like.dtype != torch.float64
        and width % LANES == 0
        and not torch.jit.is_tracing()
    )
