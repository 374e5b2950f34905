"""Derive the open body from the CC0 MakeHuman data in the ``anny`` package.

Adults of random build are brought to SMPL's T-pose; their mean and first ten principal
components become the template and the shape space. Needs the ``body`` extra.
"""

import argparse
import pickle
from pathlib import Path
from typing import Any

import anny
import numpy as np
import roma
import torch
from scipy.spatial import KDTree
from torch import Tensor

from feater_mm.body.files import OPEN_BODY
from feater_mm.geometry.rotations import align, cross, swing
from feater_mm.geometry.skeleton import (
    MIRROR,
    NUM_BETAS,
    NUM_LIFTED_POINTS,
    NUM_ROTATIONS,
    PARENTS,
    POINT,
    POINT_NAMES,
    other_side,
)

SAMPLES = 600
PHENOTYPES = {"age": (0.55, 0.95), "height": (0.17, 0.52), "proportions": (0.2, 0.8)}
# MakeHuman's default thighs and arms are short beside those of motion-capture subjects.
MEAN_CHANGES = {
    "measure-upperleg-height-incr": 0.45,
    "measure-lowerleg-height-incr": -0.15,
    "measure-upperarm-length-incr": 0.3,
    "measure-lowerarm-length-incr": 0.4,
}
Z_UP_TO_REST = torch.tensor([[1, 0, 0], [0, 0, 1], [0, -1, 0]], dtype=torch.float64)
FLIP_X = torch.tensor([-1, 1, 1], dtype=torch.float64)
X, Y, Z = torch.eye(3, dtype=torch.float64)
PELVIS_AT = torch.tensor([0, -0.22, 0.03])  # about where SMPL has it

# MakeHuman bone: the joints that share its skin. Other bones go with their parents.
SKIN = {
    "root": ["pelvis"],
    "spine03": ["pelvis", "spine1", "spine1"],
    "spine02": ["spine1", "spine2", "spine2"],
    "spine01": ["spine3"],
    "neck01": ["neck"],
    "head": ["head"],
    "upperleg01.L": ["left_hip"],
    "lowerleg01.L": ["left_knee"],
    "foot.L": ["left_ankle"],
    **{f"toe{toe}-1.L": ["left_foot"] for toe in range(1, 6)},
    "clavicle.L": ["spine3", "left_collar"],
    "shoulder01.L": ["left_collar", "left_collar", "left_shoulder"],
    "upperarm01.L": ["left_shoulder"],
    "lowerarm01.L": ["left_elbow"],
    "wrist.L": ["left_wrist"],
    **{f"finger{finger}-1.L": ["left_hand"] for finger in range(2, 6)},
}
SKIN |= {bone.replace(".L", ".R"): list(map(other_side, to)) for bone, to in SKIN.items()}

# Point: the bone heads whose mean it is.
INNER_POINTS = {
    "pelvis": ["spine04"],
    "spine1": ["spine03", "spine02"],
    "spine2": ["spine02", "spine01"],
    "spine3": ["spine01"],
    "neck": ["neck01"],
    "head": ["head"],
    "photo_neck": ["neck01", "neck02"],
    "left_hip": ["upperleg01.L"],
    "left_photo_hip": ["upperleg01.L"],
    "left_knee": ["lowerleg01.L"],
    "left_ankle": ["foot.L"],
    "left_foot": ["toe2-1.L"],
    "left_collar": ["clavicle.L", "shoulder01.L"],
    "left_shoulder": ["upperarm01.L"],
    "left_elbow": ["lowerarm01.L"],
    "left_wrist": ["wrist.L"],
    "left_hand": ["finger3-1.L"],
}
# As in SMPL, the pelvis lies ahead of the spine: the naive solver reads its heading from that.
PELVIS_AHEAD = 0.045
CHEST_RADIUS, SMOOTHING_STEPS = 0.12, 45


