"""Decide which tracks of the cameras show the same person.

That is decided anew for each second, so one camera's tracker may lose people or confuse them.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from feater_mm.fusion.rays import (
    Limbs,
    Tracklet,
    directions_of,
    epipolar_errors,
    pose_of,
    triangulate,
)
from feater_mm.motion.filters import cauchy

_WINDOW = 1.0  # seconds
_SAMPLES = 12  # instants of each
_TOLERANCE = 0.04  # of a person's size
_SAME = 0.5  # the affinity from which two tracks are one person's
_OTHER_SIZE = 0.45  # the logarithm of the ratio between two views' ideas of a person's size
_LEAST_WEIGHT = 1.0  # of the joints that both views show, in an instant


class Piece(NamedTuple):
    """A tracklet during some of the first camera's frames."""

    tracklet: Tracklet
    frames: np.ndarray

    @property
    def key(self) -> tuple[int, int]:
        """The view, and its own id for the person."""
        return self.tracklet.view, self.tracklet.track.track_id


Group = list[Piece]  # one person in one window


def scales_of(tracklets: Sequence[Tracklet], limbs: Sequence[Limbs]) -> np.ndarray:
    """The calibration's units in a metre (C,), by each view's idea of the person's size."""
    poses = np.array([pose_of(tracklet.camera) for tracklet in tracklets])
    # The middle of a left and a right joint is the same whichever is which.
    rays = [
        directions_of(t.camera, own.slopes.mean(-2))
        for t, own in zip(tracklets, limbs, strict=True)
    ]
    weights = np.stack([own.weights.mean(-1) for own in limbs], -1)
    points, _ = triangulate(poses[:, :3, 3], np.stack(rays, -2), weights)
    depths = ((points[..., None, :] - poses[:, :3, 3]) * poses[:, :3, 2]).sum(-1)
    ratios = depths / np.stack([own.depths for own in limbs], -1)[:, None].clip(1e-3)
    shared = weights.prod(-1)
    return np.median(ratios[shared >= 0.25 * shared.max()], 0)


def _affinity(a: Piece, b: Piece, times: np.ndarray) -> float:
    """From 0 to 1. NaN where the two say nothing of each other, and -inf for two of one view."""
    frames = np.intersect1d(a.frames, b.frames)
    if not len(frames):
        return np.nan
    if a.tracklet.view == b.tracklet.view:
        return -np.inf
    pair, own = (a.tracklet, b.tracklet), times[frames[:: max(len(frames) // _SAMPLES, 1)]]
    first, second = (tracklet.at(own) for tracklet in pair)
    errors, weights = epipolar_errors((pair[0].camera, pair[1].camera), first, second, _TOLERANCE)
    if weights.sum() / len(own) < _LEAST_WEIGHT:
        return np.nan
    # Level cameras have level epipolar lines, along which strangers line up. Their sizes do not.
    scales = scales_of(pair, (first, second))
    if scales.min() <= 0:
        return 0
    unlike = (np.log(scales[0] / scales[1]) / _OTHER_SIZE) ** 2
    return float(np.average(cauchy(errors), weights=weights) * cauchy(unlike))


def _groups(pieces: list[Piece], times: np.ndarray) -> list[Group]:
    """Clusters by average linkage."""
    affinities = np.full((len(pieces), len(pieces)), np.nan)
    for a, b in combinations(range(len(pieces)), 2):
        affinities[a, b] = affinities[b, a] = _affinity(pieces[a], pieces[b], times)
    counts = 1.0 - np.isnan(affinities)
    totals, groups = np.where(counts, affinities, 0), [[piece] for piece in pieces]
    while len(groups) > 1:
        means = totals / counts.clip(1)
        np.fill_diagonal(means, 0)
        a, b = sorted(np.unravel_index(means.argmax(), means.shape))
        if means[a, b] < _SAME:
            break
        groups[a] += groups.pop(b)
        for sums in (totals, counts):
            sums[a] += sums[b]
            sums[:, a] += sums[:, b]
        totals, counts = (np.delete(np.delete(sums, b, 0), b, 1) for sums in (totals, counts))
    return groups


def group_views(tracklets: Sequence[Tracklet], times: np.ndarray) -> list[list[Group]]:
    """For each window of ``times``, its groups. The tracklets are on that clock."""
    windows = []
    count = np.clip(round(np.ptp(times) / _WINDOW), 1, len(times))
    starts, ends = np.reshape([t.times[[0, -1]] for t in tracklets], (-1, 2)).T
    for frames in np.array_split(np.arange(len(times)), count):
        near = (starts < times[frames[-1]] + _WINDOW) & (ends > times[frames[0]] - _WINDOW)
        shown = (tracklets[at] for at in np.flatnonzero(near).tolist())
        pieces = (Piece(tracklet, frames[tracklet.covers(times[frames])]) for tracklet in shown)
        windows.append(_groups([piece for piece in pieces if len(piece.frames)], times))
    return windows


def link_people(windows: list[list[Group]]) -> list[list[Piece]]:
    """Each person's pieces. A group goes to whoever had most of its tracks before."""
    people: list[dict[int, Group]] = []
    owners: dict[tuple[int, int], int] = {}
    for at, groups in enumerate(windows):
        matched = dict(enumerate(group for group in groups if len(group) > 1))
        votes = Counter(
            (number, owners[piece.key])
            for number, group in matched.items()
            for piece in group
            if piece.key in owners
        )
        for (number, person), _ in votes.most_common():
            if number in matched and at not in people[person]:
                people[person][at] = matched.pop(number)
        people += [{at: group} for group in matched.values()]
        owners |= {p.key: n for n, person in enumerate(people) for p in person.get(at, ())}
    # Whom only one camera shows for a while is followed in that one, forwards and backwards.
    for order in (range(len(windows)), reversed(range(len(windows)))):
        owners, taken = {}, {id(group) for person in people for group in person.values()}
        for at in order:
            for group in windows[at]:
                owner = owners.get(group[0].key)
                if id(group) not in taken and owner is not None:
                    people[owner].setdefault(at, group)
            owners |= {p.key: n for n, person in enumerate(people) for p in person.get(at, ())}
    return [[piece for group in person.values() for piece in group] for person in people]
