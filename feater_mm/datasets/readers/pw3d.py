"""3DPW's own sequence files."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.datasets.table import Table, as_points, box_of_crop, genders, labelled, text
from feater_mm.geometry.skeleton import NUM_BETAS

_BOX_FACTOR = 1.2  # around the detected 2D points, as in SPIN and mmhuman3d


def read(sequences: Iterable[dict[str, Any]], body_of: Callable[[str], Body]) -> Table:
    """One sample for each actor and frame that has a valid camera and detected 2D points."""
    actors = [
        _actor(sequence, actor, body_of).columns()
        for sequence in sequences
        for actor in range(len(sequence["poses"]))
    ]
    columns: dict = {name: np.concatenate([actor[name] for actor in actors]) for name in actors[0]}
    return Table(**columns, body_joints=True)


def _actor(sequence: dict[str, Any], actor: int, body_of: Callable[[str], Body]) -> Table:
    gender = genders([sequence["genders"][actor]])
    betas = np.asarray(sequence["betas"][actor], np.float32)[None, :NUM_BETAS]
    pose = np.array(sequence["poses"][actor], np.float32).reshape(-1, 24, 3)
    count = len(pose)

    to_camera = np.asarray(sequence["cam_poses"])
    turn = Rotation.from_matrix(to_camera[:, :3, :3])
    pose[:, 0] = (turn * Rotation.from_rotvec(pose[:, 0])).as_rotvec()
    # SMPL turns about its rest pelvis, which depends on the shape.
    rest_pelvis = body_of(gender[0].decode()).rest_points(torch.tensor(betas))[0, 0].numpy()
    pelvis = turn.apply(rest_pelvis + sequence["trans"][actor]) + to_camera[:, :3, 3]

    detected = np.asarray(sequence["poses2d"][actor])
    pixels, found = detected[:, :2], detected[:, 2:] > 0
    low, high = pixels.min(2, where=found, initial=1e6), pixels.max(2, where=found, initial=-1e6)
    name = text(sequence["sequence"])[0].decode()
    table = Table(
        image=text([f"{name}/image_{frame:05}.jpg" for frame in range(count)]),
        bbox=box_of_crop((low + high) / 2, _BOX_FACTOR * (high - low).max(1)),
        points_cam=as_points(labelled(pelvis[:, None]), (0,)),
        intrinsics=np.tile(np.asarray(sequence["cam_intrinsics"], np.float32), (count, 1, 1)),
        pose=pose,
        betas=betas.repeat(count, 0),
        gender=gender.repeat(count),
    )
    return table.select((np.ravel(sequence["campose_valid"][actor]) != 0) & (high > low).any(1))
