"""The named points of a person, their tree, and how they mirror."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from feater_mm.utils.constants import constant, take

_TREE = {  # joint: parent. The first 24 are SMPL's; HybrIK adds five leaves on the skin.
    "pelvis": None,
    "left_hip": "pelvis",
    "right_hip": "pelvis",
    "spine1": "pelvis",
    "left_knee": "left_hip",
    "right_knee": "right_hip",
    "spine2": "spine1",
    "left_ankle": "left_knee",
    "right_ankle": "right_knee",
    "spine3": "spine2",
    "left_foot": "left_ankle",
    "right_foot": "right_ankle",
    "neck": "spine3",
    "left_collar": "spine3",
    "right_collar": "spine3",
    "head": "neck",
    "left_shoulder": "left_collar",
    "right_shoulder": "right_collar",
    "left_elbow": "left_shoulder",
    "right_elbow": "right_shoulder",
    "left_wrist": "left_elbow",
    "right_wrist": "right_elbow",
    "left_hand": "left_wrist",
    "right_hand": "right_wrist",
    "head_top": "head",
    "left_fingertip": "left_hand",
    "right_fingertip": "right_hand",
    "left_big_toe": "left_foot",
    "right_big_toe": "right_foot",
}
JOINT_NAMES = tuple(_TREE)
NUM_JOINTS = len(JOINT_NAMES)
NUM_ROTATIONS = 24
NUM_BETAS = 10
PARENTS = tuple(JOINT_NAMES.index(parent) if parent else -1 for parent in _TREE.values())
# The child that each rotation aims at: the first, except that the pelvis follows the spine.
CHILDREN = (3, *(PARENTS.index(joint) for joint in range(1, NUM_ROTATIONS)))

FACE_NAMES = ("nose", "left_eye", "right_eye", "left_ear", "right_ear")
# People who label photos put hips and neck elsewhere than SMPL does, so those are points apart.
_PHOTO_NAMES = ("left_photo_hip", "right_photo_hip", "photo_neck")
HEEL_NAMES = ("left_heel", "right_heel")
POINT_NAMES = (*JOINT_NAMES, *FACE_NAMES, *_PHOTO_NAMES, *HEEL_NAMES)
NUM_POINTS = len(POINT_NAMES)
# The heels follow from the ankles' rotations, so no network takes or gives them in 3D.
NUM_LIFTED_POINTS = NUM_POINTS - len(HEEL_NAMES)
POINT = {name: index for index, name in enumerate(POINT_NAMES)}
# The joint that each point hangs from.
ANCHORS = (
    *PARENTS,
    *[POINT["head"]] * len(FACE_NAMES),
    *(POINT[name] for name in ("left_hip", "right_hip", "neck", "left_ankle", "right_ankle")),
)

LIMB_NAMES = tuple(
    f"{side}_{part}"
    for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
)
COCO_NAMES = (*FACE_NAMES, *LIMB_NAMES)
_PHOTO_POINTS = {"left_hip": "left_photo_hip", "right_hip": "right_photo_hip", "neck": "photo_neck"}


def point_of_keypoint(name: str) -> int | None:
    """The index of the point that a 2D dataset's keypoint marks, if there is one."""
    return POINT.get(_PHOTO_POINTS.get(name, name))


def other_side(name: str) -> str:
    """Exchange left and right in a name."""
    side, _, part = name.partition("_")
    return {"left": f"right_{part}", "right": f"left_{part}"}.get(side, name)


def mirror_indices(names: tuple[str, ...]) -> list[int]:
    """For each name, the index of its mirror image."""
    return [names.index(other_side(name)) for name in names]


COCO_POINTS = [POINT[_PHOTO_POINTS.get(name, name)] for name in COCO_NAMES]
MIRROR = mirror_indices(POINT_NAMES)

