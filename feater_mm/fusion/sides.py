"""Make the cameras agree on a person's left and right.

In each frame, every choice of views to exchange is triangulated. Viterbi's algorithm then takes the
choices whose rays meet, whose points move smoothly, and which overrule the network least.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from feater_mm.fusion.rays import directions_of, pose_of, triangulate
from feater_mm.geometry.skeleton import MIRROR, POINT
from feater_mm.motion.actor import visibility
from feater_mm.motion.figure import SIDES
from feater_mm.motion.filters import usual_step
from feater_mm.motion.sides import ARMS, LEGS, exchanged
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.track import Observations

# The pairs of joints that decide, and the parts that go with them. First comes the whole person.
_STAGES = ((("shoulder", "hip"), None), (LEGS[:2], LEGS), (ARMS[:2], ARMS))
_MOST_CHOICES = 130
_CHUNK = 64  # frames
_RAY = 0.04  # metres by which a ray misses its joint
_NETWORK = 0.15  # metres by which one view's 3D pose misses the way from a right joint to the left
_DISSENT = 1.5  # the cost of overruling a view, for each joint
_SPEED = 4.0  # metres a second, of a joint relative to its twin
_CHANGE = 0.05  # seconds of dissent that it costs to start or cease overruling a view


def _choices(count: int) -> np.ndarray:
    """Which views to exchange (S, C). Among many cameras, only a few at once."""
    choices: list[tuple[int, ...]] = []
    for size in range(count + 1):
        if len(choices + (more := list(combinations(range(count), size)))) > _MOST_CHOICES:
            break
        choices += more
    return np.array([np.isin(range(count), choice) for choice in choices])


def _exchanges(
    times: np.ndarray,
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
) -> np.ndarray:
    """Which views (T, C) have the sides of K pairs of joints the wrong way round.

    Args:
        rays: (T, K, 2, C, 3) to the left and the right joints, with ``weights`` (T, K, 2, C).
        expected: (T, K, C, 3) from the right joint to the left, in each view's own 3D pose.
    """
    choices, step = _choices(len(origins)), usual_step(times)
    flips = choices[:, None, None]
    changes = (choices[:, None] != choices).sum(2) * _DISSENT * _CHANGE / step
    totals, before = np.zeros(len(choices)), None
    parents = np.zeros((len(times), len(choices)), np.uint8)
    for start in range(0, len(times), _CHUNK):
        r, w, own = (array[start : start + _CHUNK, None] for array in (rays, weights, expected))
        r, w = np.where(flips[..., None], r[:, :, :, ::-1], r), np.where(flips, w[:, :, :, ::-1], w)
        points, misses = triangulate(origins, r, w)
        gaps = points[:, :, :, 0] - points[:, :, :, 1]  # (T, S, K, 3)
        known = np.sort(w)[..., -2].min(-1)  # A point needs two views.
        unlike = np.log1p(np.square(gaps[..., None, :] - own).sum(-1) / _NETWORK**2)
        dissent = np.where(choices[:, None], _DISSENT, unlike * known[..., None] / 2) * w.mean(-2)
        costs = (w * np.log1p((misses / _RAY) ** 2)).sum((2, 3, 4)) + dissent.sum((2, 3))
        for at, (cost, now, sure) in enumerate(zip(costs, gaps, known, strict=True), start):
            moves = np.square(now[:, None] - (now if before is None else before)).sum(-1)
            jumps = (sure[:, None] * np.log1p(moves / (2 * _RAY + _SPEED * step) ** 2)).sum(-1)
            options = totals + changes + jumps * 0.1 / step
            parents[at], totals, before = options.argmin(1), options.min(1) + cost, now
    path = [totals.argmin()]
    for row in parents[:0:-1]:
        path.append(row[path[-1]])
    return choices[path[::-1]]


def with_sides_agreed(
    times: np.ndarray,
    views: Sequence[Observations],
    joints: np.ndarray,
    cameras: Sequence[Camera],
    model: ModelInfo,
) -> list[Observations]:
    """One person's views, with sides exchanged where the others show them to be wrong.

    Args:
        joints: (T, C, 29, 3) each view's own 3D pose, in the world's axes.
    """
    views, joints = list(views), joints.copy()
    origins = np.array([pose_of(camera)[:3, 3] for camera in cameras])
    for deciding, parts in _STAGES:
        names = [f"{side}_{part}" for part in deciding for side in SIDES]
        rays, weights = rays_to(names, views, cameras, model)
        pairs = joints[:, :, [POINT[name] for name in names]].swapaxes(1, 2)
        shape = len(times), len(deciding), 2, len(cameras)
        wrong = _exchanges(
            times,
            origins,
            rays.reshape(*shape, 3),
            weights.reshape(shape),
            pairs[:, ::2] - pairs[:, 1::2],
        )
        views = [
            exchanged(seen, rows, model, parts) for seen, rows in zip(views, wrong.T, strict=True)
        ]
        if (
            parts is None
        ):  # Who is turned around is reflected in depth, and has the sides exchanged.
            sight = rays.mean(1)[wrong][:, None]
            turned = joints[wrong][:, MIRROR[: joints.shape[2]]]
            joints[wrong] = turned - 2 * sight * (sight * turned).sum(-1, keepdims=True)
    return views


def rays_to(
    names: Sequence[str], views: Sequence[Observations], cameras: Sequence[Camera], model: ModelInfo
) -> tuple[np.ndarray, np.ndarray]:
    """The directions (T, N, C, 3) in which the cameras saw points, and how well (T, N, C)."""
    columns = [model.point_names.index(name) for name in names]
    pairs = list(zip(views, cameras, strict=True))
    rays = [directions_of(c, c.slopes_of(seen.points_img[:, columns])) for seen, c in pairs]
    return np.stack(rays, 2), np.stack([visibility(*pair)[:, columns] for pair in pairs], 2)
