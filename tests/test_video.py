"""Reading, tracking and smoothing."""

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.errors import InputError
from feater_mm.video.smoothing import local_fit, smoothed
from feater_mm.video.sources import read_frames
from tests.clips import BODY, INTRINSICS, frames_of, person, photograph, pose, write_video

UNEVEN = np.cumsum([0, *[0.04, 0.1, 0.02] * 6])


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).integers(256, size=(len(UNEVEN), 241, 321, 3), dtype=np.uint8)


@pytest.mark.parametrize("name", ["vidéo: 1.MP4", "clip.mkv", "clip.ts"])
def test_frames_keep_their_pixels_times_and_numbers_in_any_range(name, noise, tmp_path):
    path = write_video(tmp_path / name, noise, UNEVEN)
    frames = list(read_frames(path))
    assert np.array_equal([frame.image for frame in frames], noise)
    assert_allclose([frame.time for frame in frames], UNEVEN, atol=1e-3)
    part = list(read_frames(path, UNEVEN[7] - 0.005, UNEVEN[12] - 0.005))
    assert [frame.index for frame in part] == [7, 8, 9, 10, 11]
    assert np.array_equal(part[0].image, noise[7])


@pytest.mark.parametrize(
    ("matrix", "stored"),
    [
        ((0, 1, -1, 0), np.rot90),
        ((0, -1, 1, 0), lambda a: np.rot90(a, -1)),
        ((-1, 0, 0, -1), lambda a: a[::-1, ::-1]),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_a_phones_turned_or_mirrored_video_is_read_upright(matrix, stored, noise, tmp_path):
    path = write_video(tmp_path / "phone.mov", [stored(noise[0])], [0], matrix)
    assert np.array_equal(next(read_frames(path)).image, noise[0])


def encode(path, count=60):
    """With B-frames, as most cameras and converters write. Frame i has brightness 4 i."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", 25, {"x264-params": "b-adapt=0:bframes=3:keyint=12:open-gop=1"}
        )
        stream.width = stream.height = 64
        for index in range(count):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), 4 * index, np.uint8)))
            )
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv", "ts"])
def test_reordered_frames_have_even_times_from_any_start(suffix, tmp_path):
    path = encode(tmp_path / f"clip.{suffix}")
    for first in (0, 34, 46, 47):
        frames = list(read_frames(path, max(first / 25 - 0.01, 0)))
        assert [frame.index for frame in frames] == list(range(first, 60))
        assert_allclose([frame.time for frame in frames], np.arange(first, 60) / 25, atol=1e-6)
        assert abs(frames[0].image.mean() - 4 * first) < 3


def test_joined_recordings_keep_one_clock(tmp_path):
    (tmp_path / "both.ts").write_bytes(2 * encode(tmp_path / "one.ts").read_bytes())
    assert_allclose(
        np.diff([frame.time for frame in read_frames(tmp_path / "both.ts")]), 0.04, atol=1e-6
    )


def test_a_tag_that_is_not_utf8_is_no_obstacle(noise, tmp_path):
    path = write_video(tmp_path / "clip.mkv", noise, UNEVEN)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(list(read_frames(path))) == len(noise)


def test_unusable_videos_are_named(noise, tmp_path):
    whole = write_video(
        tmp_path / "whole.mp4", noise, 5 * UNEVEN, movflags="faststart"
    ).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    whole = write_video(tmp_path / "whole.mkv", noise, 5 * UNEVEN).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    write_video(tmp_path / "wide.mp4", np.zeros((1, 16, 8208, 3), np.uint8), [0])
    for name in ("cut.mp4", "cut.mkv", "text.mp4", "list.mp4", "wide.mp4", "none.mp4"):
        with pytest.raises(InputError, match=name):
            list(read_frames(tmp_path / name))
    with pytest.raises(InputError, match="no frame from 99"):
        list(read_frames(tmp_path / "whole.mp4", 99))


def test_a_webcam_is_read_until_the_end_and_released(monkeypatch, noise):
    class Camera:
        released = False

        def __init__(self, number):
            self.read, self.set = lambda: (number == 0, noise[0]), lambda *_: None

        def release(self):
            Camera.released = True

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    frames = list(read_frames(0, end=0.01))
    assert np.array_equal(frames[0].image, noise[0, ..., ::-1]) and Camera.released
    assert np.diff([frame.time for frame in frames]).min() > 0
    with pytest.raises(InputError, match="webcam:1"):
        list(read_frames(1))


@given(st.integers(0, 2**31))
def test_a_parabola_passes_through_the_fit_at_any_timestamps(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.005, 0.03, 21))
    times, terms = times - times[10], rng.normal(size=(3, 2, 4))
    values = np.tensordot(np.vander(times, 3, increasing=True), terms, 1)
    values[9, 0] += 50  # one wild frame
    assert_allclose(local_fit(times, values, 0.05, 2, 0.5), terms[0], atol=2e-3)


def shaken(people, seed=0):
    """The people as a network might find them, with new errors in each frame."""
    rng = np.random.default_rng(seed)
    errors = (
        Rotation.from_rotvec(rng.normal(0, 0.04, (24 * len(people), 3)))
        .as_matrix()
        .reshape(-1, 24, 3, 3)
    )
    return [
        [
            person(
                np.float32(p.rotations @ e),
                p.joints_cam[0] * rng.normal(1, 0.02),
                rng.normal(0, 0.1, 10),
            )
        ]
        for p, e in zip(people, errors, strict=True)
    ]


def joints_of(frames):
    return np.array([frame.people[0].joints_cam for frame in frames])


@pytest.mark.parametrize("rate", [30, 60])
def test_smoothing_lowers_error_and_jitter_and_a_punch_does_not_lag(rate):
    times = np.arange(rate) / rate
    truth = [person(pose(90, punch=np.exp(-(((t - 0.5) / 0.1) ** 2))), (0, 0, 4)) for t in times]
    raw = frames_of(times, shaken(truth))
    steady = list(smoothed(raw, BODY))
    true, before, after = np.array([p.joints_cam for p in truth]), joints_of(raw), joints_of(steady)
    assert np.abs(after - true).mean() < 0.6 * np.abs(before - true).mean()
    assert np.abs(np.diff(after, 2, 0)).mean() < 0.3 * np.abs(np.diff(before, 2, 0)).mean()
    reach, true_reach = after[:, 21, 0], true[:, 21, 0]
    assert abs(reach.argmax() - true_reach.argmax()) <= 1 and reach.max() > true_reach.max() - 0.03
    assert len({frame.people[0].betas.tobytes() for frame in steady}) == 1
    last = steady[-1].people[0]
    assert_allclose(
        person(last.rotations, last.joints_cam[0], last.betas).vertices_cam,
        last.vertices_cam,
        atol=1e-5,
    )


def test_a_turn_through_180_degrees_does_not_spin_even_with_a_flipped_frame():
    yaws = np.linspace(90, 270, 31)
    seen = yaws + 180 * (np.arange(31) == 20)
    raw = frames_of(np.arange(31) / 30, shaken([person(pose(yaw), (0, 0, 4)) for yaw in seen]))
    for frame, yaw in zip(smoothed(raw, BODY), yaws, strict=True):
        assert (
            Rotation.from_matrix(frame.people[0].rotations[0] @ pose(yaw)[0].T).magnitude() < 0.15
        )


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
    assert not any(frame.people for frame in inferencer.video(path, 1, 1.3, track_ids=[7]))


def test_someone_who_walks_in_has_one_id(inferencer, shared):
    frames = inferencer.video(shared / "data/videos/come_and_go.mp4", 5.5, 8, smooth=False)
    assert {person.track_id for frame in frames for person in frame.people} == {0}


def test_someone_at_the_edge_of_a_wide_lens_faces_the_right_way(inferencer, monkeypatch):
    wide = INTRINSICS.copy()
    wide[[0, 1], [0, 1]] = 170
    monkeypatch.setattr(inferencer.estimator, "focal", 170)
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
    steady = list(smoothed(raw, inferencer.body))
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
