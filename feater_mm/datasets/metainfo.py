"""Keypoint sets in MMPose's form."""

from collections.abc import Sequence
from typing import Any

from feater_mm.geometry.skeleton import POINT_NAMES, other_side

_LOWER_PARTS = ("hip", "knee", "ankle", "foot", "toe")


def metainfo_of(dataset_name: str, names: Sequence[str]) -> dict[str, Any]:
    """The metainfo of keypoints whose names start with ``left_`` and ``right_`` where paired."""
    keypoints = {
        index: {
            "name": name,
            "id": index,
            "swap": other_side(name) if other_side(name) in names else name,
            "type": "lower" if name.endswith(_LOWER_PARTS) else "upper",
        }
        for index, name in enumerate(names)
    }
    return {
        "dataset_name": dataset_name,
        "keypoint_info": keypoints,
        "skeleton_info": {},
        "joint_weights": [1.0] * len(names),
        "sigmas": [],
    }


POINTS_METAINFO = metainfo_of("body_points", POINT_NAMES)
