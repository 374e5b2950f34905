"""An initial mesh straight from pooled image features, without body parameters."""

import torch
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.body.hierarchy import LEVEL_SIZES
from feater_mm.geometry.camera import RELEASED_FOCAL
from feater_mm.models.records import full_precision

_NODE_UNIT = 0.1  # metres


@MODELS.register_module()
class MeshRegressor(nn.Module):
    """Moves the template's 430 nodes, and finds the crop's camera.

    Args:
        focal: The crop camera's focal length, in crop widths.
    """

    def __init__(self, in_channels: int, width: int = 1024, focal: float = RELEASED_FOCAL) -> None:
        super().__init__()
        self.focal = focal
        self.hidden = nn.Sequential(nn.Linear(in_channels, width), nn.LayerNorm(width), nn.ReLU())
        self.out = nn.Linear(width, 3 * LEVEL_SIZES[1] + 3)
        nn.init.normal_(self.out.weight, std=1e-3)
        nn.init.zeros_(self.out.bias)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The offsets (B, 430, 3) in metres, and the cameras (B, 3)."""
        with full_precision(maps):
            values = _NODE_UNIT * self.out(self.hidden(maps.float().mean((2, 3))))
            camera = torch.cat([0.5 * values[:, :1].exp(), values[:, 1:3]], 1)
        return values[:, 3:].reshape(-1, LEVEL_SIZES[1], 3), camera
