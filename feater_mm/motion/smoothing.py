"""Smoothing without lag, for what the fit does not cover: keypoints, and streams."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.geometry.rotations import nearest_rotation
from feater_mm.geometry.skeleton import NUM_JOINTS, bones
from feater_mm.motion.filters import robust_spline, steady_clock
from feater_mm.structures.clip import ModelInfo, as_batch
from feater_mm.structures.person import Frame, Frames
from feater_mm.structures.track import Poses, Track

_HALF_WINDOW = 0.5  # seconds
_MAX_AHEAD = 32  # frames; bounds a stream's memory for slow-motion video
_POSE_SIGMA = 0.05  # seconds. A quadratic fit of this width keeps motion up to about 5 Hz.
_DEPTH_SIGMA = 0.22  # One camera measures depth ten times worse than it does sideways motion.
_LEAST_DEPTH = 0.05  # metres
_KEYPOINT_HERTZ = 6.0
_KEYPOINT_OUTLIER = 0.06  # of the person's size


def local_fit(
    times: np.ndarray, values: np.ndarray, sigma: float, degree: int, outlier: float
) -> np.ndarray:
    """Robust local polynomial regression of ``values`` (T, G, C), evaluated at time 0: (G, C).

    Each of the G groups discounts its samples that lie more than ``outlier`` off the curve, such
    as one frame with left and right exchanged.
    """
    if len(times) > 1:  # At a low frame rate, a narrow fit would see one sample only.
        sigma = max(sigma, 0.75 * float(np.median(np.diff(times))))
    near = np.abs(times) < 3 * sigma
    steps, values = times[near] / sigma, values[near].swapaxes(0, 1)
    basis, closeness = np.vander(steps, degree + 1, increasing=True), np.exp(-(steps**2) / 2)
    ridge = np.diag([0, *[1e-3] * degree])  # for tracks of one or two frames
    # The median, as a first guess, is not drawn towards an outlier as a curve would be.
    nearest = np.argsort(np.abs(steps))[:5]
    curve, tolerance = np.median(values[:, nearest], 1, keepdims=True), 3 * outlier
    for _ in range(3):
        errors = np.square(values - curve).sum(2) / tolerance**2
        weighted = basis.T * (closeness / (1 + errors**2))[:, None]
        weighted /= weighted[:, :1].sum(2, keepdims=True)
        # NumPy's solver would wake its BLAS threads, which then spin beside the network's.
        system = map(torch.from_numpy, (weighted @ basis + ridge, weighted @ values))
        terms = torch.linalg.solve(*system).numpy()
        curve, tolerance = basis @ terms, outlier
    return terms[:, 0]


def smooth_keypoints(times: np.ndarray, track: Track) -> Track:
    """A whole track without gaps, with smooth keypoints. ``times`` are its rows'."""
    times, observations = steady_clock(times), []
    for seen in track.observations:
        sizes = (seen.box[:, 2:] - seen.box[:, :2]).max(1).clip(1)
        weights = (seen.score > 0)[:, None] * seen.keypoint_scores.clip(0.05, 1)
        curves = [
            robust_spline(times, path, own, _KEYPOINT_HERTZ, _KEYPOINT_OUTLIER * sizes)
            for path, own in zip(seen.keypoints.swapaxes(0, 1), weights.T, strict=True)
        ]
        observations.append(replace(seen, keypoints=np.stack(curves, 1).astype(np.float32)))
    return replace(track, observations=tuple(observations))


def smooth_stream(frames: Iterable[Frame], model: ModelInfo) -> Frames:
    """Each frame comes out as soon as enough of its future is in. A track keeps its first shape."""
    ahead: deque[Frame] = deque()
    window: deque[tuple[float, dict[int, Track]]] = deque()
    shapes: dict[int, np.ndarray] = {}

    def release() -> Frame:
        frame, people = ahead.popleft(), []
        assert frame.camera is not None
        while window[0][0] < frame.time - _HALF_WINDOW:
            window.popleft()
        for key in (person.track_id for person in frame.people):
            offsets = np.array([time - frame.time for time, rows in window if key in rows])
            track = Track.concatenate([rows[key] for _, rows in window if key in rows])
            row = _smooth_row(track, offsets, shapes.get(key), model)
            if row.poses:
                shapes[key] = row.poses.betas[0]
            people.append(model.person_of(row, 0, frame.camera))
        return replace(frame, people=people)

    failure = None
    try:
        for frame in frames:
            ahead.append(frame)
            rows = {person.track_id: model.track_of(person, frame.index) for person in frame.people}
            window.append((frame.time, rows))
            while len(ahead) > _MAX_AHEAD or frame.time - ahead[0].time > _HALF_WINDOW:
                yield release()
    except InputError as error:  # The frames before the damage are still good.
        failure = error
    while ahead:
        yield release()
    if failure:
        raise failure


def _smooth_row(
    window: Track, times: np.ndarray, betas: np.ndarray | None, model: ModelInfo
) -> Track:
    """The row at time 0, in the shape ``betas`` or else the window's mean."""
    row = window[[int(np.abs(times).argmin())]]
    observations = []
    for seen, now in zip(window.observations, row.observations, strict=True):
        size = (now.box[0, 2:] - now.box[0, :2]).max()
        keypoints = local_fit(times, seen.keypoints, _POSE_SIGMA, 2, _KEYPOINT_OUTLIER * size)
        observations.append(replace(now, keypoints=keypoints.astype(np.float32)[None]))
    row = replace(row, observations=tuple(observations))
    if window.poses is None or model.body is None:
        return row
    betas = window.poses.betas.mean(0) if betas is None else betas
    return replace(row, poses=_smooth_pose(window.poses, times, betas, model.body))


@torch.inference_mode()
def _smooth_pose(window: Poses, times: np.ndarray, betas: np.ndarray, body: Body) -> Poses:
    def fit_points(points: np.ndarray) -> np.ndarray:
        flat = local_fit(times, points.reshape(len(times), 1, -1), _POSE_SIGMA, 2, np.inf)
        return flat.reshape(1, -1, 3).astype(np.float32)

    # Matrices have no seam at 180 degrees, and no sign to choose.
    matrices = local_fit(times, window.rotations.reshape(len(times), -1, 9), _POSE_SIGMA, 2, 0.5)
    rotations = nearest_rotation(as_batch(matrices).view(1, -1, 3, 3))
    rest = body.rest_points(torch.tensor(np.vstack([betas, window.betas])))
    statures = bones(rest).norm(dim=-1).sum(1).numpy()

    pelvises = window.joints[:, :1]
    depths = pelvises[..., 2:].clip(_LEAST_DEPTH)
    # A taller shape looks the same from farther away.
    log_depths = np.log(depths * (statures[0] / statures[1:, None, None]))
    depth = np.exp(local_fit(times, log_depths, _DEPTH_SIGMA, 1, 0.1))
    ray = local_fit(times, pelvises / depths, _POSE_SIGMA, 2, 0.15 / depth.item())
    if window.vertex_offsets is None:
        offsets, joints = None, body.pose_points(rotations, as_batch(betas))[:, :NUM_JOINTS].numpy()
    else:  # A free mesh's joints do not follow from its rotations.
        offsets, joints = fit_points(window.vertex_offsets), fit_points(window.joints - pelvises)
    return Poses(rotations.numpy(), betas[None], joints + (ray * depth).astype(np.float32), offsets)
