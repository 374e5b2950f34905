import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.structures.recorder import record
from feater_mm.structures.track import Track
from tests.clips import MODEL, frames_of, person, pose
from tests.results import assert_same_people, two_walkers, walker


def test_frames_come_back_from_a_clip_and_are_skinned_only_when_asked_for(monkeypatch):
    frames = two_walkers()
    with monkeypatch.context() as patch:
        patch.setattr(Body, "forward", None)
        clip = record(frames, MODEL)
        assert len(list(clip.people(vertices=False))) == 41
    assert [len(track) for track in clip.tracks] == [38, 16]
    assert_same_people(clip.people(), [frame.people for frame in frames])
    track = clip.tracks[1]
    joined = Track.concatenate([track[:5], track[track.frames >= 30]])
    assert np.array_equal(joined.poses.joints, track.poses.joints)


@given(st.integers(0, 2**31))
def test_a_transform_moves_a_free_mesh_rigidly(seed):
    rng, model, true = np.random.default_rng(seed), replace(MODEL, parametric=False), walker(1)
    true = replace(
        true, vertices_cam=true.vertices_cam + rng.normal(0, 0.01, true.vertices_cam.shape)
    )
    clip, move = record(frames_of([0], [[true]]), model), np.eye(4)
    move[:3] = np.column_stack([Rotation.random(random_state=seed).as_matrix(), rng.normal(size=3)])
    moved = replace(clip.tracks[0], poses=clip.tracks[0].poses.transformed(move))
    found = model.person_of(moved, 0, clip.camera).vertices_cam
    assert_allclose(found, true.vertices_cam @ move[:3, :3].T + move[:3, 3], atol=1e-5)


def test_a_long_clips_free_vertices_stay_on_the_disk():
    (frame,) = frames_of([0], [[person(pose(), (0, 0, 4))]])
    frames = (replace(frame, index=i, time=i / 30) for i in range(200))
    tracemalloc.start()
    offsets = record(frames, replace(MODEL, parametric=False)).tracks[0].poses.vertex_offsets
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < offsets.nbytes / 2 and np.abs(offsets[-1]).max() < 1e-5


def test_timestamps_in_pairs_do_not_set_the_frame_rate():
    times = [i // 2 / 10 + i % 2 * 1e-4 for i in range(20)]  # as version 0.1 saved them
    assert record(frames_of(times, [[]] * 20), MODEL).frame_time == pytest.approx(0.1, abs=1e-3)
