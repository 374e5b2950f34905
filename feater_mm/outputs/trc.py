"""A TRC file of markers for each track, as OpenSim reads it: metres, y up."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from feater_mm.biomechanics.measurements import MARKERS, measure
from feater_mm.outputs.csv_file import cells
from feater_mm.outputs.naming import ResultFolder
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track
from feater_mm.utils.atomic import atomic_write


def _lines(clip: Clip, track: Track, name: str) -> Iterator[list[object]]:
    frames = np.arange(track.frames[0], track.frames[-1] + 1)
    places = np.full((len(frames), 3 * len(MARKERS)), np.nan)
    places[track.frames - frames[0]] = np.hstack(list(measure(clip, track).markers.values()))
    rate, numbers = f"{clip.slow_motion / clip.frame_time:.6g}", clip.indices[frames] + 1
    header = {"DataRate": rate, "CameraRate": rate, "NumFrames": len(frames)}
    header |= {"NumMarkers": len(MARKERS), "Units": "m", "OrigDataRate": rate}
    header |= {"OrigDataStartFrame": numbers[0], "OrigNumFrames": len(frames)}
    yield ["PathFileType", 4, "(X/Y/Z)", name]
    yield [*header]
    yield [*header.values()]
    yield ["Frame#", "Time", *(cell for marker in MARKERS for cell in (marker, "", ""))]
    yield ["", "", *(f"{axis}{at + 1}" for at in range(len(MARKERS)) for axis in "XYZ")]
    yield []
    for number, time, row in zip(numbers, clip.real_times[frames], places, strict=True):
        # Readers that split at any white space would lose an empty cell, and shift the rest.
        yield [number, f"{time:.6f}", *(cell or "NaN" for cell in cells(row, 5))]


def write(clip: Clip, target: Target) -> Path | None:
    """``<stem>/track_<id>.trc``."""
    folder = ResultFolder(target.stem, clip.source)
    folder.clear("trc")
    for track in clip.tracks:
        path = folder.add(f"track_{track.track_id}.trc")
        with atomic_write(path) as file:
            for line in _lines(clip, track, path.name):
                file.write("\t".join(map(str, line)).encode() + b"\n")
    return target.stem if clip.tracks else None
