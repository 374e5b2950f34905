"""Follow people from frame to frame, with the detector running only now and then.

Following and naming are separate steps. A box that follows one person may slide onto another who
passes in front, so each frame's poses get their ids by place and by look, whichever box found them.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from feater_mm.structures.person import Person
from feater_mm.tracking.appearance import Look, look_of, painted_out

DETECT_EVERY = 0.5  # seconds
REMEMBERED_FOR = 3.0  # seconds for which a lost person keeps their id
_ALERT_EVERY = 0.15  # while someone was just lost, and may be about to show again
_SURE = 0.55  # the confidence from which a pose needs no detector to vouch for it
_SUDDEN_DROP = 0.2
_MAX_MISSES = 2  # detector runs in a row
_LEAST_MARGIN = 0.08  # room for a limb to move in before the next frame
_SEEN = 0.3  # a keypoint's least score
_OTHER_CLOTHES = 15.0  # a distance between looks that costs as much as a jump
_MAX_COST = 3.0


def largest(boxes: np.ndarray, count: int | None) -> np.ndarray:
    """The indices of the largest boxes, in their order."""
    return np.sort(np.argsort(-(boxes[:, 2:] - boxes[:, :2]).prod(1))[:count])


def _overlaps(
    a: Sequence[np.ndarray] | np.ndarray, b: Sequence[np.ndarray] | np.ndarray
) -> np.ndarray:
    first, second = (torch.tensor(np.reshape(boxes, (-1, 4)).astype(float)) for boxes in (a, b))
    return box_iou(first, second).numpy()


def _pairs(costs: np.ndarray, limit: float) -> dict[int, int]:
    rows, columns = linear_sum_assignment(costs.clip(max=limit))
    return {
        row: column for row, column in zip(rows, columns, strict=True) if costs[row, column] < limit
    }


def _confidence(person: Person) -> float:
    """Of the better half of the keypoints, since a close-up shows no more."""
    return float(np.sort(person.keypoint_scores)[len(person.keypoint_scores) // 2 :].mean())


def _size(person: Person) -> float:
    return float((person.box[2:] - person.box[:2]).max())


def _bounds(person: Person) -> np.ndarray:
    seen = person.keypoints[person.keypoint_scores >= min(_SEEN, _confidence(person) / 2)]
    seen = seen if len(seen) else person.keypoints
    return np.concatenate([seen.min(0), seen.max(0)])


def _offset(person: Person, other: Person, shift: np.ndarray | float = 0) -> float:
    """The mean distance between two people's keypoints, in their sizes."""
    weights = (person.keypoint_scores * other.keypoint_scores).clip(1e-6)
    distances = np.linalg.norm(person.keypoints + shift - other.keypoints, axis=1)
    return float(np.average(distances, weights=weights)) / math.sqrt(_size(person) * _size(other))


@dataclass
class _Sighting:
    """A pose in one frame, and what the detector last said about it."""

    person: Person
    margins: np.ndarray  # (4,) from the keypoints' bounds out to the detected box, in box sizes
    vouched: float  # the pose's confidence at that time
    misses: int = 0

    @classmethod
    def detected(cls, person: Person, box: np.ndarray) -> "_Sighting":
        margins = (box - _bounds(person)) * (-1, -1, 1, 1) / _size(person)
        return cls(person, margins.clip(_LEAST_MARGIN, 0.4), _confidence(person))


