"""The one place where frames of people are regrouped into tracks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from feater_mm.structures.camera import Background, Camera
from feater_mm.structures.clip import Clip, ModelInfo
from feater_mm.structures.person import Frame
from feater_mm.structures.track import Track, map_arrays
from feater_mm.utils.spool import Spool


class ClipRecorder:
    """Keeps a few kilobytes for each person and frame, and no pictures."""

    def __init__(self, model: ModelInfo) -> None:
        self.model = model
        self._camera: Camera | None = None
        self._indices: list[int] = []
        self._times: list[float] = []
        self._backgrounds: list[Background] = []
        self._spools: dict[int, Track] = {}  # with a ``Spool`` in place of each array

    def __len__(self) -> int:
        return len(self._times)

    def add(self, frame: Frame) -> None:
        """Take the next frame."""
        self._camera = self._camera or frame.camera
        for person in frame.people:
            row = self.model.track_of(person, len(self))
            if row.track_id in self._spools:
                map_arrays(Spool.append, self._spools[row.track_id], row)
            else:
                self._spools[row.track_id] = map_arrays(Spool, row)
        self._backgrounds.append(frame.background or Background())
        self._indices.append(frame.index)
        self._times.append(frame.time)

    def finish(self, **fields: Any) -> Clip:
        """The clip of the whole frames, of which there must be one. ``fields`` are ``Clip``'s."""
        assert self._camera is not None
        tracks = [map_arrays(Spool.close, self._spools[key]) for key in sorted(self._spools)]
        # An interrupt may have come in the middle of a frame.
        tracks = [track[: np.searchsorted(track.frames, len(self))] for track in tracks]
        indices, times = np.array(self._indices[: len(self)]), np.array(self._times, float)
        kept = tuple(track for track in tracks if len(track))
        camera = replace(self._camera, backgrounds=tuple(self._backgrounds[: len(self)]))
        cuts = tuple(at for at, shown in enumerate(camera.backgrounds) if at and shown.is_cut)
        return Clip(self.model, (camera,), indices, times, kept, **{"cuts": cuts, **fields})


def record(frames: Iterable[Frame], model: ModelInfo, **fields: Any) -> Clip:
    """The clip of these frames. ``fields`` are ``Clip``'s."""
    recorder = ClipRecorder(model)
    for frame in frames:
        recorder.add(frame)
    return recorder.finish(**fields)
