"""When each foot is planted, at which height, and when the body flies."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from feater_mm.motion.actor import Actor
from feater_mm.motion.evidence import Support, Views
from feater_mm.motion.figure import SOLES
from feater_mm.motion.filters import local_mean, rate_of, spans, usual_step

GRAVITY = 9.81
_IN_DEPTH = 0.3  # How much motion along a single camera's line of sight counts: it is mostly noise.
_STILL, _STILL_SHARE = 0.17, 0.3  # metres a second, plus this share of both feet's mean speed
_CREEP, _CREEP_TIME = 0.07, 0.25  # metres that a planted foot may seem to move, and in which time
_SAME_PLACE = 0.04  # metres
_ROLL = 0.01  # metres that one end of a walker's foot moves, at least, as it rolls on or off
_SLIDING = 0.8  # metres a second
_LIFTED = 0.09  # metres over the other foot, from which a still foot bears no weight
_BRIEF = 0.2  # seconds; a shorter stance is believed only at speed
_LONGEST_FLIGHT = 1.5  # seconds


class Stance(NamedTuple):
    """One foot's stay on the ground."""

    foot: int  # 0 is the left
    rows: slice
    place: np.ndarray  # (3,) of the sole


def across_sight(
    vectors: np.ndarray, blind_axes: np.ndarray, kept: np.ndarray | float = _IN_DEPTH
) -> np.ndarray:
    """Vectors (T, ..., 3) with their part along the line of sight (T, 3) shrunk to ``kept``."""
    axes = blind_axes.reshape(len(vectors), *[1] * (vectors.ndim - 2), 3)
    return vectors - (1 - kept) * axes * (vectors * axes).sum(-1, keepdims=True)


def find_contacts(actor: Actor, views: Views) -> np.ndarray:
    """Whether the left and right heel and ball are planted (T, 2, 2): still, and bearing weight."""
    times, soles, centres = actor.times, actor.at(SOLES[:, :2]), actor.motion.centres
    travel = np.linalg.norm(local_mean(times, rate_of(times, centres), 0.5), axis=1)
    kept = _IN_DEPTH * travel.clip(0.3, 1)[:, None, None, None]
    velocities = across_sight(rate_of(times, soles), views.blind_axes(centres), kept)
    slow = local_mean(times, velocities, 0.07)
    pace = local_mean(times, np.linalg.norm(slow, axis=3).mean((1, 2)), 0.25)
    # A runner's stance is too short to average over, and a stander's noise too large not to.
    haste = (pace / 1.2).clip(0, 1)[:, None, None, None]
    speeds = np.linalg.norm(slow + haste * (velocities - slow), axis=3)
    contacts = speeds < (_STILL + _STILL_SHARE * pace)[:, None, None]

    step, paths = usual_step(times), slow.cumsum(0) * usual_step(times)
    for foot, end in np.ndindex(2, 2):
        _mend(contacts[:, foot, end], paths[:, foot, end], pace, step)
    # Who neither jumps nor slides stands on the foot that moves least.
    for rows in spans(~np.any(contacts, (1, 2))):
        reaches = np.linalg.norm(np.ptp(paths[rows], axis=0), axis=2)
        rise = np.ptp(centres[max(rows.start - 1, 0) : rows.stop + 1, 1])
        if reaches.min() < 3 * _SAME_PLACE and rise < 2 * _SAME_PLACE:
            foot, end = np.argwhere(reaches == reaches.min())[0]
            contacts[rows, foot] = speeds[rows, foot, end, None] < _SLIDING
    least_roll = np.interp(travel, (0.4, 1), (_SAME_PLACE, _ROLL))
    for foot in range(2):
        # No step is as brief as a network's lapse.
        for before, after in pairwise(spans(np.any(contacts[:, foot], 1))):
            gap = slice(before.stop - 1, after.start + 1)
            reach = np.linalg.norm(np.ptp(paths[gap, foot].mean(1), axis=0))
            if np.ptp(times[gap]) < _BRIEF and reach < 3 * _SAME_PLACE:
                contacts[gap, foot] = True
        for rows in spans(np.any(contacts[:, foot], 1)):
            free = rows.start > 0, rows.stop < len(times)
            _flatten(contacts[rows, foot], paths[rows, foot], free, least_roll[rows].mean())
    contacts &= actor.feet_seen[:, None, None]
    heights = local_mean(times, soles[..., 1].min(2), 0.04)
    for foot in range(2):
        lifted = heights[:, foot] - heights[:, 1 - foot]
        for rows in spans(np.any(contacts[:, foot], 1)):
            # On stairs the upper foot becomes the lower. One that is held in the air never does.
            if np.percentile(lifted[rows], 10) > _LIFTED:
                contacts[rows, foot] = False
    return contacts