@dataclass
class _Track:
    id: int
    last: _Sighting
    time: float
    look: Look
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second

    def box_at(self, time: float) -> np.ndarray:
        bounds, margins = _bounds(self.last.person), self.last.margins
        size = ((bounds[2:] - bounds[:2]) / (1 - margins[:2] - margins[2:])).max()
        return (
            bounds
            + margins * (-1, -1, 1, 1) * size
            + np.tile(self.velocity * (time - self.time), 2)
        )

    def cost(self, person: Person, look: Look, time: float) -> float:
        absence = time - self.time
        jump = _offset(self.last.person, person, self.velocity * min(absence, 1))
        clothes = self.look.distance(look) / _OTHER_CLOTHES
        # After an absence the place says little, and the clothes must agree.
        return (
            jump / (0.3 + 0.8 * absence) + clothes * (1 + min(absence, 1)) + 0.2 * min(absence, 1)
        )

    def update(self, sighting: _Sighting, look: Look, time: float, alone: bool) -> None:
        elapsed, before, now = time - self.time, self.last.person, sighting.person
        weights = (before.keypoint_scores * now.keypoint_scores).clip(1e-6)
        velocity = np.average(now.keypoints - before.keypoints, 0, weights) / elapsed
        self.velocity += (velocity - self.velocity) * -math.expm1(
            -elapsed / (0.15 if alone else 0.4)
        )
        self.look = self.look.towards(look, -math.expm1(-elapsed / (0.7 if alone else 4)))
        self.last, self.time = sighting, time


