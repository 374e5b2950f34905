"""Mixed precision on CPUs, which MMEngine's ``AmpOptimWrapper`` refuses."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.optim import OptimWrapper
from mmpose.registry import OPTIM_WRAPPERS
from torch import nn


def fast_bfloat16(device: str = "cpu") -> torch.autocast:
    """Autocast to bfloat16 if the hardware computes in it; emulation is slower than float32."""
    if device == "cuda":
        native = torch.cuda.get_device_capability()[0] >= 8
    else:
        native = device == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.autocast(device if native else "cpu", torch.bfloat16, enabled=native)


@OPTIM_WRAPPERS.register_module()
class Bfloat16OptimWrapper(OptimWrapper):
    """Runs the forward pass under ``fast_bfloat16``, which needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), fast_bfloat16(next(model.parameters()).device.type):
            yield
