"""What a mesh head, or a backend that stands for it, returns."""

from typing import NamedTuple

import numpy as np
from torch import Tensor


class MeshOutput(NamedTuple):
    """A mesh model's answer for each crop, in the axes of a camera aimed at that crop."""

    vertices: Tensor  # (B, V, 3) about the pelvis joint
    rotations: Tensor  # (B, 24, 3, 3) local
    betas: Tensor  # (B, 10)
    points_cam: Tensor  # (B, P, 3) the posed body's own points, about the pelvis joint
    points_uv: Tensor  # (B, P, 2) where the network sees those points in the crop
    point_scores: Tensor  # (B, P)


def unbiased_uv(output: MeshOutput, crop_width: int, flip_test: bool) -> np.ndarray:
    """``points_uv``. A mirrored crop's u is off by one pixel, and so a flip test's by half."""
    return output.points_uv.numpy() - (0.5 * flip_test / crop_width, 0)
