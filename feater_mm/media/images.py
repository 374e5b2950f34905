"""Pictures as people save them, to upright RGB arrays (H, W, 3) of uint8."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import pi_heif
from PIL import ExifTags, Image

from feater_mm.errors import InputError
from feater_mm.media.lens import exif_camera
from feater_mm.structures.person import Frame

MAX_PIXELS = 160_000_000
MAX_SIDE = 32_000  # OpenCV warps nothing longer.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "HEIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

ImageLike = str | Path | np.ndarray | Image.Image


def read_image(source: ImageLike) -> np.ndarray:
    """The pixels of ``read_picture``."""
    return read_picture(source).image


def read_picture(source: ImageLike) -> Frame:
    """Read a file, a PIL image, or a uint8 array that is grey, RGB or RGBA, as frame 0."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.shape[2:] not in ((), (3,), (4,)) or source.ndim < 2:
            raise InputError(
                f"Expected uint8 RGB of (H, W, 3), but got {source.dtype} of {source.shape}."
            )
        if source.shape[2:] == (3,):
            _check_size(len(source), source.shape[1], "The image")
            return Frame(0, 0.0, [], source)
        source = Image.fromarray(source)
    if isinstance(source, Image.Image):
        return _to_frame(source, "The image")
    Image.init()
    if "HEIF" not in Image.OPEN:
        pi_heif.register_heif_opener()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # The limit is ours.
            formats = [name for name in FORMATS if name in Image.OPEN]
            # Given a path, Pillow maps some TIFF files into memory, and turns those wrongly.
            with (
                Path(source).expanduser().open("rb") as file,
                Image.open(file, formats=formats) as image,
            ):
                try:
                    return _to_frame(image, source)
                except OSError:
                    if image.format in ("JPEG", "MPO") and (frame := _unterminated(file, source)):
                        return frame
                    raise
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{source}: not an image that can be read. Expected {', '.join(FORMATS)}."
        ) from error
    except Image.DecompressionBombError as error:
        raise _too_large(source) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # by decoder
        raise InputError(
            f"{source}: cannot be read ({getattr(error, 'strerror', 0) or error})."
        ) from error


def _unterminated(file: IO[bytes], name: object) -> Frame | None:
    """A JPEG that lacks only its end marker. If pixels are missing too, filler would change it."""
    file.seek(0)
    content = file.read().removesuffix(b"\xff")
    with suppress(OSError):
        plain, filled = (
            _to_frame(Image.open(io.BytesIO(content + filler + b"\xff\xd9")), name)
            for filler in (b"", b"\x55" * 64)
        )
        return plain if np.array_equal(plain.image, filled.image) else None
    return None


def _too_large(name: object) -> InputError:
    return InputError(
        f"{name}: past the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_SIDE} pixels a side."
    )


def _check_size(height: int, width: int, name: object) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise _too_large(name)
    if not width * height:
        raise InputError(f"{name}: has no pixels.")


def _to_frame(image: Image.Image, name: object) -> Frame:
    _check_size(image.height, image.width, name)
    if image.mode == "F":
        raise InputError(
            f"{name}: floating-point pixels have no set range. Save it with 8 or 16 bits."
        )
    image.load()
    exif = image.getexif()
    # ``exif_transpose`` would write the metadata anew, and fails on some cameras' types.
    if (turn := _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey rather than scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if "A" in image.mode.removeprefix("LAB") or "transparency" in image.info:
        # What hides under transparent pixels is not part of the picture.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    return Frame(0, 0.0, [], pixels, exif_camera(exif, image.size))
