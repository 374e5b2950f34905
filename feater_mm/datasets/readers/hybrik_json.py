"""HybrIK's JSON files for Human3.6M, 3DPW and MPI-INF-3DHP."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from feater_mm.datasets.readers import joint_sets
from feater_mm.datasets.table import Table, as_points, box_of_crop, genders, labelled, text
from feater_mm.geometry.skeleton import NUM_BETAS, NUM_JOINTS, NUM_ROTATIONS

Records = list[dict[str, Any]]

_MM = 1000
# Three recordings of S9 whose labels are displaced. Every published score leaves them out.
_BROKEN_H36M = (
    b"s_09_act_05_subact_02_ca",
    b"s_09_act_10_subact_02_ca",
    b"s_09_act_13_subact_01_ca",
)


def packed(record: dict[str, Any]) -> dict[str, Any]:
    """Turn a record's lists of numbers into arrays as it is parsed, in a tenth of the memory."""
    for key, value in record.items():
        if isinstance(value, list) and value and not isinstance(value[0], dict | str):
            with contextlib.suppress(ValueError, TypeError):  # ``_column`` names the sample.
                record[key] = np.array(value, np.float32)
    return record


def read(document: dict[str, Records]) -> Table:
    """Tell the three datasets apart by their keys."""
    images, annotations = document["images"], document["annotations"]
    keys = {*images[0], *annotations[0]} if images and annotations else set()
    if "smpl_param" in keys:
        by_id = {image["id"]: image for image in images}
        return _pw3d([{**by_id[person["image_id"]], **person} for person in annotations])
    if not keys & {"h36m_joints", "keypoints_cam"}:
        hint = "; COCO's format is read by CocoDataset" if "keypoints" in keys else ""
        raise ValueError(f"it has no 'h36m_joints', 'smpl_param' or 'keypoints_cam'{hint}")
    if len(images) != len(annotations):
        raise ValueError(f"it pairs {len(images)} images with {len(annotations)} annotations")
    records = [{**image, **person} for image, person in zip(images, annotations, strict=True)]
    return _h36m(records) if "h36m_joints" in keys else _hp3d(records)


def _column(
    records: Records, key: str, *shapes: tuple[int, ...], pick: Callable | None = None
) -> np.ndarray:
    """One number list from each record, flat or nested. Dots in ``key`` lead into dictionaries."""
    rows: np.ndarray | None = None
    sizes = {int(np.prod(shape)): shape for shape in shapes}
    for index, record in enumerate(records):
        try:
            value: Any = record
            for part in key.split("."):
                value = value[part]
            value = np.asarray(value, np.float32).ravel()
            value = pick(value) if pick else value
            if rows is None:
                rows = np.empty((len(records), *sizes[value.size]), np.float32)
            rows[index] = value.reshape(rows.shape[1:])
        except (KeyError, ValueError, TypeError) as error:
            expected = " or ".join("x".join(map(str, shape)) for shape in shapes)
            name = record.get("file_name")
            raise ValueError(
                f"sample {index} ({name}) needs {expected} numbers in '{key}'"
            ) from error
    assert rows is not None
    return rows


def _corners(records: Records) -> np.ndarray:
    low, size = np.hsplit(_column(records, "bbox", (4,)), 2)
    last = np.hstack([_column(records, key, (1,)) for key in ("width", "height")]) - 1
    return np.hstack([low.clip(0, last), (low + (size - 1).clip(0)).clip(0, last)])


def _intrinsics(focal: np.ndarray, centre: np.ndarray) -> np.ndarray:
    matrices = np.tile(np.eye(3, dtype=np.float32), (len(focal), 1, 1))
    matrices[:, [0, 1], [0, 1]], matrices[:, :2, 2] = focal, centre
    return matrices


def _betas(records: Records, key: str) -> np.ndarray:
    return _column(records, key, (NUM_BETAS,), pick=lambda betas: betas[:NUM_BETAS])


