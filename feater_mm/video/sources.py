"""The upright RGB frames of a video file or a webcam, one at a time, with their real times."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from feater_mm.errors import InputError
from feater_mm.person import Frame

MAX_SIDE = 8192
# Playlists and the like are left out: they would make FFmpeg open other files, or the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc,gif,yuv4mpegpipe"
_TICK = 1e-4  # seconds; the least by which times rise


def read_frames(
    source: str | Path | int, start: float = 0, end: float | None = None
) -> Iterator[Frame]:
    """The frames with ``start <= time < end``, without people. A number names a webcam."""
    end = math.inf if end is None else end
    if not 0 <= start < end:
        raise InputError(f"Expected 0 <= start < end, in seconds, but got {start} and {end}.")
    if isinstance(source, int):
        return _webcam(source, start, end)
    return _file(Path(source).expanduser(), start, end)


def seconds_of(path: Path) -> float | None:
    """A video's length, if its file states it."""
    with _opened(path) as (container, _):
        return container.duration and container.duration / av.time_base


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # An absolute path cannot be mistaken for a URL.
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
        with av.open(str(path.absolute()), options=options, metadata_errors="ignore") as container:
            stream: Any = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path}: holds no video that FFmpeg can decode.")
            if max(stream.width, stream.height) > MAX_SIDE:
                raise InputError(f"{path}: past the limit of {MAX_SIDE} pixels a side for video.")
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as a video ({error.strerror}).") from error


def _skip(container: Any, stream: Any, start: float) -> list[int]:
    """Go to the key frame before ``start``. Returns the timestamps up to there, to count by."""
    target = (stream.start_time or 0) + start / stream.time_base
    packets = itertools.takewhile(
        lambda packet: packet.dts is None or packet.dts <= target, container.demux(stream)
    )
    stamps = [packet.pts for packet in packets if packet.pts is not None and not packet.is_discard]
    container.seek(int(target), stream=stream)
    return stamps


def _file(path: Path, start: float, end: float) -> Iterator[Frame]:
    with _opened(path) as (container, stream):
        origin, rate = stream.start_time or 0, float(stream.guessed_rate or 30)
        # Only these two are sure to have timestamps and an index to seek by.
        seekable = start > 0 and container.format.name.startswith(("mov", "matroska"))
        skipped = _skip(container, stream, start) if seekable else []
        stream.thread_type = "AUTO"
        first, size, when, count = 0, None, -math.inf, 0
        for decoded, picture in enumerate(container.decode(stream)):
            if not decoded:
                first = sum(stamp < picture.pts for stamp in skipped)
                size = round(picture.width * (stream.sample_aspect_ratio or 1)), picture.height
            stamp = (
                decoded / rate if picture.pts is None else (picture.pts - origin) * stream.time_base
            )
            when = max(float(stamp), when + _TICK)
            if when >= end:
                break
            if when >= start:
                count += 1
                yield Frame(first + decoded, when, [], _upright(picture, size))
        else:
            # FFmpeg takes a download that broke off for one that ended.
            if size and stream.duration:
                shown = when + (picture.duration or 0) * stream.time_base
                stated = float(stream.duration * stream.time_base)
                if stated > shown + 1:
                    raise InputError(f"{path}: breaks off at {when:.1f} s of {stated:.1f}.")
        if not count:
            raise InputError(f"{path}: has no frame from {start} s on.")


def _upright(picture: Any, size: Any) -> np.ndarray:
    image = picture.to_ndarray(width=size[0], height=size[1], format="rgb24")
    turns = round(picture.rotation / 90) % 4  # anticlockwise
    codes = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE
    return cv2.rotate(image, codes[turns - 1]) if turns else image


def _webcam(number: int, start: float, end: float) -> Iterator[Frame]:
    camera = cv2.VideoCapture(number)
    try:
        camera.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # A slow model should skip frames, not trail them.
        origin, when = None, -math.inf
        for index in itertools.count():
            works, image = camera.read()
            if not works:
                raise InputError(f"webcam:{number}: gives no picture. Is it connected, and free?")
            origin = origin or time.monotonic()
            when = max(time.monotonic() - origin, when + _TICK)
            if when >= end:
                return
            if when >= start:
                yield Frame(index, when, [], cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    finally:
        camera.release()
