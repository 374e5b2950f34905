"""The upright RGB frames of a video file or a webcam, one at a time, with their real times."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
import cv2
import numpy as np
from PIL import Image, ImageOps

from feater_mm.errors import InputError
from feater_mm.media.colour import to_rgb
from feater_mm.media.lens import video_camera
from feater_mm.structures.person import Frame, Frames
from feater_mm.utils.prefetch import prefetched

MAX_SIDE = 8192
# Playlists and the like are left out: they would make FFmpeg open other files, or the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc,gif,yuv4mpegpipe"
_TICK = 1e-4  # seconds; times nearer than this are one instant
_ROUNDING = 1e-9
_MOST_HELD = 8  # pictures with one timestamp

Timed = tuple[Any, float]  # a decoded picture, and its seconds


def read_frames(source: str | Path | int, start: float = 0, end: float | None = None) -> Frames:
    """The frames with ``start <= time < end``, without people. A number names a webcam."""
    end = math.inf if end is None else end
    if not 0 <= start < end:
        raise InputError(f"Expected 0 <= start < end, in seconds, but got {start} and {end}.")
    if isinstance(source, int):
        return _webcam(source, start, end)
    return prefetched(_file(Path(source).expanduser(), start, end))


def seconds_of(path: Path) -> float | None:
    """A video's length, if its file states it."""
    with opened(path) as (container, _):
        return container.duration and container.duration / av.time_base


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """PyAV's container of a local file, and its video stream."""
    try:
        # An absolute path cannot be mistaken for a URL.
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
        with av.open(str(path.absolute()), options=options) as container:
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


def _decode(container: Any, stream: Any, from_start: bool, faults: list[str]) -> Iterator[Any]:
    """Every picture that can be decoded. What cannot is added to ``faults`` after the last."""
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
        faults.append(f"breaks off at {float(reached):.1f} s of {stated:.1f}.")
    if damaged:
        faults.append(f"{damaged} of its frames are damaged, and were left out.")


def _timed(pictures: Iterator[Any], stream: Any, is_avi: bool) -> Iterator[Timed]:
    """Each picture with its seconds from the start of the file, which never fall."""
    step = _nominal_step(stream)
    origin, when = float((stream.start_time or 0) * stream.time_base), -step
    for count, picture in enumerate(pictures):
        # AVI stores no times of presentation, and FFmpeg's are in the order of decoding.
        ticks = picture.dts if is_avi else picture.pts
        stamp = origin + when + step if ticks is None else float(ticks * stream.time_base)
        # Joined recordings start their clock again.
        if stamp - origin < when - 0.5 or (is_avi and not count):
            origin = stamp - when - step
        when = max(stamp - origin, when, 0)
        yield picture, when


def _nominal_step(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or 30)


def _spread(timed: Iterator[Timed], nominal: float) -> Iterator[Timed]:
    """Space pictures that share a timestamp evenly up to the next one. Times then always rise."""
    held: list[Any] = []
    since, step = -math.inf, nominal
    for picture, when in timed:
        if when > since + _TICK or len(held) == _MOST_HELD:
            if held:
                step = (when - since) / len(held) if when > since + _TICK else min(step, nominal)
                yield from ((one, since + at * step) for at, one in enumerate(held))
            since, held = max(when, since + len(held) * step - _ROUNDING), []
        held.append(picture)
    yield from ((one, since + at * min(step, nominal)) for at, one in enumerate(held))


def _deinterlaced(timed: Iterator[Timed]) -> Iterator[Timed]:
    """One whole picture for each pair of fields, at the first one's instant."""

    def layout(item: Timed) -> tuple:
        return item[0].interlaced_frame, item[0].width, item[0].height, item[0].format.name

    for (interlaced, width, height, pixels), run in itertools.groupby(timed, layout):
        if not interlaced:
            yield from run
            continue
        graph, times = av.filter.Graph(), deque[float]()
        source = graph.add_buffer(None, width, height, pixels, time_base=Fraction(1, 1000))
        graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
        for picture, when in itertools.chain(run, [(None, math.nan)]):
            graph.push(picture)
            times.append(when)
            with suppress(av.BlockingIOError, av.EOFError):  # The filter waits for the next one.
                while True:
                    yield graph.pull(), times.popleft()


def _file(path: Path, start: float, end: float) -> Frames:
    with opened(path) as (container, stream):
        kind, faults = container.format.name, list[str]()
        # Only these two are sure to have timestamps and an index to seek by.
        seekable = start > 1 and kind.startswith(("mov", "matroska"))
        skipped = _skip(container, stream, start) if seekable else []
        pictures = _decode(container, stream, not seekable, faults)
        shown, first, camera = None, 0, None
        timed = _spread(_timed(pictures, stream, kind == "avi"), _nominal_step(stream))
        if skipped and (head := next(timed, None)):
            first = sum(earlier < head[0].pts for earlier in skipped)
            timed = itertools.chain([head], timed)
        for index, (picture, when) in enumerate(_deinterlaced(timed), first):
            if when >= end:
                faults.clear()  # Reading ahead may have reached damage past the range.
                break
            if when >= start:
                width = round(picture.width * (stream.sample_aspect_ratio or 1))
                image = _upright(to_rgb(picture, width, picture.height), picture)
                if shown is None:
                    shown = image.shape[1], image.shape[0]
                    camera = video_camera(container.metadata | stream.metadata, shown)
                yield Frame(index, when, [], _letterboxed(image, *shown), camera)
        if faults:
            raise InputError(f"{path}: {faults[0]}")
        if shown is None:
            raise InputError(f"{path}: has no frame from {start} s on.")


def _upright(image: np.ndarray, picture: Any) -> np.ndarray:
    try:
        matrix = picture.side_data.get("DISPLAYMATRIX")
    except ValueError:  # PyAV 17 fails on kinds of side data that it does not know, such as EXIF.
        return np.ascontiguousarray(np.rot90(image, round(picture.rotation / 90)))
    if matrix is None:
        return image
    # A phone's turn, or its front camera's mirror: (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    return cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0)) if min(a, d) < 0 else image


def _letterboxed(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Fit a frame into the first one's size, for a video whose resolution changes."""
    if image.shape[:2] == (height, width):
        return image
    return np.array(
        ImageOps.pad(Image.fromarray(image), (width, height), Image.Resampling.BILINEAR)
    )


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
