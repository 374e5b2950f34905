"""Read a clip's pictures a second time, so that none has to be kept."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from feater_mm.errors import InputError
from feater_mm.media.images import read_picture
from feater_mm.media.video import read_frames
from feater_mm.structures.clip import Clip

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
