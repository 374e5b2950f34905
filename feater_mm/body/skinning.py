"""Linear blend skinning. It equals smplx's ``lbs``, which is slow on a CPU and long as a graph."""

import torch
from torch import Tensor

from feater_mm.geometry.kinematics import PARENTS_OR_SELF, world_rotations
from feater_mm.geometry.rotations import IDENTITY, rotate
from feater_mm.geometry.skeleton import NUM_ROTATIONS, PARENTS
from feater_mm.utils.constants import constant, take


def _ancestry(joint: int) -> list[int]:
    return [joint, *_ancestry(PARENTS[joint])] if joint else []


# Which bones lead from the pelvis to each joint.
_CHAINS = torch.tensor(
    [[bone in _ancestry(joint) for bone in range(NUM_ROTATIONS)] for joint in range(NUM_ROTATIONS)]
)


def skin(
    rotations: Tensor, rest_joints: Tensor, rest: Tensor, posedirs: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """The posed vertices (B, V, 3) and joints (B, 24, 3), about the pelvis joint.

    Args:
        rotations: (B, 24, 3, 3) local.
        rest: (B, V, 3) the shaped vertices, and ``rest_joints`` (B, 24, 3) their joints.
        posedirs: (207, 3 V) the pose correctives, or (207, 3) zeros.
        weights: (V, 24).
    """
    bent = (rotations[:, 1:] - constant(IDENTITY, rest)).flatten(1)
    rest = rest + (bent @ posedirs).reshape(-1, posedirs.shape[1] // 3, 3)
    world = world_rotations(rotations)
    bones = rotate(take(world, PARENTS_OR_SELF), rest_joints - take(rest_joints, PARENTS_OR_SELF))
    joints = constant(_CHAINS, rest) @ bones
    moves = torch.cat([world, (joints - rotate(world, rest_joints))[..., None]], 3)
    # With the vertices along the last axis, every step vectorises.
    blended = (moves.flatten(2).mT @ weights.T).reshape(-1, 3, 4, weights.shape[0])
    posed = (blended[:, :, :3] * rest.mT.contiguous()[:, None]).sum(2) + blended[:, :, 3]
    return posed.mT.contiguous(), joints
