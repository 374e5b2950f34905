"""The strides of a walk or a run: from one landing of a foot to its next."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import median_filter

from feater_mm.motion.figure import SIDES
from feater_mm.motion.filters import rate_of, spans

_SHORTEST = 0.2  # metres; a foot that moves less has shuffled, or its contact has flickered
_LONGEST_TIME = 3.0  # seconds; a slower stride has a pause in it
_NEARLY_THERE = 0.1  # of a stride's length
_SLOWEST_BELT = 0.25  # metres a second


class Stride(NamedTuple):
    """Metres and seconds."""

    side: str
    start: float  # the time of the first frame of its first contact
    end: float  # the same, of the next contact
    length: float  # over the ground
    time: float  # finer than the frames, and so not quite ``end - start``

    @property
    def speed(self) -> float:
        """In metres a second."""
        return self.length / self.time


class _Landing(NamedTuple):
    row: int
    place: np.ndarray  # (2,)


def belt_travel(times: np.ndarray, balls: np.ndarray, contacts: np.ndarray) -> np.ndarray:
    """How far a treadmill has carried the planted feet (T, 3). On firm ground it is 0.

    Args:
        balls: (T, 2, 3) of the feet, which lie still for most of a stance.
    """
    velocities = rate_of(times, balls) * (1, 0, 1)
    stances = sorted(
        (times[rows].mean(), *np.median(velocities[rows, foot], 0))
        for foot in range(2)
        for rows in spans(contacts[:, foot])
    )
    if len(stances) < 2:
        return np.zeros((len(times), 3))
    middles, *axes = np.transpose(stances)
    belt = median_filter(np.transpose(axes), (5, 1), mode="mirror")
    belt *= np.linalg.norm(belt, axis=1, keepdims=True) > _SLOWEST_BELT
    each_frame = np.stack([np.interp(times, middles, axis) for axis in belt.T], 1)
    return cumulative_trapezoid(each_frame, times, axis=0, initial=0)


def find_strides(times: np.ndarray, feet: np.ndarray, contacts: np.ndarray) -> list[Stride]:
    """The whole strides of unbroken frames, in which the other foot lands exactly once.

    Args:
        feet: (T, 2, 3) a point of the left and the right foot, with y up.
        contacts: (T, 2) whether each is planted.
    """
    paths = feet[..., ::2].swapaxes(0, 1)
    landings = [_landings(path, planted) for path, planted in zip(paths, contacts.T, strict=True)]
    strides = []
    for side, path, own, others in zip(SIDES, paths, landings, landings[::-1], strict=True):
        other_rows = np.array([landing.row for landing in others])
        for first, second in pairwise(own):
            # In a hop on both feet, the other lands at nearly the same time.
            margin = 0.1 * (second.row - first.row)
            between = np.searchsorted(other_rows, [first.row + margin, second.row - margin])
            length = float(np.linalg.norm(second.place - first.place))
            start, end = (_arrival(times, path, landing, length) for landing in (first, second))
            if np.ptp(between) == 1 and 0 < end - start < _LONGEST_TIME:
                stride = Stride(side, times[first.row], times[second.row], length, end - start)
                strides.append(stride)
    return sorted(strides, key=lambda stride: stride.start)


def _landings(path: np.ndarray, planted: np.ndarray) -> list[_Landing]:
    landings: list[_Landing] = []
    for rows in spans(planted):
        # Later in a stance the heel rises and moves on, and the clip may end before it does.
        place = np.median(path[rows][: (rows.stop - rows.start + 1) // 2], 0)
        if not landings or np.linalg.norm(place - landings[-1].place) > _SHORTEST:
            landings.append(_Landing(rows.start, place))
    return landings


def _arrival(times: np.ndarray, path: np.ndarray, landing: _Landing, length: float) -> float:
    """When the foot was nearly there, or NaN if that was before the first frame.

    It is still fast then, so the moment is sharp. That of the contact is uncertain by a few frames.
    """
    rows = slice(np.searchsorted(times, times[landing.row] - _LONGEST_TIME), landing.row + 1)
    beyond = np.linalg.norm(path[rows] - landing.place, axis=1) - _NEARLY_THERE * length
    if beyond.max() <= 0:
        return np.nan
    last = np.flatnonzero(beyond > 0)[-1]
    return float(np.interp(0, -beyond[last : last + 2], times[rows][last : last + 2]))
