"""The steps between a clip's raw estimates and its result."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from feater_mm.errors import InputError
from feater_mm.motion.fit import fit
from feater_mm.motion.floor import find_floor
from feater_mm.motion.sides import untangle
from feater_mm.motion.smoothing import smooth_keypoints
from feater_mm.structures.clip import Clip, ModelInfo
from feater_mm.structures.track import Track
from feater_mm.tracking.cleanup import clean_tracks

_STATURES = 0.8, 2.4  # metres
_RATES = 1, 2000  # frames a second


def check_fit_options(model: ModelInfo, smooth: bool, height: float | None, in_place: bool) -> None:
    """Refuse what ``refine`` could not do, before any frame is estimated."""
    if height is not None and not _STATURES[0] <= height <= _STATURES[1]:
        raise InputError(f"Expected a height from 0.8 to 2.4 metres, not {height:g}.")
    if (height is not None or in_place) and (model.body is None or not smooth):
        raise InputError("--height and --in-place need a mesh model, a file, and no --no-smooth.")


def check_rate(rate: float | None) -> None:
    """Refuse a true frame rate that no camera has."""
    if rate is not None and not _RATES[0] <= rate <= _RATES[1]:
        raise InputError(f"Expected a rate from 1 to 2,000 frames a second, not {rate:g}.")


def slow_motion_of(clip: Clip, rate: float | None) -> float:
    """``Clip.slow_motion``, if the clip was filmed at ``rate`` frames a second."""
    check_rate(rate)
    return rate * clip.frame_time if rate and clip.is_video else 1


def prepare(clip: Clip) -> Clip:
    """One camera's raw clip with clean tracks, continuous sides and smooth keypoints."""
    clip = clean_tracks(clip)

    def prepared(track: Track) -> Track:
        parts = np.split(np.arange(len(track)), np.flatnonzero(np.diff(track.frames) > 1) + 1)
        pieces = (track[rows[0] : rows[-1] + 1] for rows in parts)
        done = [
            smooth_keypoints(clip.times[p.frames], untangle(clip.times[p.frames], p, clip.model))
            for p in pieces
        ]
        return done[0] if len(done) == 1 else Track.concatenate(done)

    return replace(clip, tracks=tuple(map(prepared, clip.tracks)))


def refine(
    clip: Clip,
    smooth: bool = True,
    height: float | None = None,
    in_place: bool = False,
    track_ids: Collection[int] | None = None,
    rate: float | None = None,
) -> Clip:
    """What ``feater infer`` and ``Inferencer.clip`` do once every frame has been estimated."""
    check_fit_options(clip.model, smooth, height, in_place)
    times, slow_motion = clip.times, slow_motion_of(clip, rate)
    clip = replace(clip, times=times / slow_motion)  # Gravity and speeds need true seconds.
    if smooth and clip.is_video:
        clip = prepare(clip)
    if track_ids is not None:
        clip = replace(clip, tracks=tuple(t for t in clip.tracks if t.track_id in track_ids))
    if smooth and clip.model.body is not None and (clip.is_video or height is not None):
        clip = fit(clip, height, in_place)
    return replace(find_floor(clip), times=times, slow_motion=slow_motion)
