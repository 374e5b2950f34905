"""Follow people from frame to frame, with the detector running only now and then.

Following and association are separate steps. A box that follows one person may slide onto another
who passes in front, so each frame's poses get their ids by place and by appearance, whichever box
found them.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from feater_mm.structures.detection import Detections, RegionDetector, VideoDetector
from feater_mm.structures.person import Frame, Person
from feater_mm.tracking.appearance import Appearance, Links, mask_people
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import (
    assign,
    bounds_of,
    confidence,
    containments,
    ious,
    largest,
    pose_distance,
    quality,
    size,
    visible,
)
from feater_mm.tracking.schedule import DetectorSchedule
from feater_mm.tracking.state import OUTWARDS, FollowedPose, TrackState
from feater_mm.tracking.turning import PoseFunction, Trunk, detect_turned
from feater_mm.tracking.upright import best_turn


class Tracker:
    """Call it with each frame in turn.

    Args:
        links: The pairs of keypoints that limbs join.
        max_people: Follow no more at once. The largest come first.
        trunk: Without one, the picture is never turned.
    """

    def __init__(
        self,
        detector: VideoDetector,
        pose: PoseFunction,
        links: Links,
        max_people: int | None = None,
        config: TrackerConfig | None = None,
        trunk: Trunk | None = None,
    ) -> None:
        self.detector, self.pose, self.links, self.max_people = detector, pose, links, max_people
        self.config, self.trunk = config or TrackerConfig(), trunk
        self._tracks: list[TrackState] = []
        self._ids = itertools.count()
        self._previous_time, self._schedule = -math.inf, DetectorSchedule(self.config)

    def __call__(self, image: np.ndarray, time: float, hindsight: float = math.inf) -> list[Person]:
        """The people in an RGB frame, by id.

        Args:
            hindsight: The seconds through which the caller can follow a late find back.
        """
        self._tracks = [
            track
            for track in self._tracks
            if self._is_live(track) or time - track.time <= self.config.max_age
        ]
        live = list(filter(self._is_live, self._tracks))
        observations = self._followed(live, image, time, self._live_people())
        absences = (self._previous_time - track.time for track in self._tracks)
        just_lost = any(0 < absence < self.config.just_lost for absence in absences)
        if self._schedule.is_due(observations, image, time, hindsight, just_lost):
            observations = self._confirm(observations, image, time)
            self._schedule.has_run(observations, image, time)
        people = self._associate(self._without_duplicates(observations), image, time)
        self._previous_time = time
        return people

    def forget(self) -> None:
        """Start afresh, as after a cut. No id is used again."""
        self._tracks, self._schedule = [], DetectorSchedule(self.config)

    def follow_back(self, track_id: int, earlier: Iterable[Frame]) -> None:
        """Add someone who was just found to the frames before, latest first, while they show."""
        config, track = self.config, replace(next(t for t in self._tracks if t.id == track_id))
        track.velocity = np.zeros(2)
        least = max(config.keep_alive_confidence, track.last.reference - config.confidence_drop)
        for frame in earlier:
            others = frame.people
            if len(others) == self.max_people or any(p.track_id == track_id for p in others):
                return
            found = self._followed([track], frame.image, frame.time, others)
            if not found or confidence(person := found[0].person) < least:
                return
            if any(pose_distance(person, p) < config.duplicate_track_distance for p in others):
                return
            appearance = Appearance.of(person, frame.image, self.links)
            if track.appearance.distance(appearance) > config.other_clothes:
                return
            track.update(found[0], appearance, frame.time, alone=True)
            others.append(replace(person, track_id=track_id))
            others.sort(key=lambda one: one.track_id)

    def _is_live(self, track: TrackState) -> bool:
        return track.time == self._previous_time

    def _live_people(self) -> list[Person]:
        return [track.last.person for track in self._tracks if self._is_live(track)]

    def _pose(
        self,
        image: np.ndarray,
        boxes: np.ndarray,
        scores: np.ndarray,
        turns: list[int],
        others: list[Person],
    ) -> list[Person]:
        """Pose each box with its occluders masked, whom the network would take instead."""
        overlaps, (least, most) = ious(boxes, [p.box for p in others]), self.config.occluder_iou
        groups: dict[tuple[int, ...], list[int]] = {}
        for index, box in enumerate(boxes):
            occluders = (
                at
                for at, other in enumerate(others)
                if least < overlaps[index, at] < most
                and other.box[3] > box[3] + self.config.occluder_drop * size(other)
            )
            groups.setdefault((turns[index], *occluders), []).append(index)
        people: dict[int, Person] = {}
        for (turn, *group), own in groups.items():
            masked = [others[at] for at in group]
            shown = mask_people(image, masked, self.links, self.config) if masked else image
            people.update(zip(own, self.pose(shown, boxes[own], scores[own], turn), strict=True))
        return [people[index] for index in range(len(boxes))]

    def _followed(
        self, live: list[TrackState], image: np.ndarray, time: float, others: list[Person]
    ) -> list[FollowedPose]:
        boxes = np.reshape([track.predicted_box(time) for track in live], (-1, 4))
        height, width = image.shape[:2]
        boxes = boxes.clip(0, (width, height, width, height)).astype(np.float32)
        inside = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > self.config.min_box_side).all(1))
        scores = np.array([live[i].last.person.score for i in inside], np.float32)
        people = self._pose(
            image, boxes[inside], scores, [live[i].last.turn for i in inside], others
        )
        found = (replace(live[i].last, person=p) for i, p in zip(inside, people, strict=True))
        return [self._stood_up(seen, image, time, others) for seen in found]

    def _stood_up(
        self, seen: FollowedPose, image: np.ndarray, time: float, others: list[Person]
    ) -> FollowedPose:
        """The pose in the turn of the picture that suits it best, as through a flip."""
        if self.trunk is None:
            return seen
        config, person = self.config, seen.person
        tilt = self.trunk.tilt(person, seen.turn)
        unsure = confidence(person) < seen.reference - config.confidence_drop / 2
        turns = []
        if unsure and abs(time - seen.tumbled) < config.tumbling_time:
            turns = [1, 2, 3]
        elif abs(tilt) > config.upright_tilt and abs(time - seen.turn_tried) > config.turn_interval:
            turns = [round(tilt)]
        if turns:
            turns = [(seen.turn + more) % 4 for more in turns]
            boxes, scores = np.tile(person.box, (len(turns), 1)), np.full(len(turns), person.score)
            people = [person, *self._pose(image, boxes, scores, turns, others)]
            options = zip(people, [seen.turn, *turns], strict=True)
            person, turn = max(options, key=lambda o: quality(o[0]) - config.turn_gain * bool(o[1]))
            tried = time if turn == seen.turn else -math.inf
            seen = replace(seen, person=person, turn=turn, turn_tried=tried)
        sure = confidence(person) > config.keep_alive_confidence
        tumbles = sure and abs(self.trunk.tilt(person)) > config.upright_tilt
        return replace(seen, tumbled=time) if tumbles else seen

    def _detected(self, person: Person, box: np.ndarray, turn: int) -> FollowedPose:
        config, boxed = self.config, visible(person, self.config.visible_score)
        margins = (box - bounds_of(person.keypoints[boxed])) * OUTWARDS / size(person)
        margins = margins.clip(config.min_margin, config.max_margin)
        return FollowedPose(person, margins, confidence(person), boxed, turn)

    def _detect(
        self, followed: list[FollowedPose], image: np.ndarray, time: float
    ) -> tuple[Detections, int]:
        """The detections, in the turn of the picture that everyone in it calls for."""
        turns = {seen.turn for seen in followed}
        turn = turns.pop() if len(turns) == 1 else 0
        if not turn and isinstance(self.detector, RegionDetector):
            found = self.detector.candidates_in(image, self._schedule.region(followed, image, time))
        else:
            found = detect_turned(self.detector.candidates, image, turn)
        boxes, scores = found
        if not followed and len(boxes) and self.trunk:
            (probe,) = self.pose(image, boxes[[scores.argmax()]], scores[[scores.argmax()]], 0)
            if turn := best_turn(self.pose, self.trunk, image, probe, self.config):
                found = detect_turned(self.detector.candidates, image, turn)
        return found, turn

    def _confirm(
        self, followed: list[FollowedPose], image: np.ndarray, time: float
    ) -> list[FollowedPose]:
        """Correct, drop and add people by a run of the detector."""
        config, ((boxes, scores), turn) = self.config, self._detect(followed, image, time)
        overlaps = ious([seen.person.box for seen in followed], boxes)
        # An unsure pose's box may have shrunk to a part of the person.
        unsure = [confidence(seen.person) < config.keep_alive_confidence for seen in followed]
        within = containments([seen.person.box for seen in followed], boxes)
        overlaps = np.maximum(overlaps, within / 2 * np.reshape(unsure, (-1, 1)))
        low = scores < self.detector.threshold
        matches = assign(1 - overlaps + config.low_score_penalty * low, 1 - config.match_iou)
        kept, posed_again = [], {}
        for index, seen in enumerate(followed):
            if index not in matches:
                least = max(config.keep_alive_confidence, seen.reference - config.confidence_drop)
                tumbles = time - seen.tumbled < config.tumbling_time  # Detectors lose a flip.
                if tumbles or (overlaps[index] > config.touch_iou).any():
                    least = config.crowded_confidence
                sure = confidence(seen.person)
                if sure >= least and seen.misses < config.max_misses * (1 + tumbles):
                    kept.append(replace(seen, reference=sure, misses=seen.misses + 1))
            elif overlaps[index, match := matches[index]] > config.same_box_iou:
                person = replace(seen.person, score=float(scores[match]))
                fresh = self._detected(person, boxes[match], seen.turn)
                kept.append(replace(fresh, tumbled=seen.tumbled))
            else:
                posed_again[match] = seen
        new = np.setdiff1d(np.flatnonzero(~low), list(matches.values()))
        room = None if self.max_people is None else self.max_people - len(kept) - len(posed_again)
        chosen = [*posed_again, *new[largest(boxes[new], room)]]
        turns = [posed_again[at].turn if at in posed_again else turn for at in chosen]
        people = self._pose(image, boxes[chosen], scores[chosen], turns, self._live_people())
        for at, person, own in zip(chosen, people, turns, strict=True):
            fresh, before = self._detected(person, person.box, own), posed_again.get(at)
            if before and self._is_better(before.person, person):
                fresh = replace(before, reference=confidence(before.person), misses=0)
            kept.append(replace(fresh, tumbled=before.tumbled) if before else fresh)
        return kept

    def _is_better(self, followed: Person, detected: Person) -> bool:
        """Whether the detector boxed only a part of the person, or a whole group around them."""
        config, gain = self.config, quality(followed) - quality(detected)
        if containments([followed.box], [detected.box]).item() < config.same_part:
            return False
        if size(followed) > size(detected):
            return gain > config.confidence_drop / 4
        return gain > 0 and pose_distance(followed, detected) < config.duplicate_track_distance

    def _without_duplicates(self, observations: list[FollowedPose]) -> list[FollowedPose]:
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
        self, observations: list[FollowedPose], image: np.ndarray, time: float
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
                self._tracks.append(TrackState(next(self._ids), seen, time, appearance, config))
        return [replace(t.last.person, track_id=t.id) for t in self._tracks if t.time == time]
