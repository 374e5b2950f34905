import av
import numpy as np
import pytest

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
