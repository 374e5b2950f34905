"""The whole result for one video or picture. Steps map a clip to a clip, and writers take one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.geometry.skeleton import point_of_keypoint
from feater_mm.structures.camera import Camera
from feater_mm.structures.person import Person
from feater_mm.structures.track import Observations, Poses, Track

_SAME_INSTANT = 2e-4  # seconds; version 0.1 set frames with equal timestamps half of this apart


@dataclass(frozen=True, eq=False)
class ModelInfo:
    """What a result's arrays mean, and the body that turns its poses into meshes."""

    name: str
    keypoint_names: list[str]
    point_names: list[str]  # of ``points_img``; for a 2D model, the keypoints again
    joint_names: list[str]
    links: list[tuple[int, int]]  # the pairs of keypoints that limbs join
    body: Body | None = None  # on the CPU; a 2D model has none
    parametric: bool = True  # whether rotations and shape give the vertices exactly

    def track_of(self, person: Person, frame: int) -> Track:
        """A person as a track of one row."""
        raw = (person.points_img, person.point_scores)
        if person.points_img is None:
            raw = (person.keypoints, person.keypoint_scores)
        seen = (person.box, person.score, person.keypoints, person.keypoint_scores, *raw)
        poses = None
        if self.body is not None:
            poses = Poses(*map(_row, (person.rotations, person.betas, person.joints_cam)))
            if not self.parametric:
                offsets = (person.vertices_cam - self._vertices(poses, 0)) @ poses.rotations[0, 0]
                poses = replace(poses, vertex_offsets=_row(offsets))
        observations = [Observations(*map(_row, seen))]
        for view in () if person.other_views is None else person.other_views:
            observations.append(self._observations_of(_row(view)))
        contacts = None if person.contacts is None else np.asarray(person.contacts, bool)[None]
        return Track(person.track_id, np.array([frame]), tuple(observations), poses, contacts)

    def _observations_of(self, points: np.ndarray) -> Observations:
        """From the points' pixels and scores (T, P, 3), which are all that a result keeps."""
        pixels, scores = points[..., :2], points[..., 2]
        shown = points[:, [point_of_keypoint(name) or 0 for name in self.keypoint_names]]
        box = np.hstack([pixels.min(1), pixels.max(1)])
        return Observations(box, scores.max(1), shown[..., :2], shown[..., 2], pixels, scores)

    def person_of(self, track: Track, row: int, camera: Camera, vertices: bool = True) -> Person:
        """The inverse of ``track_of``. Skinning the ``vertices`` is nearly all of its cost."""
        seen = {name: array[row] for name, array in vars(track.observations[0]).items()}
        person = Person(**{**seen, "score": float(seen["score"])}, track_id=track.track_id)
        if (poses := track.poses) is None or self.body is None:
            return person
        # smplx turns the body about its rest pelvis, and leaves the pelvis there.
        rest_pelvis = self.body.rest_points(as_batch(poses.betas[row]))[0, 0].numpy()
        frame, joints_world = track.frames[row], None
        if camera.world_from_cam is not None:
            turn, shift = np.split(camera.world_from_cam[frame, :3], [3], 1)
            travel = 0 if track.travel is None else track.travel[row]
            joints_world = (poses.joints[row] @ turn.T + shift.T - travel).astype(np.float32)
        others = [np.c_[o.points_img[row], o.point_scores[row]] for o in track.observations[1:]]
        return replace(
            person,
            other_views=np.array(others) if others else None,
            joints_world=joints_world,
            contacts=None if track.contacts is None else track.contacts[row],
            joints_cam=poses.joints[row],
            vertices_cam=self._vertices(poses, row) if vertices else None,
            intrinsics=camera.intrinsics_at(frame),
            rotations=poses.rotations[row],
            betas=poses.betas[row],
            translation=poses.joints[row, 0] - rest_pelvis,
        )

    def _vertices(self, poses: Poses, row: int) -> np.ndarray:
        assert self.body is not None
        posed = self.body(as_batch(poses.rotations[row]), as_batch(poses.betas[row]))
        vertices = posed.vertices[0].numpy() + poses.joints[row, 0]
        if poses.vertex_offsets is not None:
            vertices += poses.vertex_offsets[row] @ poses.rotations[row, 0].T
        return vertices


def _row(value: object) -> np.ndarray:
    return np.asarray(value, np.float32)[None]


def as_batch(array: np.ndarray) -> torch.Tensor:
    """A float32 batch of one, for the body."""
    return torch.tensor(array, dtype=torch.float32)[None]


@dataclass(frozen=True, eq=False)
class Clip:
    """Everyone's tracks, without pictures or vertices. A picture is a clip of one frame."""

    model: ModelInfo
    cameras: tuple[Camera, ...]  # Their ``world_from_cam`` is where the floor is kept.
    indices: np.ndarray  # (F,) each frame's number in its file
    times: np.ndarray  # (F,) seconds from the start of the file
    tracks: tuple[Track, ...]  # by rising id
    is_video: bool = True
    complete: bool = True  # whether the input was read to its end
    source: str = "feater_mm"  # a hash of the input's path, which every saved file carries
    cuts: tuple[int, ...] = ()  # the positions of the frames that start a new shot
    slow_motion: float = 1  # the file's seconds for each true one

    @property
    def real_times(self) -> np.ndarray:
        """The frames' times (F,) in true seconds."""
        return self.times / self.slow_motion

    @property
    def camera(self) -> Camera:
        """The first camera, whose frame the poses are in."""
        return self.cameras[0]

    @property
    def frame_time(self) -> float:
        """The mean of the usual steps between frames, which Matroska rounds to a millisecond."""
        steps = np.diff(self.times)
        steps = steps[steps > _SAME_INSTANT]
        if not len(steps):
            return 1 / 30
        usual = np.sort(steps)[len(steps) // 2]
        return float(steps[np.abs(steps - usual) <= 0.2 * usual].mean())

    def people(self, vertices: bool = True) -> Iterator[list[Person]]:
        """The people of each frame in turn, skinned only now, and only if ``vertices``."""
        shown: list[list[tuple[Track, int]]] = [[] for _ in self.times]
        for track in self.tracks:
            for row, frame in enumerate(track.frames):
                shown[frame].append((track, row))
        for rows in shown:
            yield [self.model.person_of(*at, self.camera, vertices) for at in rows]

    def in_world(self, track: Track) -> Poses:
        """A track's poses with y up, over the floor at y = 0."""
        if track.poses is None or self.camera.world_from_cam is None:
            raise ValueError("The clip has no floor. Pass it through find_floor first.")
        world_from_cam = self.camera.world_from_cam[track.frames]
        if track.travel is not None:
            world_from_cam[:, :3, 3] -= track.travel
        return track.poses.transformed(world_from_cam)
