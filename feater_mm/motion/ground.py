"""One floor for everyone: its height, and each person's size on it.

One camera sees a small person nearby and a large one far away alike. Sizes are therefore chosen
that bring the feet onto one floor, and who would need an unlikely size stands on something else.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feater_mm.motion.actor import Actor
from feater_mm.motion.contacts import levels_of, stances_of
from feater_mm.motion.figure import SOLES

_SMALLEST, _LARGEST = 0.5, 1.15  # factors on the network's size, which is an adult's
_SPREAD = 0.07  # of their logarithm among adults, with the network's own error
_CHILD, _RAISED = 3.5, 3.0  # the costs of explaining a person so
_STEP, _STEP_SHARE = 0.095, 0.04  # metres, and of the camera's height: less is no change of level


class Footing(NamedTuple):
    """Where a person stands, at their present size."""

    level: float  # the lowest on which they stand for a fair part of their time
    camera: float  # the camera's height meanwhile
    weight: float  # from 0 to 1, by how long and how large their feet are seen

    @classmethod
    def of(
        cls, actors: Sequence[Actor], contacts: Sequence[np.ndarray], camera: float, size: float
    ) -> Footing:
        """From all stretches of a track. ``size`` is its box's over the main person's."""
        pairs = zip(actors, contacts, strict=True)
        stances = [
            (s.place[1], np.ptp(a.times[s.rows])) for a, c in pairs for s in stances_of(a, c)
        ]
        heights, durations = np.reshape(stances, (-1, 2)).T
        if not len(heights):
            lowest = np.concatenate(
                [actor.at(SOLES[:, :2])[..., 1].min((1, 2)) for actor in actors]
            )
            return cls(float(np.median(lowest)), camera, 0.02)
        step = tolerance(camera - np.median(heights))
        levels = levels_of(heights, step)
        seconds = sum(np.ptp(actor.times) * actor.feet_seen.mean() for actor in actors)
        # A little lower for a moment is an error of depth. Far lower is a jump down.
        order = np.argsort(levels)
        lasting = durations[order].cumsum() >= 0.15 * durations.sum()
        lowest, deepest = levels[order][lasting.argmax()], np.percentile(levels, 2, method="lower")
        near = np.abs(levels - (deepest if deepest < lowest - 3 * step else lowest)) < step
        return cls(
            float(np.median(heights[near])),
            camera,
            min(size, 1) * (0.1 + 0.9 * min(seconds / 2, 1)),
        )

    def scale_onto(self, floor: float) -> float:
        """The factor on the size that puts the feet on a floor, or 1 if no likely one does."""
        below, wanted = self.camera - self.level, self.camera - floor
        if below < 0.3 or wanted > _LARGEST * below + tolerance(wanted):
            return 1.0
        return float(np.clip(wanted / below, _SMALLEST, _LARGEST))

    def cost(self, floor: float) -> float:
        """How unlikely a floor is, for this person."""
        off = (self.level - floor) / (0.03 + _SPREAD * abs(self.camera - self.level))
        rest = self.camera + self.scale_onto(floor) * (self.level - self.camera) - floor
        sunk = 10 * (rest < -tolerance(self.camera - floor))  # Nobody is under the floor.
        return self.weight * (min(off**2 / 2, _RAISED if off > 0 else _CHILD) + sunk)


def tolerance(camera_height: float) -> float:
    """The least difference between two levels that one camera, so far above them, can tell."""
    return _STEP + _STEP_SHARE * abs(camera_height)


def floor_under(footings: Sequence[Footing], sure: int | None = None) -> float:
    """The likeliest floor. ``sure`` is the index of someone whose size is known."""
    known = footings[sure or 0]
    weighty = sorted(footings, key=lambda footing: -footing.weight)[:20]
    levels = np.array([footing.level for footing in weighty])
    # A tall and a short person meet on a floor between their levels.
    candidates = np.unique(np.linspace(levels[0], levels, 21))
    best = min(candidates, key=lambda floor: sum(footing.cost(floor) for footing in weighty))
    if sure is not None and known.level < best + 2 * tolerance(known.camera - best):
        return known.level
    return float(best)
