"""Make left and right, and facing, continuous in time.

A network decides them anew in each frame, and from the side it often decides wrongly. Smoothing
would blend the two choices, so Viterbi's algorithm first picks the sequence that moves smoothly.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from feater_mm.geometry.skeleton import (
    JOINT_NAMES,
    NUM_ROTATIONS,
    mirror_rotations,
    other_side,
)
from feater_mm.motion.filters import usual_step
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.track import Observations, Track

_LEGS = ("knee", "ankle", "heel", "foot", "big_toe")
_ARMS = ("elbow", "wrist", "hand", "fingertip")
_TURNED_WITH = {_LEGS: ("hip",), _ARMS: ("shoulder", "collar")}

_RATE = 30  # frames a second, to which faster video is thinned
_MEMORY = 0.17  # seconds from which a limb's next place is predicted
_NOISE = 0.025  # of that prediction at rest, in a person's sizes
_DISSENT = 8.0  # the cost of a second of overruling the network
_CHANGE = 0.5  # the cost of starting or ceasing to


def _viterbi(costs: np.ndarray) -> np.ndarray:
    """The bits (T,) of least cost. ``costs`` (T, 2 ** n) are for the last n, the newest lowest."""
    count, half = len(costs), costs.shape[1] // 2
    totals, oldest = np.zeros(half), np.empty((count, half), bool)
    for at, row in enumerate(costs):
        options = totals.repeat(2) + row
        oldest[at] = options[half:] < options[:half]
        totals = np.minimum(options[:half], options[half:])
    state, bits = int(totals.argmin()), np.empty(count, bool)
    for at in range(count - 1, -1, -1):
        bits[at] = state & 1
        state = (state + half * int(oldest[at, state])) >> 1
    return bits


def _exchanges(times: np.ndarray, gaps: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """Where to negate ``gaps`` (T, C), from right limbs to left ones, so that they move smoothly.

    Limbs that pass each other and limbs that bounce off each other differ only in velocity, so
    each frame is compared with a straight line through the last few.
    """
    stride = max(round(1 / _RATE / usual_step(times)), 1)
    step, own = stride * usual_step(times), gaps[::stride]
    lags = np.arange(np.clip(round(_MEMORY / step), 2, 5) + 1)
    line = np.polyfit(lags[1:], np.eye(len(lags) - 1), 1, w=0.7 ** lags[1:])[1]
    bits = np.array(list(itertools.product((0, 1), repeat=len(lags))))[:, ::-1]
    stencils = (1 - 2 * bits) * np.append(1, -line)
    recent = own[(np.arange(len(own))[:, None] - lags).clip(0)]
    products = (recent @ recent.swapaxes(1, 2)).reshape(len(own), -1)
    errors = products @ (stencils[:, :, None] * stencils[:, None]).reshape(len(bits), -1).T
    # Limbs that are far apart also accelerate most.
    allowed = _NOISE**2 + (3 * step) ** 2 * products[:, :1]
    costs = 2 * np.log1p(errors.clip(0) / allowed) + _CHANGE * (bits[:, 0] != bits[:, 1])
    chosen = _viterbi(costs + _DISSENT * step * sure[::stride, None] * bits[:, 0])
    if stride == 1:
        return chosen
    settled = own * np.where(chosen, -1, 1)[:, None]
    between = np.stack([np.interp(times, times[::stride], column) for column in settled.T], 1)
    return (between * gaps).sum(1) < 0


def _mirror(names: Sequence[str], parts: Sequence[str] | None) -> list[int]:
    """For each name its own index, or that of the other side's if it is of one of ``parts``."""
    return [
        names.index(other_side(name))
        if other_side(name) in names and (parts is None or name.partition("_")[2] in parts)
        else index
        for index, name in enumerate(names)
    ]


def _exchanged(
    seen: Observations, rows: np.ndarray, model: ModelInfo, parts: Sequence[str] | None
) -> Observations:
    changed = {}
    for names, fields in (
        (model.keypoint_names, ("keypoints", "keypoint_scores")),
        (model.point_names, ("points_img", "point_scores")),
    ):
        for field in fields:
            changed[field] = array = getattr(seen, field).copy()
            array[rows] = array[rows][:, _mirror(names, parts)]
    return replace(seen, **changed)


def _limb_exchanges(
    times: np.ndarray, seen: Observations, names: Sequence[str], parts: Sequence[str]
) -> np.ndarray:
    mirror = _mirror(names, parts[:2])
    left = [at for at, other in enumerate(mirror) if at < other]
    if not left or len(times) < 3:
        return np.zeros(len(times), bool)
    right = [mirror[at] for at in left]
    size = np.median((seen.box[:, 2:] - seen.box[:, :2]).max(1)).clip(1)
    gaps = (seen.points_img[:, left] - seen.points_img[:, right]).reshape(len(times), -1)
    sure = seen.point_scores[:, left + right].mean(1).clip(0.3, 1)
    return _exchanges(times, gaps / size / np.sqrt(len(left)), sure)


def _about_face(times: np.ndarray, track: Track, model: ModelInfo) -> Track:
    """Undo frames in which front and back are confused: the same outline, reflected in depth."""
    assert track.poses is not None
    rotations, rays = track.poses.rotations.copy(), track.poses.joints[:, 0]
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True).clip(1e-6)
    reflected = mirror_rotations(torch.tensor(rotations)).numpy()
    flip = np.eye(3) - 2 * rays[:, :, None] * rays[:, None]
    reflected[:, 0] = flip @ rotations[:, 0] * (-1, 1, 1)
    roots = np.stack([rotations[:, 0], reflected[:, 0]], 1).reshape(-1, 2, 9)
    before = np.concatenate([roots[:1], roots[:-1]])
    jumps = np.square(before[:, :, None] - roots[:, None]).sum(3).reshape(-1, 4) / 2  # about rad²
    step = usual_step(times)
    costs = 3 * np.log1p(jumps / (0.3 + 6 * step) ** 2) + _CHANGE * np.array([0, 1, 1, 0])
    rows = _viterbi(costs + _DISSENT * step * np.array([0, 1, 0, 1]))
    rotations[rows] = reflected[rows]
    observations = (_exchanged(track.observations[0], rows, model, None),)
    return replace(
        track, observations=observations, poses=replace(track.poses, rotations=rotations)
    )


def untangle(times: np.ndarray, track: Track, model: ModelInfo) -> Track:
    """One camera's track with its sides exchanged where that is smoother. ``times`` are its rows'.

    Of the poses only the rotations change, as the start of a fit.
    """
    if track.poses is not None:
        track = _about_face(times, track, model)
    (seen,), poses = track.observations, track.poses
    for parts, above in _TURNED_WITH.items():
        rows = _limb_exchanges(times, seen, model.point_names, parts)
        seen = _exchanged(seen, rows, model, parts)
        if poses is not None and rows.any():
            mirror = _mirror(JOINT_NAMES[:NUM_ROTATIONS], parts + above)
            moved = rows[:, None] & (np.arange(NUM_ROTATIONS) != mirror)
            mirrored = mirror_rotations(torch.tensor(poses.rotations)).numpy()
            rotations = np.where(moved[..., None, None], mirrored, poses.rotations)
            poses = replace(poses, rotations=rotations)
    return replace(track, observations=(seen,), poses=poses)
