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
from feater_mm.motion.filters import local_mean, usual_step
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.track import Observations, Track

LEGS = ("knee", "ankle", "heel", "foot", "big_toe")
ARMS = ("elbow", "wrist", "hand", "fingertip")
_TURNED_WITH = {LEGS: ("hip",), ARMS: ("shoulder", "collar")}

_RATE = 30  # frames a second, to which faster video is thinned
_MEMORY = 0.17  # seconds from which a limb's next place is predicted
_NOISE = 0.025  # of that prediction at rest, in a person's sizes
_MERGED = 0.09  # the distance, in sizes, within which two limbs cannot be told apart from the side
_FORGOTTEN = 0.45  # seconds, after which a limb may have gone either way
_SHOULDERS = 0.07, 0.15  # their width in the picture, in sizes: from the side, and from the front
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


def _exchanges(times: np.ndarray, gaps: np.ndarray, frontal: np.ndarray) -> np.ndarray:
    """Where to negate ``gaps`` (T, C), from right limbs to left ones, so that they move smoothly.

    Limbs that pass each other and limbs that bounce off each other differ only in velocity, so
    each frame is compared with a straight line through the last few. From the side, a network
    puts both limbs on one while they are near each other, and those frames are left out.
    """
    stride = max(round(1 / _RATE / usual_step(times)), 1)
    step, rows = stride * usual_step(times), np.arange(0, len(times), stride)
    rows = rows[np.linalg.norm(gaps[rows], axis=1) > _MERGED * (1 - frontal[rows])]
    if len(rows) < 3:
        return np.zeros(len(times), bool)
    lags = np.arange(np.clip(round(_MEMORY / step), 2, 5) + 1)
    earlier = rows[(np.arange(len(rows))[:, None] - lags).clip(0)]
    ages = times[rows, None] - times[earlier[:, 1:]]
    # Weighted least squares of a line, read off at age 0.
    weights = np.exp((ages[:, :1] - ages) / max(_MEMORY / 3, step))
    weights /= weights.sum(1, keepdims=True)
    mean = (weights * ages).sum(1, keepdims=True)
    spread = (weights * (ages - mean) ** 2).sum(1, keepdims=True) + (step / 4) ** 2
    stencils = np.column_stack([-np.ones(len(rows)), weights * (1 - mean * (ages - mean) / spread)])
    terms = gaps[earlier] * stencils[..., None]
    bits = np.array(list(itertools.product((0, 1), repeat=len(lags))))[:, ::-1]
    signs = ((1 - 2 * bits)[:, :, None] * (1 - 2 * bits)[:, None]).reshape(len(bits), -1)
    products = (terms @ terms.swapaxes(1, 2)).reshape(len(rows), -1)
    # Limbs that are far apart also accelerate most.
    allowed = _NOISE**2 + (3 * ages[:, :1]) ** 2 * products[:, :1]
    costs = 2 * np.log1p((products @ signs.T).clip(0) / allowed) * (ages[:, :1] < _FORGOTTEN)
    costs += _CHANGE * (bits[:, 0] != bits[:, 1])
    dissent = _DISSENT * step * (0.5 + 4 * frontal[rows, None])
    settled = gaps[rows] * np.where(_viterbi(costs + dissent * bits[:, 0]), -1, 1)[:, None]
    between = np.stack([np.interp(times, times[rows], column) for column in settled.T], 1)
    return (between * gaps).sum(1) < 0


def _mirror(names: Sequence[str], parts: Sequence[str] | None) -> list[int]:
    """For each name its own index, or that of the other side's if it is of one of ``parts``."""
    return [
        names.index(other_side(name))
        if other_side(name) in names and (parts is None or name.partition("_")[2] in parts)
        else index
        for index, name in enumerate(names)
    ]


def exchanged(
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
    sizes = local_mean(times, (seen.box[:, 2:] - seen.box[:, :2]).max(1).clip(1), 0.5)[:, None]
    gaps = (seen.points_img[:, left] - seen.points_img[:, right]).reshape(len(times), -1)
    frontal = np.ones(len(times))
    if "left_shoulder" in names:
        a, b = (seen.points_img[:, names.index(f"{side}_shoulder")] for side in ("left", "right"))
        widths = local_mean(times, np.linalg.norm((a - b) / sizes, axis=1), 0.2)
        frontal = np.interp(widths, _SHOULDERS, (0, 1))
    return _exchanges(times, gaps / sizes / np.sqrt(len(left)), frontal)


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
    observations = (exchanged(track.observations[0], rows, model, None),)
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
        seen = exchanged(seen, rows, model, parts)
        if poses is not None and rows.any():
            mirror = _mirror(JOINT_NAMES[:NUM_ROTATIONS], parts + above)
            moved = rows[:, None] & (np.arange(NUM_ROTATIONS) != mirror)
            mirrored = mirror_rotations(torch.tensor(poses.rotations)).numpy()
            rotations = np.where(moved[..., None, None], mirrored, poses.rotations)
            poses = replace(poses, rotations=rotations)
    return replace(track, observations=(seen,), poses=poses)
