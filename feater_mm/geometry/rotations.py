"""Twist and swing. Every function takes any leading batch axes and has finite gradients."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from feater_mm.utils.constants import constant

_SQUARINGS = 16
IDENTITY = torch.eye(3)


def unit(vectors: Tensor, fallback: Tensor, eps: float = 1e-9) -> Tensor:
    """Normalise along the last axis; vectors shorter than ``eps`` become ``fallback``."""
    squared = vectors.square().sum(-1, keepdim=True)
    return torch.where(squared > eps**2, vectors * squared.clamp(min=eps**2).rsqrt(), fallback)


def cross(a: Tensor, b: Tensor) -> Tensor:
    """The cross product, broadcasting over missing axes too."""
    return torch.linalg.cross(*torch.broadcast_tensors(a, b))


def rotate(rotations: Tensor, vectors: Tensor) -> Tensor:
    """Apply rotations (..., 3, 3) to vectors (..., 3)."""
    return (rotations * vectors[..., None, :]).sum(-1)


def half_turn(axis: Tensor) -> Tensor:
    """The rotation (..., 3, 3) by 180 degrees about a unit ``axis`` (..., 3)."""
    return 2 * axis[..., :, None] * axis[..., None, :] - constant(IDENTITY, axis)


def direction_and_normal(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Unit vectors along ``vectors`` (..., 3), and at right angles to them."""
    x, y, _ = constant(IDENTITY, vectors)
    direction = unit(vectors, x)
    return direction, unit(cross(direction, x), y, eps=1e-4)


def bisector(direction: Tensor, normal: Tensor, target: Tensor) -> Tensor:
    """The unit vector halfway from ``direction`` to ``target``; ``normal`` if they are opposed."""
    return unit(direction + unit(target, direction), normal, eps=3e-4)


def swing(source: Tensor, target: Tensor) -> Tensor:
    """The shortest rotation (..., 3, 3) from one direction (..., 3) to another.

    A zero target gives the identity, and an opposite one a half turn.
    """
    direction, normal = direction_and_normal(source)
    # Two half turns make a true rotation whatever the rounding, with no division by 1 + cos.
    return half_turn(bisector(direction, normal, target)) @ half_turn(direction)


def twist(axis: Tensor, cos_sin: Tensor) -> Tensor:
    """The rotation (..., 3, 3) about ``axis`` (..., 3) by the angle of ``cos_sin`` (..., 2).

    Neither needs unit length. A zero ``cos_sin`` is no twist.
    """
    identity = constant(IDENTITY, axis)
    axis = unit(axis, identity[0])
    cos, sin = unit(cos_sin, identity[0, :2])[..., None, None, :].unbind(-1)
    skew = cross(identity, axis[..., None, :])
    return cos * identity + sin * skew + (1 - cos) * axis[..., :, None] * axis[..., None, :]


def twist_of(rotations: Tensor, axis: Tensor) -> Tensor:
    """Unit (cos, sin) of the twist in ``rotations = swing @ twist(axis, ...)``."""
    import roma  # It imports torch's compiler, which takes as long as torch itself.

    quaternion = roma.rotmat_to_unitquat(rotations)
    along = (quaternion[..., :3] * axis).sum(-1) / axis.norm(dim=-1)
    angle = 2 * torch.atan2(along, quaternion[..., 3])
    return torch.stack([angle.cos(), angle.sin()], -1)


def _quaternion_form() -> Tensor:
    """The (9, 16) matrix from a unit quaternion's outer product to its rotation matrix."""
    sums = (np.eye(4)[:, None] + np.eye(4)).reshape(16, 4)
    of_sums = Rotation.from_quat(sums).as_matrix().reshape(16, 9).T * np.square(sums).sum(1)
    alone = Rotation.from_quat(np.eye(4)).as_matrix().reshape(4, 9).T
    return torch.tensor(of_sums - (alone[:, None] + alone[..., None]).reshape(9, 16)).float() / 2


_QUATERNION_FORM, _IDENTITY_4 = _quaternion_form(), torch.eye(4)


def nearest_rotation(matrices: Tensor) -> Tensor:
    """The rotations nearest to matrices (..., 3, 3), with no gradient.

    Davenport's eigenvector, found by squaring, since ONNX has no SVD.
    """
    form, identity = constant(_QUATERNION_FORM, matrices), constant(_IDENTITY_4, matrices)
    flat = unit(matrices.detach().reshape(-1, 9), form[:, 15], eps=1e-15)
    # The shift makes the largest eigenvalue the largest in size too.
    power = (flat @ form).reshape(-1, 4, 4) + identity
    for _ in range(_SQUARINGS // 4):
        for _ in range(4):
            power = power @ power
        power = power / power.abs().sum((1, 2), keepdim=True)
    column = (power * identity).sum(2).argmax(1)
    quaternion = unit((power * identity[column][:, None]).sum(2), identity[3])
    outer = quaternion[:, :, None] * quaternion[:, None]
    return (outer.reshape(-1, 16) @ form.T).reshape(matrices.shape)


def align(source: Tensor, source_side: Tensor, target: Tensor, target_side: Tensor) -> Tensor:
    """Rotate ``source`` onto ``target``, then twist so that the two sides point the same way."""
    first = swing(source, target)
    zero = target.new_zeros(3)
    axis = unit(target, unit(source, zero))
    # Crossing with the axis removes each side's part along it, and turns both alike.
    have = unit(cross(axis, rotate(first, source_side)), zero)
    want = unit(cross(axis, target_side), zero)
    cos_sin = torch.stack([(have * want).sum(-1), (cross(have, want) * axis).sum(-1)], -1)
    return twist(axis, cos_sin) @ first
