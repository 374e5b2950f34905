"""Steady each track by fitting short curves through its past and its future, so nothing lags."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.geometry.rotations import nearest_rotation
from feater_mm.geometry.skeleton import NUM_JOINTS, bones
from feater_mm.structures.person import Frame, Person
from feater_mm.tracking.tracker import REMEMBERED_FOR

_REACH = 0.5  # seconds, to either side
_MAX_AHEAD = 32  # frames; bounds the memory for slow-motion video
_POSE_SIGMA = 0.05  # seconds. A parabola over this keeps motion up to about 5 Hz.
_DEPTH_SIGMA = 0.22  # One camera measures depth ten times worse than it does sideways motion.


def local_fit(
    times: np.ndarray, values: np.ndarray, sigma: float, degree: int, outlier: float
) -> np.ndarray:
    """The value (G, C) at time 0 of a polynomial through ``values`` (T, G, C), near that time.

    Each of the G groups discounts its samples that lie more than ``outlier`` off the curve, such
    as one frame with left and right exchanged.
    """
    if len(times) > 1:  # At a low frame rate, a narrow fit would see one sample only.
        sigma = max(sigma, 0.75 * float(np.median(np.diff(times))))
    near = np.abs(times) < 3 * sigma
    steps, values = times[near] / sigma, values[near].swapaxes(0, 1)
    basis, closeness = np.vander(steps, degree + 1, increasing=True), np.exp(-(steps**2) / 2)
    stiffness = np.diag([0, *[1e-3] * degree])  # for tracks of one or two frames
    # The median, as a first guess, is not drawn towards an outlier as a curve would be.
    nearest = np.argsort(np.abs(steps))[:5]
    curve, tolerance = np.median(values[:, nearest], 1, keepdims=True), 3 * outlier
    for _ in range(3):
        errors = np.square(values - curve).sum(2) / tolerance**2
        weighted = basis.T * (closeness / (1 + errors**2))[:, None]
        weighted /= weighted[:, :1].sum(2, keepdims=True)
        # NumPy's solver would wake its BLAS threads, which then spin beside the network's.
        system = map(torch.from_numpy, (weighted @ basis + stiffness, weighted @ values))
        terms = torch.linalg.solve(*system).numpy()
        curve, tolerance = basis @ terms, outlier
    return terms[:, 0]


def smoothed(
    frames: Iterable[Frame], body: Body | None, parametric: bool = True
) -> Iterator[Frame]:
    """The same frames, each as soon as enough of its future has come.

    Args:
        parametric: The meshes are the body's, and can be posed anew. Others are averaged.
    """
    past: deque[Frame] = deque()
    ahead: deque[Frame] = deque()
    shapes: dict[int, tuple[np.ndarray, float]] = {}

    def release() -> Frame:
        frame = ahead[0]
        while past and past[0].time < frame.time - _REACH:
            past.popleft()
        for track_id in [
            key
            for key, (_, seen) in shapes.items()
            if past and seen < past[-1].time - REMEMBERED_FOR
        ]:
            del shapes[track_id]
        tracks: dict[int, list[tuple[float, Person]]] = {}
        for other in (*past, *ahead):
            for person in other.people:
                tracks.setdefault(person.track_id, []).append((other.time - frame.time, person))
        people = []
        for person in frame.people:
            offsets, track = zip(*tracks[person.track_id], strict=True)
            times, size = np.array(offsets), (person.box[2:] - person.box[:2]).max()
            keypoints = local_fit(times, _column(track, "keypoints"), _POSE_SIGMA, 2, 0.06 * size)
            person = replace(person, keypoints=keypoints.astype(np.float32))
            if body is not None:
                betas, _ = shapes.get(person.track_id) or (_column(track, "betas").mean(0), 0)
                shapes[person.track_id] = betas, frame.time
                person = replace(person, **_steady_mesh(times, track, betas, body, parametric))
            people.append(person)
        past.append(replace(ahead.popleft(), image=np.empty(0)))
        return replace(frame, people=people)

    failure = None
    try:
        for frame in frames:
            ahead.append(frame)
            while len(ahead) > _MAX_AHEAD or frame.time - ahead[0].time > _REACH:
                yield release()
    except InputError as error:  # The frames before the damage are still good.
        failure = error
    while ahead:
        yield release()
    if failure:
        raise failure


def _column(track: Sequence[Person], name: str) -> np.ndarray:
    return np.array([getattr(person, name) for person in track])


@torch.inference_mode()
def _steady_mesh(
    times: np.ndarray, track: Sequence[Person], betas: np.ndarray, body: Body, parametric: bool
) -> dict[str, Any]:
    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(body.template)

    # Matrices have no seam at 180 degrees, and no sign to choose.
    matrices = _column(track, "rotations").reshape(len(track), -1, 9)
    rotations = nearest_rotation(
        tensor(local_fit(times, matrices, _POSE_SIGMA, 2, 0.5)).view(-1, 3, 3)
    )
    rest = body.rest_points(tensor(np.vstack([betas, _column(track, "betas")])))
    statures = bones(rest).norm(dim=-1).sum(1).cpu().numpy()

    pelvises = _column(track, "joints_cam")[:, :1]
    # A taller shape looks the same from farther away.
    distances = np.log(pelvises[..., 2:].clip(0.05) * (statures[0] / statures[1:, None, None]))
    depth = np.exp(local_fit(times, distances, _DEPTH_SIGMA, 1, 0.1))
    slopes = local_fit(
        times, pelvises / pelvises[..., 2:].clip(0.05), _POSE_SIGMA, 2, 0.15 / depth.item()
    )
    pelvis = (slopes * depth).astype(np.float32)
    if parametric:
        vertices, joints = (
            part[0].cpu().numpy() for part in body(rotations[None], tensor(betas)[None])
        )
    else:
        vertices, joints = (
            local_fit(
                times,
                (_column(track, name) - pelvises).reshape(len(track), 1, -1),
                _POSE_SIGMA,
                2,
                np.inf,
            )
            .reshape(-1, 3)
            .astype(np.float32)
            for name in ("vertices_cam", "joints_cam")
        )
    return {
        "rotations": rotations.cpu().numpy(),
        "betas": betas,
        "translation": pelvis[0] - rest[0, 0].cpu().numpy(),
        "joints_cam": joints[:NUM_JOINTS] + pelvis,
        "vertices_cam": vertices + pelvis,
    }
