"""Keypoint sets in MMPose's form."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmpose

from feater_mm.geometry.skeleton import POINT_NAMES, other_side

COCO_METAINFO = {
    "from_file": str(Path(mmpose.__file__).parent / ".mim/configs/_base_/datasets/coco.py")
}
"""What the mesh models predict as ``keypoints``."""

_LOWER_PARTS = ("hip", "knee", "ankle", "foot", "toe")


def metainfo_of(dataset_name: str, names: Sequence[str]) -> dict[str, Any]:
    """The metainfo of keypoints whose names start with ``left_`` and ``right_`` where paired."""
    keypoints = {
        index: {
            "name": name,
            "id": index,
            "swap": other_side(name),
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
