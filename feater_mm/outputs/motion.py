"""Tracks as animators need them: a named rig in a T-pose, moving on a level floor at y = 0.

The world is the camera's frame, turned and shifted once for the whole clip. Its y is up, and the
camera looks along -z.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation, Slerp

from feater_mm.body import Body
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.geometry.rotations import swing
from feater_mm.geometry.skeleton import JOINT_NAMES, NUM_JOINTS, NUM_ROTATIONS, PARENTS, POINT
from feater_mm.outputs.base import Scene, Writer
from feater_mm.structures.person import Frame, Person

MAX_GAP = 0.5
"""Seconds of absence that are bridged by interpolation."""

_BONES = {
    "pelvis": "Hips",
    "spine1": "Spine",
    "spine2": "Spine1",
    "spine3": "Spine2",
    "neck": "Neck",
    "head": "Head",
}
_BONES |= {
    f"{side.lower()}_{joint}": side + bone
    for side in ("Left", "Right")
    for joint, bone in dict(
        hip="UpLeg",
        knee="Leg",
        ankle="Foot",
        foot="ToeBase",
        collar="Shoulder",
        shoulder="Arm",
        elbow="ForeArm",
        wrist="Hand",
        hand="HandMiddle1",
    ).items()
}
BONE_NAMES = [_BONES[name] for name in JOINT_NAMES[:NUM_ROTATIONS]]
"""The names of HumanIK and Mixamo, which Unity, Unreal, Godot and Blender's add-ons map."""

_ANKLES = [POINT["left_ankle"], POINT["right_ankle"]]
FEET = [*_ANKLES, POINT["left_foot"], POINT["right_foot"]]
_UP = np.array([0, 1.0, 0])
_TRUSTED_SPREAD = 0.7  # metres that feet must cover before they tilt the floor as much as posture


@dataclass
class Motion:
    """One track."""

    track_id: int
    betas: np.ndarray  # (10,)
    vertices: np.ndarray  # (V, 3) at rest, standing on y = 0
    rest: np.ndarray  # (29, 3) its joints
    times: np.ndarray  # (T,)
    resumes: np.ndarray  # (T,) true after a gap too long to bridge
    rotations: np.ndarray  # (T, 24, 3, 3) local
    joints: np.ndarray  # (T, 29, 3)

    @property
    def offsets(self) -> np.ndarray:
        """Each joint at rest (29, 3), from its parent, or for the pelvis from the origin."""
        return self.rest - np.vstack([self.rest, np.zeros(3)])[list(PARENTS)]

    def soles(self) -> np.ndarray:
        """Where the lower foot would touch a floor (T, 3)."""
        below = self.joints[:, FEET] - self.rest[FEET] * _UP
        return below[np.arange(len(below)), below[..., 1].argmin(1)]

    def at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rotations and the pelvis at any times. Through a long gap, the last pose is held."""
        position = np.interp(times, self.times, np.arange(len(self.times)))
        held = self.resumes[np.ceil(position - 1e-6).astype(int)]
        position = np.where(held, np.floor(position + 1e-3), position)
        keys = np.arange(len(self.times) + 1)  # Slerp needs two.
        rotations, pelvis = (
            np.concatenate([a, a[-1:]]) for a in (self.rotations, self.joints[:, 0])
        )
        turned = [
            Slerp(keys, Rotation.from_matrix(joint))(position).as_matrix()
            for joint in rotations.swapaxes(0, 1)
        ]
        return np.stack(turned, 1), np.stack(
            [np.interp(position, keys, axis) for axis in pelvis.T], 1
        )

    def moved(self, rotation: np.ndarray, shift: np.ndarray | float = 0) -> "Motion":
        """The same motion in another frame."""
        rotations = np.concatenate([rotation @ self.rotations[:, :1], self.rotations[:, 1:]], 1)
        return replace(self, rotations=rotations, joints=self.joints @ rotation.T + shift)


def _levelling(up: np.ndarray) -> np.ndarray:
    return swing(torch.tensor(up), torch.tensor(_UP)).numpy()


def _floor(motions: list[Motion], seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and shift that level the floor. ``seen`` marks the rows that show feet."""
    seen = seen if seen.any() else np.ones_like(seen)
    joints = np.concatenate([motion.joints for motion in motions])[seen]
    # People balance over their feet, so on average they point up.
    axes = joints[:, POINT["neck"]] - joints[:, FEET].mean(1)
    axes = axes[axes[:, 1] > 0.75 * np.linalg.norm(axes, axis=1)]
    rotation = _levelling(np.median(axes, 0) if len(axes) else _UP)

    def soles() -> np.ndarray:
        return np.concatenate([motion.moved(rotation).soles() for motion in motions])[seen]

    # Where they also walk about, their feet show the floor itself. Jumps are outliers.
    points = soles() - np.median(soles(), 0)
    ground, tilt = np.column_stack([points[:, ::2], np.ones(len(points))]), np.zeros(3)
    for _ in range(10):
        weights = 1 / (1 + np.square((points[:, 1] - ground @ tilt) / 0.1))
        weighted = ground.T * weights / weights.sum()
        tilt = np.linalg.solve(
            weighted @ ground + np.diag([1, 1, 0]) * _TRUSTED_SPREAD**2, weighted @ points[:, 1]
        )
    rotation = _levelling(np.array([-tilt[0], 1, -tilt[1]])) @ rotation
    return rotation, -np.median(soles(), 0)


