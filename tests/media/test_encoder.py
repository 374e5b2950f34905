import resource
from contextlib import closing

import av
import numpy as np
import pytest

from feater_mm.media.encoder import VideoEncoder
from feater_mm.outputs.naming import mark_in
from feater_mm.utils.atomic import WriteError
from tests.results import MARK

NOISE = np.random.default_rng(0).integers(256, size=(60, 64, 64, 3), dtype=np.uint8)


def encode(path, images, rate):
    with closing(VideoEncoder(path, rate, MARK)) as encoder:
        for index, image in enumerate(images):
            encoder.add(image, index / rate)


def test_a_long_video_states_its_rate_and_has_its_index_and_mark_first(tmp_path):
    encode(tmp_path / "v.mp4", [NOISE[0, :16, :16]] * 1500, 60)
    content = (tmp_path / "v.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat") and mark_in(tmp_path / "v.mp4") == MARK
    with av.open(tmp_path / "v.mp4") as container:
        next(container.decode(video=0))
        assert container.streams.video[0].codec_context.framerate == 60  # the bitstream's own
        assert container.streams.video[0].frames == 1500


@pytest.mark.parametrize(("room", "least"), [(300, 0), (2000, 0), (10_000, 2), (90_000, 25)])
def test_a_full_disk_leaves_a_whole_video_or_none(room, least, tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(WriteError, match=r"v\.mp4: cannot be written"):
            encode(tmp_path / "v.mp4", NOISE, 30)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [path.name for path in tmp_path.iterdir()] == ["v.mp4"] * bool(least)
    if least:
        with av.open(tmp_path / "v.mp4") as container:
            assert least <= len(list(container.decode(video=0))) < len(NOISE)
