"""What tells one person from another: the colours along their limbs. Pictures are RGB."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from feater_mm.structures.person import Person
from feater_mm.tracking.config import TrackerConfig

Links = Sequence[tuple[int, int]]

_ALONG = np.linspace(0.15, 0.85, 9, dtype=np.float32)[:, None, None]
_LAB_UNITS = np.array([0.5 * 100 / 255, 1, 1])  # Light and shade change lightness most.
_GREY = (118, 118, 118)


class Appearance(NamedTuple):
    """One colour for each link of the skeleton."""

    colours: np.ndarray  # (links, 3)
    weights: np.ndarray  # (links,) how well each was seen

    @classmethod
    def of(cls, person: Person, image: np.ndarray, links: Links) -> Appearance:
        """Long links count most: they lie on clothes."""
        first, second = np.transpose(links or [(k, k) for k in range(len(person.keypoints))])
        a, b = person.keypoints[first], person.keypoints[second]
        # Keypoints lie near the outline, so the samples are drawn in towards the middle.
        places = 0.9 * (a + _ALONG * (b - a)) + 0.1 * person.keypoints.mean(0)
        samples = cv2.remap(image, places.astype(np.float32), None, cv2.INTER_LINEAR)  # type: ignore[call-overload, unused-ignore]
        colours = np.median(cv2.cvtColor(samples, cv2.COLOR_RGB2Lab), 0) * _LAB_UNITS
        lengths = np.linalg.norm(b - a, axis=1) + 1
        seen = np.minimum(person.keypoint_scores[first], person.keypoint_scores[second]).clip(0, 1)
        return cls(colours, seen * lengths / lengths.max())

    def distance(self, other: Appearance) -> float:
        """In CIELAB units; about 5 for one person, and 20 or more for other clothes."""
        distances = np.linalg.norm(self.colours - other.colours, axis=1)
        return float(np.average(distances, weights=self.weights * other.weights + 1e-6))

    def blended(self, other: Appearance, rate: float) -> Appearance:
        """One step of a running mean."""
        weights = (1 - rate) * self.weights + rate * other.weights
        share = (rate * other.weights / (weights + 1e-9))[:, None]
        return Appearance(self.colours + share * (other.colours - self.colours), weights)


def mask_people(
    image: np.ndarray, people: Sequence[Person], links: Links, config: TrackerConfig
) -> np.ndarray:
    """A copy of the picture with grey over these people's limbs."""
    image = image.copy()
    for person in people:
        points = person.keypoints.round().astype(int).tolist()
        width = round(config.limb_width * (person.box[2:] - person.box[:2]).max()) + 1
        for a, b in links:
            if min(person.keypoint_scores[[a, b]]) > config.occluder_score:
                cv2.line(image, points[a], points[b], _GREY, width)
    return image
