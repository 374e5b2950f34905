"""Write H.264 video that plays wherever it breaks off, and while it downloads."""

import contextlib
import heapq
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from feater_mm.errors import InputError
from feater_mm.media.sound import sound_packets
from feater_mm.utils.atomic import GrowingFile, atomic_path

_CLOCK = Fraction(1, 90_000)
_BT709 = 1


class _Pending:
    """Collects the muxer's bytes, which go to the disk in whole fragments."""

    def __init__(self) -> None:
        self.content = bytearray()

    def write(self, content: bytes) -> int:
        self.content += content
        return len(content)


class VideoEncoder:
    """An MP4 file, in fragments of one frame until it is closed.

    Args:
        rate: The usual number of frames a second. Each frame keeps its own time.
        tag: A text for the file's first kilobyte.
        sound: The video that the frames' times refer to. Its sound is added on closing.
    """

    def __init__(
        self, path: Path, rate: float, tag: str = "feater_mm", sound: Path | None = None
    ) -> None:
        self.path, self._tag, self._sound = path, tag, sound
        self._rate = Fraction(rate).limit_denominator(1001) or Fraction(1, 1001)
        self._file, self._pending = GrowingFile(path), _Pending()
        self._stream: Any = None
        self._origin, self._last_pts, self._failed = 0.0, 0, False

    def add(self, image: np.ndarray, time: float) -> None:
        """Append an RGB picture. An odd side grows by a pixel, as most players need."""
        below, beside = image.shape[0] % 2, image.shape[1] % 2
        if below or beside:
            image = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        if self._stream is None:
            self._origin, self._stream = time, self._open(image)
        picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "rgb24")
        picture = picture.reformat(format="yuv420p", dst_colorspace="ITU709")
        picture.pts, picture.time_base = round((time - self._origin) / _CLOCK), _CLOCK
        self._encode(picture)
        self._flush()

    def close(self) -> None:
        """Finish the file, and put its index first."""
        with contextlib.closing(self._file):
            if self._stream is None:
                return
            with contextlib.closing(self._stream.container):
                self._encode(None)
            self._flush()
        if not self._failed:
            with contextlib.suppress(OSError):  # Without room for a copy, the fragments stay.
                try:
                    self._defragment(self._sound)
                except InputError, av.FFmpegError, ValueError:
                    self._defragment(None)
                    warnings.warn(f"{self._sound}: its sound could not be kept.", stacklevel=2)

    def _open(self, image: np.ndarray) -> Any:
        flags = "empty_moov+default_base_moof+frag_every_frame"
        container = av.open(self._pending, "w", "mp4", {"movflags": flags, "flush_packets": "1"})
        options = {"preset": "veryfast", "crf": "20", "tune": "zerolatency"}
        stream: Any = container.add_stream("libx264", self._rate, options)
        self._label(stream)
        codec = stream.codec_context
        codec.height, codec.width = image.shape[:2]
        stream.time_base = codec.time_base = _CLOCK
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT709
        return stream

    def _label(self, stream: Any) -> None:
        # The comment follows the index, however long that is. The handler's name precedes it.
        stream.container.metadata["comment"] = stream.metadata["handler_name"] = self._tag

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            # Only the last frame's duration is used, and the step before it is the best guess.
            packet.duration = (packet.pts - self._last_pts) or round(1 / self._rate / _CLOCK)
            self._last_pts = packet.pts
            self._stream.container.mux(packet)

    def _flush(self) -> None:
        content = self._pending.content
        if b"mdat" in content and not self._failed:  # A header alone would be an unreadable file.
            self._failed = True
            self._file.append(bytes(content))
            self._failed = False
            content.clear()

    def _defragment(self, sound: Path | None) -> None:
        """Editors seek poorly in fragments."""
        with (
            atomic_path(self.path) as partial,
            av.open(str(self.path.absolute())) as source,
            av.open(str(partial.absolute()), "w", "mp4", {"movflags": "faststart"}) as copy,
        ):
            stream = copy.add_stream_from_template(source.streams.video[0])
            self._label(stream)

            def pictures() -> Iterator[av.Packet]:
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.stream = stream
                        yield packet

            end = self._origin + float(self._last_pts * _CLOCK + 1 / self._rate)
            audio = sound_packets(sound, self._origin, end, copy) if sound else ()
            for packet in heapq.merge(pictures(), audio, key=lambda p: p.dts * p.time_base):
                copy.mux(packet)
