"""The sound of a video file, for another MP4 file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from feater_mm.media.video import opened

_COPIED = {"aac", "mp3"}  # MP4 players know these.
_RATE = 48_000


def sound_packets(source: Path, start: float, end: float, output: Any) -> Iterator[Any]:
    """Packets for a new stream of the container ``output``, if the source has sound.

    They hold the sound from ``start`` to ``end``, in the seconds of the source's frames, and their
    own times count from ``start``. The stream is added when the first is asked for.
    """
    with opened(source) as (container, video):
        audio = container.streams.best("audio")
        if audio is None or audio.codec_context is None:
            return
        origin = float((video.start_time or 0) * video.time_base) + start
        if copied := audio.codec_context.codec.canonical_name in _COPIED:
            stream = output.add_stream_from_template(audio)
        else:
            stream = output.add_stream("aac", _RATE, layout="stereo")
        shift, last = round(origin / audio.time_base), -1
        for packet in container.demux(audio):
            if packet.pts is None or packet.pts - shift <= last:
                continue
            last = packet.pts = packet.dts = packet.pts - shift
            if last * audio.time_base >= end - start:
                break
            if copied:
                packet.stream = stream
                yield packet
            else:
                for samples in packet.decode():
                    yield from stream.encode(samples)
        if not copied:
            yield from stream.encode(None)
