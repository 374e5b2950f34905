"""Keep the mesh in what ``MMPoseInferencer`` and MMPose's demos return and save.

Their ``split_instances`` copies the keypoints and the box, and drops every other field.
"""

import sys
from typing import Any

import mmpose.structures

_MESH_FIELDS = ("vertices", "rotations", "betas", "points_cam", "points_img", "point_scores")
_INFERENCER = "mmpose.apis.inferencers.base_mmpose_inferencer"
_stock_split = mmpose.structures.split_instances


def _split_instances(instances: Any) -> list[dict]:
    people = _stock_split(instances)
    for index, person in enumerate(people):
        person |= {
            key: instances.get(key)[index].tolist() for key in _MESH_FIELDS if key in instances
        }
    return people


def install() -> None:
    """The inferencer is slow to import, and takes the new function if it is imported later."""
    for module in (mmpose.structures, sys.modules.get(_INFERENCER)):
        if module is not None:
            vars(module)["split_instances"] = _split_instances
