"""Draw body shapes: the shape space's own adults, and heavy people and children beyond them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from feater_mm.body import Body
from feater_mm.geometry.rotations import cross
from feater_mm.geometry.skeleton import NUM_BETAS

_HEAVY_SHARE, _CHILD_SHARE = 0.2, 0.07
_HEAVY_DEVIATIONS = (1.5, 5.5)
_CHILD_HEIGHTS = (1.05, 1.4)  # metres; below that, a linear space of adults loses its shape


def _between(limits: tuple[float, float], share: Tensor) -> Tensor:
    return limits[0] + (limits[1] - limits[0]) * share


class ShapeSampler:
    """Random betas, from torch's global generator.

    Args:
        widen: Also draw heavy people and children.
    """

    def __init__(self, body: Body, widen: bool = True) -> None:
        self.widen = widen
        lowest, highest = body.template[:, 1].argmin(), body.template[:, 1].argmax()
        self.height = float(body.template[highest, 1] - body.template[lowest, 1])
        height_gradient = body.shapedirs[highest, 1] - body.shapedirs[lowest, 1]
        self.per_metre = height_gradient / height_gradient.square().sum()

        a, b, c = body.template[body.faces].unbind(1)
        moves = body.shapedirs[body.faces].mean(1)
        volume_gradient = torch.einsum("fc,fcs->s", cross(b - a, c - a), moves)
        at_same_height = volume_gradient - (volume_gradient @ height_gradient) * self.per_metre
        self.heavier = F.normalize(at_same_height, dim=0)

    def __call__(self, count: int) -> Tensor:
        """Betas (count, 10)."""
        betas = torch.randn(count, NUM_BETAS).clamp(-2.5, 2.5)
        if not self.widen:
            return betas
        kind, amount = torch.rand(2, count, 1)
        weight = _between(_HEAVY_DEVIATIONS, amount)
        growth = _between(_CHILD_HEIGHTS, amount) - self.height
        betas = torch.where(kind < _HEAVY_SHARE, betas + weight * self.heavier, betas)
        return torch.where(kind > 1 - _CHILD_SHARE, 0.4 * betas + growth * self.per_metre, betas)
