"""Raw clips of known motion, with errors like a network's, made without a network."""

from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from feater_mm.geometry.kinematics import local_rotations, world_rotations
from feater_mm.geometry.skeleton import (
    COCO_POINTS,
    LANDMARKS_WITH_HEELS,
    POINT,
    with_hips_as_labelled,
)
from feater_mm.structures.camera import Background, Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Observations, Poses, Track
from feater_mm.synthetic.takes import Take
from tests.clips import BODY, MODEL, pose

FEET = [POINT[f"{side}_{part}"] for side in ("left", "right") for part in ("heel", "foot")]
SOLE = BODY.point_template[FEET, 1].numpy() - float(BODY.template[:, 1].min())


def _posed(times, yaw, hips, knees):
    rotations = np.tile(pose(), (len(times), 1, 1, 1))
    rotations[:, 0] = Rotation.from_euler("y", yaw, degrees=True).as_matrix()
    for joints, angles in (((1, 2), hips), ((4, 5), knees), ((7, 8), -hips - knees)):
        turns = Rotation.from_rotvec(np.outer(angles, (1, 0, 0)), degrees=True)
        rotations[:, joints] = turns.as_matrix().reshape(-1, 2, 3, 3)
    return Take(BODY, times, rotations, np.zeros((len(times), 3)))


def walk(seconds=3.0, rate=30, stride=1.0, yaw=90.0, at=(0, 0, 0)):
    """Flat feet, of which one stands exactly still. Yaw 90 walks along x, and 0 along z."""
    times = np.arange(round(seconds * rate)) / rate
    phases = 2 * np.pi * 0.9 * times[:, None] + (0, np.pi)
    hips = -22 * stride * np.sin(phases)
    knees = 5 + 55 * stride * np.cos(phases).clip(0) ** 2
    take = _posed(times, yaw, hips - knees / 2, knees)
    heels = take.points()[:, FEET[::2]]
    down = heels[..., 1].argmin(1)
    steps = -np.diff(heels, axis=0, prepend=heels[:1])[np.arange(len(times)), down]
    path = steps.cumsum(0)
    path -= path.mean(0)
    path[:, 1] = SOLE[0] - heels[..., 1].min(1)
    return replace(take, pelvises=path + at)


def jump(rise=0.4, rate=30):
    """Crouches, flies for as long as gravity has it, and lands."""
    flight = 2 * np.sqrt(2 * rise / 9.81)
    times = np.arange(round((1.6 + flight) * rate)) / rate
    since = np.maximum(0.8 - times, times - 0.8 - flight)  # from the take-off or the landing
    bends = 45 * np.sqrt(np.sin(np.pi * (since / 0.35).clip(0, 1)).clip(0))
    take = _posed(times, 60, *(np.outer(bends, (k, k)) for k in (-1, 2)))
    path = (SOLE[0] * np.array([0, 1, 0]) - take.points()[:, FEET[::2]].mean(1)).astype(float)
    path[:, 1] += (9.81 / 2 * (times - 0.8) * (0.8 + flight - times)).clip(0)
    return replace(take, pelvises=path)


def camera_for(take, place, pans=False, focal=1100, source="given"):
    camera = Camera.from_focal((1280, 720), focal, source)
    return replace(camera, world_from_cam=take.poses_of_camera(np.array(place, float), pans))


def _errors(rng, times, shape, lasting, flickering):
    """Part of a network's error lasts for as long as the picture looks alike."""
    sigma = 0.15 / np.median(np.diff(times))
    slow = gaussian_filter1d(rng.normal(size=(len(times), *shape)), sigma, 0, mode="wrap")
    return lasting * slow / slow.std() + rng.normal(0, flickering, slow.shape)


def _pixels(points_cam, intrinsics):
    homogeneous = points_cam @ intrinsics.swapaxes(-1, -2)
    return homogeneous[..., :2] / homogeneous[..., 2:]


def track_of(take, camera, seed=0, noise=1.0, size=1.0, assumed_focal=None, track_id=0):
    """The person is ``size`` times the mean body, for which the network takes them."""
    rng, times = np.random.default_rng(seed), take.times
    turn, origin = camera.world_from_cam[:, :3, :3], camera.world_from_cam[:, None, :3, 3]
    true = with_hips_as_labelled(torch.tensor(take.points())).numpy()
    true = (true - take.pelvises[0] * (1, 0, 1)) * size + take.pelvises[0] * (1, 0, 1)
    true = (true - origin) @ turn
    lens = camera.intrinsics_at(np.arange(len(times)))
    pixels = _pixels(true + noise * _errors(rng, times, true.shape[1:], 0.009, 0.009), lens)
    scores = np.zeros(pixels.shape[:2])
    scores[:, LANDMARKS_WITH_HEELS] = 0.9
    scores *= ((pixels >= 0) & (pixels < camera.size)).all(2)

    chained = turn.swapaxes(1, 2)[:, None] @ world_rotations(torch.tensor(take.rotations)).numpy()
    wrong = _errors(rng, times, (24, 3), 0.09, 0.05) * (1, 1, 0.4) + (0.07, 0, 0)  # and a lean
    wrong = Rotation.from_rotvec(noise * wrong.reshape(-1, 3)).as_matrix().reshape(chained.shape)
    rotations = local_rotations(torch.tensor(wrong @ chained)).float()
    pelvises = true[:, :1] / size * np.exp(noise * _errors(rng, times, (1, 1), 0.025, 0.02))
    pelvises[..., 2] *= (assumed_focal or camera.focal) / lens[:, :1, 0]
    betas = rng.normal(0, 0.1 * noise, (len(times), 10)).astype(np.float32)
    joints = BODY.pose_points(rotations, torch.tensor(betas))[:, :29].numpy() + pelvises
    boxes = np.hstack([pixels.min(1) - 8, pixels.max(1) + 8]).clip(0, camera.size * 2)
    seen = (
        boxes,
        np.ones(len(times)),
        pixels[:, COCO_POINTS],
        scores[:, COCO_POINTS],
        pixels,
        scores,
    )
    return Track(
        track_id,
        np.arange(len(times)),
        (Observations(*map(np.float32, seen)),),
        Poses(rotations.numpy(), betas, np.float32(joints)),
    )


def backgrounds_of(camera, seed=0):
    """The matches that a distant background gives."""
    rng, found = np.random.default_rng(seed), [Background()]
    poses = camera.world_from_cam[:, :3, :3]
    for at in range(1, len(poses)):
        before = rng.uniform(0, camera.size, (50, 2))
        rays = (
            np.column_stack([before, np.ones(50)]) @ np.linalg.inv(camera.intrinsics_at(at - 1)).T
        )
        now = _pixels(rays @ poses[at - 1].T @ poses[at], camera.intrinsics_at(at))
        matches = np.stack([before, now + rng.normal(0, 0.2, now.shape)], 1)
        found.append(Background(matches=matches if np.abs(now - before).max() > 0.01 else None))
    return tuple(found)


def with_seen(track, **fields):
    return replace(track, observations=(replace(track.observations[0], **fields),))


def raw_clip(take, camera, others=(), assumed_focal=None, **options):
    """``others`` are more tracks. With ``assumed_focal``, the true one is not known."""
    lens = Camera.from_focal(camera.size, assumed_focal, "assumed") if assumed_focal else camera
    lens = replace(lens, world_from_cam=None, zoom=None, backgrounds=backgrounds_of(camera))
    tracks = track_of(take, camera, assumed_focal=assumed_focal, **options), *others
    return Clip(MODEL, (lens,), np.arange(len(take.times)), take.times, tracks)
