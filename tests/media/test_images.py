import numpy as np
import pytest
from PIL import Image, ImageOps

from feater_mm.errors import InputError
from feater_mm.media.images import read_image, read_picture
from tests.paths import FIXTURES
from tests.photo import ASTRONAUT


def test_pictures_as_people_save_them_read_alike(tmp_path):
    photo = Image.open(ASTRONAUT).crop((100, 0, 400, 200))
    grey, exif = np.asarray(photo.convert("L")), Image.Exif()
    for orientation in range(1, 9):
        exif[0x0112] = orientation
        Image.fromarray(grey).save(tmp_path / "grey.png", exif=exif)
        Image.fromarray(grey).save(tmp_path / "grey.tif", exif=exif)
        upright = ImageOps.exif_transpose(Image.open(tmp_path / "grey.png")).convert("RGB")
        assert all(
            np.array_equal(read_image(tmp_path / f"grey.{k}"), upright) for k in ("png", "tif")
        )
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    (
        photo.convert("RGBA").save(tmp_path / "alpha.png"),
        photo.save(tmp_path / "lossless.webp", lossless=True),
    )
    photo.convert("CMYK").save(tmp_path / "print.tif")
    for name in ("turned.png", "alpha.png", "lossless.webp", "print.tif"):
        assert np.array_equal(read_image(tmp_path / name), photo), name
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    photo.convert("L").convert("P").save(tmp_path / "palette.gif")
    for source in (tmp_path / "deep.png", tmp_path / "palette.gif", grey):
        assert np.array_equal(read_image(source), np.dstack([grey] * 3))


def test_unusable_pictures_are_named(tmp_path):
    (tmp_path / "cut.png").write_bytes(ASTRONAUT.read_bytes()[:9999])
    (tmp_path / "huge.ppm").write_bytes(b"P6 13000 13000 255 ")
    for name, cause in (
        ("cut.png", "truncated"),
        ("huge.ppm", "limit of 160"),
        ("none.jpg", "No such file"),
    ):
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)
    with pytest.raises(InputError, match="uint8"):
        read_image(np.zeros((9, 9, 3)))


def test_an_iphones_heic_is_read_upright_with_its_lens():
    frame = read_picture(FIXTURES / "turned.heic")  # stored 64x48, with red in its top left
    assert frame.size == (48, 64) and frame.camera.focal == pytest.approx(80 * 26 / 43.27, rel=1e-3)
    red = frame.image[..., 0] > frame.image[..., 2]
    assert red[:28, 28:].all() and red.mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(progressive, tmp_path):
    Image.open(ASTRONAUT).save(tmp_path / "whole.jpg", progressive=progressive)
    whole = (tmp_path / "whole.jpg").read_bytes()
    for lost in (1, 2):
        (tmp_path / "open.jpg").write_bytes(whole[:-lost])
        assert np.array_equal(read_image(tmp_path / "open.jpg"), read_image(tmp_path / "whole.jpg"))
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="truncated"):
        read_image(tmp_path / "cut.jpg")
