"""Fit one body to each whole track, in a world with gravity and a floor (``docs/fit.md``)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from feater_mm.geometry.skeleton import NUM_JOINTS
from feater_mm.motion import gravity, ground, travel
from feater_mm.motion.actor import Actor
from feater_mm.motion.config import FitConfig
from feater_mm.motion.contacts import find_contacts, support_of
from feater_mm.motion.evidence import Support
from feater_mm.motion.figure import SOLES, Figure, both
from feater_mm.motion.filters import local_mean, spline
from feater_mm.motion.panning import follow_camera, is_moving
from feater_mm.motion.shape import fit_shape, resized
from feater_mm.motion.terms import solve
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track
from feater_mm.utils.spool import Spool

_KNOWN_FLOOR = 0.03  # metres within which calibrated cameras put a foot on the floor
_IN_PLACE_HERTZ = 0.4  # Slower motion is travel, and faster motion sway.
_LARGEST_SHAPE = 3.0  # of the network's betas; an unsure frame may have any

People = list[list[Actor]]  # for each track, its unbroken stretches


def fit(
    clip: Clip,
    height: float | None = None,
    in_place: bool = False,
    calibrated: bool = False,
    config: FitConfig | None = None,
) -> Clip:
    """The clip with fitted poses and contacts, and with its cameras placed in the world.

    Args:
        height: In metres, of the person who fills most of each shot.
        in_place: Leave each person's travel out of the world's motion, and allow for a treadmill.
        calibrated: Every camera has its true intrinsics and ``world_from_cam``. They stay as they
            are, and give the scale and the floor. Otherwise there must be one camera.
    """
    shots, config = [], config or FitConfig()
    for start, stop in pairwise((0, *clip.cuts, len(clip.times))):
        shot = _Shot(_excerpt(clip, start, stop), calibrated, config)
        if shot.actors:
            # The matrices are small. On a busy machine, BLAS's threads would wait for one another.
            with threadpool_limits(1, "blas"):
                shot.fit(height, in_place)
        shots.append((start, shot.result(in_place)))
    tracks = [replace(t, frames=t.frames + start) for start, shot in shots for t in shot.tracks]
    cameras = clip.cameras if calibrated else (_joined([shot.camera for _, shot in shots]),)
    return replace(clip, cameras=cameras, tracks=tuple(sorted(tracks, key=lambda t: t.track_id)))


def _excerpt(clip: Clip, start: int, stop: int) -> Clip:
    rows = slice(start, stop)
    cameras = tuple(
        replace(
            camera,
            world_from_cam=None if camera.world_from_cam is None else camera.world_from_cam[rows],
            zoom=None if camera.zoom is None else camera.zoom[rows],
            backgrounds=camera.backgrounds[rows],
        )
        for camera in clip.cameras
    )
    own = (track for track in clip.tracks if start <= track.frames[0] < stop)
    tracks = tuple(replace(track, frames=track.frames - start) for track in own)
    indices, times = clip.indices[rows], clip.times[rows]
    return replace(clip, cameras=cameras, indices=indices, times=times, tracks=tracks, cuts=())


def _joined(cameras: Sequence[Camera]) -> Camera:
    """One camera for all shots. A shot's own focal length becomes a zoom."""
    poses = [np.asarray(camera.world_from_cam) for camera in cameras]
    focals = [
        c.intrinsics_at(np.arange(len(p)))[:, 0, 0] for c, p in zip(cameras, poses, strict=True)
    ]
    zoom = np.concatenate(focals).astype(float) / cameras[0].focal
    return replace(
        cameras[0],
        world_from_cam=np.concatenate(poses),
        zoom=zoom if np.ptp(zoom) else None,
        backgrounds=(),
    )


