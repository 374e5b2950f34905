"""Draw poses and viewpoints: motion capture, widened to what photos show and CMU lacks."""

import math

import roma
import torch
from torch import Tensor

from feater_mm.body import Body
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.geometry.rotations import swing, twist, twist_of, unit
from feater_mm.geometry.skeleton import MIRROR, POINT, mirror_rotations
from feater_mm.synthetic.knees import extend_knees, knee_flexion
from feater_mm.synthetic.mocap import Motion
from feater_mm.synthetic.shapes import ShapeSampler

_ARM = [POINT[f"left_{part}"] for part in ("collar", "shoulder", "elbow", "wrist", "hand")]
_ARMS = [*_ARM, *(MIRROR[joint] for joint in _ARM)]
_LEG = [POINT[f"left_{part}"] for part in ("hip", "knee", "ankle", "foot")]
_SPINE = [POINT[name] for name in ("spine1", "spine2", "spine3")]
_NECK = [POINT["neck"], POINT["head"]]
_X, _Y, _Z = torch.eye(3)
# Each is a share of what the last one leaves.
_GAIT_SHARE, _LYING_SHARE, _LEANING_SHARE, _EVERYDAY_SHARE, _CAPTURED_SHARE = (
    0.2,
    0.08,
    0.2,
    0.4,
    0.2,
)


class PoseSampler:
    """Random people in camera axes. Randomness comes from torch's global generator.

    Args:
        widen: Also recombine limbs, invent seated, stretched, leaning, lying and tumbling poses,
            favour gait seen from the side, raise the camera, and draw heavy people and children.
    """

    def __init__(self, motions: list[Motion], body: Body, widen: bool = True) -> None:
        frames = torch.cat([motion.rotations for motion in motions])
        heading = twist(_Y, twist_of(frames[:, 0], _Y))
        self.frames = torch.cat([(heading.mT @ frames[:, 0])[:, None], frames[:, 1:]], 1)
        is_gait = torch.cat([_gait_frames(motion) for motion in motions])
        self.gait = self.frames[is_gait] if is_gait.any() else self.frames
        self.widen, self.rest = widen, body.point_template.clone()
        self.shapes = ShapeSampler(body, widen)
        self.cumulative = _rarity(self.frames).double().cumsum(0)

    def __call__(self, count: int) -> tuple[Tensor, Tensor]:
        """Rotations (count, 24, 3, 3) and betas (count, 10)."""
        poses = self._captured(count)
        # Photographers favour the front.
        yaw = _choose(0.4, torch.randn(count) * 0.7, _degrees(count, -180, 180))
        if self.widen:
            invented = self._widened(poses.clone())
            poses = _choose(_CAPTURED_SHARE, poses, invented)
            poses = _choose(_EVERYDAY_SHARE, self._everyday(invented), poses)
            poses = _choose(_LEANING_SHARE, _leaning(poses.clone()), poses)
            poses = _choose(_LYING_SHARE, _lying(invented.clone()), poses)
            walks = torch.rand(count) < _GAIT_SHARE
            poses[walks] = self._walking(invented)[walks]
            side_on = torch.randn(count).sign() * math.pi / 2 + 0.25 * torch.randn(count)
            yaw = torch.where(walks, _choose(0.65, side_on, yaw), yaw)
            poses[:, _SPINE] @= _jitter(count, 3, 3, 2)[:, None]
            # CMU's skeletons look about 20 degrees down, and people in photos look ahead.
            raised = _about(_X, _degrees(count, -13, 2))
            poses[:, _NECK] @= (raised @ _jitter(count, 5, 13, 4))[:, None]
        poses[:, 0] = _viewpoints(yaw, self.widen) @ poses[:, 0]
        return poses, self.shapes(count)

    def _captured(self, count: int) -> Tensor:
        draws = torch.rand(count, dtype=torch.float64) * self.cumulative[-1]
        return _mirrored_by_chance(self.frames[torch.searchsorted(self.cumulative, draws)])

    def _everyday(self, invented: Tensor) -> Tensor:
        """Frames as often as they were captured, which mostly stand, many with locked knees."""
        count = len(invented)
        poses = self.frames[torch.randint(len(self.frames), (count,))]
        poses[:, _ARMS] = _choose(0.5, invented[:, _ARMS], poses[:, _ARMS])
        flexion = knee_flexion(poses, self.rest)
        spare = (flexion - _degrees(2 * count, -2, 6).view(count, 2)) * (flexion < math.radians(35))
        return _mirrored_by_chance(_choose(0.7, extend_knees(poses, spare), poses))

    def _walking(self, invented: Tensor) -> Tensor:
        count = len(invented)
        poses = self.gait[torch.randint(len(self.gait), (count,))]
        poses[:, _ARMS] = _choose(0.3, invented[:, _ARMS], poses[:, _ARMS])
        for joint in (_LEG[0], _LEG[2], _ARM[1]):
            poses[:, [joint, MIRROR[joint]]] @= _jitter(2 * count, 4, 4, 2).view(count, 2, 3, 3)
        return _mirrored_by_chance(poses)

    def _widened(self, poses: Tensor) -> Tensor:
        count = len(poses)
        seated = torch.rand(count) < 0.28
        thighs, knees = _degrees(count, 55, 105), _degrees(count, 20, 120)
        for _ in ("left", "right"):
            other = self._captured(count)
            poses[:, _ARM] = _choose(0.3, other[:, _ARM], poses[:, _ARM])
            poses[:, _ARM[:3]] = _choose(0.3, _any_arm(count), poses[:, _ARM[:3]])
            poses[:, _LEG] = _choose(0.1, other[:, _LEG], poses[:, _LEG])
            free = _leg(
                _degrees(count, -35, 125),
                _degrees(count, -8, 55),
                _degrees(count, -30, 135).clamp(min=-0.1),
            )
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
        # Bends and twists of the trunk, which the captured subjects rarely hold.
        poses[:, _SPINE] @= _choose(0.35, _jitter(count, 8, 7, 7), _jitter(count, 2, 2, 1))[:, None]
        return poses


