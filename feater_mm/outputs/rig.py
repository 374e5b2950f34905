"""Tracks as animators need them: a named rig in a T-pose, moving in the clip's world."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from feater_mm.geometry.skeleton import JOINT_NAMES, NUM_ROTATIONS, PARENTS
from feater_mm.motion.floor import standing_body
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track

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


@dataclass
class Rig:
    """One track, on one shape."""

    track_id: int
    vertices: np.ndarray  # (V, 3) at rest, standing on y = 0
    rest: np.ndarray  # (29, 3) its joints
    times: np.ndarray  # (T,)
    resumes: np.ndarray  # (T,) true after a gap too long to bridge
    rotations: np.ndarray  # (T, 24, 3, 3) local
    joints: np.ndarray  # (T, 29, 3)

    @classmethod
    def of(cls, clip: Clip, track: Track) -> Rig:
        """The rig of one of the clip's tracks."""
        assert clip.model.body is not None
        poses, times = clip.in_world(track), clip.times[track.frames]
        resumes = (np.diff(times) > MAX_GAP) & (np.diff(clip.indices[track.frames]) > 1)
        return cls(
            track.track_id,
            *standing_body(clip.model.body, poses.betas.mean(0)),
            times,
            np.concatenate([[False], resumes]),
            poses.rotations.astype(float),
            poses.joints.astype(float),
        )

    @property
    def offsets(self) -> np.ndarray:
        """Each joint at rest (29, 3), from its parent, or for the pelvis from the origin."""
        return self.rest - np.vstack([self.rest, np.zeros(3)])[list(PARENTS)]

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
