"""Reading, tracking and smoothing."""

import io
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from feater_mm.errors import InputError
from feater_mm.media import video
from feater_mm.media.replay import replay
from feater_mm.media.video import read_frames
from feater_mm.structures.camera import Camera
from feater_mm.structures.recorder import record
from tests.clips import MODEL, write_video, write_yuv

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


def flat_yuv(rgb, red, blue, size, bits=8):
    """One frame of one colour in [0, 1], in limited range, for these weights of luma."""
    luma = np.dot(rgb, (red, 1 - red - blue, blue))
    chroma = (rgb[2] - luma) / (2 - 2 * blue), (rgb[0] - luma) / (2 - 2 * red)
    levels = np.array([16 + 219 * luma, *(128 + 224 * np.array(chroma))]) * 2 ** (bits - 8)
    return np.tile(levels.round().astype("u1" if bits == 8 else "u2")[:, None, None], (1, 1, *size))


@pytest.mark.parametrize(
    ("size", "luma"), [((720, 64), (0.2126, 0.0722)), ((480, 64), (0.299, 0.114))]
)
def test_untagged_video_is_bt709_in_hd_and_bt601_below(size, luma, tmp_path):
    colour = np.array([200, 40, 60])
    path = write_yuv(tmp_path / "plain.mp4", flat_yuv(colour / 255, *luma, size), "yuv444p")
    assert_allclose(next(read_frames(path)).image[9, 9], colour, atol=2)


@pytest.mark.parametrize("colour", [(248, 248, 248), (200, 140, 110), (40, 60, 90)])
@pytest.mark.parametrize("transfer", ["PQ", "HLG"])
def test_hdr_video_gives_back_the_colours_that_it_was_made_from(transfer, colour, tmp_path):
    wide = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]  # BT.2087
    nits = 203 * np.dot(wide, (np.array(colour) / 255) ** 2.4)  # BT.2408
    if transfer == "PQ":
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 + 32 * 2413 * power) / (4096 + 32 * 2392 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (np.dot(nits, (0.2627, 0.678, 0.0593)) / 1000) ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.abs(12 * scene - 0.28466892)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    tags = dict(colorspace=9, color_primaries=9, color_trc={"PQ": 16, "HLG": 18}[transfer])
    planes = flat_yuv(signal, 0.2627, 0.0593, (64, 64), 10)
    path = write_yuv(tmp_path / "hdr.mov", planes, "yuv444p10le", **tags)
    assert_allclose(next(read_frames(path)).image[9, 9], colour, atol=4)


def test_interlaced_video_is_not_combed(tmp_path):
    planes = np.full((4, 3, 64, 128), 128, np.uint8)
    planes[:, 0] = 16
    for field in range(8):  # A bar moves eight pixels from each field to the next.
        planes[field // 2, 0, field % 2 :: 2, 8 * field : 8 * field + 30] = 235
    path = write_yuv(
        tmp_path / "fields.ts", planes, "yuv444p", {"flags": "+ildct", "x264-params": "tff=1"}
    )
    frames = list(read_frames(path))
    assert_allclose([frame.time for frame in frames], np.arange(4) / 25, atol=1e-6)
    for frame in frames[1:-1]:
        assert (
            np.abs(np.diff(frame.image[4:-4].astype(int), axis=0)).mean() < 2
        )  # Combed, it is 32.


def test_a_change_of_resolution_keeps_the_proportions(tmp_path):
    wide, tall = np.zeros((2, 90, 160, 3), np.uint8), np.zeros((2, 180, 100, 3), np.uint8)
    tall[:, 50:130, 10:90] = 255
    parts = [
        write_video(tmp_path / "part.ts", part, [0, 0.1]).read_bytes() for part in (wide, tall)
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(parts))
    *_, last = read_frames(tmp_path / "both.ts")
    rows, columns = np.nonzero(last.image[..., 0] > 128)
    assert last.size == (160, 90) and np.ptp(rows) + 1 == np.ptp(columns) + 1 == 40


@pytest.mark.parametrize("shared_by", [2, 3])
def test_frames_that_share_a_timestamp_are_spread_evenly(shared_by, tmp_path):
    stamps = [index - index % shared_by for index in range(18)]
    path = write_yuv(
        tmp_path / "pairs.mkv", np.zeros((18, 3, 16, 16), "u1"), "yuv444p", None, stamps
    )
    assert_allclose([frame.time for frame in read_frames(path)], np.arange(18) / 25, atol=1e-6)


class PictureOfAv17:
    """PyAV 17 has no name for EXIF among the kinds of side data. Later versions read it."""

    rotation = 0

    @property
    def side_data(self):
        raise ValueError("31 is not a valid Type")


@pytest.mark.parametrize("as_in_av_17", [False, True])
def test_mjpeg_whose_frames_carry_exif_is_read(as_in_av_17, monkeypatch, tmp_path):
    if as_in_av_17:
        upright = video._upright
        monkeypatch.setattr(video, "_upright", lambda image, _: upright(image, PictureOfAv17()))
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif[0x010F] = "a maker"
    Image.new("RGB", (64, 48), (200, 40, 60)).save(jpeg, "JPEG", exif=exif)
    with av.open(str(tmp_path / "camera.avi"), "w") as container:
        stream = container.add_stream("mjpeg", 10)
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuvj420p"
        for index in range(3):
            packet = av.Packet(jpeg.getvalue())
            packet.stream, packet.pts, packet.dts = stream, index, index
            container.mux(packet)
    images = [frame.image[9, 9] for frame in read_frames(tmp_path / "camera.avi")]
    assert_allclose(images, [(200, 40, 60)] * 3, atol=3)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_a_second_pass_gives_the_first_ones_pictures(suffix, tmp_path):
    path = encode(tmp_path / f"clip.{suffix}")
    camera = Camera.from_focal((64, 64), 64, "given")
    frames = [replace(frame, camera=camera) for frame in read_frames(path, 1.83, 2.1)]
    again = list(replay(path, record(frames, MODEL)))
    assert len(again) == 7 and np.array_equal(again, [frame.image for frame in frames])
