"""Synchronise videos by the motion: at the right offset, joints lie on their epipolar lines."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from feater_mm.fusion.rays import Tracklet, epipolar_errors
from feater_mm.motion.filters import cauchy

MAX_OFFSET = 2.2  # seconds: two, and a margin in which to see the peak

_TOLERANCE = 0.02  # of a person's size
_SAMPLES = 100  # instants of a video at which it is compared
_SEARCHES = (1 / 60, MAX_OFFSET), (1 / 480, 0.1)  # the step and the reach, in seconds
_DOUBT = 0.15  # seconds of disagreement added to each overlap, so that a short one cannot win


def _scores(
    ours: Sequence[Tracklet], theirs: Sequence[Tracklet], offsets: np.ndarray, fine: bool
) -> np.ndarray:
    """How well two views agree (O,), from 0 to 1, if their clock is so far ahead of ours."""
    near, total, overlap = np.zeros((3, len(offsets)))
    if not ours or not theirs:
        return near
    every = max(sum(len(a.times) for a in ours) // _SAMPLES, 1)
    shared: dict[float, np.ndarray] = {}
    for a in ours:
        times = a.times[a.track.frames % every == 0]
        if not len(times):
            continue
        own, later = a.at(times), times + offsets[:, None]
        best, covered = np.zeros((2, *later.shape)), np.zeros(later.shape, bool)
        for b in theirs:
            if b.times[0] - b.step < later[-1, -1] and b.times[-1] + b.step > later[0, 0]:
                errors, weights = epipolar_errors(
                    (a.camera, b.camera), own, b.at(later), _TOLERANCE
                )
                if fine:
                    errors = _without_bias(errors, weights)
                found = np.stack([weights * cauchy(errors), weights]).sum((-1, -2))
                best, covered = np.where(found[0] > best[0], found, best), covered | b.covers(later)
        near, total = near + best[0].sum(1), total + best[1].sum(1)
        for time, column in zip(times, covered.T, strict=True):
            shared[time] = column | shared.get(time, False)
    overlap += sum(shared.values()) * every * ours[0].step
    return near / (total + 1e-9) * overlap / (overlap + _DOUBT * (not fine) + 1e-9)


def _without_bias(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Errors (O, T, ...) less what lasts: that is the network's or the calibration's.

    In a slow motion, it would pass for an offset. Strangers keep most of theirs.
    """
    weights = weights * cauchy(errors, 2)
    bias = (weights * errors).sum(1, keepdims=True) / (weights.sum(1, keepdims=True) + 1)
    return errors - bias.clip(-2, 2)


def _best(curves: dict[tuple[int, int], np.ndarray], count: int) -> np.ndarray:
    """The whole steps (C,) whose differences score most, on curves that are centred on 0."""
    reach = len(curves[0, 1]) // 2
    steps = np.arange(-reach, reach + 1)
    curves = curves | {(b, a): curve[::-1] for (a, b), curve in curves.items()}

    def scores(view: int, found: np.ndarray) -> np.ndarray:
        others = (other for other in range(count) if other != view)
        each = [np.interp(steps - found[o], steps, curves[o, view], 0, 0) for o in others]
        return np.sum(each, 0) - 1e-9 * np.abs(steps)

    # Any one view may be poor, so each in turn gives the start.
    results = []
    for first in range(count):
        found = np.array(
            [0 if v == first else curves[first, v].argmax() - reach for v in range(count)]
        )
        for view in [*range(count)] * 3:
            found[view] = steps[scores(view, found).argmax()]
        results.append((sum(scores(view, found).max() for view in range(count)), found - found[0]))
    return max(results, key=lambda result: result[0])[1]


def find_offsets(views: Sequence[Sequence[Tracklet]]) -> np.ndarray:
    """Each view's time (C,) less the first one's at the same instant, finer than a frame."""
    offsets = np.zeros(len(views))
    for fine, (step, seconds) in enumerate(_SEARCHES):
        tried = step * np.arange(-round(seconds / step), round(seconds / step) + 1)
        curves = {
            (a, b): _scores(views[a], views[b], offsets[b] - offsets[a] + tried, bool(fine))
            for a, b in combinations(range(len(views)), 2)
        }
        offsets += step * _best(curves, len(views))
    return offsets
