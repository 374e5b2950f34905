"""Joint angles by the ISB's joint coordinate systems, in degrees, and 0 for standing straight.

Each segment has X forwards, Y up along it, from joint centre to joint centre, and Z to the right.
A joint turns about its parent's Z, then the floating X, then its own Y. The left side is mirrored,
so that a sign means the same on both.
"""

import numpy as np

from feater_mm.geometry.skeleton import POINT
from feater_mm.motion.figure import SIDES, chained

_UP, _FRONT = np.array([0, 1.0, 0]), np.array([0, 0, 1.0])  # of the body at rest
_NO_PLANE = 5  # degrees of elevation, below which an arm has no plane to speak of
_LONG_BONES = {"hip": "knee", "knee": "ankle", "shoulder": "elbow", "elbow": "wrist"}

Angles = dict[str, np.ndarray]


def segment_axes(rest: np.ndarray, joint: str) -> np.ndarray:
    """As columns (3, 3), the axes of the segment that a joint turns, in a body at rest (P, 3)."""
    side, _, part = joint.partition("_")
    up = _UP
    if part in _LONG_BONES:
        up = rest[POINT[joint]] - rest[POINT[f"{side}_{_LONG_BONES[part]}"]]
    right = np.cross(_FRONT, up)
    axes = np.stack([np.cross(up, right), up, right], 1)
    return axes / np.linalg.norm(axes, axis=0)


def joint_angles(rotations: np.ndarray, rest: np.ndarray) -> Angles:
    """Each angle (T,) of poses (T, 24, 3, 3) in a world with y up. ``rest`` is the body's points.

    A name starts with its joint, such as ``left_knee`` or ``trunk``.
    """
    in_world = chained(rotations).astype(float)

    def axes(joint: str) -> np.ndarray:
        return in_world[:, POINT[joint]] @ segment_axes(rest, joint)

    def between(parent: str, child: str) -> np.ndarray:
        turn = axes(parent).swapaxes(1, 2) @ axes(child)
        mirror = np.array([1, 1, -1 if child.startswith("left") else 1])
        return turn * mirror * mirror[:, None]

    extension, bend, turn = _cardan(between("pelvis", "spine3"))
    # "Ahead" is the pelvis's, so that a chest which twists as it bends sideways does not lean.
    up, ahead = axes("spine3")[..., 1], np.cross(_UP, axes("pelvis")[..., 2])
    lean = np.arctan2((up * ahead).sum(1), up[:, 1] * np.linalg.norm(ahead, axis=1))
    angles = {"trunk_flexion": -extension, "trunk_side_bend": bend, "trunk_rotation": turn}
    angles["trunk_lean"] = lean
    for side in SIDES:
        hip, knee, ankle, shoulder, elbow = (
            f"{side}_{joint}" for joint in ("hip", "knee", "ankle", "shoulder", "elbow")
        )
        names = (f"{hip}_{name}" for name in ("flexion", "adduction", "rotation"))
        angles |= zip(names, _cardan(between("pelvis", hip)), strict=True)
        angles[f"{knee}_flexion"] = -_cardan(between(hip, knee))[0]
        angles[f"{ankle}_dorsiflexion"] = _cardan(between(knee, ankle))[0]
        angles |= {f"{shoulder}_{k}": v for k, v in _shoulder(between("spine3", shoulder)).items()}
        angles[f"{elbow}_flexion"] = _cardan(between(shoulder, elbow))[0]
    return {name: np.degrees(radians) for name, radians in angles.items()}


def _cardan(turns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The angles about Z, X and Y, in that order, of rotations (T, 3, 3)."""
    return (
        np.arctan2(-turns[:, 0, 1], turns[:, 1, 1]),
        np.arcsin(turns[:, 2, 1].clip(-1, 1)),
        np.arctan2(-turns[:, 2, 0], turns[:, 2, 2]),
    )


def _shoulder(turns: np.ndarray) -> Angles:
    """The ISB's Y-X-Y angles, in forms that stay defined for a hanging arm and a level one."""
    forwards, up, outwards = -turns[:, :, 1].T  # of the arm, from the shoulder to the elbow
    elevation = np.arctan2(np.hypot(forwards, outwards), -up)
    plane = np.arctan2(forwards, outwards)
    return {
        "flexion": elevation * np.sin(plane),
        "abduction": elevation * np.cos(plane),
        # The sum of the two turns about Y. Either alone is arbitrary while the arm hangs.
        "rotation": np.arctan2(turns[:, 0, 2] - turns[:, 2, 0], turns[:, 0, 0] + turns[:, 2, 2]),
        "elevation": elevation,
        "plane": plane * (elevation > np.radians(_NO_PLANE)),
    }
