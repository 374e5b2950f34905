"""Sizes of, and distances between, boxes and poses."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from feater_mm.structures.person import Person

Boxes = Sequence[np.ndarray] | np.ndarray


def largest(boxes: np.ndarray, count: int | None) -> np.ndarray:
    """The indices of the largest boxes, in their order."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return np.sort(np.argsort(-areas)[:count])


def ious(a: Boxes, b: Boxes) -> np.ndarray:
    """The intersection over union of each pair."""
    first, second = (torch.tensor(np.reshape(boxes, (-1, 4)).astype(float)) for boxes in (a, b))
    return box_iou(first, second).numpy()


def assign(costs: np.ndarray, limit: float) -> dict[int, int]:
    """The Hungarian matching from rows to columns, of the pairs that cost less than ``limit``."""
    pairs = zip(*linear_sum_assignment(costs.clip(max=limit)), strict=True)
    return {row: column for row, column in pairs if costs[row, column] < limit}


def confidence(person: Person) -> float:
    """The mean score of the better half of the keypoints."""
    scores = np.sort(person.keypoint_scores)
    return float(scores[len(scores) // 2 :].mean())


def size(person: Person) -> float:
    """The longer side of the box."""
    return float((person.box[2:] - person.box[:2]).max())


def keypoint_bounds(person: Person, least_score: float) -> np.ndarray:
    """The box around the visible keypoints. An unsure pose is held to a lower score."""
    seen = person.keypoints[person.keypoint_scores >= min(least_score, confidence(person) / 2)]
    seen = seen if len(seen) else person.keypoints
    return np.concatenate([seen.min(0), seen.max(0)])


def shared_weights(person: Person, other: Person) -> np.ndarray:
    """How well each keypoint is seen in both."""
    return (person.keypoint_scores * other.keypoint_scores).clip(1e-6)


def pose_distance(person: Person, other: Person, shift: np.ndarray | float = 0) -> float:
    """The mean distance between two people's keypoints, in their sizes, with the first shifted."""
    distances = np.linalg.norm(person.keypoints + shift - other.keypoints, axis=1)
    mean = float(np.average(distances, weights=shared_weights(person, other)))
    return mean / math.sqrt(size(person) * size(other))
