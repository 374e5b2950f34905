"""The image's pinhole camera, and the nominal camera that the network assumes for a crop.

A crop camera is (s, tx, ty): at the pelvis's depth a metre spans s crop widths, and the pelvis
is (tx, ty) metres off the axis. Its focal length, in crop widths, is a constant of the model.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from feater_mm.geometry.rotations import swing
from feater_mm.utils.constants import constant

DEPTH_RANGE = 2.2
"""Metres of depth that the d of ``uvd`` spans from -0.5 to 0.5."""
RELEASED_FOCAL = 1000 / 256
UPRIGHT_FROM_CAM = torch.diag(torch.tensor([1.0, -1.0, -1.0]))
"""Turns camera axes to y up and z towards the camera, and back."""
_CHECKERBOARD = torch.tensor([[1, -1], [-1, 1]])


def pinhole(focal: float, width: int, height: int) -> Tensor:
    """Intrinsics (3, 3) with square pixels and the principal point at the image's centre."""
    return torch.tensor([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


def default_focal(width: int, height: int) -> float:
    """The focal length in pixels assumed for an unknown lens: a diagonal view of 67 degrees.

    That is 32 mm in full-frame terms, between a phone's photos (26) and its stabilised video.
    """
    return 0.75 * math.hypot(width, height)


def project(points_cam: Tensor, intrinsics: Tensor) -> Tensor:
    """Pixels (..., P, 2) of points (..., P, 3) under intrinsics (..., 3, 3)."""
    homogeneous = points_cam @ intrinsics.mT
    return homogeneous[..., :2] / homogeneous[..., 2:]


def rays(points_img: Tensor, intrinsics: Tensor) -> Tensor:
    """The points at depth 1 (..., P, 3) that project onto pixels (..., P, 2)."""
    # By Cramer's rule, since ONNX has no inverse.
    lens, centre = intrinsics[..., :2, :2], intrinsics[..., None, :2, 2]
    cofactors = lens.flip(-2, -1) * constant(_CHECKERBOARD, lens)
    determinant = (lens * cofactors)[..., :1, :].sum(-1, keepdim=True)
    return F.pad((points_img - centre) @ (cofactors / determinant), (0, 1), value=1.0)


def uvd_to_cam(uvd: Tensor, camera: Tensor, focal: float) -> Tensor:
    """Lift ``uvd`` (B, P, 3) through crop cameras (B, 3) to points about the pelvis."""
    scale, shift = camera[:, None, :1], camera[:, None, 1:]
    depth = uvd[..., 2:] * DEPTH_RANGE
    return torch.cat([uvd[..., :2] * (depth / focal + 1 / scale) - shift, depth], -1)


def cam_to_uv(points_cam: Tensor, camera: Tensor, focal: float) -> Tensor:
    """Project points about the pelvis (B, P, 3) through crop cameras (B, 3)."""
    scale, shift = camera[:, None, :1], camera[:, None, 1:]
    return (points_cam[..., :2] + shift) / (points_cam[..., 2:] / focal + 1 / scale)


def fit_translation(
    points_cam: Tensor, slopes: Tensor, weights: Tensor, least_depth: Tensor | None = None
) -> Tensor:
    """The shift (..., 3) that puts points (..., P, 3) on the rays x/z, y/z = ``slopes``.

    Weighted least squares, in closed form. ``weights`` are (..., P), ``least_depth`` (..., 1).
    """
    weights = (weights / weights.sum(-1, keepdim=True))[..., None]
    # Each point asks for: shift_xy = slope * shift_z + gap.
    gaps = slopes * points_cam[..., 2:] - points_cam[..., :2]
    mean_slope, mean_gap = (weights * slopes).sum(-2), (weights * gaps).sum(-2)
    slopes, gaps = slopes - mean_slope[..., None, :], gaps - mean_gap[..., None, :]
    spread = (weights * slopes.square()).sum((-2, -1)).clamp(min=1e-12)
    depth = (-(weights * slopes * gaps).sum((-2, -1)) / spread)[..., None]
    if least_depth is not None:
        depth = torch.maximum(depth.abs(), least_depth)
    return torch.cat([mean_slope * depth + mean_gap, depth], -1)


def fit_crop_camera(points_cam: Tensor, uv: Tensor, weights: Tensor, focal: float) -> Tensor:
    """The crop camera (..., 3) that best projects points about the pelvis onto ``uv``."""
    shift = fit_translation(points_cam, uv / focal, weights)
    return torch.cat([focal / shift[..., 2:], shift[..., :2]], -1)


def crop_view(centre_img: Tensor, intrinsics: Tensor) -> Tensor:
    """The rotation (..., 3, 3) from the axes of a view aimed at pixels (..., 2) to the camera's.

    The network sees each crop as if the camera pointed at it.
    """
    ray = rays(centre_img[..., None, :], intrinsics)[..., 0, :]
    return swing(constant([0, 0, 1], ray), ray)
