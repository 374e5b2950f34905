"""The focal length that a file states."""

import math
import re
from collections.abc import Mapping
from typing import Any

from PIL import ExifTags, Image

from feater_mm.structures.camera import Camera

_FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # millimetres
_REAL_LENSES = 5, 3000  # millimetres in full-frame terms. Cameras write 0 or 65535 for "unknown".
_MILLIMETRES_IN_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
# Such as an iPhone's com.apple.quicktime.camera.focal_length.35mm_equivalent.
_VIDEO_TAG = re.compile(r"focal.?length.*35", re.IGNORECASE)


def _number(value: Any) -> float:
    """The number that a tag starts with, or else NaN."""
    value = value[0] if isinstance(value, tuple) and value else value
    found = re.match(r"\s*\d+(\.\d+)?", str(value))
    return float(found[0]) if found else math.nan


def _camera(equivalent: float, size: tuple[int, int], source: str) -> Camera | None:
    if not _REAL_LENSES[0] <= equivalent <= _REAL_LENSES[1]:
        return None
    return Camera.from_focal(size, equivalent / _FULL_FRAME_DIAGONAL * math.hypot(*size), source)


def exif_camera(exif: Image.Exif, size: tuple[int, int]) -> Camera | None:
    """From the full-frame equivalent, or else from the lens and the sensor's resolution."""
    tag = ExifTags.Base
    try:
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    except OSError, ValueError, SyntaxError:  # Damaged metadata spoils no pixel.
        return None
    if camera := _camera(_number(tags.get(tag.FocalLengthIn35mmFilm)), size, "exif"):
        return camera
    unit = _MILLIMETRES_IN_UNIT.get(tags.get(tag.FocalPlaneResolutionUnit, 2), math.nan)
    focal = _number(tags.get(tag.FocalLength)) * _number(tags.get(tag.FocalPlaneXResolution)) / unit
    # That is in the pixels of the picture as it was taken, which may since have been resized.
    taken = [_number(tags.get(side)) for side in (tag.ExifImageWidth, tag.ExifImageHeight)]
    diagonal = math.hypot(*taken) if all(side > 0 for side in taken) else math.hypot(*size)
    return _camera(focal / diagonal * _FULL_FRAME_DIAGONAL, size, "exif")


def video_camera(tags: Mapping[str, str], size: tuple[int, int]) -> Camera | None:
    """From a full-frame equivalent among the tags of a video and its stream."""
    stated = (_number(value) for key, value in tags.items() if _VIDEO_TAG.search(key))
    return next(filter(None, (_camera(value, size, "video metadata") for value in stated)), None)
