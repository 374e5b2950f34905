import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from feater_mm.media.images import read_picture
from feater_mm.media.video import read_frames
from tests.photo import tagged

TAG = ExifTags.Base
# A 50 mm lens on a sensor 22.5 mm wide, with 6000 pixels across it.
SENSOR = {TAG.FocalLength: 50.0, TAG.FocalPlaneXResolution: 6000 / 2.25}
SENSOR |= {TAG.FocalPlaneResolutionUnit: 3, TAG.ExifImageWidth: 6000, TAG.ExifImageHeight: 4000}


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({TAG.FocalLengthIn35mmFilm: 26}, 260),  # The picture has ten pixels to a millimetre.
        (SENSOR, 360 * 50 / 22.5),
        ({**SENSOR, TAG.FocalLengthIn35mmFilm: 0}, 360 * 50 / 22.5),
        ({TAG.FocalLength: 4.2}, None),
        ({TAG.FocalLengthIn35mmFilm: 65535}, None),
        ({}, None),
    ],
)
def test_a_photos_focal_length_comes_from_its_exif(tags, focal, orientation, tmp_path):
    path = tagged(Image.new("RGB", (360, 240)), tmp_path / "photo.jpg", tags, orientation)
    for source in (path, Image.open(path)):
        camera = read_picture(source).camera
        assert (camera and camera.focal) == pytest.approx(focal)
        assert not camera or camera.size == ((360, 240), (240, 360))[orientation == 6]


def test_a_videos_focal_length_comes_from_its_tags(tmp_path):
    options = {"movflags": "use_metadata_tags"}
    with av.open(str(tmp_path / "phone.mov"), "w", options=options) as container:
        container.metadata["com.apple.quicktime.camera.focal_length.35mm_equivalent"] = "26"
        stream = container.add_stream("libx264", 30, width=360, height=240)
        picture = av.VideoFrame.from_ndarray(np.zeros((240, 360, 3), np.uint8), "rgb24")
        container.mux(stream.encode(picture) + stream.encode())
    camera = next(read_frames(tmp_path / "phone.mov")).camera
    assert (camera.focal, camera.focal_source) == (pytest.approx(260), "video metadata")