class _Shot:
    """The frames between two cuts, which have a world of their own."""

    def __init__(self, clip: Clip, calibrated: bool, config: FitConfig) -> None:
        assert clip.model.body is not None
        before, self.calibrated, self.config = clip.camera, calibrated, config
        if not calibrated:
            clip = replace(clip, cameras=(follow_camera(before, clip.times),))
        self.clip, self.people = clip, People()
        for track in clip.tracks:
            assert track.poses is not None and clip.model.body is not None
            betas = np.median(track.poses.betas, 0).clip(-_LARGEST_SHAPE, _LARGEST_SHAPE)
            figure, gaps = Figure(clip.model.body, betas), np.flatnonzero(np.diff(track.frames) > 1)
            parts = (track[a:b] for a, b in pairwise((0, *(gaps + 1), len(track))))
            self.people.append([Actor.of(clip, part, figure, before) for part in parts])
        self.actors = [actor for person in self.people for actor in person]
        self.contacts: dict[Actor, np.ndarray] = {}

    def fit(self, height: float | None, in_place: bool) -> None:
        """First each person alone, then the world around them, then each person in that world."""
        times, actors = self.clip.times, self.actors
        moving = is_moving(self.clip.camera)
        if not self.calibrated:
            self._adopt(gravity.roughly_level(self.clip.camera, times, actors))
        for person in self.people:
            self._solve_freely(person)
        if not self.calibrated and (moving or in_place):
            self._adopt(travel.carried(self.clip.camera, times, actors))
        for actor in actors:
            self.contacts[actor] = find_contacts(actor, actor.views(self.clip.cameras))
        bases, step = [0.0] * len(self.people), _KNOWN_FLOOR
        if not self.calibrated:
            self._adopt(gravity.level(self.clip.camera, actors, list(self.contacts.values())))
            if moving:
                self._adopt(travel.without_drift(self.clip.camera, times, actors))
            bases, step = self._find_floor(height)
        for person, base in zip(self.people, bases, strict=True):
            for actor in person:
                support = support_of(actor, self.contacts[actor], step, base)
                self._solve(actor, self.config.grounded_steps, support)
                _bend_toes(actor, support)
        if moving and not self.calibrated:
            self.clip = replace(self.clip, cameras=(travel.steadied(self.clip.camera, actors),))
        if in_place and not moving and not self.calibrated:  # It was the belt that moved.
            poses = np.asarray(self.clip.camera.world_from_cam)
            self._adopt(replace(self.clip.camera, world_from_cam=poses[[0] * len(poses)]))

    def _solve(self, actor: Actor, steps: int, support: Support | None = None) -> None:
        evidence = actor.evidence(self.clip.cameras, support)
        actor.motion = solve(actor.figure, actor.motion, evidence, self.config, steps)

    def _solve_freely(self, person: list[Actor]) -> None:
        longest = max(person, key=lambda actor: len(actor.times))
        evidence = longest.evidence(self.clip.cameras)
        figure = fit_shape(longest.figure, longest.motion, evidence, self.config)
        if len(self.clip.cameras) == 1:
            figure = resized(figure, longest.figure.stature)
        for actor in person:
            actor.figure = figure
            self._solve(actor, self.config.free_steps)

    def _adopt(self, camera: Camera) -> None:
        """Take another estimate of the one camera, and keep everyone as it sees them."""
        for actor in self.actors:
            actor.reframe(self.clip.camera, camera)
        self.clip = replace(self.clip, cameras=(camera,))

    def _resize(self, person: list[Actor], stature: float) -> None:
        figure = resized(person[0].figure, stature)
        for actor in person:
            actor.reframe(self.clip.camera, self.clip.camera, figure)

    def _footing(self, person: list[Actor], size: float = 1) -> ground.Footing:
        heights = np.asarray(self.clip.camera.world_from_cam)[person[0].track.frames, 1, 3]
        return ground.Footing.of(person, [self.contacts[a] for a in person], heights.mean(), size)

    def _find_floor(self, height: float | None) -> tuple[list[float], float]:
        """Size everyone, and move the origin onto the floor under the main person's start.

        Returns each person's level, and the least difference between two levels.
        """
        boxes = [track.observations[0].box for track in self.clip.tracks]
        main = int(np.argmax([(box[:, 2:] - box[:, :2]).prod(1).sum() for box in boxes]))
        poses = np.asarray(self.clip.camera.world_from_cam).copy()
        if height is not None:
            # The camera's own path was measured in this person's steps.
            poses[:, :3, 3] *= height / self.people[main][0].figure.stature
            self._adopt(replace(self.clip.camera, world_from_cam=poses.copy()))
            self._resize(self.people[main], height)
        sizes = np.array([np.median((box[:, 2:] - box[:, :2]).max(1)) for box in boxes])
        footings = list(map(self._footing, self.people, sizes / sizes[main], strict=False))
        sure = None if height is None else main
        floor = ground.floor_under(footings, sure)
        for at, (person, footing) in enumerate(zip(self.people, footings, strict=True)):
            if at != sure and abs((scale := footing.scale_onto(floor)) - 1) > 1e-3:
                self._resize(person, scale * person[0].figure.stature)
        x, _, z = self.people[main][0].motion.centres[0]
        poses[:, :3, 3] -= (x, floor, z)
        self._adopt(replace(self.clip.camera, world_from_cam=poses))
        step = ground.tolerance(np.median(poses[:, 1, 3]))
        levels = [self._footing(person).level for person in self.people]
        return [level * (level > 2 * step) for level in levels], step

    def result(self, in_place: bool) -> Clip:
        """The shot with the fit's poses, in the first camera's frame."""
        tracks = (Track.concatenate([self._track(a, in_place) for a in p]) for p in self.people)
        return replace(self.clip, tracks=tuple(tracks))

    def _track(self, actor: Actor, in_place: bool) -> Track:
        track, centres = actor.track, actor.motion.centres
        assert track.poses is not None
        cam_from_world = np.linalg.inv(np.asarray(self.clip.camera.world_from_cam)[track.frames])
        poses = actor.figure.poses(actor.motion.transformed(cam_from_world), NUM_JOINTS)
        if track.poses.vertex_offsets is not None:
            offsets = _smoothed_offsets(actor.times, track.poses.vertex_offsets)
            poses = replace(poses, vertex_offsets=offsets)
        path = spline(actor.times, centres, np.ones(len(centres)), _IN_PLACE_HERTZ) * (1, 0, 1)
        contacts = np.any(self.contacts[actor], 2)
        return replace(track, poses=poses, contacts=contacts, travel=path if in_place else None)


