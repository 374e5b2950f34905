"""Move a mesh from the axes of its crop into the one camera of the whole image."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from feater_mm.geometry.camera import crop_view, default_focal, fit_translation, pinhole, rays

_LEAST_WEIGHT = 0.02  # Unseen points still count a little, for crops where nothing was seen.
_CLEARANCE = 0.1  # metres between the camera and the nearest point


class Placement(NamedTuple):
    """``points_cam = points_crop @ rotation.T + pelvis_cam``."""

    rotation: Tensor  # (B, 3, 3)
    pelvis_cam: Tensor  # (B, 3)
    intrinsics: Tensor  # (3, 3), or (B, 3, 3) as given

    def apply(self, points_crop: Any) -> Tensor:
        """Place points (B, N, 3) given about the pelvis."""
        points = points_crop if isinstance(points_crop, Tensor) else torch.as_tensor(points_crop)
        return points @ self.rotation.mT + self.pelvis_cam[:, None]


def place(
    points_crop: Tensor, points_img: Tensor, scores: Tensor, centre_img: Tensor, intrinsics: Tensor
) -> Placement:
    """Turn each body to face its crop's ray, and shift it until it projects onto its 2D points.

    Args:
        points_crop: (B, P, 3) the body's points about its pelvis.
        points_img: (B, P, 2) where they were seen, and ``scores`` (B, P) how surely.
        centre_img: (B, 2) the crops' centres.
    """
    view = crop_view(centre_img, intrinsics)
    seen = rays(points_img, intrinsics) @ view
    slopes = seen[..., :2] / seen[..., 2:].clamp(min=0.05)
    # A very wide lens, or a failed estimate, must not put the body around or behind the camera.
    least_depth = _CLEARANCE - points_crop[..., 2].amin(1, keepdim=True)
    shift = fit_translation(points_crop, slopes, scores.square() + _LEAST_WEIGHT**2, least_depth)
    return Placement(view, (view @ shift[..., None])[..., 0], intrinsics)


def place_prediction(sample: Mapping[str, Any], focal: float | None = None) -> Placement:
    """``place`` for a mesh model's data sample, as a dictionary. ``focal`` is in pixels."""
    height, width = sample["ori_shape"]
    intrinsics = pinhole(focal or default_focal(width, height), width, height)
    points, pixels, scores = (
        torch.as_tensor(sample["pred_instances"][key])
        for key in ("points_cam", "points_img", "point_scores")
    )
    return place(
        points, pixels, scores, torch.tensor(sample["input_center"]).float()[None], intrinsics
    )