class Zeros:
    """Unpickles as an array of zeros, which takes no room in the file."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape

    def __reduce__(self) -> tuple[Any, ...]:
        return np.zeros, (self.shape, "float32")


def t_pose_rotations(head: dict[str, Tensor]) -> dict[str, Tensor]:
    """World rotations that straighten the limbs and level the arms, palms down."""
    upper = head["lowerarm01.L"] - head["upperarm01.L"]
    fore = head["wrist.L"] - head["lowerarm01.L"]
    hinge = cross(upper, fore)
    arm, forearm = align(upper, hinge, X, -Y), align(fore, hinge, X, -Y)
    knuckles = head["finger2-1.L"] - head["finger5-1.L"]
    hand = align(head["finger3-1.L"] - head["wrist.L"], knuckles, X, Z)
    thigh = head["lowerleg01.L"] - head["upperleg01.L"]
    shin = head["foot.L"] - head["lowerleg01.L"]
    still = torch.eye(3, dtype=arm.dtype).expand_as(arm)

    def between(start: Tensor, end: Tensor, share: float) -> Tensor:
        return roma.rotmat_slerp(start, end, torch.tensor([share], dtype=arm.dtype))[0]

    left = {
        "clavicle.L": between(still, arm, 0.08),
        "shoulder01.L": between(still, arm, 0.35),
        "upperarm01.L": arm,
        "lowerarm01.L": forearm,
        "lowerarm02.L": between(forearm, hand, 0.5),
        "wrist.L": hand,
        "upperleg01.L": swing(thigh, thigh * (Y + Z)),
        "lowerleg01.L": swing(shin, shin * (Y + Z)),
        "foot.L": still,
    }
    right = {bone[:-1] + "R": turn * FLIP_X * FLIP_X[:, None] for bone, turn in left.items()}
    return {"root": still, **left, **right}


def sample_adults(model: Any, bone_weights: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """Vertices (N, V, 3) and bone heads of random adults in T-pose."""
    phenotypes = {
        name: torch.empty(SAMPLES, dtype=torch.float64).uniform_(*PHENOTYPES.get(name, (0, 1)))
        for name in model.phenotype_labels
    }
    phenotypes["gender"] = phenotypes["gender"].round()
    changes = {
        name: MEAN_CHANGES.get(name, 0) + 0.25 * torch.randn(SAMPLES, dtype=torch.float64)
        for name in model.local_change_labels
        if name.startswith(("measure", "stomach-pregnant"))
    }
    rest = model(phenotype_kwargs=phenotypes, local_changes_kwargs=changes)
    vertices = rest["rest_vertices"] @ Z_UP_TO_REST.T
    heads = (rest["rest_bone_heads"] @ Z_UP_TO_REST.T).unbind(1)
    head = dict(zip(model.bone_labels, heads, strict=True))
    turn, moved = t_pose_rotations(head), {"root": head["root"]}
    posed = torch.zeros_like(vertices)
    for bone, parent_index, weights in zip(
        model.bone_labels, model.bone_parents, bone_weights.T, strict=True
    ):
        if bone != "root":
            parent = model.bone_labels[parent_index]
            offset = turn[parent] @ (head[bone] - head[parent])[..., None]
            moved[bone] = moved[parent] + offset[..., 0]
            turn.setdefault(bone, turn[parent])
        ids = weights.nonzero()[:, 0]
        carried = (vertices[:, ids] - head[bone][:, None]) @ turn[bone].mT + moved[bone][:, None]
        posed[:, ids] += weights[ids, None] * carried
    origin = moved["spine04"] + PELVIS_AHEAD * Z - PELVIS_AT
    return posed - origin[:, None], {bone: at - origin for bone, at in moved.items()}


def joint_shares(model: Any) -> Tensor:
    """The (bones, 24) matrix that merges MakeHuman's skin weights into SMPL's joints."""
    shares = torch.zeros(len(model.bone_labels), NUM_ROTATIONS, dtype=torch.float64)
    for index, bone in enumerate(model.bone_labels):
        for joint in SKIN.get(bone, []):
            shares[index, POINT[joint]] += 1 / len(SKIN[bone])
        if bone not in SKIN:
            shares[index] = shares[model.bone_parents[index]]
    return shares


def as_mannequin(vertices: Tensor, faces: np.ndarray, chest_spine: Tensor) -> Tensor:
    """Smooth the front of the chest: the mesh is drawn over anyone's photo, children's too."""
    template = vertices.mean(0)
    chest = chest_spine + torch.tensor([0.08, -0.03, 0.15])
    distance = (torch.cat([template[:, :1].abs(), template[:, 1:]], 1) - chest).norm(dim=-1)
    ids = (distance < CHEST_RADIUS).nonzero()[:, 0]
    pull = 0.8 * (1 - (distance[ids, None] / CHEST_RADIUS) ** 2)
    neighbours = torch.zeros(len(template), len(template), dtype=torch.bool)
    neighbours[faces, faces[:, [1, 2, 0]]] = neighbours[faces[:, [1, 2, 0]], faces] = True
    mean = (neighbours[ids] / neighbours[ids].sum(1, keepdim=True).double()).to_sparse()
    columns = vertices.transpose(0, 1).flatten(1)
    for _ in range(SMOOTHING_STEPS):
        columns[ids] += pull * (mean @ columns - columns[ids])
    vertices = columns.unflatten(1, (-1, 3)).transpose(0, 1).contiguous()

    # That leaves bumps where the mesh is dense, so a smooth surface is then fitted by area.
    patch = vertices.mean(0)[ids]
    x, y = patch[:, 0].abs() - chest[0], patch[:, 1] - chest[1]
    terms = torch.stack([x**i * y**j for i in range(5) for j in range(5 - i)], 1)
    area = 1 / (torch.cdist(patch, patch) < 0.015).sum(1, keepdim=True).double()
    fit = terms @ torch.linalg.pinv(terms * area.sqrt()) * area.sqrt().T
    share = (3 - 4 * distance[ids] / CHEST_RADIUS).clamp(0, 1)
    vertices[:, ids, 2] = torch.lerp(vertices[:, ids, 2], vertices[:, ids, 2] @ fit.T, share)
    return vertices


def fit_regressor(vertices: Tensor, targets: Tensor, skin: Tensor) -> Tensor:
    """Weights (V,) on nearby vertices that follow ``targets`` (N, 3) in any shape and pose."""
    offsets = vertices - targets[:, None]
    mean = offsets.mean(0)
    distances, near = mean.norm(dim=-1).topk(1500, largest=False)
    # If each joint's share of the offsets cancels by itself, posing cannot move the point.
    per_joint = (skin[near, :, None] * mean[near, None]).flatten(1)
    rows = torch.cat([offsets[:, near].transpose(0, 1).flatten(1) / SAMPLES**0.5, per_joint], 1)
    # The ridge keeps the weights small, and grows with distance to keep them local.
    gram = rows @ rows.T + torch.diag(2e-4 * (distances / distances[50]) ** 4)
    weights = torch.linalg.solve(gram, torch.ones_like(gram[0]))
    return torch.zeros_like(mean[:, 0]).index_put_((near,), weights / weights.sum())


def skin_vertices(template: Tensor, head: dict[str, Tensor]) -> dict[str, int]:
    """The vertex of each leaf and face point on the midline or the left."""

    def extreme(direction: Tensor, near: Tensor, radius: float) -> int:
        far = (template - near).norm(dim=-1) > radius
        return int((template @ direction).masked_fill(far, -torch.inf).argmax())

    at = {bone: heads.mean(0) for bone, heads in head.items()}
    return {
        "head_top": extreme(Y, at["head"], 0.3),
        "left_fingertip": extreme(X, at["finger3-3.L"], 0.05),
        "left_big_toe": extreme(Z, at["toe1-2.L"], 0.04),
        "nose": extreme(Z, at["head"], 0.15),
        "left_eye": extreme(Z, at["eye.L"], 0.016),
        "left_ear": extreme(X, at["head"] + 0.07 * X + 0.02 * Y, 0.02),
    }


def build() -> dict[str, Any]:
    """The body, with SMPL's keys and two of its own."""
    torch.manual_seed(0)
    model = anny.Anny(
        rig="makehuman", local_changes="default", phenotypes="all", skinning_method="lbs"
    )
    bone_weights = torch.zeros(len(model.template_vertices), model.bone_count, dtype=torch.float64)
    bone_weights.scatter_add_(1, model.vertex_bone_indices, model.vertex_bone_weights)
    vertices, head = sample_adults(model, bone_weights)

    # Flipping a picture is only a valid augmentation on an exactly symmetric body.
    flat = model.template_vertices
    twin = torch.from_numpy(KDTree(flat.numpy()).query((flat * FLIP_X).numpy())[1])
    vertices = (vertices + vertices[:, twin] * FLIP_X) / 2
    skin = bone_weights @ joint_shares(model)
    skin = skin + skin[twin][:, MIRROR[:NUM_ROTATIONS]]
    skin /= skin.sum(1, keepdim=True)

    builds, spread, _ = torch.linalg.svd(
        (vertices - vertices.mean(0)).flatten(1), full_matrices=False
    )
    vertices = as_mannequin(vertices, np.asarray(model.faces), head["spine01"].mean(0))
    template = vertices.mean(0)
    shapedirs = builds[:, :NUM_BETAS].T @ (vertices - template).flatten(1) / (SAMPLES - 1) ** 0.5
    print(f"Ten components keep {spread[:NUM_BETAS].square().sum() / spread.square().sum():.1%}")

    regressor = torch.zeros(NUM_LIFTED_POINTS, len(template), dtype=torch.float64)
    for name, bones in INNER_POINTS.items():
        target = torch.stack([head[bone] for bone in bones]).mean(0)
        target = target + PELVIS_AHEAD * Z if name == "pelvis" else target
        regressor[POINT[name]] = fit_regressor(vertices, target, skin)
    for name, vertex in skin_vertices(template, head).items():
        regressor[POINT[name], vertex] = 1
    regressor = regressor + regressor[MIRROR[:NUM_LIFTED_POINTS]][:, twin]
    regressor /= regressor.sum(1, keepdim=True)

    return {
        "v_template": template.float().numpy(),
        "shapedirs": shapedirs.T.reshape(-1, 3, NUM_BETAS).half().contiguous().numpy(),
        "posedirs": Zeros(len(template), 3, 9 * (NUM_ROTATIONS - 1)),
        "J_regressor": regressor[:NUM_ROTATIONS].float().numpy(),
        "weights": skin.float().numpy(),
        "kintree_table": np.array([PARENTS[:NUM_ROTATIONS], range(NUM_ROTATIONS)]),
        "f": np.asarray(model.faces, np.int32),
        "keypoint_regressor": regressor[NUM_ROTATIONS:].float().numpy(),
        "keypoint_names": list(POINT_NAMES[NUM_ROTATIONS:NUM_LIFTED_POINTS]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=OPEN_BODY)
    out = parser.parse_args().out
    with torch.no_grad():
        out.write_bytes(pickle.dumps(build(), protocol=4))
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.2f} MB)")


if __name__ == "__main__":
    main()
