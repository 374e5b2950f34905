"""Read a clip's pictures a second time, so that none has to be kept."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from feater_mm.errors import InputError
from feater_mm.media.images import read_picture
from feater_mm.media.video import read_frames
from feater_mm.structures.clip import Clip
from feater_mm.structures.person import Frame, Frames

_EARLY = 1e-3  # seconds; more than a saved time's rounding


def replay(source: Path, clip: Clip) -> Iterator[np.ndarray]:
    """The RGB picture of each of the clip's frames, from the file that it was made from."""
    if clip.is_video:
        frames = read_frames(source, max(clip.times[0] - _EARLY, 0))
    else:
        frames = (read_picture(path) for path in [source])
    with closing(frames):
        for index in clip.indices:
            frame = next((frame for frame in frames if frame.index == index), None)
            if frame is None or clip.camera.size not in (frame.size, (0, 0)):
                width, height = clip.camera.size
                raise InputError(
                    f"{source}: has no frame {index} of {width}x{height} pixels, as the result has."
                )
            yield frame.image


class Pictures:
    """A clip's pictures in any order, and fastest in their own.

    Args:
        start: The clip's time at which the file starts. An overlay starts with the clip.
    """

    def __init__(self, source: Path, clip: Clip, start: float = 0) -> None:
        self.source, self.clip, self.start = source, clip, start
        self._frames: Frames | None = None
        self._frame: Frame | None = None

    def __getitem__(self, at: int) -> np.ndarray:
        """The picture at a position in the clip, less any side view on its right."""
        if not self.clip.is_video:
            self._frame = self._frame or read_picture(self.source)
        else:
            time = self.clip.times[at] - self.start - _EARLY
            if not self._frames or not self._frame or not -2 * _EARLY < time - self._frame.time < 1:
                self._frames, self._frame = read_frames(self.source, max(time, 0)), None
            if self._frame is None or self._frame.time < time:
                self._frame = next((f for f in self._frames if f.time >= time), self._frame)
        assert self._frame is not None
        return self._frame.image[:, : self.clip.camera.size[0] or None]
