"""Each frame's meshes as a Wavefront file, upright, with the camera at the origin."""

from functools import lru_cache

from feater_mm.body import Body
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.outputs.base import Writer
from feater_mm.structures.person import Frame
from feater_mm.utils.atomic import atomic_write


@lru_cache(maxsize=16)  # They are half the text, and the same in every frame.
def _faces(body: Body, index: int) -> bytes:
    faces = body.faces + 1 + index * len(body.template)
    return b"f %d %d %d\n" * len(faces) % tuple(faces.ravel().tolist())


class ObjWriter(Writer):
    """An object per person. A video's empty frames get no file."""

    def add(self, frame: Frame) -> None:
        assert self.scene.body is not None
        path, video = self.path("obj"), self.scene.is_video
        if video:
            if not self.written:
                self.clear(r"frame_\d{6,}\.obj")
            path, self.written = self.stem / f"frame_{frame.index:06d}.obj", self.stem
            if not frame.people:
                return
        with atomic_write(path) as file:
            file.write(f"# {self.scene.mark}\n".encode())
            for index, person in enumerate(frame.people):
                vertices = person.vertices_cam @ UPRIGHT_FROM_CAM.numpy().T
                file.write(b"o person_%d\n" % person.track_id)
                file.write(b"v %.5f %.5f %.5f\n" * len(vertices) % tuple(vertices.ravel().tolist()))
                file.write(_faces(self.scene.body, index))
        self.written = self.written or path
