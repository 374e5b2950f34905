"""Read the TOML that Anipose, Pose2Sim and FreeMoCap write, and give each video its camera."""

import json
import re
import tomllib
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.errors import InputError
from feater_mm.geometry.distortion import Distortion
from feater_mm.media.video import read_frames
from feater_mm.structures.camera import Camera

MAX_CAMERAS = 32
_MAX_BYTES = 2**24
_SAME_SIZE = 0.02  # Encoders pad a side to a multiple of 16, and some tools record that.
_KEYS = {"size", "matrix", "distortions", "rotation", "translation"}


def read_calibration(path: Path) -> list[Camera]:
    """The file's cameras in its order. Their one ``world_from_cam`` has its axes and its unit."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: past the limit of 16 MB for a calibration.")
    content = path.read_bytes()
    try:
        document = tomllib.loads(content.decode(json.detect_encoding(content), "replace"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: expected a calibration in TOML: {error}.") from error
    cameras = [
        _camera(str(table.get("name") or key), table, path)
        for key, table in document.items()
        if isinstance(table, dict) and key != "metadata" and _KEYS & table.keys()
    ]
    if not cameras:
        raise InputError(f"{path}: expected a table for each camera, with {sorted(_KEYS)}.")
    return cameras


def _camera(name: str, table: dict[str, Any], path: Path) -> Camera:
    def numbers(key: str, *counts: int) -> np.ndarray:
        try:
            values = np.array(table.get(key, []), float).ravel()
        except ValueError, TypeError:
            values = np.empty(0)
        if len(values) not in counts or not np.isfinite(values).all():
            expected = " or ".join(map(str, counts))
            raise InputError(f"{path}: camera {name} needs {expected} numbers as its {key}.")
        return values

    (width, height), matrix = numbers("size", 2).round(), numbers("matrix", 9).reshape(3, 3)
    if min(width, height, matrix[0, 0], matrix[1, 1]) < 1 or matrix[2].tolist() != [0, 0, 1]:
        raise InputError(
            f"{path}: camera {name} needs a size and a matrix in pixels, the matrix as "
            "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]."
        )
    if not isinstance(fisheye := table.get("fisheye", False), bool):
        raise InputError(f"{path}: camera {name} needs true or false as its fisheye.")
    coefficients = numbers("distortions", *((4,) if fisheye else (4, 5, 8, 12, 14)))
    cam_from_world = np.eye(4)
    cam_from_world[:3, :3] = Rotation.from_rotvec(numbers("rotation", 3)).as_matrix()
    cam_from_world[:3, 3] = numbers("translation", 3)
    return Camera(
        (int(width), int(height)),
        matrix,
        "calibration",
        np.linalg.inv(cam_from_world)[None],
        name=name,
        distortion=Distortion(tuple(coefficients.tolist()), fisheye),
    )


def cameras_for(videos: Sequence[Path], calibration: Path) -> list[Camera]:
    """Each video's camera, by name, else in order, and with that video's own size."""
    if not 2 <= len(videos) <= MAX_CAMERAS:
        raise InputError(f"Expected from 2 to {MAX_CAMERAS} videos, but got {len(videos)}.")
    for at, video in enumerate(videos):
        if not video.is_file():
            raise InputError(f"{video}: no such file.")
        if any(map(video.samefile, videos[:at])):
            raise InputError(f"{video}: given twice.")
    cameras = read_calibration(calibration)
    chosen = [_named_in(video, cameras) for video in videos]
    if None in chosen or len(set(chosen)) < len(chosen):
        if len(cameras) != len(videos):
            raise InputError(f"{calibration}: {_mismatch(videos, cameras, chosen)}")
        chosen = list(cameras)
    if unused := [camera.name for camera in cameras if camera not in chosen]:
        warnings.warn(f"{calibration}: no video for camera {', '.join(unused)}.", stacklevel=2)
    own = [_sized(camera, video) for camera, video in zip(chosen, videos, strict=True) if camera]
    places = [tuple(np.asarray(camera.world_from_cam)[0, :3, 3]) for camera in own]
    if twins := [c.name for c, place in zip(own, places, strict=True) if places.count(place) > 1]:
        raise InputError(f"{calibration}: cameras {', '.join(twins)} stand in the same place.")
    return own


def _words(name: str) -> str:
    """So that ``cam_01``, ``Camera1`` and ``cam 1`` are alike, and none is part of ``cam_10``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().replace("camera", "cam")
    words = re.findall(r"\d+|[^\W\d_]+", spaced)
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def _named_in(video: Path, cameras: Sequence[Camera]) -> Camera | None:
    """The one camera whose name is the video's, or is part of it or of its folder's."""
    stem, folder = _words(video.stem), _words(video.absolute().parent.name)
    names = [_words(camera.name) for camera in cameras]
    # A bare number in a file's name may count takes as well as cameras.
    parts = [f" cam{name}" if name.strip().isdecimal() else name for name in names]
    for fits in (
        [name == stem for name in names],
        [f" cam{name}" in stem for name in names],
        [part in stem for part in parts],
        [part in folder for part in parts],
    ):
        if sum(fits) == 1:
            return cameras[fits.index(True)]
    return None


def _mismatch(videos: Sequence[Path], cameras: list[Camera], chosen: list[Camera | None]) -> str:
    pairs = enumerate(zip(videos, chosen, strict=True))
    spare = [str(video) for at, (video, camera) in pairs if camera in (None, *chosen[:at])]
    return (
        f"has {len(cameras)} cameras ({', '.join(camera.name for camera in cameras)}) for "
        f"{len(videos)} videos, and none by name for {', '.join(spare)}. Give a video for each "
        "camera, or name the videos after their cameras."
    )


def _sized(camera: Camera, video: Path) -> Camera:
    with closing(read_frames(video)) as frames:
        size = next(frames).size
    if not np.allclose(camera.size, size, rtol=_SAME_SIZE):
        raise InputError(
            f"{video}: is {size[0]}x{size[1]} pixels when upright, but camera {camera.name} was "
            f"calibrated for {camera.size[0]}x{camera.size[1]}."
        )
    return replace(camera, size=size)
