"""HybrIK's inverse kinematics (Li et al., CVPR 2021), one level of the tree at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor

from feater_mm.geometry.rotations import (
    align,
    bisector,
    direction_and_normal,
    half_turn,
    nearest_rotation,
    rotate,
    twist,
    unit,
)
from feater_mm.geometry.skeleton import CHILDREN, NUM_ROTATIONS, PARENTS, bones
from feater_mm.utils.constants import take

PARENTS_OR_SELF = [0, *PARENTS[1:NUM_ROTATIONS]]  # of the rotating joints
_PELVIS_CHILDREN = slice(1, 4)


def _tree_levels() -> list[tuple[list[int], list[int]]]:
    """Each level's joints, and the positions of their parents in the level above."""
    levels, above = [], [0]
    while joints := [j for j in range(NUM_ROTATIONS) if PARENTS[j] in above]:
        levels.append((joints, [above.index(PARENTS[j]) for j in joints]))
        above = joints
    return levels


_LEVELS = _tree_levels()
_SOLVED = [0, *(joint for joints, _ in _LEVELS for joint in joints)]
_JOINT_ORDER = [_SOLVED.index(joint) for joint in range(NUM_ROTATIONS)]


def _by_level(values: Tensor) -> tuple[Tensor, ...]:
    """The rows of (B, 24, ...) for each level below the pelvis."""
    return take(values, _SOLVED[1:]).split([len(joints) for joints, _ in _LEVELS], 1)


def world_rotations(local: Tensor) -> Tensor:
    """Chain local rotations (B, 24, 3, 3) down the tree."""
    levels = [local[:, :1]]
    for (_, above), own in zip(_LEVELS, _by_level(local), strict=True):
        levels.append(take(levels[-1], above) @ own)
    return take(torch.cat(levels, 1), _JOINT_ORDER)


def local_rotations(world: Tensor) -> Tensor:
    """The inverse of ``world_rotations``."""
    return torch.cat([world[:, :1], take(world, PARENTS[1:NUM_ROTATIONS]).mT @ world[:, 1:]], 1)


def _root_by_swings(rest: Tensor, joints: Tensor) -> Tensor:
    """Aim the spine, then turn about it until the midpoints of the hips agree."""
    return align(rest[:, 3], rest[:, 1] + rest[:, 2], joints[:, 3], joints[:, 1] + joints[:, 2])


def _root_by_procrustes(rest: Tensor, joints: Tensor) -> Tensor:
    """The best fit to the three bones of the pelvis."""
    return nearest_rotation(joints[:, _PELVIS_CHILDREN].mT @ rest[:, _PELVIS_CHILDREN])


def inverse_kinematics(
    joints: Tensor, rest: Tensor, twists: Tensor, max_drift: float | None = None
) -> Tensor:
    """The local rotations (B, 24, 3, 3) that bring a skeleton to the given joints.

    Args:
        joints: (B, 29, 3) targets. Their origin does not matter.
        rest: (B, 29, 3) the skeleton at rest.
        twists: (B, 23, 2) (cos, sin) of joints 1 to 23 about their bones, of any length.
        max_drift: ``None`` selects the naive solver, which copies each bone's direction. A length
            selects the adaptive one, which aims from where the solved joint really is, and so
            corrects drift up to that length.
    """
    joints, rest = joints - joints[:, :1], rest - rest[:, :1]
    rest_bones, target_bones = bones(rest), bones(joints)
    # The time goes by the number of operators, so all that needs no parent is done at once: of
    # ``swing(bone, target) @ twist``, everything but the half turn that depends on the target.
    direction, normal = direction_and_normal(rest_bones)
    begun = half_turn(direction) @ twist(direction, F.pad(twists, (0, 0, 1, 0)))
    columns = [direction, normal, begun]
    if max_drift is None:
        world = _root_by_swings(rest, joints)[:, None]
        columns.append(target_bones)
    else:
        world = _root_by_procrustes(rest, joints)[:, None]
        aims = unit(target_bones, torch.zeros_like(target_bones))
        copied = aims * rest_bones.norm(dim=-1, keepdim=True)
        # A bone of no length has no direction to copy, however far its joint has drifted.
        strictness = aims.detach().square().sum(-1, keepdim=True) / max(max_drift, 1e-9) ** 2
        offsets = rest[:, :NUM_ROTATIONS] - take(rest, PARENTS_OR_SELF)
        columns += [copied, take(joints, CHILDREN), offsets, strictness]

    solved, position = [world], torch.zeros_like(joints[:, :1])
    for (_, above), direction, normal, begun, target, *adaptive in zip(
        _LEVELS, *map(_by_level, columns), strict=True
    ):
        parent = take(world, above)
        if adaptive:
            child, offset, strictness = adaptive
            position = take(position, above) + rotate(parent, offset)
            aimed = child - position
            squared_drift = (aimed - target).detach().square().sum(-1, keepdim=True)
            target = torch.where(squared_drift * strictness > 1, target, aimed)
        in_parent = (parent * target[..., None]).sum(-2)
        local = half_turn(bisector(direction, normal, in_parent)) @ begun
        world = parent @ local
        solved.append(local)
    return take(torch.cat(solved, 1), _JOINT_ORDER)
