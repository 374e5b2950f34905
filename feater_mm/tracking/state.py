"""What the tracker remembers of one person, and where it expects them next."""

import math
from dataclasses import dataclass, field

import numpy as np

from feater_mm.structures.person import Person
from feater_mm.tracking.appearance import Appearance
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import (
    bounds_of,
    confidence,
    pose_distance,
    shared_weights,
    size,
    visible,
)

OUTWARDS = np.array([-1, -1, 1, 1])


@dataclass
class FollowedPose:
    """A pose in one frame, and what the detector last said about it."""

    person: Person
    margins: np.ndarray  # (4,) from the keypoints' bounds out to the detected box, in box sizes
    reference: float  # the pose's confidence at that time
    boxed: np.ndarray  # (K,) the keypoints that were visible then
    turn: int = 0  # of the picture, as in ``turning``
    misses: int = 0
    turn_tried: float = -math.inf  # when another turn last brought nothing
    tumbled: float = -math.inf  # when the pose was last sure, and its trunk far from upright


@dataclass
class TrackState:
    """One id, with its last pose, its clothes and its velocity."""

    id: int
    last: FollowedPose
    time: float
    appearance: Appearance
    config: TrackerConfig
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second
    alone: bool = False

    def predicted_box(self, time: float) -> np.ndarray:
        """A limb that is lost for a frame stays in the box, or it could never be found again."""
        person, margins, elapsed = self.last.person, self.last.margins, time - self.time
        config = self.config
        if abs(time - self.last.tumbled) < config.tumbling_time:  # A tuck opens in a few frames.
            margins = margins.clip(config.tumbling_margin)
        inner = person.box - margins * OUTWARDS * size(person)
        lost = person.keypoints[self.last.boxed].clip(inner[:2], inner[2:])
        bounds = bounds_of(
            np.vstack([person.keypoints[visible(person, config.visible_score)], lost])
        )
        side = ((bounds[2:] - bounds[:2]) / (1 - margins[:2] - margins[2:])).max()
        box = bounds + margins * OUTWARDS * side
        sides, change = box[2:] - box[:2], math.exp(config.max_shrink * abs(elapsed))
        if confidence(person) < config.keep_alive_confidence:  # Its keypoints may be anywhere.
            longer = min(sides.max(), size(person) * change**0.5)
            box += OUTWARDS * np.tile(sides.clip(max=longer) - sides, 2) / 2
        missing = np.clip(size(person) / change - sides.max(), 0, sides.max())
        box += np.tile(sides == sides.max(), 2) * OUTWARDS * missing / 2
        return box + np.tile(self.velocity * elapsed, 2)

    def cost(self, person: Person, appearance: Appearance, time: float) -> float:
        """Of giving a pose this id."""
        config, absence = self.config, time - self.time
        staleness = min(absence / config.long_absence, 1)
        shift = self.velocity * staleness * config.long_absence
        # After an absence the place says little, and the clothes must agree.
        allowed = config.unit_distance + config.distance_growth * absence
        place = pose_distance(self.last.person, person, shift) / allowed
        clothes = self.appearance.distance(appearance) / config.unit_appearance
        sure = min(confidence(person), confidence(self.last.person)) > config.sure_pose
        if sure and self.alone and clothes * config.unit_appearance > config.other_clothes:
            return config.max_cost  # as after a cut that leaves the background as it was
        return place + clothes * (1 + staleness) + config.absence_cost * staleness

    def update(self, seen: FollowedPose, appearance: Appearance, time: float, alone: bool) -> None:
        """Take the next pose, or when followed backwards the one before."""
        config, elapsed, before, now = self.config, time - self.time, self.last.person, seen.person
        memories = config.velocity_memory, config.appearance_memory
        if not alone:
            memories = config.crowded_velocity_memory, config.crowded_appearance_memory
        velocity_rate, appearance_rate = (-math.expm1(-abs(elapsed) / m) for m in memories)
        step = np.average(now.keypoints - before.keypoints, 0, shared_weights(before, now))
        self.velocity += (step / elapsed - self.velocity) * velocity_rate
        self.appearance = self.appearance.blended(appearance, appearance_rate)
        self.last, self.time, self.alone = seen, time, alone
