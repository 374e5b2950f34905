"""Mend a clip's tracks with all of their future known: what the tracker could not do on the way."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Observations, Track
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import confidences


def clean_tracks(clip: Clip, config: TrackerConfig | None = None) -> Clip:
    """One camera's clip without ghosts, duplicates and unsure ends, and with fragments joined.

    Short gaps get rows with scores of 0, for a later step to fill. Ids count from 0 again.
    """
    config = config or TrackerConfig()
    bounds = np.array([0, *clip.cuts, len(clip.times)])
    shots: list[list[Track]] = [[] for _ in bounds[1:]]
    for track in clip.tracks:
        for shot, (start, stop) in enumerate(pairwise(np.searchsorted(track.frames, bounds))):
            if start < stop:
                shots[shot].append(track[start:stop])
    tracks, durations = [], np.diff(clip.times, append=clip.times[-1] + clip.frame_time)
    for own, (start, stop) in zip(shots, pairwise(bounds), strict=True):
        least = min(config.ghost_time, np.ptp(clip.times[start:stop]) / 2)
        trimmed = [p for track in own for p in _sure_pieces(track, clip, config)]
        pieces = [piece for piece, sure in trimmed if durations[sure].sum() >= least]
        joined = _joined(_without_duplicates(pieces, config), clip.times, config)
        tracks += [_filled(track, clip.times, config) for track in joined]
    tracks.sort(key=lambda track: (track.frames[0], track.track_id))
    return replace(clip, tracks=tuple(replace(t, track_id=at) for at, t in enumerate(tracks)))


def _sizes(seen: Observations) -> np.ndarray:
    return (seen.box[:, 2:] - seen.box[:, :2]).max(1).clip(1)


def _breaks(times: np.ndarray, track: Track, config: TrackerConfig) -> np.ndarray:
    """Whether too long a gap lies before each row but the first."""
    return (np.diff(times[track.frames]) > config.max_gap) & (np.diff(track.frames) > 1)


def _sure_pieces(track: Track, clip: Clip, config: TrackerConfig) -> list[tuple[Track, np.ndarray]]:
    """The stretches between long gaps, less their unsure ends, each with its sure frames."""
    seen = track.observations[0]
    inside = ((seen.keypoints >= 0) & (seen.keypoints < clip.camera.size)).all(2)
    sureness = confidences(seen.keypoint_scores * inside)
    sure = sureness >= config.sure_end * np.percentile(sureness, 75)
    shown = (seen.keypoint_scores * inside).mean(1)
    at_side = (seen.box[:, 0] <= 1) | (seen.box[:, 2] >= clip.camera.size[0] - 1)
    cut_off = at_side & (shown < config.whole_end * np.median(shown))
    pieces = []
    for rows in np.split(
        np.arange(len(track)), np.flatnonzero(_breaks(clip.times, track, config)) + 1
    ):
        times = clip.times[track.frames[rows]]
        passing = (times - times[0] < 1) | (times[-1] - times < 1)
        kept = rows[sure[rows] & ~(passing & cut_off[rows])]
        if len(kept):
            pieces.append((track[kept[0] : kept[-1] + 1], track.frames[kept]))
    return pieces


def _distances(a: Observations, b: Observations) -> np.ndarray:
    """The mean distance (T,) between the keypoints of two tracks' rows, in the people's sizes."""
    weights = (a.keypoint_scores * b.keypoint_scores).clip(1e-6)
    gaps = np.linalg.norm(a.keypoints - b.keypoints, axis=2)
    return np.average(gaps, 1, weights) / np.sqrt(_sizes(a) * _sizes(b))


def _without_duplicates(pieces: list[Track], config: TrackerConfig) -> list[Track]:
    """Drop each piece that mostly lies on a longer one, and cut off an end that does."""
    kept: list[Track] = []
    ranges = np.zeros((len(pieces), 2), int)
    for piece in sorted(pieces, key=len, reverse=True):
        covered, (first, last) = np.zeros(len(piece), bool), ranges[: len(kept)].T
        for at in np.flatnonzero((first <= piece.frames[-1]) & (last >= piece.frames[0])):
            _, own, others = np.intersect1d(piece.frames, kept[at].frames, True, True)
            distances = _distances(piece[own].observations[0], kept[at][others].observations[0])
            covered[own] |= distances < config.duplicate_track_distance
        if covered.mean() < 0.7:
            free = np.flatnonzero(~covered)
            ranges[len(kept)] = piece.frames[free[[0, -1]]]
            kept.append(piece[free[0] : free[-1] + 1])
    return kept


def _velocity(track: Track, times: np.ndarray) -> np.ndarray:
    """Of the keypoints' mean over these rows, in pixels a second."""
    if len(track) < 2:
        return np.zeros(2)
    elapsed = times[track.frames] - times[track.frames[0]]
    return np.polyfit(elapsed, track.observations[0].keypoints.mean(1), 1)[0]


def _joined(pieces: list[Track], times: np.ndarray, config: TrackerConfig) -> list[Track]:
    """Pieces with one id, and those where one goes on from where the other was heading."""
    by_id: dict[int, list[Track]] = {}
    for piece in sorted(pieces, key=lambda piece: piece.frames[0]):
        by_id.setdefault(piece.track_id, []).append(piece)
    chains: list[list[Track]] = []
    recent: list[list[Track]] = []
    for own in by_id.values():
        head, start = own[0], times[own[0].frames[0]]
        recent = [c for c in recent if start - times[c[-1].frames[-1]] <= config.max_gap]
        costs = []
        for *_, tail in recent:
            gap = start - times[tail.frames[-1]]
            before, after = (t.observations[0] for t in (tail[-1:], head[:1]))
            step = (after.keypoints - before.keypoints).mean((0, 1))
            off = [step - _velocity(end, times) * gap for end in (tail[-6:], head[:6])]
            allowed = (config.join_distance + config.distance_growth * gap) * _sizes(before)[0]
            # From one frame to the next, the tracker has already seen that the clothes differ.
            apart = head.frames[0] - tail.frames[-1] > 1
            alike = 0.5 < _sizes(after)[0] / _sizes(before)[0] < 2
            costs.append(
                np.linalg.norm(off, axis=1).mean() / allowed if apart and alike else np.inf
            )
        if costs and min(costs) < 1:
            recent[int(np.argmin(costs))] += own
        else:
            chains.append(own)
            recent.append(own)
    return [chain[0] if len(chain) == 1 else Track.concatenate(chain) for chain in chains]


def _filled(track: Track, times: np.ndarray, config: TrackerConfig) -> Track:
    counts = np.append(np.where(_breaks(times, track, config), 1, np.diff(track.frames)), 1)
    if (counts == 1).all():
        return track
    rows = np.repeat(np.arange(len(track)), counts)
    since = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    frames, filled = track.frames[rows] + since, track[rows]
    seen = filled.observations[0]
    for scores in (seen.score, seen.keypoint_scores, seen.point_scores):
        scores[since > 0] = 0
    for corner, known in zip(seen.box.T, track.observations[0].box.T, strict=True):
        corner[:] = np.interp(frames, track.frames, known)
    return replace(filled, frames=frames)
