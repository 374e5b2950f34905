"""The body as the fit sees it: points that are linear in the joints' global rotations.

Skinning is linear in those, so a point is the centre of mass plus one rotated offset a joint. The
fit turns 13 segments, each of which carries the joints that a picture cannot tell apart.
"""

from dataclasses import dataclass

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.geometry.kinematics import local_rotations, world_rotations
from feater_mm.geometry.skeleton import (
    NUM_POINTS,
    NUM_ROTATIONS,
    PARENTS,
    POINT,
    with_hips_as_labelled,
)
from feater_mm.motion.floor import standing_body
from feater_mm.structures.track import Poses

SIDES = ("left", "right")


def both(part: str) -> list[int]:
    """The left and the right point of a name."""
    return [POINT[f"{side}_{part}"] for side in SIDES]


_SEGMENTS = {  # segment: its joints. The first one's rotation is the segment's.
    "pelvis": ["pelvis"],
    "chest": ["spine3", "spine1", "spine2", "left_collar", "right_collar"],
    "head": ["head", "neck"],
    **{
        f"{side}_{segment}": [f"{side}_{joint}" for joint in joints]
        for segment, joints in {
            "thigh": ["hip"],
            "shin": ["knee"],
            "foot": ["ankle", "foot"],
            "arm": ["shoulder"],
            "forearm": ["elbow", "wrist", "hand"],
        }.items()
        for side in SIDES
    },
}
SEGMENT = {name: index for index, name in enumerate(_SEGMENTS)}
LEADS = [POINT[joints[0]] for joints in _SEGMENTS.values()]
MEMBERS = [[POINT[joint] for joint in joints] for joints in _SEGMENTS.values()]
SEGMENT_OF = [
    next(at for at, own in enumerate(MEMBERS) if joint in own) for joint in range(NUM_ROTATIONS)
]

# After the body's own points come three on each sole: the heel, the ball, and one beside the ball.
SOLES = NUM_POINTS + np.arange(6).reshape(2, 3)
_HALF_FOOT = 0.04  # metres

# Each part's usual share of the body's mass, divided between the joints at its ends.
_MASSES = {"pelvis": 0.11, "spine1": 0.1, "spine2": 0.11, "spine3": 0.07, "neck": 0.05}
_MASSES |= {"head": 0.035, "head_top": 0.027}
_PAIRED_MASSES = {"hip": 0.083, "knee": 0.082, "ankle": 0.026, "foot": 0.007}
_PAIRED_MASSES |= {"shoulder": 0.012, "elbow": 0.024, "wrist": 0.011, "hand": 0.004}
_MASS = np.zeros(NUM_POINTS)
_MASS[[POINT[name] for name in _MASSES]] = list(_MASSES.values())
for _part, _share in _PAIRED_MASSES.items():
    _MASS[both(_part)] = _share


@dataclass(frozen=True, eq=False)
class Motion:
    """What the fit solves for."""

    rotations: np.ndarray  # (T, 24, 3, 3) global
    centres: np.ndarray  # (T, 3) of mass

    def transformed(self, new_from_old: np.ndarray) -> Motion:
        """The same motion after one rigid transform (4, 4), or one for each row (T, 4, 4)."""
        turn, shift = new_from_old[..., :3, :3], new_from_old[..., :3, 3]
        rotations = turn[..., None, :, :].astype(np.float32) @ self.rotations
        return Motion(rotations, (turn @ self.centres[..., None])[..., 0] + shift)


def chained(local: np.ndarray) -> np.ndarray:
    """Global rotations (T, 24, 3, 3) from local ones."""
    return world_rotations(torch.tensor(local, dtype=torch.float32)).numpy()


class Figure:
    """A body of one shape."""

    def __init__(self, body: Body, betas: np.ndarray) -> None:
        self.body, self.betas = body, betas.astype(np.float32)
        self.rest = rest = body.rest_points(torch.tensor(self.betas)[None])[0].double().numpy()
        vertices, standing = standing_body(body, self.betas)
        self.stature = float(vertices[:, 1].max())
        soles = rest[np.transpose([both("heel"), both("foot"), both("foot")])]
        soles[..., 1] = rest[0, 1] - standing[0, 1]
        soles[:, 2, 0] += (_HALF_FOOT, -_HALF_FOOT)
        self.offsets = self._offsets(rest, soles)  # (P + 6, 24, 3)

    def _offsets(self, rest: np.ndarray, soles: np.ndarray) -> np.ndarray:
        joints = np.zeros((NUM_ROTATIONS, NUM_ROTATIONS, 3))
        for joint, parent in enumerate(PARENTS[1:NUM_ROTATIONS], 1):
            joints[joint] = joints[parent]
            joints[joint, parent] = rest[joint] - rest[parent]
        rigid = np.eye(NUM_ROTATIONS)
        skin = self.body.point_skin_weights[NUM_ROTATIONS:].numpy()
        weights = np.vstack([rigid, skin, rigid[np.repeat(both("ankle"), 3)]])
        points = np.vstack([rest, soles.reshape(-1, 3)])
        offsets = np.tensordot(weights, joints, 1)
        offsets += weights[..., None] * (points[:, None] - rest[:NUM_ROTATIONS])
        labelled = with_hips_as_labelled(torch.tensor(offsets.swapaxes(0, 1))).numpy()
        return labelled.swapaxes(0, 1) - np.tensordot(_MASS, offsets[:NUM_POINTS], 1)

    def shape_offsets(self) -> np.ndarray:
        """The derivatives (10, P + 6, 24, 3) of the offsets by the shape. The soles' are not."""
        directions = self.body.point_shapedirs.permute(2, 0, 1).double().numpy()
        return np.stack([self._offsets(along, np.zeros((6, 3))) for along in directions])

    def points(self, motion: Motion, which: list[int] | np.ndarray) -> np.ndarray:
        """Some of the points (T, ..., 3), by their indices (...)."""
        offsets = self.offsets[np.ravel(which)].astype(np.float32)
        about = np.tensordot(motion.rotations, offsets, ((1, 3), (1, 2))).swapaxes(1, 2)
        return (about + motion.centres[:, None]).reshape(len(about), *np.shape(which), 3)

    def motion(self, rotations: np.ndarray, pelvises: np.ndarray) -> Motion:
        """The motion with these global rotations, whose pelvis takes the path (T, 3)."""
        centred = Motion(rotations, np.zeros(pelvises.shape))
        return Motion(rotations, pelvises - self.points(centred, [0])[:, 0])

    def poses(self, motion: Motion, joints: int) -> Poses:
        """The inverse: local rotations, and the first so many points."""
        local = local_rotations(torch.tensor(motion.rotations, dtype=torch.float32)).numpy()
        points = self.points(motion, np.arange(joints)).astype(np.float32)
        return Poses(local, np.tile(self.betas, (len(local), 1)), points)