class _Row(NamedTuple):
    time: float
    frame_index: int
    person: Person


class MotionWriter(Writer):
    """Keeps the poses, and writes them at the end, when the floor is known."""

    def __init__(self, stem: Any, scene: Scene) -> None:
        super().__init__(stem, scene)
        self._tracks: dict[int, list[_Row]] = {}
        self._times: list[float] = []

    def add(self, frame: Frame) -> None:
        self._times.append(frame.time)
        for person in frame.people:
            row = _Row(frame.time, frame.index, replace(person, vertices_cam=None))
            self._tracks.setdefault(person.track_id, []).append(row)

    def close(self, complete: bool) -> None:
        if self._times:
            self.write(self.motions(), np.array(self._times))

    def motions(self) -> list[Motion]:
        """The tracks so far, in the levelled world."""
        assert self.scene.body is not None
        motions = [
            _motion(rows, self.scene.body).moved(UPRIGHT_FROM_CAM.numpy())
            for rows in self._tracks.values()
        ]
        if not motions:
            return []
        ankles = [self.scene.keypoint_names.index(JOINT_NAMES[joint]) for joint in _ANKLES]
        scores = [
            row.person.keypoint_scores[ankles] for rows in self._tracks.values() for row in rows
        ]
        floor = _floor(motions, np.min(scores, 1) > 0.5)
        return [motion.moved(*floor) for motion in motions]

    def write(self, motions: list[Motion], times: np.ndarray) -> None:
        """``times`` are those of all frames."""
        raise NotImplementedError


def _motion(rows: list[_Row], body: Body) -> Motion:
    times, indices, people = (np.array(column) for column in zip(*rows, strict=True))
    betas = torch.tensor(np.mean([person.betas for person in people], 0)).to(body.template)
    still = torch.eye(3).to(betas).expand(1, NUM_ROTATIONS, 3, 3)
    vertices, points = (part[0].double().cpu().numpy() for part in body(still, betas[None]))
    sole = vertices[:, 1].min() * _UP
    resumes = (np.diff(times) > MAX_GAP) & (np.diff(indices) > 1)
    return Motion(
        people[0].track_id,
        betas.cpu().numpy(),
        vertices - sole,
        points[:NUM_JOINTS] - sole,
        times,
        np.concatenate([[False], resumes]),
        np.array([person.rotations for person in people], float),
        np.array([person.joints_cam for person in people], float),
    )
