"""Layers that treat each cell or token alone.

The linear ones run as 1x1 convolutions, which in float32 are twice as fast on AMD's processors
with AVX-512.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from feater_mm import kernels

_MANY_ROWS = 64


def pointwise(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``F.linear`` across maps laid out (B, H, W, n)."""
    if kernels.exporting():  # Around a convolution, an engine would transpose the maps twice.
        return F.linear(maps, weight, bias)
    return F.conv2d(maps.movedim(3, 1), weight[..., None, None], bias).movedim(1, 3)


class Pointwise(nn.Linear):
    """``nn.Linear`` through ``pointwise``."""

    def forward(self, maps: Tensor) -> Tensor:
        return pointwise(maps, self.weight, self.bias)


class _QuickLinear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        if (
            torch.is_grad_enabled()
            or kernels.exporting()  # The runtimes are fastest on plain products.
            or not (rows.is_cpu and torch.backends.mkldnn.is_available() and kernels.has_avx512())
            or self.weight.dtype != torch.float32
            or rows.numel() < _MANY_ROWS * self.in_features
        ):
            return super().forward(rows)
        # F.conv2d would pass oneDNN by where there is one thread, as in each rank of a test.
        maps, weight = rows.reshape(1, 1, -1, self.in_features), self.weight[..., None, None]
        out = torch.mkldnn_convolution(
            maps.movedim(3, 1), weight, self.bias, (0, 0), (1, 1), (1, 1), 1
        )
        return out.movedim(1, 3).reshape(*rows.shape[:-1], -1)


def quicken_linear_layers(transformer: nn.Module) -> None:
    """Do the same for another library's network, in inference on a CPU."""
    for layer in transformer.modules():
        if type(layer).__name__ == "Linear" and isinstance(layer, nn.Linear):  # torch's or mmcv's
            layer.__class__ = _QuickLinear
