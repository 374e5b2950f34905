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
from feater_mm.media.lens import video_camera
from feater_mm.structures.person import Frame, Frames

MAX_SIDE = 8192
# Playlists and the like are left out: they would make FFmpeg open other files, or the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc,gif,yuv4mpegpipe"
# Cameras write tags in any encoding. PyAV 19 accepts them unasked, and has no such argument.
_ANY_TAGS: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_TICK = 1e-4  # seconds; the least by which times rise


def read_frames(source: str | Path | int, start: float = 0, end: float | None = None) -> Frames:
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
        with av.open(str(path.absolute()), options=options, **_ANY_TAGS) as container:
            stream: Any = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path}: holds no video that FFmpeg can decode.")
            if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE:
                raise InputError(f"{path}: past the limit of {MAX_SIDE} pixels a side for video.")
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as a video ({error.strerror}).") from error


def _skip(container: Any, stream: Any, start: float) -> list[int]:
    """Go to a key frame before ``start``. Returns the timestamps up to there, to count by."""
    # A second early, since the frames just before a key frame may need the one before that.
    target = (stream.start_time or 0) + max(start - 1, 0) / stream.time_base
    packets = itertools.takewhile(
        lambda packet: packet.dts is None or packet.dts <= target, container.demux(stream)
    )
    stamps = [packet.pts for packet in packets if packet.pts is not None and not packet.is_discard]
    container.seek(int(target), stream=stream)
    return stamps


def _decode(path: Path, container: Any, stream: Any, from_start: bool) -> Iterator[Any]:
    """Every picture that can be decoded. What cannot is reported after the last."""
    stream.codec_context.thread_type = "AUTO"
    packets, damaged, reached = 0, 0, 0.0
    for packet in container.demux():
        if packet.pts is not None:
            reached = max(reached, (packet.pts + (packet.duration or 0)) * packet.time_base)
        if packet.stream is stream:
            packets += bool(packet.size)
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                damaged += 1
    # FFmpeg takes a download that broke off for one that ended.
    stated, kind = (container.duration or 0) / av.time_base, container.format.name
    listed = kind.startswith("mov") and from_start and packets < stream.frames
    if (listed or kind.startswith("matroska")) and reached < stated - 1:
        raise InputError(f"{path}: breaks off at {float(reached):.1f} s of {stated:.1f}.")
    if damaged:
        raise InputError(f"{path}: {damaged} of its frames are damaged, and were left out.")


def _file(path: Path, start: float, end: float) -> Frames:
    with _opened(path) as (container, stream):
        kind, step = container.format.name, 1 / float(stream.guessed_rate or 30)
        # Only these two are sure to have timestamps and an index to seek by.
        seekable = start > 1 and kind.startswith(("mov", "matroska"))
        skipped = _skip(container, stream, start) if seekable else []
        origin, when, found = float((stream.start_time or 0) * stream.time_base), -step, False
        for decoded, picture in enumerate(_decode(path, container, stream, not seekable)):
            # AVI stores no times of presentation, and FFmpeg's are in the order of decoding.
            ticks = picture.dts if kind == "avi" else picture.pts
            stamp = origin + when + step if ticks is None else float(ticks * stream.time_base)
            if not decoded:
                first = sum(earlier < picture.pts for earlier in skipped)
                size = round(picture.width * (stream.sample_aspect_ratio or 1)), picture.height
            # Joined recordings start their clock again.
            if stamp - origin < when - 0.5 or (kind == "avi" and not decoded):
                origin = stamp - when - step
            when = max(stamp - origin, when + _TICK, 0)
            if when >= end:
                break
            if when >= start:
                image = _upright(picture, *size)
                if not found:
                    camera = video_camera(
                        container.metadata | stream.metadata, (image.shape[1], len(image))
                    )
                found = True
                yield Frame(first + decoded, when, [], image, camera)
        if not found:
            raise InputError(f"{path}: has no frame from {start} s on.")


def _upright(picture: Any, width: int, height: int) -> np.ndarray:
    image = picture.to_ndarray(width=width, height=height, format="rgb24")
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return image
    # A phone's turn, or its front camera's mirror: (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    return cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0)) if min(a, d) < 0 else image


def _webcam(number: int, start: float, end: float) -> Frames:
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
