"""How a camera that is carried along moves, from the feet of the people that it follows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial.transform import Rotation

from feater_mm.motion.actor import Actor
from feater_mm.motion.contacts import across_sight
from feater_mm.motion.figure import SOLES
from feater_mm.motion.filters import cauchy, local_mean, rate_of, usual_step
from feater_mm.structures.camera import Camera

_STRIDE = 0.4  # seconds over which the ground's velocity is averaged
_NOISE, _NOISE_SHARE = 0.15, 0.22  # of that, in metres a second and as a share of the walker's
_STEPPING = 0.6  # metres a second between the feet, from which someone walks
_JOLT = 0.015  # metres by which a whole body may lie beside its observations
_DRIFT = 0.1  # A gentler slope than this is taken for drift of the camera's tilt.


def _underfoot(actor: Actor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lowest sole point's height (T,), its velocity (T, 3), and how surely it is down (T,)."""
    soles = actor.at(SOLES[:, :2].ravel())
    lowest = np.arange(len(soles)), soles[..., 1].argmin(1)
    heights = soles[lowest][:, 1]
    level = heights - local_mean(actor.times, heights, _STRIDE)
    window = round(_STRIDE / usual_step(actor.times)) + 1
    down = cauchy(level - minimum_filter1d(level, window), 0.04) * actor.feet_seen
    return heights, rate_of(actor.times, soles)[lowest], down


def _shifted(camera: Camera, times: np.ndarray, velocities: np.ndarray) -> Camera:
    assert camera.world_from_cam is not None
    world_from_cam = camera.world_from_cam.copy()
    world_from_cam[:, :3, 3] += (velocities * np.diff(times, prepend=times[0])[:, None]).cumsum(0)
    return replace(camera, world_from_cam=world_from_cam)


def _weight(actor: Actor) -> np.ndarray:
    """Large people are measured best."""
    boxes = actor.track.observations[0].box
    return np.square(boxes[:, 2:] - boxes[:, :2]).max(1) * actor.feet_seen


def carried(camera: Camera, times: np.ndarray, actors: Sequence[Actor], *others: Camera) -> Camera:
    """The camera on the path that makes the ground stand still under the feet.

    Where it stands still already, as under a tripod that pans, the camera stays put.
    """
    sums, weights = np.zeros((len(times), 4)), np.zeros(len(times))
    for actor in actors:
        _, velocities, down = _underfoot(actor)
        body = local_mean(actor.times, rate_of(actor.times, actor.motion.centres), _STRIDE)
        ground = local_mean(actor.times, velocities, _STRIDE, down)
        for _ in range(4):
            noise = _NOISE + _NOISE_SHARE * np.linalg.norm(body - ground, axis=1)
            fits = cauchy(np.linalg.norm(velocities - ground, axis=1) / noise, 2) ** 2
            ground = local_mean(actor.times, velocities, _STRIDE, down * fits)
        # A network flattens steps in depth, so a walker's feet seem to slide along with them.
        blind = actor.views((camera, *others)).blind_axes(actor.motion.centres)
        sliding, approach = ((vectors * blind).sum(1) for vectors in (ground, body))
        sliding = sliding.clip(approach.clip(max=0), approach.clip(0))
        apart = rate_of(actor.times, np.diff(actor.at(SOLES[:, 1]), axis=1)[:, 0])
        stepping = local_mean(actor.times, np.linalg.norm(apart, axis=1), _STRIDE) / _STEPPING - 1
        ground = ground - blind * (sliding * stepping.clip(0, 1))[:, None]
        seen = across_sight(ground, blind)
        sureness = np.linalg.norm((ground + 2 * seen) / 3, axis=1) / noise
        sums[actor.track.frames] += np.column_stack([ground, sureness]) * _weight(actor)[:, None]
        weights[actor.track.frames] += _weight(actor)
    means, known = sums / weights.clip(1e-9)[:, None], (weights > 0).astype(float)
    share = (local_mean(times, means[:, 3], 1.5, known) - 1).clip(0, 0.3) / 0.3
    return _shifted(camera, times, -local_mean(times, means[:, :3], 0.1, known) * share[:, None])


def without_drift(camera: Camera, times: np.ndarray, actors: Sequence[Actor]) -> Camera:
    """A moving camera, raised or lowered so that ground which seems to slope gently is level."""
    sums, weights = np.zeros(len(times)), np.zeros(len(times))
    for actor in actors:
        heights, _, down = _underfoot(actor)
        climb = rate_of(actor.times, local_mean(actor.times, heights, _STRIDE, down**2))
        speeds = np.linalg.norm(rate_of(actor.times, actor.motion.centres)[:, ::2], axis=1)
        most = _DRIFT * local_mean(actor.times, speeds, _STRIDE) + 0.02
        sums[actor.track.frames] += climb.clip(-most, most) * _weight(actor)
        weights[actor.track.frames] += _weight(actor)
    return _shifted(camera, times, np.outer(sums / weights.clip(1e-9), (0, -1, 0)))


def steadied(camera: Camera, actors: Sequence[Actor]) -> Camera:
    """A moving camera, turned a little in the frames where everyone lies beside their picture.

    Bodies move smoothly, so such a jolt is an error in the background's motion.
    """
    assert camera.world_from_cam is not None
    poses = camera.world_from_cam.copy()
    sums, weights = np.zeros((len(poses), 2)), np.zeros(len(poses))
    for actor in actors:
        views = actor.views((camera,))
        turn, shift = np.split(views.cam_from_world[:, 0], [3], 2)
        points = turn @ actor.at(actor.points).swapaxes(1, 2) + shift
        depths = points[:, 2:].clip(0.1)
        unseen = np.broadcast_to(views.precision < 0.3, views.slopes[:, 0].shape)
        errors = np.ma.median(
            np.ma.array(views.slopes[:, 0] - points[:, :2] / depths, mask=unseen), 2
        )
        metres = np.linalg.norm(errors.filled(0), axis=1) * depths.mean((1, 2))
        share = 1 - _JOLT / metres.clip(_JOLT)
        sums[actor.track.frames] += errors.filled(0) * (share * _weight(actor))[:, None]
        weights[actor.track.frames] += _weight(actor)
    x, y = sums.T / weights.clip(1e-9)
    turns = Rotation.from_rotvec(np.column_stack([y, -x, 0 * x])).as_matrix()
    poses[:, :3, :3] = poses[:, :3, :3] @ turns
    return replace(camera, world_from_cam=poses)
