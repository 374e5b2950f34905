"""One row per person and frame, as an ``.npz`` whose parameters go straight into smplx."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.geometry.skeleton import NUM_BETAS, NUM_JOINTS, NUM_ROTATIONS
from feater_mm.outputs.header import header_of_clip
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.utils.atomic import atomic_write


def _rotation_vectors(matrices: np.ndarray) -> np.ndarray:
    vectors = Rotation.from_matrix(matrices).as_rotvec() if len(matrices) else np.zeros((0, 3))
    return vectors.astype(np.float32)


def _arrays(clip: Clip) -> dict[str, Any]:
    """All but the vertices."""
    frames = list(clip.people(vertices=False))
    people = [person for frame in frames for person in frame]
    counts = [len(frame) for frame in frames]

    def column(name: str, *shape: int) -> np.ndarray:
        values = [getattr(person, name) for person in people]
        return np.array(values, np.float32).reshape(len(people), *shape)

    keypoints, points = len(clip.model.keypoint_names), len(clip.model.point_names)
    arrays = {
        **header_of_clip(clip),
        "source": np.bytes_(clip.source),
        "complete": clip.complete,
        "frame_indices": clip.indices,
        "frame_times": clip.times,
        "frame_intrinsics": clip.camera.intrinsics_at(np.arange(len(clip.times))),
        "frame_index": clip.indices.repeat(counts).astype(np.int64),
        "time": clip.times.repeat(counts),
        "track_id": np.array([person.track_id for person in people], np.int64),
        "box": column("box", 4),
        "score": column("score"),
        "keypoints": column("keypoints", keypoints, 2),
        "keypoint_scores": column("keypoint_scores", keypoints),
        "points_img": column("points_img", points, 2),
        "point_scores": column("point_scores", points),
    }
    if "cameras" in arrays:
        arrays["cameras"] = json.dumps(arrays["cameras"])
        arrays["other_views"] = column("other_views", len(clip.cameras) - 1, points, 3)
    if clip.camera.world_from_cam is not None:
        arrays["world_from_cam"] = clip.camera.world_from_cam
    if clip.model.body is not None:
        matrices = column("rotations", NUM_ROTATIONS, 3, 3).reshape(-1, 3, 3)
        pose = _rotation_vectors(matrices).reshape(len(people), 3 * NUM_ROTATIONS)
        arrays |= {
            "global_orient": pose[:, :3],
            "body_pose": pose[:, 3:],
            "betas": column("betas", NUM_BETAS),
            "transl": column("translation", 3),
            "joints_cam": column("joints_cam", NUM_JOINTS, 3),
            "intrinsics": column("intrinsics", 3, 3),
            "faces": clip.model.body.faces,
        }
        if clip.camera.world_from_cam is not None:
            turns = clip.camera.world_from_cam[:, :3, :3].repeat(counts, 0)
            arrays["joints_world"] = joints = column("joints_world", NUM_JOINTS, 3)
            arrays["global_orient_world"] = _rotation_vectors(turns @ matrices[::NUM_ROTATIONS])
            arrays["transl_world"] = arrays["transl"] + joints[:, 0] - arrays["joints_cam"][:, 0]
        if all(track.contacts is not None for track in clip.tracks):
            arrays["contacts"] = column("contacts", 2) > 0
    return arrays


def write(clip: Clip, target: Target) -> Path:
    """``<stem>.npz``. The vertices are nearly all of it, and go to the disk frame by frame."""
    with atomic_write(target.path("npz")) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in _arrays(clip).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
        if clip.model.body is not None:
            shape = (sum(map(len, clip.tracks)), *clip.model.body.template.shape)
            with archive.open("vertices_cam.npy", "w", force_zip64=True) as member:
                layout = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, layout)
                for person in (person for people in clip.people() for person in people):
                    member.write(np.asarray(person.vertices_cam, "<f4").tobytes())
    return target.path("npz")