def _skeleton(records: Records, key: str) -> np.ndarray:
    """HybrIK's 29 joints (N, 29, 3). Where a record has SMPL's 24, the leaves are zeros."""

    def padded(joints: np.ndarray) -> np.ndarray:
        leaves = np.zeros(3 * (NUM_JOINTS - NUM_ROTATIONS), np.float32)
        return np.concatenate([joints, leaves]) if joints.size == 3 * NUM_ROTATIONS else joints

    return _column(records, key, (NUM_JOINTS, 3), (NUM_ROTATIONS, 3), pick=padded)


def _skeleton_points(joints: np.ndarray) -> np.ndarray:
    known = np.any(joints, -1)
    known[:, 0] = known.any(1)  # The pelvis may be the origin.
    return as_points(labelled(joints, known), joint_sets.HYBRIK)


def _h36m(records: Records) -> Table:
    image = text([record["file_name"] for record in records])
    low, high = np.hsplit(_corners(records), 2)
    twists = None
    if "angle_twist" in records[0]:
        angle, cos, sin = (
            _column(records, f"angle_twist.{key}", (23,)) for key in ("angle", "cos", "sin")
        )
        twists = labelled(np.stack([cos, sin], -1), angle > -10)
    table = Table(
        image=image,
        bbox=box_of_crop((low + high) / 2, (high - low).max(1)),  # HybrIK does not pad these.
        points_cam=_skeleton_points(_skeleton(records, "smpl_joints") / _MM),
        intrinsics=_intrinsics(*(_column(records, f"cam_param.{key}", (2,)) for key in "fc")),
        pose=_column(records, "thetas", (24, 3)),
        betas=_betas(records, "betas"),
        twists=twists,
        h36m_joints=labelled(_column(records, "h36m_joints", (17, 3)) / _MM),
        action=joint_sets.h36m_actions(image),
        body_joints=True,
    )
    return table.select(np.all([np.char.find(image, name) < 0 for name in _BROKEN_H36M], 0))


def _pw3d(records: Records) -> Table:
    bbox = _corners(records)
    table = Table(
        image=text([f"{record['sequence']}/{record['file_name']}" for record in records]),
        bbox=bbox,
        points_img=_skeleton_points(_skeleton(records, "smpl_joint_img")[..., :2]),
        points_cam=_skeleton_points(_skeleton(records, "smpl_joint_cam")),
        intrinsics=_intrinsics(
            *(_column(records, f"cam_param.{key}", (2,)) for key in ("focal", "princpt"))
        ),
        pose=_column(records, "smpl_param.pose", (24, 3)),
        betas=_betas(records, "smpl_param.shape"),
        h36m_joints=labelled(_column(records, "h36m_joints", (17, 3))),
        gender=genders([record["smpl_param"].get("gender", "") for record in records]),
        body_joints=True,
        gendered_betas=False,
    )
    return table.select((bbox[:, 2:] - bbox[:, :2] >= 5).all(1))


def _hp3d(records: Records) -> Table:
    joints = labelled(_column(records, "keypoints_cam", (28, 3), (17, 3)) / _MM)
    joints = joints[:, joint_sets.HP3D_FROM_28] if joints.shape[1] == 28 else joints
    matrix = _column(records, "cam_param.intrinsic_param", (3, 4), (4, 4), (3, 3))
    action = None
    if "activity_id" in records[0]:
        activities = _column(records, "activity_id", (1,)).astype(int)[:, 0]
        action = text(joint_sets.HP3D_ACTIONS)[activities - 1]
    return Table(
        image=text([record["file_name"] for record in records]),
        bbox=_corners(records),
        points_cam=as_points(joints, joint_sets.HP3D),
        intrinsics=_intrinsics(matrix[:, [0, 1], [0, 1]], matrix[:, :2, 2]),
        h36m_joints=joints[:, joint_sets.H36M_FROM_HP3D],
        action=action,
    )
