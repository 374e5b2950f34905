"""What the losses compare with, for a batch of crops. Unlabelled entries have weight 0."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from feater_mm.geometry.camera import DEPTH_RANGE, fit_crop_camera
from feater_mm.geometry.skeleton import NUM_ROTATIONS

ABSENT_BELOW, PRESENT_ABOVE = 0.1, 0.5
"""What a teacher's score says of a point that has no label."""


class Visibility(IntEnum):
    """What a dataset says of whether a point shows."""

    UNKNOWN = 0
    ABSENT = 1  # out of view, or so hidden that nobody could place it
    PRESENT = 2  # one of the next two
    HIDDEN = 3
    VISIBLE = 4


class MeshTargets(NamedTuple):
    """Labels in the frame of the augmented crop. P counts ``POINT_NAMES``."""

    uvd: Tensor  # (B, P, 3)
    uvd_weights: Tensor  # (B, P, 3)
    in_view: Tensor  # (B, P) 1 where the point is inside both the person's box and the crop
    points_cam: Tensor  # (B, P, 3) about the pelvis
    points_weights: Tensor  # (B, P)
    camera: Tensor  # (B, 3) the crop camera
    camera_weights: Tensor  # (B,)
    rotations: Tensor  # (B, 24, 3, 3)
    betas: Tensor  # (B, 10)
    body_weights: Tensor  # (B,) for both rotations and betas
    twists: Tensor  # (B, 23, 2)
    twist_weights: Tensor  # (B, 23)
    visibility: Tensor  # (B, P) a ``Visibility``


def point_targets(
    uv: Tensor,
    uv_weights: Tensor,
    points_cam: Tensor,
    points_weights: Tensor,
    focal: float,
    drop_outside: bool = False,
) -> dict[str, Tensor]:
    """The first seven fields of ``MeshTargets``, from labelled 2D and 3D points.

    ``drop_outside`` removes from ``uvd`` the 3D points that lie outside the heatmap volume.
    """
    points_weights = points_weights * points_weights[:, :1]  # Depth needs a pelvis to start from.
    points_cam = (points_cam - points_cam[:, :1]) * points_weights[..., None]
    uvd = torch.cat([uv, points_cam[..., 2:] / DEPTH_RANGE], -1)
    uvd_weights = torch.stack([uv_weights, uv_weights, points_weights], -1)
    if drop_outside:
        outside = (uvd.abs() > 0.5).any(-1) & (points_weights > 0)
        uvd_weights = uvd_weights * ~outside[..., None]

    usable = uvd_weights[:, :NUM_ROTATIONS].prod(-1)
    has_camera = usable.sum(-1) >= 2
    camera = fit_crop_camera(points_cam[:, :NUM_ROTATIONS], uv[:, :NUM_ROTATIONS], usable, focal)
    has_camera &= camera.isfinite().all(-1)
    return {
        "uvd": uvd,
        "uvd_weights": uvd_weights,
        "in_view": (uv.abs() <= 0.5).all(-1).float(),
        "points_cam": points_cam,
        "points_weights": points_weights,
        "camera": torch.where(has_camera[:, None], camera, 0),
        "camera_weights": has_camera.float(),
    }
