"""Fused CPU kernels for the parts that are bound by memory and ``exp``, not by multiplies.

Each has a plain PyTorch formula beside its caller, which GPUs and export use.
"""

import os
from functools import cache

import torch
from torch import Tensor


def usable(like: Tensor, width: int) -> bool:
    """Whether a kernel may replace its formula, for a vectorised axis of ``width``."""
    return (
        like.device.type == "cpu"
        and like.dtype != torch.float64
        and width % LANES == 0
        and not exporting()
    )


def fast_int8(like: Tensor) -> bool:
    """Whether PyTorch multiplies int8 matrices on this device with the processor's instructions."""
    return usable(like, like.shape[-1]) and has_vnni()


def has_vnni() -> bool:
    """Whether products of int8 are sure to be summed in 32 bits."""
    return getattr(torch.cpu, "_is_vnni_supported", bool)() and not onednn_limit()


def onednn_limit() -> str:
    """The instruction set to which PyTorch's and OpenVINO's layers are told to keep, if any."""
    return os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")


def exporting() -> bool:
    """Whether a graph is being recorded, which must hold standard operators only."""
    return torch.jit.is_tracing() or torch.compiler.is_compiling()


@cache
def has_avx512() -> bool:
    """Whether both PyTorch and Numba use it."""
    for_numba = os.environ.get("NUMBA_CPU_FEATURES", "+avx512f")
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and "+avx512f" in for_numba


LANES = 32 if has_avx512() else 16
"""Floats in one vector: two registers, so that a product's four rows of sums fit in eight. The axis
that a kernel vectorises must be a multiple of it."""
