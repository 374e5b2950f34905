"""What the parts of the mesh head hand to one another. Frames: see ``feater_mm.geometry``."""

from typing import NamedTuple

import torch
from torch import Tensor


def full_precision(like: Tensor) -> torch.autocast:
    """Suspend mixed precision: coordinates and kinematics need float32."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


class Heatmaps(NamedTuple):
    """A heatmap head's output for the first L of ``LANDMARKS_WITH_HEELS``."""

    log_cells: Tensor  # (B, L, H, W) log-probabilities of the place of a landmark that is present
    presence: Tensor  # (B, L) logits
    visibility: Tensor | None  # (B, L) logits that a present landmark is not hidden
    sigma: float  # the spread of the training target, in cells

    def probabilities(self) -> Tensor:
        """The probability (B, L, H, W) that a landmark is present and in a cell."""
        return self.log_cells.exp() * self.presence.sigmoid()[..., None, None]


class Landmarks(NamedTuple):
    """The decoded 2D heatmaps."""

    uv: Tensor  # (B, L, 2)
    scores: Tensor  # (B, L) the probability of being present and near ``uv``
    focus: Tensor  # (B, L, H, W) the heatmap around its peak, summing to 1
    reported_scores: Tensor | None = None  # (B, L) the expected OKS, with 0 for a hidden one


class LiftedPose(NamedTuple):
    """What a lifting head gives a mesh head: the first 29 or 37 of ``POINT_NAMES``."""

    uvd: Tensor  # (B, J, 3)
    points_cam: Tensor  # (B, J, 3) ``uvd`` lifted through ``camera``
    scores: Tensor  # (B, J) in [0, 1]
    betas: Tensor  # (B, 10)
    twists: Tensor  # (B, 23, 2) (cos, sin), not normalised
    camera: Tensor  # (B, 3) the crop camera
    depth_hints: Tensor | None = None  # (B, L) d of each landmark, from the picture alone
    marginals: tuple[Tensor, Tensor] | None = None  # of the volumes: (B, J, H, W) and (B, J, D)
    landmarks: Landmarks | None = None  # what it was lifted from
