"""Reading, tracking and smoothing."""

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from feater_mm.errors import InputError
from feater_mm.media.video import read_frames
from tests.clips import write_video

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
