"""Measure and change the bend of posed knees. Angles are (N, 2), left then right."""

import math

import roma
import torch
from torch import Tensor

from feater_mm.geometry.rotations import cross, rotate
from feater_mm.geometry.skeleton import POINT, bones

_HIPS, _KNEES, _ANKLES = (
    [POINT[f"left_{part}"], POINT[f"right_{part}"]] for part in ("hip", "knee", "ankle")
)
# A knee that stands or walks is within 6 degrees of straight for about a fifth of the time.
_STRAIGHT_QUANTILE, _STRAIGHT = 0.2, math.radians(6)
_MAX_BIAS, _FULL_BEND = math.radians(25), math.radians(150)
_LEAST_FRAMES = 100


def knee_flexion(rotations: Tensor, rest: Tensor) -> Tensor:
    """The angle from thigh to shin in poses (N, 24, 3, 3) of a body at ``rest`` (P, 3)."""
    thighs, shins = bones(rest)[_HIPS], rotate(rotations[:, _KNEES], bones(rest)[_KNEES])
    return torch.atan2(cross(thighs, shins)[..., 0], (thighs * shins).sum(-1))


def extend_knees(rotations: Tensor, angles: Tensor) -> Tensor:
    """Take ``angles`` off the flexion. Each leg as a whole, and each foot, keeps its direction."""
    half = roma.rotvec_to_rotmat(angles[..., None] / 2 * angles.new_tensor([1, 0, 0]))
    rotations = rotations.clone()
    rotations[:, _HIPS] = rotations[:, _HIPS] @ half
    rotations[:, _KNEES] = (half @ half).mT @ rotations[:, _KNEES]
    rotations[:, _ANKLES] = half @ rotations[:, _ANKLES]
    return rotations


def calibrated_knees(clips: list[Tensor], rest: Tensor) -> list[Tensor]:
    """One CMU subject's clips (F, 24, 3, 3), without the constant bend that their skeleton has.

    In CMU's fitted skeletons, subjects who stand upright have knees bent by 25 to 40 degrees.
    """
    flexions = [knee_flexion(clip, rest) for clip in clips]
    if sum(map(len, clips)) < _LEAST_FRAMES:
        return clips
    bias = (torch.cat(flexions).quantile(_STRAIGHT_QUANTILE, 0) - _STRAIGHT).clamp(0, _MAX_BIAS)
    calibrated = []
    for clip, flexion in zip(clips, flexions, strict=True):
        share = ((_FULL_BEND - flexion) / (_FULL_BEND - bias)).clamp(0, 1)
        calibrated.append(extend_knees(clip, torch.minimum(share * bias, flexion)))
    return calibrated
