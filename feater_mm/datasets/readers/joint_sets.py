"""The datasets' joint orders: for each joint, the point of ``POINT_NAMES`` that it labels."""

import re

import numpy as np

from feater_mm.geometry.skeleton import FACE_NAMES, NUM_JOINTS, POINT


def _points(*names: str | None) -> tuple[int | None, ...]:
    return tuple(None if name is None else POINT[name] for name in names)


def _leg(side: str) -> tuple[str, ...]:
    # No dataset's hips are SMPL's.
    return f"{side}_photo_hip", f"{side}_knee", f"{side}_ankle"


def _arm(side: str) -> tuple[str, ...]:
    return f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist"


HYBRIK = tuple(range(NUM_JOINTS))
H36M = _points(
    "pelvis",
    *_leg("left"),
    *_leg("right"),
    None,
    "photo_neck",
    None,
    None,
    *_arm("left"),
    *_arm("right"),
)
J24 = _points(
    *(*_leg("right")[::-1], *_leg("left"), *_arm("right")[::-1], *_arm("left")),
    *("photo_neck", "head_top", "pelvis", None, None, None, None, *FACE_NAMES),
)
HP3D = _points(
    None, "neck", *_arm("right"), *_arm("left"), *_leg("right"), *_leg("left"), "pelvis", None, None
)

# For each joint of the first set, its index in the second.
H36M_FROM_J24 = [14, 3, 4, 5, 2, 1, 0, 16, 12, 17, 18, 9, 10, 11, 8, 7, 6]
H36M_FROM_HP3D = [14, 11, 12, 13, 8, 9, 10, 15, 1, 16, 0, 5, 6, 7, 2, 3, 4]
HP3D_FROM_28 = [7, 5, 14, 15, 16, 9, 10, 11, 23, 24, 25, 18, 19, 20, 4, 3, 6]

_H36M_ACTIONS = (
    *(
        "Directions",
        "Discussion",
        "Eating",
        "Greeting",
        "Phoning",
        "Posing",
        "Purchases",
        "Sitting",
    ),
    *("SittingDown", "Smoking", "Photo", "Waiting", "Walking", "WalkDog", "WalkTogether"),
)
_ACTION_OF = {
    **{f"{number:02}": name for number, name in enumerate(_H36M_ACTIONS, 2)},
    **{name: name for name in _H36M_ACTIONS},
    **{"TakingPhoto": "Photo", "WalkingDog": "WalkDog"},
}
_ACTION_IN_NAME = re.compile(rb"(?:s_\d+_act|S\d+)_(\d\d|[A-Za-z]+)")
HP3D_ACTIONS = ("StandWalk", "Exercise", "Sit", "ReachCrouch", "Floor", "Sports", "Miscellaneous")


def h36m_actions(images: np.ndarray) -> np.ndarray | None:
    """The action in each of Human3.6M's file names, in either naming; ``None`` for other sets."""
    matches = map(_ACTION_IN_NAME.search, images.tolist())
    actions = [_ACTION_OF.get(match[1].decode(), "") if match else "" for match in matches]
    return np.array(actions, bytes) if any(actions) else None
