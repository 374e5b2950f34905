"""HybrIK's inverse kinematics (Li et al., CVPR 2021), one level of the tree at a time."""

import torch
from torch import Tensor

from feater_mm.geometry.rotations import align, nearest_rotation, rotate, swing, twist, unit
from feater_mm.geometry.skeleton import CHILDREN, NUM_ROTATIONS, PARENTS, bones
from feater_mm.utils.constants import take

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


def world_rotations(local: Tensor) -> Tensor:
    """Chain local rotations (B, 24, 3, 3) down the tree."""
    levels = [local[:, :1]]
    for level, above in _LEVELS:
        levels.append(take(levels[-1], above) @ take(local, level))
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
    twisted = twist(rest_bones[:, 1:], twists)
    solve_root = _root_by_swings if max_drift is None else _root_by_procrustes
    world = solve_root(rest, joints)[:, None]
    position = torch.zeros_like(joints[:, :1])
    solved = [world]
    for level, above in _LEVELS:
        parent, target, bone = (
            take(world, above),
            take(target_bones, level),
            take(rest_bones, level),
        )
        if max_drift is not None:
            offset = take(rest, level) - take(rest, [PARENTS[j] for j in level])
            position = take(position, above) + rotate(parent, offset)
            aimed = take(joints, [CHILDREN[j] for j in level]) - position
            length = bone.norm(dim=-1, keepdim=True)
            copied = unit(target, aimed / length) * length
            drift = (aimed - copied).detach().norm(dim=-1, keepdim=True)
            target = torch.where(drift > max_drift, copied, aimed)
        local = swing(bone, rotate(parent.mT, target)) @ take(twisted, [j - 1 for j in level])
        world = parent @ local
        solved.append(local)
    return take(torch.cat(solved, 1), _JOINT_ORDER)
