"""Follow people from frame to frame, with the detector running only now and then.

Following and association are separate steps. A box that follows one person may slide onto another
who passes in front, so each frame's poses get their ids by place and by appearance, whichever box
found them.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from feater_mm.structures.detection import VideoDetector
from feater_mm.structures.person import Person
from feater_mm.tracking.appearance import Appearance, Links, mask_people
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import (
    assign,
    confidence,
    ious,
    keypoint_bounds,
    largest,
    pose_distance,
    shared_weights,
    size,
)

PoseFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], list[Person]]
"""From an RGB picture, boxes and their scores to one person for each box."""

_OUTWARDS = (-1, -1, 1, 1)
_ROUNDING = 1e-3  # seconds


@dataclass
class _Observation:
    """A pose in one frame, and what the detector last said about it."""

    person: Person
    margins: np.ndarray  # (4,) from the keypoints' bounds out to the detected box, in box sizes
    reference: float  # the pose's confidence at that time
    misses: int = 0


@dataclass
class _TrackState:
    id: int
    last: _Observation
    time: float
    appearance: Appearance
    config: TrackerConfig
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second

    def predicted_box(self, time: float) -> np.ndarray:
        bounds = keypoint_bounds(self.last.person, self.config.visible_score)
        margins = self.last.margins
        side = ((bounds[2:] - bounds[:2]) / (1 - margins[:2] - margins[2:])).max()
        return bounds + margins * _OUTWARDS * side + np.tile(self.velocity * (time - self.time), 2)

    def cost(self, person: Person, appearance: Appearance, time: float) -> float:
        config, absence = self.config, time - self.time
        staleness = min(absence / config.long_absence, 1)
        shift = self.velocity * staleness * config.long_absence
        # After an absence the place says little, and the clothes must agree.
        allowed = config.unit_distance + config.distance_growth * absence
        place = pose_distance(self.last.person, person, shift) / allowed
        clothes = self.appearance.distance(appearance) / config.unit_appearance
        return place + clothes * (1 + staleness) + config.absence_cost * staleness

    def update(self, seen: _Observation, appearance: Appearance, time: float, alone: bool) -> None:
        config, elapsed, before, now = self.config, time - self.time, self.last.person, seen.person
        memories = config.velocity_memory, config.appearance_memory
        if not alone:
            memories = config.crowded_velocity_memory, config.crowded_appearance_memory
        velocity_rate, appearance_rate = (-math.expm1(-elapsed / memory) for memory in memories)
        step = np.average(now.keypoints - before.keypoints, 0, shared_weights(before, now))
        self.velocity += (step / elapsed - self.velocity) * velocity_rate
        self.appearance = self.appearance.blended(appearance, appearance_rate)
        self.last, self.time = seen, time


class Tracker:
    """Call it with each frame in turn.

    Args:
        links: The pairs of keypoints that limbs join.
        max_people: Follow no more at once. The largest come first.
    """

    def __init__(
        self,
        detector: VideoDetector,
        pose: PoseFunction,
        links: Links,
        max_people: int | None = None,
        config: TrackerConfig | None = None,
    ) -> None:
        self.detector, self.pose, self.links, self.max_people = detector, pose, links, max_people
        self.config = config or TrackerConfig()
        self._tracks: list[_TrackState] = []
        self._ids = itertools.count()
        self._previous_time = self._detection_time = -math.inf

    def __call__(self, image: np.ndarray, time: float) -> list[Person]:
        """The people in an RGB frame, by id."""
        self._tracks = [
            track
            for track in self._tracks
            if self._is_live(track) or time - track.time <= self.config.max_age
        ]
        observations = self._follow(image, time)
        if self._detector_is_due(observations, image, time):
            self._detection_time = time
            observations = self._confirm(observations, image)
        people = self._associate(self._without_duplicates(observations), image, time)
        self._previous_time = time
        return people

    def _is_live(self, track: _TrackState) -> bool:
        return track.time == self._previous_time

    def _pose(self, image: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> list[Person]:
        """Pose each box with its occluders masked, whom the network would take instead."""
        others = [track.last.person for track in self._tracks if self._is_live(track)]
        overlaps, (least, most) = ious(boxes, [p.box for p in others]), self.config.occluder_iou
        groups: dict[tuple[int, ...], list[int]] = {}
        for index, box in enumerate(boxes):
            occluders = (
                at
                for at, other in enumerate(others)
                if least < overlaps[index, at] < most
                and other.box[3] > box[3] + self.config.occluder_drop * size(other)
            )
            groups.setdefault(tuple(occluders), []).append(index)
        people: dict[int, Person] = {}
        for group, own in groups.items():
            masked = [others[at] for at in group]
            shown = mask_people(image, masked, self.links, self.config) if masked else image
            people.update(zip(own, self.pose(shown, boxes[own], scores[own]), strict=True))
        return [people[index] for index in range(len(boxes))]

    def _follow(self, image: np.ndarray, time: float) -> list[_Observation]:
        live = list(filter(self._is_live, self._tracks))
        boxes = np.reshape([track.predicted_box(time) for track in live], (-1, 4))
        height, width = image.shape[:2]
        boxes = boxes.clip(0, (width, height, width, height)).astype(np.float32)
        inside = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > self.config.min_box_side).all(1))
        scores = np.array([live[i].last.person.score for i in inside], np.float32)
        people = self._pose(image, boxes[inside], scores)
        return [replace(live[i].last, person=p) for i, p in zip(inside, people, strict=True)]

    def _detector_is_due(
        self, observations: list[_Observation], image: np.ndarray, time: float
    ) -> bool:
        config, waited = self.config, time - self._detection_time + _ROUNDING
        for seen in observations:  # A pose model finds a pose even where nobody is left.
            sure, box = confidence(seen.person), seen.person.box
            if sure < seen.reference - config.confidence_drop:
                return True
            at_edge = (box[:2] <= 0).any() or (box[2:] >= image.shape[1::-1]).any()
            unsure = sure < config.keep_alive_confidence
            if at_edge and unsure and waited >= config.edge_detect_interval:
                return True
        just_lost = any(0 < self._previous_time - t.time < config.just_lost for t in self._tracks)
        return waited >= (config.lost_detect_interval if just_lost else config.detect_interval)

    def _detected(self, person: Person, box: np.ndarray) -> _Observation:
        config = self.config
        margins = (box - keypoint_bounds(person, config.visible_score)) * _OUTWARDS / size(person)
        margins = margins.clip(config.min_margin, config.max_margin)
        return _Observation(person, margins, confidence(person))

    def _confirm(self, followed: list[_Observation], image: np.ndarray) -> list[_Observation]:
        """Correct, drop and add people by a run of the detector."""
        config, (boxes, scores) = self.config, self.detector.candidates(image)
        overlaps, low = (
            ious([s.person.box for s in followed], boxes),
            scores < self.detector.threshold,
        )
        matches = assign(1 - overlaps + config.low_score_penalty * low, 1 - config.match_iou)
        kept, posed_again = [], []
        for index, seen in enumerate(followed):
            if index not in matches:
                least = max(config.keep_alive_confidence, seen.reference - config.confidence_drop)
                if (overlaps[index] > config.touch_iou).any():
                    least = config.crowded_confidence
                sure = confidence(seen.person)
                if sure >= least and seen.misses < config.max_misses:
                    kept.append(replace(seen, reference=sure, misses=seen.misses + 1))
            elif overlaps[index, match := matches[index]] > config.same_box_iou:
                person = replace(seen.person, score=float(scores[match]))
                kept.append(self._detected(person, boxes[match]))
            else:
                posed_again.append(match)
        new = np.setdiff1d(np.flatnonzero(~low), list(matches.values()))
        room = None if self.max_people is None else self.max_people - len(kept) - len(posed_again)
        chosen = [*posed_again, *new[largest(boxes[new], room)]]
        people = self._pose(image, boxes[chosen], scores[chosen])
        return kept + [self._detected(person, person.box) for person in people]

    def _without_duplicates(self, observations: list[_Observation]) -> list[_Observation]:
        """Of two boxes that found one person, keep the surer."""
        people = [seen.person for seen in observations]
        ranks = [(seen.misses, -confidence(seen.person)) for seen in observations]
        kept: list[int] = []
        for index in sorted(range(len(people)), key=ranks.__getitem__):
            distances = (pose_distance(people[index], people[other]) for other in kept)
            if all(distance > self.config.duplicate_distance for distance in distances):
                kept.append(index)
        return [observations[index] for index in sorted(kept)]

    def _associate(
        self, observations: list[_Observation], image: np.ndarray, time: float
    ) -> list[Person]:
        config, people = self.config, [seen.person for seen in observations]
        appearances = [Appearance.of(person, image, self.links) for person in people]
        boxes = [person.box for person in people]
        overlaps = ious(boxes, [track.last.person.box for track in self._tracks])
        costs = np.zeros(overlaps.shape)
        for (row, column), overlap in np.ndenumerate(overlaps):
            person, track = people[row], self._tracks[column]
            costs[row, column] = track.cost(person, appearances[row], time)
            # An unsure pose, as of someone half out of the picture, says little about who it is.
            # Its box then keeps the id, if nothing fits better.
            sure = min(confidence(person), confidence(track.last.person))
            unsure = sure < config.keep_alive_confidence
            if unsure and overlap > config.touch_iou and self._is_live(track):
                costs[row, column] = min(costs[row, column], config.max_cost - overlap / 10)
        matches = assign(costs, config.max_cost)
        alone = (ious(boxes, boxes) > config.touch_iou).sum(1) <= 1
        for index, (seen, appearance) in enumerate(zip(observations, appearances, strict=True)):
            if index in matches:
                self._tracks[matches[index]].update(seen, appearance, time, alone[index])
            else:
                self._tracks.append(_TrackState(next(self._ids), seen, time, appearance, config))
        return [replace(t.last.person, track_id=t.id) for t in self._tracks if t.time == time]
