"""mmhuman3d's HumanData npz, and its HybrIK dialect."""

from typing import Any

import numpy as np

from feater_mm.datasets.readers import joint_sets
from feater_mm.datasets.table import (
    Table,
    as_points,
    body_columns,
    box_of_crop,
    from_confidence,
    genders,
    labelled,
    text,
)
from feater_mm.geometry.skeleton import FACE_NAMES, POINT

_NUM_SLOTS = 190
_H36M_SLOTS = [148, 145, 4, 7, 144, 5, 8, 150, 146, 152, 147, 16, 18, 20, 17, 19, 21]
_SMPL_SLOTS = [*range(22), 188, 189]
_HYBRIK_SLOTS = [*range(15), 22, *range(16, 22), 66, 71, 15, 68, 73, 60, 63]
_FACE_SLOTS = [55, 57, 56, 59, 58]
_HEAD_SLOT = 147  # The top of the head in LSP and MPII, but another point in Human3.6M.
_SPINE_SLOT = 3  # Only the body's own skeleton has it.
# Most slots are fingers and face contours. Only these are kept, in this order.
_KEPT = sorted({*_H36M_SLOTS, *_SMPL_SLOTS, *_HYBRIK_SLOTS, *_FACE_SLOTS})
_AT = {slot: column for column, slot in enumerate(_KEPT)}


def read(fields: dict[str, Any]) -> Table:
    """Keypoints are named by their slot, so any of the converters' datasets can be read."""
    image, smpl = text(fields["image_path"]), fields.get("smpl") or {}
    count, dialect = len(image), "depth_factor" in fields
    if dialect:
        # Its keypoints3d are (u, v, depth), and its unit of length is told by depth_factor.
        per_metre = np.reshape(fields["depth_factor"], (-1, 1, 1)) / 2
        pixels = _slots(fields, "keypoints3d")
        pixels = _slots(fields, "keypoints2d") if pixels is None else pixels[..., [0, 1, 3]]
        joints = _slots(fields, "keypoints3d_cam", per_metre)
        key = "keypoints3d17_cam" if "keypoints3d17_cam" in fields else "keypoints3d17_relative"
        h36m = _slots(fields, key, per_metre) if key in fields else joints
    else:
        pixels = _slots(fields, "keypoints2d")
        h36m = joints = _slots(fields, "keypoints3d")

    def points(slots: np.ndarray | None) -> np.ndarray | None:
        if slots is None:
            return None
        point_of: dict[int, int | None] = dict(zip(_H36M_SLOTS, joint_sets.H36M, strict=True))
        point_of |= {slot: POINT[name] for slot, name in zip(_FACE_SLOTS, FACE_NAMES, strict=True)}
        point_of |= {
            slot: point for point, slot in enumerate(_HYBRIK_SLOTS if dialect else _SMPL_SLOTS)
        }
        if joints is None:
            point_of[_HEAD_SLOT] = POINT["head_top"]
        # Where two slots name one point, the later, the body's own, wins if the file uses it.
        used = [slot for slot in point_of if slots[:, _AT[slot], -1].any()]
        return as_points(
            slots[:, [_AT[slot] for slot in used]], tuple(point_of[slot] for slot in used)
        )

    body = {}
    if smpl:
        parts = ["thetas"] if "thetas" in smpl else ["global_orient", "body_pose"]
        pose = np.hstack([np.reshape(smpl[part], (count, -1)) for part in parts])
        body = body_columns(pose, smpl["betas"], fields.get("has_smpl"))
    twists = None
    if "phi" in fields:
        twists = labelled(
            fields["phi"], np.reshape(fields["phi_weight"], (count, 23, -1))[..., 0] > 0
        )
    # Despite the key's name, the dialect stores corners, which mmhuman3d pads by 1.25 as we do.
    bbox = np.asarray(fields["bbox_xywh"], np.float32)[:, :4]
    if not dialect:
        corner, size = np.hsplit(bbox, 2)
        bbox = box_of_crop(corner + size / 2, size.max(1))
    gender = (fields.get("meta") or {}).get("gender")
    return Table(
        image=image,
        bbox=bbox,
        points_img=points(pixels),
        points_cam=points(joints),
        h36m_joints=None if h36m is None else h36m[:, [_AT[slot] for slot in _H36M_SLOTS]],
        twists=twists,
        gender=None if gender is None else genders(gender),
        action=joint_sets.h36m_actions(image),
        body_joints=joints is not None and bool(joints[:, _AT[_SPINE_SLOT], -1].any()),
        gendered_betas=not dialect,
        **body,
    )


def _slots(fields: dict[str, Any], key: str, per_unit: np.ndarray | float = 1) -> np.ndarray | None:
    """A keypoint array with the kept slots, (N, kept, C), whether or not it was compressed."""
    if key not in fields:
        return None
    stored, mask = np.asarray(fields[key]), np.flatnonzero(fields[f"{key}_mask"])
    compressed = bool(fields.get("__keypoints_compressed__", False))
    expected = len(mask) if compressed else _NUM_SLOTS
    num_slots = len(fields[f"{key}_mask"])
    if num_slots != _NUM_SLOTS or stored.shape[1] != expected:
        raise ValueError(
            f"sample 0 has {stored.shape[1]} joints in '{key}' and a mask of {num_slots} "
            f"slots, where {expected} and {_NUM_SLOTS} are expected"
        )
    slots = np.zeros((len(stored), len(_KEPT), stored.shape[2]), np.float32)
    present, columns, places = np.intersect1d(mask, _KEPT, return_indices=True)
    slots[:, places] = from_confidence(stored[:, columns if compressed else present])
    slots[..., :-1] /= per_unit
    return slots
