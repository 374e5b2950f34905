"""Tracks as rays from their cameras: how well two agree, and where several meet."""

from dataclasses import dataclass

import numpy as np

from feater_mm.geometry.skeleton import LIMB_NAMES
from feater_mm.motion.filters import cauchy
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track

_PARTS = np.array([0, 1, 1, 0, 2, 2])  # of the limbs' pairs: the trunk, the arms or the legs
_TOGETHER = (_PARTS[:, None] == _PARTS).astype(np.float32)
_ROUNDS = 4


def pose_of(camera: Camera) -> np.ndarray:
    """A fixed camera's ``world_from_cam`` (4, 4)."""
    return np.asarray(camera.world_from_cam)[0]


def homogeneous(slopes: np.ndarray) -> np.ndarray:
    """Slopes (..., 2) as rays (..., 3) of depth 1."""
    return np.concatenate([slopes, np.ones_like(slopes[..., :1])], -1)


def directions_of(camera: Camera, slopes: np.ndarray) -> np.ndarray:
    """Slopes (..., 2) as unit vectors (..., 3) in the world."""
    rays = homogeneous(slopes) @ pose_of(camera)[:3, :3].T
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def neighbours(known: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of ``known`` before and after each time, and the share of the way between them."""
    places = np.interp(times, known, np.arange(len(known))).round(3)
    return np.floor(places).astype(int), np.ceil(places).astype(int), places % 1


def blend(values: np.ndarray, before: np.ndarray, after: np.ndarray, way: np.ndarray) -> np.ndarray:
    """Interpolate ``values`` (T, ...) between ``neighbours``."""
    way = way.reshape(*way.shape, *[1] * (values.ndim - 1))
    return (values[before] + way * (values[after] - values[before])).astype(values.dtype)


@dataclass(frozen=True, eq=False)
class Limbs:
    """Where one camera saw a person's six pairs of limb joints, at some times (...)."""

    slopes: np.ndarray  # (..., 6, 2, 2) without distortion; the left joint, then the right
    weights: np.ndarray  # (..., 6, 2) 0 where the camera did not see them
    sizes: np.ndarray  # (...) the person's, as a slope
    depths: np.ndarray  # (...) in metres, by the network's idea of their size


@dataclass(frozen=True, eq=False)
class Tracklet:
    """An unbroken stretch of one camera's track."""

    view: int
    camera: Camera
    track: Track
    times: np.ndarray  # (T,) by some clock
    step: float
    limbs: Limbs

    def covers(self, times: np.ndarray) -> np.ndarray:
        """Whether it has a frame near each of the times."""
        return (times > self.times[0] - self.step / 2) & (times < self.times[-1] + self.step / 2)

    def at(self, times: np.ndarray) -> Limbs:
        """Interpolated, and without weight outside its own times."""
        around = neighbours(self.times, times)
        slopes, weights, *rest = (blend(values, *around) for values in vars(self.limbs).values())
        return Limbs(slopes, weights * self.covers(times)[..., None, None], *rest)


def tracklets_of(clip: Clip, camera: Camera, view: int) -> list[Tracklet]:
    """Of one camera's prepared clip, by its own clock."""
    found, columns = [], [clip.model.keypoint_names.index(name) for name in LIMB_NAMES]
    for whole in clip.tracks:
        for rows in whole.stretches():
            track = whole[rows]
            assert track.poses is not None
            seen = track.observations[0]
            pixels = seen.keypoints[:, columns]
            inside = ((pixels >= 0) & (pixels < camera.size)).all(2)
            limbs = (
                camera.slopes_of(pixels).reshape(-1, 6, 2, 2),
                (seen.keypoint_scores[:, columns].clip(0, 1) * inside).reshape(-1, 6, 2),
                (seen.box[:, 2:] - seen.box[:, :2]).max(1).clip(1) / camera.focal,
                track.poses.joints[:, 0, 2] * camera.focal / clip.camera.focal,
            )
            compact = Limbs(*(array.astype(np.float32) for array in limbs))
            times = clip.times[track.frames]
            found.append(Tracklet(view, camera, track, times, clip.frame_time, compact))
    return found


def epipolar_errors(
    cameras: tuple[Camera, Camera], a: Limbs, b: Limbs, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The joints' signed distances (..., 6, 2) from each other's epipolar lines, and weights.

    Left and right are exchanged where that fits better. The unit is ``tolerance``, a share of the
    person's size, so that the calibration's own unit does not matter.
    """
    b_from_a = np.linalg.inv(pose_of(cameras[1])) @ pose_of(cameras[0])
    baseline = b_from_a[:3, 3] / np.linalg.norm(b_from_a[:3, 3])
    essential = np.cross(baseline, b_from_a[:3, :3].T).T.astype(np.float32)
    lines_b = np.tensordot(homogeneous(a.slopes), essential.T, 1)
    lines_a = np.tensordot(homogeneous(b.slopes), essential[:, :2], 1)
    # Sampson's distance, with each picture in its own person's sizes.
    spread_b, spread_a = (
        (lines[..., 0] ** 2 + lines[..., 1] ** 2) * (tolerance * sizes[..., None, None]) ** 2
        for lines, sizes in ((lines_b, b.sizes), (lines_a, a.sizes))
    )
    options, nearness = [], []
    for sides in (slice(None), slice(None, None, -1)):
        x, y = b.slopes[..., sides, 0], b.slopes[..., sides, 1]
        errors = lines_b[..., 0] * x + lines_b[..., 1] * y + lines_b[..., 2]
        errors /= np.sqrt(spread_b + spread_a[..., sides] + 1e-12)
        weights = a.weights * b.weights[..., sides]
        options.append((errors, weights))
        near = weights * cauchy(errors)
        nearness.append(np.tensordot(near[..., 0] + near[..., 1], _TOGETHER, 1))
    errors, weights = np.where((nearness[0] >= nearness[1])[..., None], *options)
    return errors, weights


def triangulate(
    origins: np.ndarray, directions: np.ndarray, weights: np.ndarray, outlier: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The points (..., 3) nearest to rays, and their distances (..., C) from each.

    Args:
        origins: (C, 3)
        directions: (..., C, 3) of unit length
        weights: (..., C)
        outlier: The distance from which a ray counts for less.
    """
    trusted, middle = weights, origins.mean(0)
    offsets = origins - middle
    feet = offsets - directions * (directions * offsets).sum(-1, keepdims=True)
    for _ in range(_ROUNDS if outlier else 1):
        total = trusted.sum(-1)[..., None, None] * (1 + 1e-7) + 1e-12  # One ray leaves depth open.
        normal = total * np.eye(3) - (directions * trusted[..., None]).swapaxes(-1, -2) @ directions
        points = np.linalg.solve(normal, (feet * trusted[..., None]).sum(-2)[..., None])[..., 0]
        distances = np.linalg.norm(np.cross(points[..., None, :] - offsets, directions), axis=-1)
        trusted = weights * cauchy(distances, outlier or 1)
    return points + middle, distances
