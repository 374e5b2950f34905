"""The 2D heatmap heads: the paper's, and one that feeds a lifting head."""

from typing import Any

import torch
import torch.nn.functional as F
from mmpose.models.heads import HeatmapHead
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.geometry.skeleton import LANDMARK_MIRROR, LANDMARKS
from feater_mm.models.necks.base import neck_reconstruction_error
from feater_mm.models.records import Landmarks
from feater_mm.weights.fit import StrictLoading


@MODELS.register_module()
class FeatERHeatmapHead(StrictLoading, HeatmapHead):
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
            losses["loss_reconstruction"] = self.reconstruction_weight * neck_reconstruction_error(
                feats
            )
        return losses


def bump(cells: Tensor, maps: Tensor, radius: float, power: int) -> Tensor:
    """exp(-(distance / radius) ** power) along each axis, around (x, y) ``cells`` (..., 2).

    The result has the (H, W) of ``maps``. Power 2 is a Gaussian; 4 has a flat top.
    """
    x, y = (
        (-(((torch.arange(size, device=maps.device) - centre[..., None]) / radius) ** power)).exp()
        for centre, size in zip(cells.unbind(-1), maps.shape[:-3:-1], strict=True)
    )
    return y[..., :, None] * x[..., None, :]


def expected_index(probabilities: Tensor) -> Tensor:
    """The mean position along the last axis."""
    return probabilities @ torch.arange(probabilities.shape[-1]).to(probabilities)


def expected_cell(maps: Tensor) -> Tensor:
    """The mean (x, y) cell (..., 2) of distributions (..., H, W)."""
    return torch.stack([expected_index(maps.sum(-2)), expected_index(maps.sum(-1))], -1)


@MODELS.register_module()
class LandmarkHeatmaps(nn.Module):
    """For each landmark, one distribution over the map's cells and "out of view".

    Every cell also votes for "out of view", so that a torso which ends at the picture's edge can
    outweigh something that looks like a knee.

    Args:
        sigma: The spread of the training target, in cells.
    """

    def __init__(self, in_channels: int, hidden_channels: int = 128, sigma: float = 0.8) -> None:
        super().__init__()
        self.sigma = sigma
        self.layers = nn.Sequential(
            nn.Linear(in_channels, hidden_channels),
            nn.GELU(),
            nn.Linear(hidden_channels, len(LANDMARKS)),
        )
        self.out_of_view = nn.Linear(hidden_channels, len(LANDMARKS))
        nn.init.zeros_(self.out_of_view.weight)
        nn.init.constant_(self.out_of_view.bias, -2.5)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities of the cells (B, L, H, W), and of being out of view (B, L)."""
        hidden = self.layers[:-1](maps.movedim(1, 3))
        logits = self.layers[-1](hidden).movedim(3, 1).float()
        votes = self.out_of_view(hidden).float().flatten(1, 2)
        # Their logsumexp, an operator that some versions of OpenVINO read wrongly.
        elsewhere = (votes[:, 0] - votes.log_softmax(1)[:, 0])[..., None]
        log_odds = torch.cat([logits.flatten(2), elsewhere], 2).log_softmax(2)
        return log_odds[..., :-1].view(logits.shape), log_odds[..., -1]

    @staticmethod
    def mirror(heatmaps: Tensor) -> Tensor:
        """The heatmaps of the mirrored crop."""
        return heatmaps[:, LANDMARK_MIRROR].flip(-1)

    @staticmethod
    def decode(heatmaps: Tensor) -> Landmarks:
        """The mean around each peak, so that a second person's joint does not drag it away."""
        height, width = heatmaps.shape[2:]
        peak = F.avg_pool2d(heatmaps, 3, 1, 1).flatten(2).argmax(2)
        near = heatmaps * bump(torch.stack([peak % width, peak // width], -1), heatmaps, 3, 4)
        scores = near.sum((2, 3))
        focus = near / scores[..., None, None].clamp(min=1e-20)
        uv = (expected_cell(focus) + 0.5) / heatmaps.new_tensor([width, height]) - 0.5
        return Landmarks(uv, scores, focus)

    def cross_entropy(
        self, cells: Tensor, elsewhere: Tensor, uv: Tensor, in_view: Tensor
    ) -> Tensor:
        """The loss (B, L) of ``forward``'s outputs against true positions."""
        size = uv.new_tensor(cells.shape[:-3:-1])
        target = bump((uv + 0.5) * size - 0.5, cells, self.sigma * 2**0.5, 2)
        on_map = (target * cells).sum((2, 3)) / target.sum((2, 3)).clamp(min=1e-6)
        return -torch.lerp(elsewhere, on_map, in_view)
