"""What tells one person from another: the colours along their limbs."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from feater_mm.structures.person import Person

_ALONG = np.linspace(0.15, 0.85, 9, dtype=np.float32)[:, None, None]
_LIMB_WIDTH = 0.12  # of the box; enough for the face's links to cover the head
_LAB_UNITS = np.array([0.5 * 100 / 255, 1, 1])  # Light and shade change lightness most.


class Look(NamedTuple):
    """One colour for each link of the skeleton."""

    colours: np.ndarray  # (links, 3)
    weights: np.ndarray  # (links,) how well each was seen

    def distance(self, other: "Look") -> float:
        """In CIELAB units; about 5 for one person, and 20 or more for other clothes."""
        weights = self.weights * other.weights + 1e-6
        return float(
            np.average(np.linalg.norm(self.colours - other.colours, axis=1), weights=weights)
        )

    def towards(self, other: "Look", rate: float) -> "Look":
        """A running mean."""
        weights = (1 - rate) * self.weights + rate * other.weights
        share = (rate * other.weights / (weights + 1e-9))[:, None]
        return Look(self.colours + share * (other.colours - self.colours), weights)


def look_of(person: Person, image_bgr: np.ndarray, links: Sequence[tuple[int, int]]) -> Look:
    """Long links count most: they lie on clothes."""
    first, second = np.transpose(links or [(k, k) for k in range(len(person.keypoints))])
    a, b = person.keypoints[first], person.keypoints[second]
    # Keypoints lie near the outline, so the samples are drawn in towards the middle.
    places = 0.9 * (a + _ALONG * (b - a)) + 0.1 * person.keypoints.mean(0)
    samples = cv2.remap(image_bgr, places.astype(np.float32), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    colours = np.median(cv2.cvtColor(samples, cv2.COLOR_BGR2Lab), 0) * _LAB_UNITS
    lengths = np.linalg.norm(b - a, axis=1) + 1
    seen = np.minimum(person.keypoint_scores[first], person.keypoint_scores[second]).clip(0, 1)
    return Look(colours, seen * lengths / lengths.max())


def painted_out(
    image_bgr: np.ndarray, people: Sequence[Person], links: Sequence[tuple[int, int]]
) -> np.ndarray:
    """A copy of the picture with grey over these people's limbs."""
    image_bgr = image_bgr.copy()
    for person in people:
        points = person.keypoints.round().astype(int).tolist()
        width = round(_LIMB_WIDTH * (person.box[2:] - person.box[:2]).max()) + 1
        for a, b in links:
            if min(person.keypoint_scores[[a, b]]) > 0.5:
                cv2.line(image_bgr, points[a], points[b], (118, 118, 118), width)
    return image_bgr
