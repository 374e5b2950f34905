import itertools

import av
import numpy as np
import pytest

from feater_mm.motion.filters import spans
from feater_mm.motion.measures import foot_speeds, sole_heights
from feater_mm.motion.smoothing import smooth_stream
from tests.clips import INTRINSICS, person, photograph, pose, write_video


def test_two_people_who_cross_keep_their_ids(inferencer, tmp_path):
    times = np.arange(36) / 15
    scenes = [
        [
            person(pose(s * 80, np.sin(6 * t + s)), (s * 0.95 * (t - 1.2), 0.1, 4.2 + 0.4 * s))
            for s in (1, -1)
        ]
        for t in times
    ]
    frames = list(
        inferencer.video(write_video(tmp_path / "cross.mp4", list(map(photograph, scenes)), times))
    )
    ids = [set(), set()]
    for frame, scene in zip(frames, scenes, strict=True):
        places = np.array([p.keypoints[:, 0].mean() for p in scene])
        if np.ptp(places) > 60:  # The one behind can be seen.
            for found in frame.people:
                ids[np.abs(places - found.keypoints[:, 0].mean()).argmin()].add(found.track_id)
    assert len(ids[0]) == len(ids[1]) == 1 and ids[0] != ids[1]
    for frame in (frames[0], frames[-1]):
        far, near = (next(p for p in frame.people if p.track_id in own) for own in ids)
        assert near.joints_cam[0, 2] < far.joints_cam[0, 2]
        assert np.array_equal(near.intrinsics, far.intrinsics)


def test_who_leaves_is_dropped_and_who_returns_soon_keeps_their_id(inferencer, tmp_path):
    here, empty = photograph([person(pose(20), (0, 0.1, 4))]), photograph([])
    shown = np.array([0] * 2 + [1] * 14 + [0] * 8 + [1] * 12)
    path = write_video(
        tmp_path / "visit.mp4", [here if s else empty for s in shown], np.arange(36) / 10
    )
    found = [[p.track_id for p in frame.people] for frame in inferencer.video(path)]
    assert not any(ids for ids, s in zip(found, shown, strict=True) if not s)
    assert found[8:16] == [[0]] * 8 and found[30:] == [[0]] * 6


def test_track_ids_keeps_exactly_those_tracks(inferencer, tmp_path):
    image = photograph([person(pose(), (x, 0.1, 4)) for x in (-0.7, 0.7)])
    path = write_video(tmp_path / "two.mp4", [image] * 2, [0, 0.1])
    both, second = (list(inferencer.video(path, track_ids=ids)) for ids in (None, [1, 7]))
    assert [[p.track_id for p in frame.people] for frame in both + second] == [[0, 1]] * 2 + [
        [1]
    ] * 2
    assert np.array_equal(second[1].people[0].keypoints, both[1].people[1].keypoints)


def test_someone_who_walks_in_has_one_id(inferencer, shared):
    frames = inferencer.video(shared / "data/videos/come_and_go.mp4", 5.5, 8, smooth=False)
    assert {person.track_id for frame in frames for person in frame.people} == {0}


def test_someone_at_the_edge_of_a_wide_lens_faces_the_right_way(inferencer, monkeypatch):
    wide = INTRINSICS.copy()
    wide[[0, 1], [0, 1]] = 170
    monkeypatch.setattr(inferencer, "focal", 170)
    for side in (-1, 1):  # They face straight along the axis, 38 degrees off their own ray.
        true = person(pose(), (2.0 * side, 0, 2.6))
        outline = (true.vertices_cam @ wide.T)[:, :2] / true.vertices_cam[:, 2:]
        (found,) = inferencer(photograph([true], wide), [[*outline.min(0), *outline.max(0)]])
        across = found.joints_cam[16] - found.joints_cam[17]
        assert abs(np.degrees(np.arctan2(across[2], across[0]))) < 19


