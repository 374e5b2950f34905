"""Derive, for one sample, the labels that follow from those it has."""

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.geometry.skeleton import ANCHORS

_LEAST_FOR_CAMERA = 6  # points; the fit has six unknowns


def derive_points(
    stored: np.ndarray, body_joints: bool, body: Body, rotations: np.ndarray, betas: np.ndarray
) -> np.ndarray:
    """All points (P, 4), from the ``stored`` ones and the body's parameters.

    Another skeleton's joints are replaced, so that joints and rotations agree. The body's own are
    kept, and as they may be a gendered model's, and each missing point is offset from a neighbour.
    """
    posed = body.pose_points(torch.tensor(rotations)[None], torch.tensor(betas)[None])[0].numpy()
    points = stored.copy() if body_joints else np.zeros_like(stored)
    for point in np.flatnonzero(points[1:, 3] == 0) + 1:
        points[point, :3] = points[ANCHORS[point], :3] + posed[point] - posed[ANCHORS[point]]
    points[:, 3] = 1
    return points


def derive_pixels(
    stored: np.ndarray, points_cam: np.ndarray, intrinsics: np.ndarray | None
) -> np.ndarray:
    """Add to the ``stored`` 2D points (P, 3) the projections of the 3D ones (P, 4)."""
    missing = (stored[:, 2] == 0) & (points_cam[:, 3] > 0)
    known = (stored[:, 2] > 0) & (points_cam[:, 3] > 0)
    if not missing.any() or (intrinsics is None and known.sum() < _LEAST_FOR_CAMERA):
        return stored
    homogeneous = np.column_stack([points_cam[:, :3], np.ones(len(points_cam))])
    if intrinsics is None:
        homogeneous[:, :3] -= points_cam[known, :3].mean(0)
        projected = homogeneous @ _fit_camera(homogeneous[known], stored[known, :2]).T
    else:
        projected = homogeneous[:, :3] @ intrinsics.T
    missing &= projected[:, 2] > 0
    pixels = stored.copy()
    pixels[missing] = projected[missing] / projected[missing, 2:]
    return pixels


def _fit_camera(points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The (3, 4) pinhole camera with square pixels and these axes that best explains ``pixels``."""
    (x, y, z, one), centre = points.T, pixels.mean(0)
    (u, v), zero = (pixels - centre).T, 0 * one
    # u (1 + k z) = s x + a z + b, and likewise for v.
    rows = np.hstack([[x, z, one, zero, zero, -u * z], [y, zero, zero, z, one, -v * z]]).T
    s, au, bu, av, bv, k = np.linalg.lstsq(rows, np.concatenate([u, v]), rcond=None)[0]
    centred = np.array([[s, 0, au, bu], [0, s, av, bv], [0, 0, k, 1]])
    return np.array([[1, 0, centre[0]], [0, 1, centre[1]], [0, 0, 1]]) @ centred
