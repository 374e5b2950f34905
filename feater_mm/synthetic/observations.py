"""People as a landmark detector would report them, with no picture: the pose prior's data."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from feater_mm.body import Body
from feater_mm.geometry.camera import DEPTH_RANGE
from feater_mm.geometry.rotations import twist
from feater_mm.geometry.skeleton import (
    FACE_NAMES,
    LANDMARK_MIRROR,
    LANDMARK_PARENTS,
    LANDMARKS,
    POINT,
    depth_steps,
    summed_steps,
    with_hips_as_labelled,
)
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.targets import MeshTargets, point_targets

_FACE = [POINT[name] for name in FACE_NAMES]
_EARS = [POINT["left_ear"], POINT["right_ear"]]
_FACING_AWAY = 0.45  # the cosine between a face point's normal and the line of sight


class Observation(NamedTuple):
    """The landmarks of a person as seen in a crop, with errors."""

    uv: Tensor  # (B, L, 2)
    depths: Tensor  # (B, L) the d of uvd
    scores: Tensor  # (B, L)


class ObservationSampler:
    """Frames a pool of posed people anew, with new errors, at each call."""

    def __init__(self, body: Body, poses: PoseSampler, pool: int, focal: float) -> None:
        chunks = []
        for _ in range(-(-pool // 4096)):
            rotations, betas = poses(4096)
            twists = body.twists(rotations, betas)
            chunks.append((body.pose_points(rotations, betas), rotations, betas, twists))
        self.columns = [torch.cat(column) for column in zip(*chunks, strict=True)]
        self.focal = focal

    def __call__(self, count: int) -> tuple[Observation, MeshTargets]:
        chosen = torch.randint(len(self.columns[0]), (count,))
        points, rotations, betas, twists = (column[chosen] for column in self.columns)
        angle = 0.3 * torch.randn(count) * _chance(0.5, count)
        roll = twist(torch.tensor([0, 0, 1.0]), torch.stack([angle.cos(), angle.sin()], 1))
        points, rotations[:, 0] = points @ roll.mT, roll @ rotations[:, 0]

        uv, in_view = _frame(with_hips_as_labelled(points))
        outwards = F.normalize(points[:, _FACE] - points[:, _EARS].mean(1, keepdim=True), dim=-1)
        present = in_view.clone()
        present[:, _FACE] &= outwards[..., 2] < _FACING_AWAY + 0.15 * torch.randn(count, len(_FACE))
        ones = torch.ones(in_view.shape)
        targets = MeshTargets(
            **{**point_targets(uv, ones, points, ones, self.focal), "in_view": in_view.float()},
            rotations=rotations,
            betas=betas,
            body_weights=ones[:, 0],
            twists=twists,
            twist_weights=torch.ones(twists.shape[:2]),
            visibility=torch.zeros(in_view.shape),
        )
        return _observe(targets.uvd[:, LANDMARKS], present[:, LANDMARKS]), targets


def _chance(probability: float | Tensor, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def _uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def _frame(points: Tensor) -> tuple[Tensor, Tensor]:
    """Crop each person around the part that a photo shows. Returns uv, and what is in view."""
    count = len(points)
    distance = _uniform(0.8, 2.4, count, 1).exp()
    flat = points[..., :2] * distance[..., None] / (points[..., 2:] + distance[..., None])
    low, high = flat.amin(1), flat.amax(1)
    kept = torch.where(_chance(0.35, count), _uniform(0.25, 0.95, count), 1)
    narrow = torch.where(_chance(0.06, count), _uniform(0.5, 0.9, count), 1)
    limit = low + (high - low) * torch.stack([narrow, kept], 1) + 1e-4
    from_left = torch.where(
        _chance(0.5, count, 1), flat[..., 0], (low + high)[:, :1] - flat[..., 0]
    )
    in_photo = (from_left <= limit[:, :1]) & (flat[..., 1] <= limit[:, 1:])
    in_photo[~in_photo.any(1)] = True

    low = flat.masked_fill(~in_photo[..., None], torch.inf).amin(1)
    high = flat.masked_fill(~in_photo[..., None], -torch.inf).amax(1)
    side = ((high - low).amax(1, keepdim=True) + 0.1) * _uniform(1.0, 1.55, count, 1)
    centre = (low + high) / 2 + 0.04 * side * torch.randn(count, 2)
    uv = (flat - centre[:, None]) / side[..., None]
    return uv, in_photo & (uv.abs() <= 0.5).all(-1)


def _observe(uvd: Tensor, in_view: Tensor) -> Observation:
    """Add the errors of a heatmap head: the lower a score, the larger and wilder they are."""
    count, size = in_view.shape
    difficulty = torch.rand(count, 1) ** 2
    # Something hides a landmark, and often the next one along the limb too.
    hidden = _chance(0.15 * difficulty, count, size)
    in_view = in_view & ~hidden & ~(hidden[:, LANDMARK_PARENTS] & _chance(0.6, count, size))
    doubt = torch.where(
        _chance(0.02 + 0.3 * difficulty, count, size),
        _uniform(0.15, 0.95, count, size),
        _uniform(0.01, 0.15, count, size),
    )
    uv = uvd[..., :2] + (0.005 + 0.05 * doubt[..., None]) * torch.randn(count, size, 2)
    uv = torch.where(_chance(0.2 * doubt**2, count, size)[..., None], uv[:, LANDMARK_MIRROR], uv)
    lost = _chance(0.25 * doubt**2, count, size) | ~in_view
    uv = torch.where(lost[..., None], 0.2 * torch.randn(count, size, 2), uv).clamp(-0.5, 0.5)

    # Estimated steps in depth are too short, and a whole person may seem to lean.
    lean = (uvd[..., :2] * 0.05 * torch.randn(count, 1, 2)).sum(-1)
    steps = depth_steps(uvd[..., 2] + lean) * _uniform(0.4, 1.1, count, size) * in_view
    steps += (_uniform(0.02, 0.07, count, 1) + 0.1 * doubt) / DEPTH_RANGE * torch.randn(count, size)
    scores = torch.where(in_view, 1 - doubt, 0.3 * torch.rand(count, size) ** 4)
    return Observation(uv, summed_steps(steps), scores)