@pytest.mark.parametrize(("name", "count"), [("one_person", 1), ("several_people", 2)])
def test_real_people_keep_one_id_and_smoothing_halves_their_acceleration(
    name, count, inferencer, shared
):
    path = shared / f"data/videos/{name}.mp4"
    raw = list(inferencer.video(path, smooth=False))
    with av.open(path) as container:
        assert len(raw) == container.streams.video[0].frames
    steady = list(smooth_stream(raw, inferencer.info))
    for largest in sorted(raw[0].people, key=lambda p: p.box[1] - p.box[3])[:count]:
        before, after = (
            np.array(
                [
                    p.joints_cam - p.joints_cam[0]
                    for f in frames
                    for p in f.people
                    if p.track_id == largest.track_id
                ]
            )
            for frames in (raw, steady)
        )
        assert len(before) >= 0.95 * len(raw)
        assert np.abs(np.diff(after, 2, 0)).mean() < 0.5 * np.abs(np.diff(before, 2, 0)).mean()


def fitted(inferencer, shared, name, first, last, rate=30):
    return inferencer.clip(shared / f"data/videos/{name}.mp4", first / rate, last / rate)


def test_a_real_walkers_legs_take_turns_and_there_is_no_ghost(inferencer, shared):
    clip = fitted(inferencer, shared, "walk", 70, 145)
    (track,) = clip.tracks
    strikes = sorted(
        (rows.start, foot) for foot in (0, 1) for rows in spans(track.contacts[:, foot])
    )
    assert len(strikes) >= 5 and np.diff([foot for _, foot in strikes]).all()
    assert np.median(foot_speeds(clip, track)[track.contacts]) < 0.01


def test_a_real_flip_goes_all_the_way_round_and_who_leaves_does_not_fly_off(inferencer, shared):
    clip = fitted(inferencer, shared, "park", 150, 216)
    walker, flipper = sorted(
        (clip.in_world(t).joints for t in clip.tracks), key=lambda j: j[0, 0, 1]
    )
    x, y, _ = (flipper[:, 12] - flipper[:, 0]).T
    assert len(flipper) == 66 and np.ptp(np.unwrap(np.arctan2(x, y))) > np.radians(300)
    assert flipper[0, 0, 1] > 2.2 and flipper[-1, 0, 1] < 1.2  # from the roof to the ground
    assert np.ptp(walker[:, 0, 1:], axis=0).max() < 0.7


def test_a_real_sprinter_gets_somewhere_under_a_panning_camera_in_a_whole_box(inferencer, shared):
    clip = fitted(inferencer, shared, "sprint", 295, 335, 29)
    track = max(clip.tracks, key=len)
    heights, pelvis = np.diff(track.observations[0].box[:, 1::2]), clip.in_world(track).joints[:, 0]
    assert heights.min() > 0.7 * np.median(heights)
    assert 5 < np.linalg.norm(pelvis[-1] - pelvis[0]) / np.ptp(clip.times[track.frames]) < 13


def test_several_real_people_stand_on_one_floor(inferencer, shared):
    clip = fitted(inferencer, shared, "several_people", 0, 24, 60)
    soles = [sole_heights(clip, track[::8]).min(1) for track in clip.tracks]
    assert len(soles) >= 2 and np.abs(np.concatenate(soles)).max() < 0.05


@pytest.mark.parametrize("turn", [1, 2])
def test_a_turned_photo_gives_the_upright_ones_person(turn, inferencer, shared):
    with av.open(shared / "data/videos/walk.mp4") as container:
        picture = next(itertools.islice(container.decode(video=0), 100, None))
    image = picture.to_ndarray(format="rgb24")
    (upright,), (found,) = inferencer(image), inferencer(np.rot90(image, turn).copy())
    roll = np.linalg.matrix_power([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], turn)
    # Someone on their side is posed as they lie if that is surer, and then differs a little.
    limit = 0.08 if turn == 1 else 0.02
    assert np.abs(found.joints_cam - upright.joints_cam @ roll.T).mean() < limit
    pixels = found.joints_cam @ found.intrinsics.T
    assert np.abs(pixels[16:22, :2] / pixels[16:22, 2:] - found.keypoints[5:11]).mean() < 8
