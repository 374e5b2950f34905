"""Find the people in a picture whichever way up they are, at little cost where they stand."""

from dataclasses import replace

import numpy as np

from feater_mm.structures.detection import Detections, VideoDetector
from feater_mm.structures.person import Person
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import confidence, containments, largest, quality
from feater_mm.tracking.turning import PoseFunction, Trunk, detect_turned


def _merit(person: Person, turn: int, trunk: Trunk, config: TrackerConfig) -> float:
    """Of two poses that are as sure, the one that stood upright in its picture is better in 3D."""
    upright = abs(trunk.tilt(person, turn)) < config.upright_tilt
    return quality(person) + config.turn_gain * (2 * upright - bool(turn))


def best_turn(
    pose: PoseFunction, trunk: Trunk, image: np.ndarray, person: Person, config: TrackerConfig
) -> int:
    """The turn that stands a person up, given their pose in the picture as it is."""
    if abs(trunk.tilt(person)) < config.upright_tilt and confidence(person) > config.sure_pose:
        return 0
    box, score = person.box[None], np.array([person.score], np.float32)
    qualities = [_merit(person, 0, trunk, config)]
    for turn in (1, 2, 3):
        (turned,) = pose(image, box, score, turn)
        upright = abs(trunk.tilt(turned, turn)) < config.upright_tilt
        qualities.append(_merit(turned, turn, trunk, config) * upright)
    return int(np.argmax(qualities))


def find_people(
    detector: VideoDetector,
    pose: PoseFunction,
    trunk: Trunk,
    image: np.ndarray,
    max_people: int | None = None,
) -> list[Person]:
    """Everyone in a still picture, numbered in order.

    A detector misses people who are upside down, or boxes half of them. If its surest find looks
    better in a turned picture, it runs on that one too, and the better of two poses is kept.
    """

    def posed(found: Detections, turn: int) -> list[Person]:
        kept = largest(found[0], max_people)
        return pose(image, found[0][kept], found[1][kept], turn)

    people = probes = posed(detector(image), 0)
    if not people and np.isfinite(detector.threshold):
        boxes, scores = detector.candidates(image)
        surest = np.argsort(-scores)[:1]
        probes = pose(image, boxes[surest], scores[surest], 0)
    config = TrackerConfig()
    probe = max(probes, key=lambda person: person.score, default=None)
    if probe is None or not (turn := best_turn(pose, trunk, image, probe, config)):
        return people
    turned = posed(detect_turned(detector, image, turn), turn)
    turned = [one for one in turned if abs(trunk.tilt(one, turn)) < 2 * config.upright_tilt]
    same = containments([p.box for p in people], [p.box for p in turned]) > config.same_part
    ours, theirs = (
        np.array([_merit(person, own_turn, trunk, config) for person in own])
        for own, own_turn in ((people, 0), (turned, turn))
    )
    wins = ~np.any(same & (ours[:, None] >= theirs), 0)
    people = [p for p, lost in zip(people, np.any(same & wins, 1), strict=True) if not lost]
    people += [person for person, won in zip(turned, wins, strict=True) if won]
    kept = largest(np.reshape([person.box for person in people], (-1, 4)), max_people)
    return [replace(people[index], track_id=at) for at, index in enumerate(kept)]
