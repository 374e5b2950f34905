"""Sizes of, and distances between, boxes and poses."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from feater_mm.structures.person import Person

Boxes = Sequence[np.ndarray] | np.ndarray


def largest(boxes: np.ndarray, count: int | None) -> np.ndarray:
    """The indices of the largest boxes, in their order."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return np.sort(np.argsort(-areas)[:count])


def _areas(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each pair's intersection (N, M), and of the boxes, (N, 1) and (1, M)."""
    first, second = np.reshape(a, (-1, 1, 2, 2)), np.reshape(b, (1, -1, 2, 2))
    sides = np.minimum(first, second)[:, :, 1] - np.maximum(first, second)[:, :, 0]
    own, other = (np.diff(boxes, axis=2).prod((2, 3)) for boxes in (first, second))
    return sides.clip(0).prod(2), own, other


def ious(a: Boxes, b: Boxes) -> np.ndarray:
    """The intersection over union of each pair."""
    shared, own, other = _areas(a, b)
    return shared / (own + other - shared).clip(1e-6)


def containments(a: Boxes, b: Boxes) -> np.ndarray:
    """The share of the smaller box of each pair that lies in the other."""
    shared, own, other = _areas(a, b)
    return shared / np.minimum(own, other).clip(1e-6)


def assign(costs: np.ndarray, limit: float) -> dict[int, int]:
    """The Hungarian matching from rows to columns, of the pairs that cost less than ``limit``."""
    pairs = zip(*linear_sum_assignment(costs.clip(max=limit)), strict=True)
    return {row: column for row, column in pairs if costs[row, column] < limit}


def confidences(scores: np.ndarray) -> np.ndarray:
    """The mean of the better half of the keypoints' scores (..., K)."""
    return np.sort(scores)[..., scores.shape[-1] // 2 :].mean(-1)


def confidence(person: Person) -> float:
    """``confidences`` for one person."""
    return float(confidences(person.keypoint_scores))


def quality(person: Person) -> float:
    """The mean score of all keypoints: of two poses of one person, the higher shows more."""
    return float(person.keypoint_scores.mean())


def size(person: Person) -> float:
    """The longer side of the box."""
    return float((person.box[2:] - person.box[:2]).max())


def visible(person: Person, least_score: float) -> np.ndarray:
    """Which keypoints (K,) are seen. An unsure pose is held to a lower score."""
    scores = person.keypoint_scores
    return scores >= min(least_score, confidence(person) / 2, scores.max())


def bounds_of(points: np.ndarray) -> np.ndarray:
    """The box around points (N, 2)."""
    return np.concatenate([points.min(0), points.max(0)])


def shared_weights(person: Person, other: Person) -> np.ndarray:
    """How well each keypoint is seen in both."""
    return (person.keypoint_scores * other.keypoint_scores).clip(1e-6)


def pose_distance(person: Person, other: Person, shift: np.ndarray | float = 0) -> float:
    """The mean distance between two people's keypoints, in their sizes, with the first shifted."""
    distances = np.linalg.norm(person.keypoints + shift - other.keypoints, axis=1)
    mean = float(np.average(distances, weights=shared_weights(person, other)))
    return mean / math.sqrt(size(person) * size(other))