_LANDMARK_CHAINS = [
    ("photo_neck", "head_top"),
    *(("photo_neck", "nose", name) for name in FACE_NAMES[1:]),
    *(
        ("photo_neck", *(f"{side}_{part}" for part in limb))
        for side in ("left", "right")
        for limb in (
            ("shoulder", "elbow", "wrist", "hand"),
            ("photo_hip", "knee", "ankle", "big_toe"),
        )
    ),
]
_HANGS_FROM = {POINT[b]: POINT[a] for chain in _LANDMARK_CHAINS for a, b in pairwise(chain)}
# The L points that a 2D heatmap can find in a picture, and their tree. Its root is the neck, which
# close-ups show too, and which is its own parent.
LANDMARKS = [
    *COCO_POINTS,
    *(POINT[name] for name in ("photo_neck", "head_top", "left_hand", "right_hand")),
    *(POINT[name] for name in ("left_big_toe", "right_big_toe")),
]
LANDMARK_PARENTS = [LANDMARKS.index(_HANGS_FROM.get(point, point)) for point in LANDMARKS]
LANDMARK_MIRROR = [LANDMARKS.index(MIRROR[point]) for point in LANDMARKS]
LANDMARKS_WITH_HEELS = [*LANDMARKS, *(POINT[name] for name in HEEL_NAMES)]
PHOTO_HIPS = [POINT["left_photo_hip"], POINT["right_photo_hip"]]
# Of the trunk's length. On upright people COCO's hips are 0.40 of the way from the shoulders to the
# ankles, and the open body's 0.375. A prior would explain the shorter legs by bending the knees.
_PHOTO_HIP_DROP = 0.055
_TO_STEPS = torch.eye(len(LANDMARKS)) - torch.eye(len(LANDMARKS))[LANDMARK_PARENTS].fill_diagonal_(
    0
)
# Torch's inverse would start its threads on import, after which a forked process hangs.
_FROM_STEPS = torch.from_numpy(np.linalg.inv(_TO_STEPS.numpy()).round())
# Exchanges the legs of Human3.6M's 17 joints, which come with either one first.
H36M_LEG_SWAP = [0, 4, 5, 6, 1, 2, 3, *range(7, 17)]
TWIST_MIRROR = [joint - 1 for joint in MIRROR[1:NUM_ROTATIONS]]


def mirror_points(points: Tensor) -> Tensor:
    """Negate x and exchange sides, for the first 24, 29 or all points (..., P, 2 or 3)."""
    swapped = take(points, MIRROR[: points.shape[-2]], -2)
    return torch.cat([-swapped[..., :1], swapped[..., 1:]], -1)


def mirror_rotations(rotations: Tensor) -> Tensor:
    """The rotations (..., 24, 3, 3) of the mirrored pose."""
    signs = constant([-1, 1, 1], rotations)
    return take(rotations, MIRROR[:NUM_ROTATIONS], -3) * signs * signs[:, None]


def mirror_twists(twists: Tensor) -> Tensor:
    """The twists (..., 23, 2) of the mirrored pose."""
    return take(twists, TWIST_MIRROR, -2) * constant([1, -1], twists)


def landmark_of_points(landmarks: list[int]) -> list[int]:
    """For each point, the index of the landmark that shows it, or else ``len(landmarks)``."""
    shown_by = {POINT["left_hip"]: PHOTO_HIPS[0], POINT["right_hip"]: PHOTO_HIPS[1]}
    points = (shown_by.get(point, point) for point in range(NUM_POINTS))
    return [landmarks.index(point) if point in landmarks else len(landmarks) for point in points]


def with_hips_as_labelled(points: Tensor) -> Tensor:
    """A body's points (..., P, 2 or 3), with the photo hips as low as COCO's labels have them."""
    trunk = points[..., PHOTO_HIPS, :].mean(-2) - points[..., POINT["photo_neck"], :]
    moved = points.clone()
    moved[..., PHOTO_HIPS, :] += _PHOTO_HIP_DROP * trunk[..., None, :]
    return moved


def depth_steps(depths: Tensor) -> Tensor:
    """Each landmark's depth (..., L) less its parent's. The root keeps its own."""
    return depths @ constant(_TO_STEPS, depths).T


def summed_steps(steps: Tensor) -> Tensor:
    """The inverse of ``depth_steps``."""
    return steps @ constant(_FROM_STEPS, steps).T


def bones(joints: Tensor) -> Tensor:
    """The vector (..., 24, 3) from each rotating joint to the child that it aims at."""
    return take(joints, CHILDREN, -2) - joints[..., :NUM_ROTATIONS, :]