def _mend(still: np.ndarray, path: np.ndarray, pace: np.ndarray, step: float) -> None:
    """Close the gaps that noise makes in a stance, and free a foot that creeps. In place."""
    for before, after in pairwise(spans(still)):
        away = np.linalg.norm(path[before.stop : after.start + 1] - path[before.stop - 1], axis=1)
        if away[-1] < _SAME_PLACE and away.max() < 1.5 * _SAME_PLACE:
            still[before.stop : after.start] = True
    reach = max(round(_CREEP_TIME / step), 1)
    for rows in spans(still):
        own = np.arange(rows.start, rows.stop)
        ahead, behind = ((own + shift).clip(rows.start, rows.stop - 1) for shift in (reach, -reach))
        moved = np.linalg.norm(path[ahead] - path[behind], axis=1)
        still[rows] = moved < _CREEP + 0.2 * pace[rows]
    for rows in spans(still):
        at_end = rows.start == 0 or rows.stop == len(still)
        still[rows] = at_end or (rows.stop - rows.start) * step > _BRIEF / (
            1 + 2 * pace[rows].mean()
        )


def _flatten(planted: np.ndarray, paths: np.ndarray, free: tuple[bool, bool], roll: float) -> None:
    """Within a stance (T, 2), one end of the foot is up only if it clearly moves. In place.

    At a start or an end that is ``free``, and not the track's, a move of ``roll`` metres is enough.
    """
    for end in range(2):
        for rows in spans(~planted[:, end]):
            rolls = (rows.start == 0 and free[0]) or (rows.stop == len(planted) and free[1])
            swing = np.linalg.norm(np.ptp(paths[rows, end] - paths[rows, 1 - end], axis=0))
            planted[rows, end] = swing < (roll if rolls else 1.5 * _SAME_PLACE)


def stances_of(actor: Actor, contacts: np.ndarray) -> list[Stance]:
    """In the order of their starts."""
    soles = actor.at(SOLES[:, :2])
    places = soles.mean(2)
    places[..., 1] = soles[..., 1].min(2)
    found = [
        Stance(foot, rows, np.median(places[rows, foot], 0))
        for foot in range(2)
        for rows in spans(np.any(contacts[:, foot], 1))
    ]
    return sorted(found, key=lambda stance: stance.rows.start)


def levels_of(heights: np.ndarray, tolerance: float) -> np.ndarray:
    """The heights of stances in a row, with each run on one level replaced by its median."""
    starts = [0]
    for at in range(1, len(heights)):
        recent = np.median(heights[max(starts[-1], at - 3) : at])
        now, then = heights[at] - recent, heights[min(at + 1, len(heights) - 1)] - recent
        confirmed = min(abs(now), then * np.sign(now)) > tolerance
        drift = abs(recent - np.median(heights[starts[-1] : min(starts[-1] + 5, at)]))
        if confirmed or abs(now) > 2 * tolerance or drift > 3 * tolerance:
            starts.append(at)
    runs = np.split(heights, starts[1:])
    return np.concatenate([np.full(len(run), np.median(run)) for run in runs])


def _falling(actor: Actor, contacts: np.ndarray) -> np.ndarray:
    """The downward acceleration (T,) between two stances, where the body follows a parabola."""
    times, heights = actor.times, actor.motion.centres[:, 1]
    falling, seen = np.zeros(len(times)), actor.feet_seen
    for rows in spans(~np.any(contacts, (1, 2))):
        if rows.start == 0 or rows.stop == len(times) or seen[rows].mean() < 0.5:
            continue
        # A foot that pushes off or lands is already, or still, moving.
        margin = round(0.03 / usual_step(times))
        inner = slice(rows.start + margin, rows.stop - margin)
        around = slice(rows.start - 1, rows.stop + 1)
        seconds = np.ptp(times[around])
        measured = -2 * np.polyfit(times[around] - times[rows.start], heights[around], 2)[0]
        doubt = 0.35 * GRAVITY + 0.05 / seconds**2
        if seconds < _LONGEST_FLIGHT and abs(measured - GRAVITY) < doubt and measured > 0:
            falling[inner] = GRAVITY
    return falling


def support_of(actor: Actor, contacts: np.ndarray, tolerance: float, base: float = 0) -> Support:
    """Levels within ``tolerance`` of the floor are the floor. Who never stands is at ``base``."""
    levels, stances = np.full((len(contacts), 2), base), stances_of(actor, contacts)
    if stances:
        heights = levels_of(np.array([stance.place[1] for stance in stances]), tolerance)
        heights[(heights > -3 * tolerance) & (heights < tolerance)] = 0  # The floor is the lowest.
        # Between two stances a foot stays above the lower one.
        for foot in range(2):
            pairs = list(zip(stances, heights, strict=True))
            own = [pair for pair in pairs if pair[0].foot == foot] or pairs
            levels[:, foot] = np.where(
                np.arange(len(levels)) < own[0][0].rows.start, *heights[[0, -1]]
            )
            for (before, height), (after, next_height) in pairwise(own):
                levels[before.rows.stop : after.rows.start, foot] = min(height, next_height)
            for stance, height in own:
                levels[stance.rows, foot] = height
        # Before the first stance and after the last, the person may be anywhere lower.
        lowest = local_mean(actor.times, actor.at(SOLES[:, :2])[..., 1].min(2), 0.1)
        free = ~contacts.any(2) & (lowest < levels - 2 * tolerance) & (levels > 0)
        levels[free] = 0
    return Support(contacts, levels, _falling(actor, contacts), actor.feet_seen)
