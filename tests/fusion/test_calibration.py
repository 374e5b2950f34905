from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feater_mm.errors import InputError
from feater_mm.fusion.calibration import cameras_for, read_calibration
from feater_mm.geometry.distortion import Distortion
from tests.clips import write_video
from tests.studio import film, toml_of
from tests.takes import walk

CAMERAS = [replace(camera, size=(64, 48)) for camera in film([walk(1)])[1]]
TEXT = """[cam_0]
name = "café"
size = [ 1920.0, 1080.0,]
matrix = [ [ 1000, 0, 960,], [ 0, 1001, 540,], [ 0, 0, 1,],]
distortions = [ -0.1, 0, 0, 0, 0,]
rotation = [ 1.5707963268, 0, 0,]
translation = [ 0, 1.5, 4,]
"""


def chosen(tmp_path, videos, names=("cam_01", "cam_02", "cam_10"), size=(48, 64)):
    cameras = [replace(camera, name=name) for camera, name in zip(CAMERAS, names, strict=True)]
    (tmp_path / "c.toml").write_text(toml_of(cameras))
    paths = [tmp_path / f"{name}.mp4" for name in videos]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        write_video(path, [np.zeros((*size, 3), np.uint8)], [0])
    return [camera.name for camera in cameras_for(paths, tmp_path / "c.toml")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_reads_the_same_as_windows_editors_save_it(encoding, tmp_path):
    (tmp_path / "c.toml").write_text(TEXT, encoding, newline="\r\n")
    (camera,) = read_calibration(tmp_path / "c.toml")
    assert camera.name.startswith("caf") and camera.size == (1920, 1080)
    assert camera.intrinsics[1, 1] == 1001 and camera.distortion == ((-0.1, 0, 0, 0, 0), False)
    # It stands 1.5 m high and 4 m back along y, and looks along y.
    np.testing.assert_allclose(
        camera.world_from_cam[0, :3, 2:].T, [[0, 1, 0], [0, -4, 1.5]], atol=1e-9
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5, 4", "1,5, 4", "camera café needs 3 numbers as its translation"),
        ("1.5, 4", "nan, 4", "its translation"),
        ("rotation", "turn", "its rotation"),
        ("0, 0, 1,", "960, 540, 1,", "matrix in pixels"),
        ("name", "fisheye = true\nname", "4 numbers as its distortions"),
        ("size =", "size", "in TOML.*line 3"),
        (TEXT, "[project]", "a table for each camera"),
    ],
)
def test_a_faulty_file_names_the_cause(old, new, message, tmp_path):
    (tmp_path / "c.toml").write_text(TEXT.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        read_calibration(tmp_path / "c.toml")


@pytest.mark.parametrize(
    ("names", "videos", "order"),
    [
        (("cam_01", "cam_02", "cam_10"), ("Cam10", "take2_camera_1", "cam_02/video"), (2, 0, 1)),
        (("A", "B", "C"), ("a-walk-camC", "a-walk-camA", "a-walk-camB"), (2, 0, 1)),
        (("1", "2", "3"), ("take1_cam2", "take1_cam1", "take1_cam3"), (1, 0, 2)),
        (("cam_0", "cam_1", "cam_2"), ("cam_1", "cam_2", "cam_3"), (0, 1, 2)),
    ],
)
def test_videos_find_their_cameras_by_name_else_in_order(names, videos, order, tmp_path):
    assert chosen(tmp_path, videos, names) == [names[at] for at in order]


def test_a_wrong_count_or_size_names_the_camera(tmp_path):
    with pytest.warns(UserWarning, match="no video for camera cam_02"):
        assert chosen(tmp_path, ["cam_10", "cam_01"]) == ["cam_10", "cam_01"]
    with pytest.raises(InputError, match=r"3 cameras \(cam_01, cam_02, cam_10\) for 2 videos"):
        chosen(tmp_path, ["left", "right"])
    with pytest.raises(InputError, match=r"none by name for \S+cam_04\.mp4\. "):
        chosen(tmp_path, ["cam_01", "cam_02", "cam_04", "cam_10"])
    with pytest.raises(InputError, match=r"48x64 pixels.*camera cam_01 was calibrated for 64x48"):
        chosen(tmp_path, "abc", size=(64, 48))
    assert len(chosen(tmp_path, "abc", size=(48, 65))) == 3


@given(st.floats(-0.2, 0.2), st.floats(-0.7, 0.7), st.floats(-0.5, 0.5), st.booleans())
def test_distortion_follows_its_formula_and_comes_off(k1, x, y, fisheye):
    lens, slopes = Distortion((k1, 0, 0, 0), fisheye), np.array([[x, y]])
    radius = np.hypot(x, y) + 1e-12
    angle = np.arctan(radius) if fisheye else radius
    shown = lens.apply(slopes)
    np.testing.assert_allclose(shown, slopes * angle * (1 + k1 * angle**2) / radius, atol=1e-7)
    np.testing.assert_allclose(lens.remove(shown), slopes, atol=1e-5)


def test_what_lies_far_outside_the_picture_stays_there():
    assert Distortion((-0.3, 0, 0, 0)).apply(np.array([[1.8, 0]]))[0, 0] > 1
