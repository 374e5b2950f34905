"""One row per person and frame, as an ``.npz`` whose parameters go straight into smplx."""

import tempfile
from collections import defaultdict
from typing import IO, Any

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.geometry.skeleton import NUM_BETAS, NUM_JOINTS
from feater_mm.outputs.base import Writer
from feater_mm.outputs.json_file import FORMAT_VERSION
from feater_mm.structures.person import Frame
from feater_mm.utils.atomic import atomic_write, naming


class NpzWriter(Writer):
    """Vertices are nearly all of it, and wait on the disk rather than in memory."""

    _spool: IO[bytes] | None = None

    def add(self, frame: Frame) -> None:
        if self._spool is None:
            self.stem.parent.mkdir(parents=True, exist_ok=True)
            self._spool = tempfile.TemporaryFile(dir=self.stem.parent)  # noqa: SIM115
            self._rows: list[dict[str, Any]] = []
        for person in frame.people:
            row = {**vars(person), "frame_index": frame.index, "time": frame.time}
            if person.rotations is not None:
                pose = Rotation.from_matrix(person.rotations).as_rotvec().ravel()
                row |= {
                    "global_orient": pose[:3],
                    "body_pose": pose[3:],
                    "transl": person.translation,
                }
                with naming(self.path("npz")):
                    self._spool.write(row.pop("vertices_cam").astype(np.float32).tobytes())
                    self._spool.flush()
            self._rows.append(row)

    def close(self, complete: bool) -> None:
        if self._spool is None:
            return
        count, keypoints, body = len(self._rows), len(self.scene.keypoint_names), self.scene.body
        shapes = {"frame_index": (), "time": (), "track_id": (), "box": (4,), "score": ()}
        shapes |= {"keypoints": (keypoints, 2), "keypoint_scores": (keypoints,)}
        if body:
            shapes |= {
                "global_orient": (3,),
                "body_pose": (69,),
                "betas": (NUM_BETAS,),
                "transl": (3,),
            }
            shapes |= {"joints_cam": (NUM_JOINTS, 3), "intrinsics": (3, 3)}
        kinds = defaultdict(
            lambda: "float32", frame_index="int64", track_id="int64", time="float64"
        )
        arrays: dict[str, Any] = {
            key: np.array([row[key] for row in self._rows], kinds[key]).reshape(count, *shape)
            for key, shape in shapes.items()
        }
        with naming(self.path("npz")), self._spool:
            if body:
                shape = count, *body.template.shape
                vertices = (
                    np.memmap(self._spool, np.float32, "r", shape=shape)
                    if count
                    else np.zeros(shape, np.float32)
                )
                arrays |= {"vertices_cam": vertices, "faces": body.faces}
            with atomic_write(self.path("npz")) as file:
                names = {
                    "keypoint_names": self.scene.keypoint_names,
                    "joint_names": self.scene.joint_names,
                }
                np.savez(
                    file,
                    source=np.bytes_(self.scene.mark),
                    format_version=FORMAT_VERSION,
                    **names,
                    **arrays,
                )
        self.written = self.path("npz")
