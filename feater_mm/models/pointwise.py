"""A linear layer across the maps, for maps laid out (B, H, W, n)."""

import torch.nn.functional as F
from torch import Tensor, nn


def pointwise(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``F.linear`` as a 1x1 convolution, which was twice as fast on AMD's processors."""
    return F.conv2d(maps.movedim(3, 1), weight[..., None, None], bias).movedim(1, 3)


class Pointwise(nn.Linear):
    """``nn.Linear`` through ``pointwise``."""

    def forward(self, maps: Tensor) -> Tensor:
        return pointwise(maps, self.weight, self.bias)
