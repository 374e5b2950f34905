import numpy as np
import pytest
from PIL import Image, ImageOps

from feater_mm.errors import InputError
from feater_mm.media.images import read_image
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
