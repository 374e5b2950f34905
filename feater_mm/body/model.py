"""One interface to every body."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from feater_mm.body.files import find_body, read_beside, read_body
from feater_mm.body.skinning import skin
from feater_mm.errors import InputError
from feater_mm.geometry.rotations import twist_of
from feater_mm.geometry.skeleton import H36M_LEG_SWAP, NUM_BETAS, NUM_ROTATIONS, bones


class PosedBody(NamedTuple):
    """A posed body, with its pelvis joint at the origin."""

    vertices: Tensor  # (B, V, 3)
    points: Tensor  # (B, P, 3) in the order of POINT_NAMES


def _sparse_body(
    point_regressor: np.ndarray, skin_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A few stand-in vertices that, when skinned, give the same points as the whole mesh.

    Skinning is linear, so all that one joint moves of one point's vertices can be replaced by its
    centroid. Positive and negative weights get a centroid each, since their sum may be zero.

    Returns:
        The (S, V) matrix from vertices to stand-ins, of which the first 24 are the joints; the
        joint (S,) that moves each; and the (P - 24, S - 24) regressor of the other points.
    """
    joint_regressor, skin_regressor = np.split(point_regressor, [NUM_ROTATIONS])
    signed = np.concatenate([skin_regressor.clip(min=0), skin_regressor.clip(max=0)])
    totals = signed @ skin_weights
    rows, joints = np.nonzero(totals)
    centroids = signed[rows] * skin_weights.T[joints] / totals[rows, joints, None]
    count = len(skin_regressor)
    regressor = np.eye(count)[:, rows % count] * totals[rows, joints]
    return (
        np.concatenate([joint_regressor, centroids]),
        np.concatenate([np.arange(NUM_ROTATIONS), joints]),
        regressor,
    )


def _shaped(template: Tensor, shapedirs: Tensor, betas: Tensor) -> Tensor:
    return template + (betas @ shapedirs.flatten(0, 1).T).reshape(-1, *template.shape)


