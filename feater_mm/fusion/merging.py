"""Join one person's tracks in all views into one track, with a pose for the fit to start from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from feater_mm.fusion.checks import discord
from feater_mm.fusion.matching import Piece
from feater_mm.fusion.rays import blend, neighbours, pose_of, triangulate
from feater_mm.fusion.sides import rays_to, with_sides_agreed
from feater_mm.geometry.rotations import nearest_rotation
from feater_mm.geometry.skeleton import LIMB_NAMES, NUM_JOINTS, POINT
from feater_mm.motion.figure import SEGMENT, SEGMENT_OF, SIDES, Figure, Motion, chained
from feater_mm.motion.filters import cauchy, local_mean
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Observations, Poses, Track, map_arrays

_OUTLIER = 0.05  # metres by which a ray misses
_WRONG_TURN = 0.35  # radians between a bone of one view's 3D pose and the triangulated one
_TRUNK = [("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")]
_TRUNK += [(f"{side}_shoulder", f"{side}_hip") for side in SIDES]
_BONES = (
    dict.fromkeys(("pelvis", "chest", "head"), _TRUNK)
    | {  # that show each segment's rotation
        f"{side}_{segment}": [(f"{side}_{a}", f"{side}_{b}") for a, b in bones] + _TRUNK[:1]
        for side in SIDES
        for segments, bones in (
            (("thigh", "shin", "foot"), (("hip", "knee"), ("knee", "ankle"))),
            (("arm", "forearm"), (("shoulder", "elbow"), ("elbow", "wrist"))),
        )
        for segment in segments
    }
)


def _resampled(piece: Piece, times: np.ndarray) -> Track:
    """At the first camera's instants: the points interpolated, and the nearest frame's pose."""
    track = piece.tracklet.track
    before, after, way = neighbours(piece.tracklet.times, times[piece.frames])
    seen = map_arrays(lambda values: blend(values, before, after, way), track.observations[0])
    # A point that either frame lacks is not between the two.
    scores = np.minimum(*track.observations[0].point_scores[[before, after]])
    nearest = track[np.where(way < 0.5, before, after)]
    return replace(nearest, frames=piece.frames, observations=(replace(seen, point_scores=scores),))


def _views(pieces: Sequence[Piece], clip: Clip) -> list[Track]:
    """A track for each camera, on the same frames. Rows that a camera lacks are zeros."""
    frames = np.unique(np.concatenate([piece.frames for piece in pieces]))
    like = replace(pieces[0].tracklet.track, frames=frames)
    views = [
        map_arrays(lambda array: np.zeros((len(frames), *array.shape[1:]), array.dtype), like)
        for _ in clip.cameras
    ]
    for piece in pieces:
        rows = np.searchsorted(frames, piece.frames)
        map_arrays(
            lambda whole, part, rows=rows: whole.__setitem__(rows, part),
            views[piece.tracklet.view],
            _resampled(piece, clip.times),
        )
    return [replace(view, frames=frames) for view in views]


def merged(pieces: Sequence[Piece], clip: Clip, track_id: int) -> tuple[Track, np.ndarray]:
    """The track of the person whom these pieces show, and each view's ``discord`` (T, C).

    The clip's cameras are in metres.
    """
    views, cameras = _views(pieces, clip), clip.cameras
    frames, observations = views[0].frames, [view.observations[0] for view in views]
    poses = [_in_world(view, camera) for view, camera in zip(views, cameras, strict=True)]
    times, joints = clip.times[frames], np.stack([own.joints for own in poses], 1)
    observations = with_sides_agreed(times, observations, joints, cameras, clip.model)

    rays, weights = rays_to(LIMB_NAMES, observations, cameras, clip.model)
    origins = np.array([pose_of(camera)[:3, 3] for camera in cameras])
    points, misses = triangulate(origins, rays, weights, _OUTLIER)
    known = np.sort(weights)[..., -2]  # A point needs two views.
    present = np.stack([own.rotations.any((1, 2, 3)) for own in poses], 1)
    shares = _shares(joints, points, known) * present[..., None] * _trust(observations)[..., None]
    total = sum(
        chained(own.rotations) * shares[:, at, SEGMENT_OF, None, None]
        for at, own in enumerate(poses)
    )
    rotations = nearest_rotation(torch.tensor(total / shares.sum(1)[:, SEGMENT_OF, None, None]))

    assert clip.model.body is not None
    betas = np.stack([own.betas for own in poses], 1)[present]
    figure = Figure(clip.model.body, np.median(betas, 0))
    motion = Motion(rotations.float().numpy(), np.zeros((len(frames), 3)))
    about = figure.points(motion, [POINT[name] for name in ("pelvis", *LIMB_NAMES)])
    # Where the views do not meet, their own distances serve, corrected as they are nearby.
    own = (joints[:, :, 0] * present[..., None]).sum(1) / present.sum(1)[:, None] - about[:, 0]
    shifts = np.einsum("tn,tnc->tc", known, points - about[:, 1:] - own[:, None])
    shifts /= known.sum(1, keepdims=True) + 1e-9
    met = known.sum(1) > 1
    if met.any():
        shifts = np.stack([np.interp(times, times[met], axis[met]) for axis in shifts.T], 1)
    motion = replace(motion, centres=own + local_mean(times, shifts, 0.01))
    start = figure.poses(motion.transformed(np.linalg.inv(pose_of(clip.camera))), NUM_JOINTS)
    limbs = joints[:, :, [POINT[name] for name in LIMB_NAMES]].swapaxes(1, 2)
    apart = discord(points, limbs, rays, misses, weights * known[..., None])
    return Track(track_id, frames, tuple(observations), start), apart


def _in_world(view: Track, camera: Camera) -> Poses:
    assert view.poses is not None
    return view.poses.transformed(pose_of(camera))


def _trust(observations: Sequence[Observations]) -> np.ndarray:
    return np.stack([seen.keypoint_scores.mean(1) for seen in observations], 1).clip(0.01)


def _shares(joints: np.ndarray, points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How well (T, C, segments) each view's 3D pose (T, C, 29, 3) has the triangulated bones."""
    shares = np.ones((*joints.shape[:2], len(SEGMENT)))
    for segment, bones in _BONES.items():
        for a, b in bones:
            first, second = LIMB_NAMES.index(a), LIMB_NAMES.index(b)
            own = joints[:, :, POINT[a]] - joints[:, :, POINT[b]]
            true = (points[:, first] - points[:, second])[:, None]
            turns = np.arctan2(np.linalg.norm(np.cross(own, true), axis=2), (own * true).sum(2))
            sure = np.minimum(known[:, first], known[:, second])[:, None]
            shares[..., SEGMENT[segment]] *= cauchy(turns, _WRONG_TURN) ** np.sqrt(sure)
    return shares
