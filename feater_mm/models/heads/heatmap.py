"""The paper's 2D heatmap head, and the functions that every head uses on heatmaps."""

from typing import Any

import torch
from mmpose.models.heads import HeatmapHead
from mmpose.registry import MODELS
from torch import Tensor

from feater_mm.models.necks.base import neck_reconstruction_error
from feater_mm.utils.constants import constant


@MODELS.register_module()
class FeatERHeatmapHead(HeatmapHead):
    """One convolution from the refined maps to a heatmap per keypoint.

    Args:
        reconstruction_weight: The loss weight of a reconstruction module in the neck.
    """

    def __init__(self, reconstruction_weight: float = 0, **kwargs: Any) -> None:
        super().__init__(**{"deconv_out_channels": None, **kwargs})
        self.reconstruction_weight = reconstruction_weight

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        return super().forward(feats).float()  # MMPose passes it to NumPy, which lacks bfloat16.

    def loss(self, feats: tuple[Tensor, ...], *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        losses = super().loss(feats, *args, **kwargs)
        if self.reconstruction_weight:
            error = neck_reconstruction_error(feats)
            losses["loss_reconstruction"] = self.reconstruction_weight * error
        return losses


def bump(cells: Tensor, maps: Tensor, radius: float | Tensor, power: int) -> Tensor:
    """exp(-(distance / radius) ** power) along each axis, around (x, y) ``cells`` (..., 2).

    The result has the (H, W) of ``maps``. Power 2 is a Gaussian; 4 has a flat top.
    """

    def along(centre: Tensor, size: int) -> Tensor:
        distances = torch.arange(size, device=maps.device) - centre[..., None]
        return (-((distances / radius) ** power)).exp()

    height, width = maps.shape[-2:]
    x, y = along(cells[..., 0], width), along(cells[..., 1], height)
    return y[..., :, None] * x[..., None, :]


def expected_index(probabilities: Tensor) -> Tensor:
    """The mean position along the last axis."""
    return probabilities @ constant(range(probabilities.shape[-1]), probabilities)


def expected_cell(maps: Tensor) -> Tensor:
    """The mean (x, y) cell (..., 2) of distributions (..., H, W)."""
    return torch.stack([expected_index(maps.sum(-2)), expected_index(maps.sum(-1))], -1)