class Body(nn.Module):
    """A body model with SMPL's tree. None of its arrays enters a state dict.

    Args:
        source: ``"open"``, a body file, or a folder of SMPL files.
        gender: Which file to take from a folder.
    """

    template: Tensor
    shapedirs: Tensor
    posedirs: Tensor
    skin_weights: Tensor
    point_regressor: Tensor
    point_template: Tensor
    point_shapedirs: Tensor
    point_posedirs: Tensor
    point_skin_weights: Tensor
    sparse_template: Tensor
    sparse_shapedirs: Tensor
    sparse_posedirs: Tensor
    sparse_skin_weights: Tensor
    sparse_regressor: Tensor

    def __init__(self, source: str | Path = "open", gender: str = "neutral") -> None:
        super().__init__()
        self.path = find_body(source, gender)
        arrays = read_body(self.path)
        self.kind = arrays.kind
        self.faces = arrays.faces
        # Without correctives, one vertex's zeros broadcast and save most of the skinning time.
        posedirs = point_posedirs = sparse_posedirs = arrays.posedirs[:1]
        to_sparse, sparse_joints, sparse_regressor = _sparse_body(
            arrays.point_regressor, arrays.skin_weights
        )
        if arrays.posedirs.any():
            posedirs = arrays.posedirs
            point_posedirs = np.tensordot(arrays.point_regressor, posedirs, 1)
            sparse_posedirs = np.tensordot(to_sparse, posedirs, 1)
        width = posedirs.shape[-1]
        buffers = {
            "template": arrays.template,
            "shapedirs": arrays.shapedirs,
            "posedirs": posedirs.reshape(-1, width).T,
            "skin_weights": arrays.skin_weights,
            "point_regressor": arrays.point_regressor,
            "point_template": arrays.point_regressor @ arrays.template,
            "point_posedirs": point_posedirs.reshape(-1, width).T,
            "point_skin_weights": arrays.point_regressor @ arrays.skin_weights,
            "point_shapedirs": np.tensordot(arrays.point_regressor, arrays.shapedirs, 1),
            "sparse_template": to_sparse @ arrays.template,
            "sparse_shapedirs": np.tensordot(to_sparse, arrays.shapedirs, 1),
            "sparse_posedirs": sparse_posedirs.reshape(-1, width).T,
            "sparse_skin_weights": np.eye(NUM_ROTATIONS)[sparse_joints],
            "sparse_regressor": sparse_regressor,
        }
        for name, array in buffers.items():
            tensor = torch.tensor(np.ascontiguousarray(array), dtype=torch.float32)
            self.register_buffer(name, tensor, persistent=False)

    def rest_points(self, betas: Tensor) -> Tensor:
        """The points (B, P, 3) of bodies of shape ``betas`` (B, 10), at rest."""
        return _shaped(self.point_template, self.point_shapedirs, betas)

    def forward(self, rotations: Tensor, betas: Tensor) -> PosedBody:
        """Pose bodies by local rotations (B, 24, 3, 3)."""
        rest_joints = self.rest_points(betas)[:, :NUM_ROTATIONS]
        rest = _shaped(self.template, self.shapedirs, betas)
        vertices, joints = skin(rotations, rest_joints, rest, self.posedirs, self.skin_weights)
        on_skin = self.point_regressor[NUM_ROTATIONS:] @ vertices
        return PosedBody(vertices, torch.cat([joints, on_skin], 1))

    def exact_points(self, rotations: Tensor, betas: Tensor) -> Tensor:
        """``forward``'s points (B, P, 3), from a few stand-in vertices and not the mesh."""
        rest = _shaped(self.sparse_template, self.sparse_shapedirs, betas)
        rows, joints = skin(
            rotations, rest[:, :NUM_ROTATIONS], rest, self.sparse_posedirs, self.sparse_skin_weights
        )
        return torch.cat([joints, self.sparse_regressor @ rows[:, NUM_ROTATIONS:]], 1)

    def pose_points(self, rotations: Tensor, betas: Tensor) -> Tensor:
        """The points (B, P, 3) alone, each skinned as one vertex, far faster than posing the mesh.

        Exact for the joints and the face. The photo hips and neck are blends, and approximate.
        """
        rest = self.rest_points(betas)
        points, joints = skin(
            rotations, rest[:, :NUM_ROTATIONS], rest, self.point_posedirs, self.point_skin_weights
        )
        return torch.cat([joints, points[:, NUM_ROTATIONS:]], 1)

    def twists(self, rotations: Tensor, betas: Tensor) -> Tensor:
        """The twists (B, 23, 2) that, with the joints, determine these rotations."""
        return twist_of(rotations, bones(self.rest_points(betas)))[:, 1:]

    def mean_betas(self) -> Tensor:
        """The shape that training starts from: ``h36m_mean_beta.npy`` if present, else zeros."""
        stored = read_beside(self.path, "h36m_mean_beta.npy", (NUM_BETAS,))
        return torch.zeros(NUM_BETAS) if stored is None else torch.tensor(stored).float()

    def h36m_regressor(self) -> Tensor:
        """The (17, V) matrix from posed vertices to Human3.6M's joints, left leg first."""
        name = "J_regressor_h36m.npy"
        stored = read_beside(self.path, name, (17, len(self.template)))
        if stored is None:
            raise InputError(
                f"{self.path.with_name(name)} is missing, and evaluation needs it. It is among "
                "HybrIK's model files (https://github.com/jeffffffli/HybrIK)."
            )
        # A copy with the right leg first is in circulation under the same name.
        left_first = stored[2] @ self.template[:, 0].cpu().numpy() > 0
        return torch.tensor(stored if left_first else stored[H36M_LEG_SWAP]).float()


class Bodies:
    """The body of each gender, opened when first asked for.

    Args:
        source: As for ``Body``. Beside a neutral file, its folder is searched for the others.
    """

    def __init__(self, source: str | Path) -> None:
        self.source = source
        self._opened: dict[str, Body] = {}

    def __call__(self, gender: str = "neutral") -> Body:
        if gender not in self._opened:
            beside = gender != "neutral" and Path(self.source).is_file()
            self._opened[gender] = Body(Path(self.source).parent if beside else self.source, gender)
        return self._opened[gender]