def _bend_toes(actor: Actor, support: Support) -> None:
    """A foot that rolls over its ball leaves its toes on the ground."""
    soles, rotations = actor.at(SOLES[:, :2]), actor.motion.rotations
    reach = np.linalg.norm(
        np.diff(actor.figure.rest[[both("foot"), both("big_toe")]], axis=0), axis=2
    )
    pitch = np.arcsin(-rotations[:, both("ankle"), 1, 2].clip(-1, 1))
    room = np.arcsin(((soles[:, :, 1, 1] - support.levels) / reach).clip(0, 1))
    bends = local_mean(actor.times, (pitch - room).clip(0, 1), 0.015)
    turns = Rotation.from_rotvec(np.outer(bends, (-1, 0, 0))).as_matrix().reshape(-1, 2, 3, 3)
    rotations[:, both("foot")] = rotations[:, both("ankle")] @ turns


def _smoothed_offsets(times: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A free mesh's offsets may not fit in memory, so they go through in pieces."""
    spool, size, margin = Spool(offsets[:0]), 256, 32
    for start in range(0, len(times), size):
        first = max(start - margin, 0)
        rows = slice(first, start + size + margin)
        spool.append(local_mean(times[rows], offsets[rows], 0.05)[start - first :][:size])
    return spool.close()
