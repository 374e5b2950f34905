"""Draw poses and viewpoints: motion capture, widened to what photos show and CMU lacks."""

import math

import roma
import torch
from torch import Tensor

from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.geometry.rotations import swing, twist, twist_of, unit
from feater_mm.geometry.skeleton import MIRROR, NUM_BETAS, POINT, mirror_rotations

_ARM = [POINT[f"left_{part}"] for part in ("collar", "shoulder", "elbow", "wrist", "hand")]
_ARMS = [*_ARM, *(MIRROR[joint] for joint in _ARM)]
_LEG = [POINT[f"left_{part}"] for part in ("hip", "knee", "ankle", "foot")]
_SPINE = [POINT[name] for name in ("spine1", "spine2", "spine3")]
_NECK = [POINT["neck"], POINT["head"]]
_X, _Y, _Z = torch.eye(3)


class PoseSampler:
    """Random poses in camera axes. Randomness comes from torch's global generator.

    Args:
        frames: (N, 24, 3, 3) captured poses, y up.
        widen: Also recombine limbs and invent seated, stretched and tumbling poses.
    """

    def __init__(self, frames: Tensor, widen: bool = True) -> None:
        heading = twist(_Y, twist_of(frames[:, 0], _Y))
        self.frames = torch.cat([(heading.mT @ frames[:, 0])[:, None], frames[:, 1:]], 1)
        self.widen = widen
        self.cumulative = _rarity(self.frames).double().cumsum(0)

    def __call__(self, count: int) -> tuple[Tensor, Tensor]:
        """Rotations (count, 24, 3, 3) and betas (count, 10)."""
        poses = self._captured(count)
        if self.widen:
            poses = self._widened(poses)
        poses[:, 0] = _viewpoints(count, self.widen) @ poses[:, 0]
        return poses, torch.randn(count, NUM_BETAS).clamp(-2.5, 2.5)

    def _captured(self, count: int) -> Tensor:
        draws = torch.rand(count, dtype=torch.float64) * self.cumulative[-1]
        poses = self.frames[torch.searchsorted(self.cumulative, draws)]
        return _choose(0.5, mirror_rotations(poses), poses)

    def _widened(self, poses: Tensor) -> Tensor:
        count = len(poses)
        seated = torch.rand(count) < 0.22
        thighs, knees = _degrees(count, 55, 105), _degrees(count, 20, 120)
        for _ in ("left", "right"):
            other = self._captured(count)
            poses[:, _ARM] = _choose(0.3, other[:, _ARM], poses[:, _ARM])
            poses[:, _ARM[:3]] = _choose(0.3, _any_arm(count), poses[:, _ARM[:3]])
            poses[:, _LEG] = _choose(0.1, other[:, _LEG], poses[:, _LEG])
            free = _leg(_degrees(count, -35, 125), _degrees(count, -8, 55), _degrees(count, 0, 135))
            sitting = _leg(
                thighs + _degrees(count, -12, 12),
                _degrees(count, -8, 25),
                knees + _degrees(count, -20, 20),
            )
            poses[:, _LEG[:2]] = _choose(0.1, free, poses[:, _LEG[:2]])
            poses[seated, _LEG[0]], poses[seated, _LEG[1]] = sitting[seated].unbind(1)
            poses[:, _ARM[3]] @= _jitter(count, 25, 8, 18)
            poses[:, _ARM[4]] = _about(_Z, _degrees(count, -60, 5))
            poses[:, _LEG[2]] @= _jitter(count, 8, 6, 3)
            poses = mirror_rotations(poses)
        poses[seated, 0] = _about(_X, _degrees(count, -25, 10))[seated]
        # Most photos are of people who stand or walk, and hidden limbs should assume so.
        everyday = self.frames[torch.randint(len(self.frames), (count,))]
        everyday[:, _ARMS] = _choose(0.5, poses[:, _ARMS], everyday[:, _ARMS])
        poses = _choose(0.35, _choose(0.5, mirror_rotations(everyday), everyday), poses)
        poses[:, _SPINE] @= _jitter(count, 4, 4, 2.5)[:, None]
        poses[:, _NECK] @= _jitter(count, 6, 13, 4)[:, None]
        return poses


def _rarity(frames: Tensor) -> Tensor:
    """Weights that keep hours of walking from drowning out the unusual poses."""
    features = frames.flatten(1)
    anchors = features[:: max(len(features) // 2000, 1)]
    rank = min(20, len(anchors))
    return (
        torch.cat(
            [torch.cdist(part, anchors).kthvalue(rank).values for part in features.split(4096)]
        )
        ** 2
        + 1e-3
    )


def _choose(chance: float, new: Tensor, old: Tensor) -> Tensor:
    return torch.where(torch.rand(len(old), *[1] * (old.ndim - 1)) < chance, new, old)


def _degrees(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count).uniform_(low, high).deg2rad()


def _about(axis: Tensor, angles: Tensor) -> Tensor:
    return roma.rotvec_to_rotmat(axis * angles[:, None])


def _jitter(count: int, *sigma_degrees: float) -> Tensor:
    return roma.rotvec_to_rotmat(torch.randn(count, 3) * torch.tensor(sigma_degrees).deg2rad())


def _any_arm(count: int) -> Tensor:
    """Left collar, shoulder and elbow, anywhere within a shoulder's reach."""
    direction = unit(torch.randn(count, 3) * 0.75 + torch.tensor([0.45, -0.45, 0.35]), _X)
    # An arm goes behind the back or across the chest only a little.
    direction[:, 2] = direction[:, 2].clamp(min=-0.45)
    direction[:, 0] = torch.maximum(direction[:, 0], 0.15 - 0.6 * direction[:, 2].clamp(min=0))
    direction = unit(direction, _X)
    collar = _about(_Z, 0.4 * direction[:, 1].clamp(min=-0.2))
    roll = _degrees(count, -55, 55) - 0.7 * direction[:, 1]
    shoulder = collar.mT @ swing(_X, direction) @ _about(_X, roll)
    return torch.stack([collar, shoulder, _about(_Y, _degrees(count, -140, 0))], 1)


def _leg(forward: Tensor, outward: Tensor, knee: Tensor) -> Tensor:
    """Left hip and knee."""
    hip = _about(_X, -forward) @ _about(_Z, outward) @ _about(_Y, _degrees(len(knee), -15, 30))
    return torch.stack([hip, _about(_X, knee)], 1)


def _viewpoints(count: int, tumble: bool) -> Tensor:
    """Rotations from the y-up world to the camera. Photographers favour the front."""
    yaw = _choose(0.4, torch.randn(count) * 0.7, _degrees(count, -180, 180))
    pitch = torch.randn(count) * math.radians(12) + math.radians(6)
    views = UPRIGHT_FROM_CAM @ _about(_X, pitch) @ _about(_Y, yaw)
    return _choose(0.06, roma.random_rotmat(count), views) if tumble else views