def _leaning(poses: Tensor) -> Tensor:
    """Tip the trunk at the hips, forwards or sideways. At times one leg swings with it."""
    count = len(poses)
    lean = _about(_X, _degrees(count, -10, 80) * torch.rand(count)) @ _jitter(count, 0, 12, 20)
    poses[:, 0] @= lean
    for hip in (_LEG[0], MIRROR[_LEG[0]]):
        poses[:, hip] = _choose(0.8, lean.mT @ poses[:, hip], poses[:, hip])
    return poses


def _lying(poses: Tensor) -> Tensor:
    """Tip the whole person onto the back, the front or a side. Seated people come to crawl."""
    count = len(poses)
    tip = _about(_X, _degrees(count, 45, 95) * torch.randn(count).sign())
    poses[:, 0] = tip @ _jitter(count, 0, 35, 0) @ poses[:, 0]
    return poses


def _gait_frames(motion: Motion) -> Tensor:
    """Whether each frame (F,) is upright, in a clip that crosses the floor fairly directly."""
    ground = motion.root_path[:, [0, 2]]
    across, along = (ground[-1] - ground[0]).norm(), ground.diff(dim=0).norm(dim=1).sum()
    return (motion.rotations[:, 0, 1, 1] > 0.9) & (across > 2) & (across > 0.75 * along)


def _mirrored_by_chance(poses: Tensor) -> Tensor:
    return _choose(0.5, mirror_rotations(poses), poses)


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


def _viewpoints(yaw: Tensor, widen: bool) -> Tensor:
    """Rotations from the y-up world to the camera."""
    count = len(yaw)
    pitch = torch.randn(count) * math.radians(12) + math.radians(6)
    if widen:  # Cameras on walls and tall tripods, and phones held above people who sit.
        pitch = _choose(0.3, _degrees(count, 10, 45), pitch)
    views = UPRIGHT_FROM_CAM @ _about(_X, pitch) @ _about(_Y, yaw)
    return _choose(0.04, roma.random_rotmat(count), views) if widen else views
