from dataclasses import replace

import numpy as np
import pytest

from feater_mm.motion.steps import refine
from feater_mm.tracking.cleanup import clean_tracks
from tests.clips import MODEL
from tests.takes import camera_for, raw_clip, track_of, walk, with_seen

TAKE = walk(3)
CAMERA = camera_for(TAKE, (0, 1.4, 7))


@pytest.fixture
def raw():
    return raw_clip(TAKE, CAMERA)


def ranges(clip):
    return [
        (track.track_id, track.frames[0], track.frames[-1], len(track)) for track in clip.tracks
    ]


def test_ghosts_and_duplicates_go_and_ids_count_from_0(raw):
    other = track_of(walk(3, at=(1.5, 0, -1)), CAMERA, 1)
    twin = track_of(TAKE, CAMERA, 2, track_id=2)[20:50]
    ghost, real = replace(other, track_id=1)[10:14], replace(other, track_id=5)[60:]
    clip = clean_tracks(replace(raw, tracks=(*raw.tracks, ghost, twin, real)))
    assert ranges(clip) == [(0, 0, 89, 90), (1, 60, 89, 30)]
    assert [t.frames[0] for t in refine(clip, track_ids=[1]).tracks] == [60]


def test_fragments_are_joined_and_the_fit_fills_their_gap(raw):
    (track,) = raw.tracks
    stranger = track_of(walk(3, at=(2, 0, 0)), CAMERA, 1, track_id=1)[45:]
    clip = refine(replace(raw, tracks=(track[:40], stranger, replace(track, track_id=2)[46:])))
    assert ranges(clip) == [(0, 0, 89, 90), (1, 45, 89, 45)]
    assert not clip.tracks[0].observations[0].score[40:46].any()
    filled, whole = (c.tracks[0].observations[0].keypoints[40:46] for c in (clip, raw))
    assert np.abs(filled - whole).mean() < 5
    assert np.abs(np.diff(clip.in_world(clip.tracks[0]).joints[:, 0], 2, 0)).max() < 0.03


def test_someone_who_leaves_ends_before_they_fly_away(raw):
    (track,) = raw.tracks
    track.poses.joints[82:] *= np.linspace(1.3, 4, 8, dtype=np.float32)[:, None, None]
    for scores in (track.observations[0].keypoint_scores, track.observations[0].point_scores):
        scores[82:] *= 0.5
    clip = refine(raw)
    assert ranges(clip) == [(0, 0, 81, 82)]
    assert np.ptp(clip.in_world(clip.tracks[0]).joints[:, 0, 1:], axis=0).max() < 0.3


def test_a_2d_models_tracks_are_mended_and_smoothed_too(raw):
    seen, names = raw.tracks[0].observations[0], MODEL.keypoint_names
    track = with_seen(raw.tracks[0], points_img=seen.keypoints, point_scores=seen.keypoint_scores)
    track = replace(track, poses=None)
    flat = replace(MODEL, point_names=names, joint_names=[], body=None)
    clip = refine(replace(raw, model=flat, tracks=(track[:40], replace(track, track_id=1)[44:])))
    assert ranges(clip) == [(0, 0, 89, 90)]
    ours, theirs = (
        np.abs(np.diff(k, 2, 0)).mean()
        for k in (clip.tracks[0].observations[0].keypoints, seen.keypoints)
    )
    assert ours < 0.4 * theirs