class Tracker:
    """Call it with each frame in turn.

    Args:
        detect: From a picture to boxes and scores. Those below ``threshold`` start no track.
        pose: From a picture, boxes and their scores to people.
        links: The pairs of keypoints that limbs join.
        max_people: Follow no more at once. The largest come first.
    """

    def __init__(
        self,
        detect: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        threshold: float,
        pose: Callable[[np.ndarray, np.ndarray, np.ndarray], list[Person]],
        links: Sequence[tuple[int, int]],
        max_people: int | None = None,
    ) -> None:
        self.detect, self.pose, self.links, self.max_people = detect, pose, links, max_people
        self.threshold = threshold
        self._tracks: list[_Track] = []
        self._ids = itertools.count()
        self._previous = self._detected = -math.inf

    def __call__(self, image_bgr: np.ndarray, time: float) -> list[Person]:
        """The people in a frame, by id."""
        self._tracks = [
            track
            for track in self._tracks
            if track.time == self._previous or time - track.time <= REMEMBERED_FOR
        ]
        sightings = self._follow(image_bgr, time)
        if self._detector_is_due(sightings, image_bgr, time):
            self._detected = time
            sightings = self._confirm(sightings, image_bgr)
        people = self._name(_distinct(sightings), image_bgr, time)
        self._previous = time
        return people

    def _pose(self, image: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> list[Person]:
        """Pose each box without whoever stands before it, whom the network would take instead."""
        others = [track.last.person for track in self._tracks if track.time == self._previous]
        overlaps = _overlaps(boxes, [other.box for other in others])
        groups: dict[tuple[int, ...], list[int]] = {}
        for index, box in enumerate(boxes):
            # Nearer feet are lower in the picture. A box that overlaps much is this very person's.
            fronts = (
                at
                for at, other in enumerate(others)
                if 0.05 < overlaps[index, at] < 0.5 and other.box[3] > box[3] + 0.1 * _size(other)
            )
            groups.setdefault(tuple(fronts), []).append(index)
        people: dict[int, Person] = {}
        for group, own in groups.items():
            shown = painted_out(image, [others[at] for at in group], self.links) if group else image
            people.update(zip(own, self.pose(shown, boxes[own], scores[own]), strict=True))
        return [people[index] for index in range(len(boxes))]

    def _follow(self, image: np.ndarray, time: float) -> list[_Sighting]:
        live = [track for track in self._tracks if track.time == self._previous]
        boxes = np.reshape([track.box_at(time) for track in live], (-1, 4))
        boxes = boxes.clip(0, image.shape[1::-1] * 2).astype(np.float32)
        inside = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > 2).all(1))
        scores = np.array([live[i].last.person.score for i in inside], np.float32)
        people = self._pose(image, boxes[inside], scores)
        return [replace(live[i].last, person=p) for i, p in zip(inside, people, strict=True)]

    def _detector_is_due(self, sightings: list[_Sighting], image: np.ndarray, time: float) -> bool:
        waited = time - self._detected + 1e-3
        for sighting in sightings:
            confidence, box = _confidence(sighting.person), sighting.person.box
            at_edge = (box[:2] <= 0).any() or (box[2:] >= image.shape[1::-1]).any()
            # A pose model finds a pose even where nobody is left.
            if confidence < sighting.vouched - _SUDDEN_DROP or (
                at_edge and confidence < _SURE and waited >= 0.1
            ):
                return True
        just_lost = any(0 < self._previous - track.time < 1 for track in self._tracks)
        return waited >= (_ALERT_EVERY if just_lost else DETECT_EVERY)

    def _confirm(self, followed: list[_Sighting], image: np.ndarray) -> list[_Sighting]:
        """Correct, drop and add people by a run of the detector."""
        boxes, scores = self.detect(image)
        overlaps = _overlaps([sighting.person.box for sighting in followed], boxes)
        # A faint detection only counts where no sure one fits.
        matches = _pairs(1 - overlaps + 0.1 * (scores < self.threshold), 0.75)
        kept, posed_again = [], []
        for index, sighting in enumerate(followed):
            # Among others, the detector often finds only a part of someone, and poses waver.
            touched = (overlaps[index] > 0.1).any()
            least = _SEEN if touched else max(_SURE, sighting.vouched - _SUDDEN_DROP)
            sure = _confidence(sighting.person) >= least
            if index not in matches:
                if sure and sighting.misses < _MAX_MISSES:
                    confidence = _confidence(sighting.person)
                    kept.append(replace(sighting, vouched=confidence, misses=sighting.misses + 1))
            elif overlaps[index, match := matches[index]] > 0.75:
                person = replace(sighting.person, score=float(scores[match]))
                kept.append(_Sighting.detected(person, boxes[match]))
            else:
                posed_again.append(match)
        new = np.setdiff1d(np.flatnonzero(scores >= self.threshold), list(matches.values()))
        room = self.max_people and self.max_people - len(kept) - len(posed_again)
        chosen = [*posed_again, *new[largest(boxes[new], room)]]
        people = self._pose(image, boxes[chosen], scores[chosen])
        return kept + [_Sighting.detected(person, person.box) for person in people]

    def _name(self, sightings: list[_Sighting], image: np.ndarray, time: float) -> list[Person]:
        people = [sighting.person for sighting in sightings]
        looks = [look_of(person, image, self.links) for person in people]
        boxes = [person.box for person in people]
        overlaps = _overlaps(boxes, [track.last.person.box for track in self._tracks])
        costs = np.zeros(overlaps.shape)
        for (row, column), overlap in np.ndenumerate(overlaps):
            person, track = people[row], self._tracks[column]
            costs[row, column] = track.cost(person, looks[row], time)
            # An unsure pose, as of someone half out of the picture, says little about who it is.
            unsure = min(_confidence(person), _confidence(track.last.person)) < _SURE
            if unsure and overlap > 0.1 and track.time == self._previous:
                costs[row, column] = min(costs[row, column], _MAX_COST - overlap / 10)
        matches = _pairs(costs, _MAX_COST)
        alone = (_overlaps(boxes, boxes) > 0.1).sum(1) <= 1
        for index, sighting in enumerate(sightings):
            if index in matches:
                track = self._tracks[matches[index]]
                track.update(sighting, looks[index], time, alone[index])
            else:
                self._tracks.append(_Track(next(self._ids), sighting, time, looks[index]))
        return [replace(t.last.person, track_id=t.id) for t in self._tracks if t.time == time]


def _distinct(sightings: list[_Sighting]) -> list[_Sighting]:
    """Of two boxes that found one person, keep the surer."""
    ranks = sorted(
        range(len(sightings)),
        key=lambda i: (sightings[i].misses, -_confidence(sightings[i].person)),
    )
    kept: list[int] = []
    for index in ranks:
        if all(_offset(sightings[index].person, sightings[other].person) > 0.07 for other in kept):
            kept.append(index)
    return [sightings[index] for index in sorted(kept)]
