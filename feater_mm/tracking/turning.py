"""People who lie or are upside down. Networks know upright people best, so the picture is turned.

A *turn* is a number of quarter turns anticlockwise, as in ``np.rot90``.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from feater_mm.structures.camera import Camera
from feater_mm.structures.detection import Detections, Detector
from feater_mm.structures.person import Person

Estimate = Callable[[np.ndarray, np.ndarray, np.ndarray, Camera], list[Person]]
"""From an RGB picture, boxes, their scores and a camera to one person for each box."""

PoseFunction = Callable[[np.ndarray, np.ndarray, np.ndarray, int], list[Person]]
"""The same with the camera bound, and a turn in its place."""

_CODES = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_QUARTER = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], np.float32)


def _to_turned(image: np.ndarray, turn: int) -> np.ndarray:
    """The map (3, 3) from a picture's pixels to the turned picture's."""
    matrix = np.linalg.matrix_power(_QUARTER, turn).copy()
    matrix[:2, 2] = -(matrix[:2, :2] @ np.subtract(image.shape[1::-1], 1)).clip(max=0)
    return matrix


def _mapped(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _mapped_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.sort(_mapped(boxes.reshape(-1, 2, 2), matrix), 1).reshape(-1, 4)


def detect_turned(detector: Detector, image: np.ndarray, turn: int) -> Detections:
    """What a detector finds in the turned picture, in the picture's own pixels."""
    if not turn:
        return detector(image)
    boxes, scores = detector(cv2.rotate(image, _CODES[turn]))
    return _mapped_boxes(boxes, np.linalg.inv(_to_turned(image, turn))), scores


def pose_turned(
    estimate: Estimate,
    camera: Camera,
    image: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    turn: int = 0,
) -> list[Person]:
    """The people as estimated in the turned picture, in the picture's own pixels and camera."""
    if not turn or not len(boxes):
        return estimate(image, boxes, scores, camera)
    forth, roll = _to_turned(image, turn), np.linalg.matrix_power(_QUARTER, turn)
    back, turned = np.linalg.inv(forth), cv2.rotate(image, _CODES[turn])
    size = turned.shape[1], turned.shape[0]
    lens = Camera(size, forth @ camera.intrinsics @ roll.T, camera.focal_source)

    def turned_back(person: Person, box: np.ndarray) -> Person:
        person = replace(person, box=box, keypoints=_mapped(person.keypoints, back))
        if person.points_img is not None:
            person = replace(person, points_img=_mapped(person.points_img, back))
        if person.rotations is None or person.joints_cam is None:
            return person
        joints = person.joints_cam @ roll
        return replace(
            person,
            joints_cam=joints,
            vertices_cam=None if person.vertices_cam is None else person.vertices_cam @ roll,
            intrinsics=camera.intrinsics,
            rotations=np.concatenate([roll.T @ person.rotations[:1], person.rotations[1:]]),
            translation=person.translation + joints[0] - person.joints_cam[0],
        )

    people = estimate(turned, _mapped_boxes(boxes, forth), scores, lens)
    return list(map(turned_back, people, boxes, strict=False))


class Trunk:
    """Reads from the keypoints which way a person's trunk points."""

    def __init__(self, keypoint_names: Sequence[str] = ()) -> None:
        self._shoulders, self._hips = (
            [at for at, name in enumerate(keypoint_names) if name.endswith(part)]
            for part in ("shoulder", "hip")
        )

    def tilt(self, person: Person, turn: int = 0) -> float:
        """In quarter turns clockwise from upright in the turned picture, from -2 to 2."""
        if not self._shoulders or not self._hips:
            return 0
        x, y = person.keypoints[self._shoulders].mean(0) - person.keypoints[self._hips].mean(0)
        return (math.atan2(x, -y) / (math.pi / 2) - turn + 2) % 4 - 2
