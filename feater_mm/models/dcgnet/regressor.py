"""An initial mesh straight from pooled image features, without body parameters."""

from typing import Any

import torch
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.body.hierarchy import LEVEL_SIZES
from feater_mm.geometry.camera import RELEASED_FOCAL
from feater_mm.geometry.skeleton import NUM_POINTS
from feater_mm.models.records import full_precision

_NODE_UNIT = 0.1  # metres
_CERTAIN = 20.0  # a logit whose probability is 1 in float32


@MODELS.register_module()
class MeshRegressor(nn.Module):
    """Moves the template's 430 nodes, and finds the crop's camera.

    Args:
        focal: The crop camera's focal length, in crop widths.
        scores: Also score each point, as the loss term ``scores`` teaches. Otherwise all are 1.
    """

    def __init__(
        self,
        in_channels: int,
        width: int = 1024,
        focal: float = RELEASED_FOCAL,
        scores: bool = False,
    ) -> None:
        super().__init__()
        self.focal = focal
        self.hidden = nn.Sequential(nn.Linear(in_channels, width), nn.LayerNorm(width), nn.ReLU())
        self.out = nn.Linear(width, 3 * LEVEL_SIZES[1] + 3)
        nn.init.normal_(self.out.weight, std=1e-3)
        nn.init.zeros_(self.out.bias)
        self.to_scores = nn.Linear(width, NUM_POINTS) if scores else None

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        # Version 0.1 had no such layer, and its graph networks were trained on scores of 1.
        if self.to_scores and prefix + "out.weight" in state_dict:
            weight, bias = self.to_scores.weight, self.to_scores.bias
            state_dict.setdefault(prefix + "to_scores.weight", torch.zeros_like(weight))
            state_dict.setdefault(prefix + "to_scores.bias", torch.full_like(bias, _CERTAIN))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The offsets (B, 430, 3) in metres, the cameras (B, 3) and the scores (B, P)."""
        with full_precision(maps):
            hidden = self.hidden(maps.float().mean((2, 3)))
            values = _NODE_UNIT * self.out(hidden)
            camera = torch.cat([0.5 * values[:, :1].exp(), values[:, 1:3]], 1)
            certain = torch.ones_like(values[:, :NUM_POINTS])
            scores = self.to_scores(hidden).sigmoid() if self.to_scores else certain
        return values[:, 3:].reshape(-1, LEVEL_SIZES[1], 3), camera, scores
