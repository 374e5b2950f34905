"""The npz files of SPIN, GraphCMR and MMPose, which share their keys but not their joints."""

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
from feater_mm.geometry.skeleton import H36M_LEG_SWAP

_SCALE_UNIT = 200  # pixels
_J24_PELVIS, _J24_HIPS = 14, [2, 3]


def read(fields: dict[str, Any]) -> Table:
    """Identify the joint set by its size and, for 17 joints, by where its pelvis is."""
    image = text(fields["imgname"])
    joints = {}
    for key, channels in (("part", 3), ("S", 4)):
        if key in fields:
            shape = np.shape(fields[key])
            if shape[1:] not in ((24, channels), (17, channels)):
                raise ValueError(
                    f"sample 0 ({image[0].decode()}) has '{key}' of shape {shape[1:]}, where 24 or "
                    f"17 joints of {channels} numbers are expected"
                )
            joints[key] = from_confidence(fields[key])
    if len({values.shape[1] for values in joints.values()}) > 1:
        raise ValueError("'part' and 'S' have different numbers of joints")

    points, h36m = joint_sets.J24, joint_sets.H36M_FROM_J24
    reference = joints.get("S", joints.get("part"))
    if reference is not None and reference.shape[1] == 17:
        if "S" in joints:  # Here a 0 means "outside the picture", and the position still holds.
            position, confidence = fields["S"][..., :3], fields["S"][..., 3]
            known = (confidence > 0) | (position.any(-1) & np.isfinite(position).all(-1))
            reference = joints["S"] = labelled(position, known)
        points, h36m = _order_of_17(reference)
    elif "S" in joints:  # Depths are measured from the pelvis, so there has to be one.
        between_hips = joints["S"][:, _J24_HIPS].mean(1)
        lacking = (joints["S"][:, _J24_PELVIS, 3] == 0) & (between_hips[:, 3] == 1)
        joints["S"][lacking, _J24_PELVIS] = between_hips[lacking]

    body = {}
    if "pose" in fields and "shape" in fields:
        body = body_columns(fields["pose"], fields["shape"], fields.get("has_smpl"))
    count = len(image)
    side = _SCALE_UNIT * np.reshape(fields["scale"], (count, -1)).max(1)
    return Table(
        image=image,
        bbox=box_of_crop(np.reshape(fields["center"], (count, 2)), side),
        points_img=as_points(joints["part"], points) if "part" in joints else None,
        points_cam=as_points(joints["S"], points) if "S" in joints else None,
        h36m_joints=joints["S"][:, h36m] if "S" in joints else None,
        gender=genders(fields["gender"]) if "gender" in fields else None,
        action=joint_sets.h36m_actions(image),
        **body,
    )


def _order_of_17(joints: np.ndarray) -> tuple[tuple[int | None, ...], list[int]]:
    """MMPose stores Human3.6M and 3DHP alike. In each, the pelvis lies between the two hips."""

    def distance(pelvis: int, *hips: int) -> float:
        position = joints[:1000, :, :-1]
        return float(
            np.median(np.linalg.norm(position[:, pelvis] - position[:, hips].mean(1), axis=1))
        )

    h36m, hp3d = distance(0, 1, 4), distance(14, 8, 11)
    if h36m < hp3d / 2:
        return tuple(joint_sets.H36M[joint] for joint in H36M_LEG_SWAP), H36M_LEG_SWAP
    if hp3d < h36m / 2:
        return joint_sets.HP3D, joint_sets.H36M_FROM_HP3D
    raise ValueError("its 17 joints are in neither Human3.6M's order nor MPI-INF-3DHP's")
