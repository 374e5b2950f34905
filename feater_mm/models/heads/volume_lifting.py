"""The paper's 2D-3D lifting: a 3D heatmap for each joint, and a regressor for the rest."""

import torch
import torch.nn.functional as F
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm import kernels
from feater_mm.geometry.camera import RELEASED_FOCAL, uvd_to_cam
from feater_mm.geometry.skeleton import NUM_BETAS, NUM_JOINTS, NUM_ROTATIONS
from feater_mm.models.heads.heatmap import bump, expected_cell, expected_index
from feater_mm.models.pointwise import Pointwise, pointwise
from feater_mm.models.recompute import recomputed
from feater_mm.models.records import Landmarks, LiftedPose, full_precision
from feater_mm.utils.constants import constant

_WIDTH = 1024  # of the regressor
_JOINTS_AT_ONCE = 2  # Their volumes stay in the cache.


def marginals_formula(logits: Tensor, depth_bins: int) -> tuple[Tensor, Tensor]:
    """exp of logits (B, cells, J * D), summed to the cells (B, J, cells) and depths (B, J, D).

    Dividing these is cheaper than dividing the volume, and torch's softmax sums this many terms
    inexactly enough to move vertices by 0.3 mm.
    """
    logits = logits.float().reshape(-1, logits.shape[1], logits.shape[2] // depth_bins, depth_bins)
    volumes = (logits - logits.detach().amax(1, keepdim=True).amax(3, keepdim=True)).exp_()
    return volumes.sum(3).mT, volumes.sum(1)


@MODELS.register_module()
class VolumeLifting(nn.Module):
    """Soft-argmax over each joint's volume, two joints at a time.

    Training computes the volumes again in the backward pass instead of keeping them.

    Args:
        map_size: The maps' (width, height).
        focal: The crop camera's focal length, in crop widths.
    """

    mean_betas: Tensor
    mean_camera: Tensor

    def __init__(
        self,
        in_channels: int,
        map_size: tuple[int, int],
        depth_bins: int = 64,
        hidden_channels: int = 256,
        dropout: float = 0.2,
        focal: float = RELEASED_FOCAL,
    ) -> None:
        super().__init__()
        self.focal, self.depth_bins = focal, depth_bins
        self.widen = Pointwise(in_channels, hidden_channels)
        self.to_volumes = nn.Linear(hidden_channels, NUM_JOINTS * depth_bins)
        self.regressor = nn.Sequential(
            nn.Conv2d(in_channels, in_channels, 2, stride=2),
            nn.Conv2d(in_channels, 1, 1),
            nn.Flatten(),
            nn.Linear((map_size[0] // 2) * (map_size[1] // 2), _WIDTH),
            nn.Dropout(dropout),
            nn.Linear(_WIDTH, _WIDTH),
            nn.Dropout(dropout),
        )
        self.to_betas = nn.Linear(_WIDTH, NUM_BETAS)
        self.to_twists = nn.Linear(_WIDTH, 2 * (NUM_ROTATIONS - 1))
        self.to_camera = nn.Linear(_WIDTH, 3)
        # The depth is 1 / s, so an untrained s must not wander near zero.
        nn.init.normal_(self.to_camera.weight, std=1e-3)
        self.register_buffer("mean_betas", torch.zeros(NUM_BETAS))
        self.register_buffer("mean_camera", torch.tensor([0.9, 0, 0]))

    def _marginals(self, features: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        logits = pointwise(features, weight, bias).flatten(1, 2)
        if logits.requires_grad or not kernels.usable(logits, self.depth_bins):
            return marginals_formula(logits, self.depth_bins)
        from feater_mm.kernels.marginals import marginals  # Numba is slow to import.

        return marginals(logits, self.depth_bins)

    def _sums(self, maps: Tensor) -> Tensor:
        """Each joint's unnormalised cells, and then its depths: (B, J, H * W + D)."""
        features = F.gelu(self.widen(maps.movedim(1, 3)))
        rows = _JOINTS_AT_ONCE * self.depth_bins
        groups = zip(
            self.to_volumes.weight.split(rows), self.to_volumes.bias.split(rows), strict=True
        )
        return torch.cat([torch.cat(self._marginals(features, *group), 2) for group in groups], 1)

    def forward(self, maps: Tensor, landmarks: Landmarks | None = None) -> LiftedPose:
        height, width = maps.shape[2:]
        used = (*self.widen.parameters(), *self.to_volumes.parameters())
        sums = recomputed(self._sums, maps, parameters=used)
        with full_precision(maps):
            planes, depths = sums[..., : -self.depth_bins], sums[..., -self.depth_bins :]
            planes, depths = (part / part.sum(2, keepdim=True) for part in (planes, depths))
            planes = planes.reshape(-1, NUM_JOINTS, height, width)
            cells = expected_cell(planes)
            bins = torch.cat([cells, expected_index(depths)[..., None]], -1)
            uvd = bins / constant([width, height, self.depth_bins], bins) - 0.5
            summary = self.regressor(maps.float())
            camera = self.mean_camera + self.to_camera(summary)
            return LiftedPose(
                uvd=uvd,
                points_cam=uvd_to_cam(uvd, camera, self.focal),
                scores=(planes * bump(cells, planes, width / 10, 4)).detach().sum((2, 3)),
                betas=self.mean_betas + self.to_betas(summary),
                twists=self.to_twists(summary).reshape(-1, NUM_ROTATIONS - 1, 2),
                camera=camera,
                marginals=(planes, depths),
            )
