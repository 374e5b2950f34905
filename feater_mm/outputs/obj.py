"""Each frame's meshes as a Wavefront file, upright, with the camera at the origin."""

from functools import lru_cache
from pathlib import Path

from feater_mm.body import Body
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.outputs.naming import ResultFolder
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.structures.person import Person
from feater_mm.utils.atomic import atomic_write


@lru_cache(maxsize=16)  # They are half the text, and the same in every frame.
def _faces(body: Body, index: int) -> bytes:
    faces = body.faces + 1 + index * len(body.template)
    return b"f %d %d %d\n" * len(faces) % tuple(faces.ravel().tolist())


def _write_frame(path: Path, people: list[Person], clip: Clip) -> Path:
    with atomic_write(path) as file:
        file.write(f"# {clip.source}\n".encode())
        for index, person in enumerate(people):
            vertices = person.vertices_cam @ UPRIGHT_FROM_CAM.numpy().T
            file.write(b"o person_%d\n" % person.track_id)
            file.write(b"v %.5f %.5f %.5f\n" * len(vertices) % tuple(vertices.ravel().tolist()))
            file.write(_faces(clip.model.body, index))
    return path


def write(clip: Clip, target: Target) -> Path:
    """An object per person. A video's empty frames get no file."""
    if not clip.is_video:
        return _write_frame(target.path("obj"), next(clip.people()), clip)
    folder = ResultFolder(target.stem, clip.source)
    folder.clear("obj")
    for index, people in zip(clip.indices, clip.people(), strict=True):
        if people:
            _write_frame(folder.add(f"frame_{index:06d}.obj"), people, clip)
    return target.stem
