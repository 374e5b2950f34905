"""What a checkpoint says about its keypoints."""

from pathlib import Path
from typing import Any

import mmpose
from mmpose.datasets.datasets.utils import parse_pose_metainfo

from feater_mm.weights.files import read_checkpoint, state_dict_of

COCO_METAINFO = {
    "from_file": str(Path(mmpose.__file__).parent / ".mim/configs/_base_/datasets/coco.py")
}
"""What the mesh models predict as ``keypoints``."""


def load_checkpoint(filename: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """``read_checkpoint``, with the ``dataset_meta`` by which MMPose names and mirrors keypoints.

    MMEngine stores the training set's, but a mesh model predicts COCO's whatever it trained on.
    """
    checkpoint = read_checkpoint(filename, map_location)
    state = state_dict_of(checkpoint)
    if "head.mesh.body_kind" not in state:
        return checkpoint
    meta, coco = checkpoint.get("meta", {}), parse_pose_metainfo(COCO_METAINFO)
    if meta.get("dataset_meta", {}).get("keypoint_id2name") != coco["keypoint_id2name"]:
        meta = {**meta, "dataset_meta": coco}
    if "state_dict" not in checkpoint:  # a bare state dict
        checkpoint = {"state_dict": state}
    return {**checkpoint, "meta": meta}
