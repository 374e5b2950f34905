"""Everything but the vertices, as JSON with one line for each frame."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from feater_mm.outputs.header import header_of, header_of_clip
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip, ModelInfo
from feater_mm.structures.person import Frames, Person
from feater_mm.utils.atomic import GrowingFile, atomic_write

_FINISHED, _UNFINISHED = b"\n]}\n", b'\n], "complete": false}\n'


def _rounded(array: np.ndarray) -> list:
    if array.dtype == bool:
        return array.tolist()
    return array.astype(float).round(7).tolist()  # all that float32 holds, in half the text


def _opening(header: dict[str, Any]) -> bytes:
    return json.dumps({**header, "frames": []}).removesuffix("]}").encode() + b"\n"


def _line(index: int, time: float, people: list[Person], **more: Any) -> bytes:
    rows = [{k: v for k, v in vars(person).items() if k != "vertices_cam"} for person in people]
    frame = {"index": int(index), "time": float(time), **more, "people": rows}
    return json.dumps(frame, default=_rounded, allow_nan=False).encode()


def write(clip: Clip, target: Target) -> Path:
    """``<stem>.json``."""
    world_from_cam = clip.camera.world_from_cam
    with atomic_write(target.path("json")) as file:
        file.write(_opening(header_of_clip(clip)))
        for at, people in enumerate(clip.people(vertices=False)):
            more = {"intrinsics": clip.camera.intrinsics_at(at)}
            if world_from_cam is not None:
                more["world_from_cam"] = world_from_cam[at]
            file.write(b",\n" * bool(at) + _line(clip.indices[at], clip.times[at], people, **more))
        file.write(_FINISHED if clip.complete else _UNFINISHED)
    return target.path("json")


def journalled(frames: Frames, model: ModelInfo, source: str, target: Target) -> Frames:
    """Pass a video's frames on, and keep them as an incomplete ``<stem>.json`` meanwhile.

    A run that is killed, or that fills the disk, then loses none of its estimates.
    """
    with closing(frames), closing(GrowingFile(target.path("json"))) as file:
        for at, frame in enumerate(frames):
            assert frame.camera is not None
            before = b",\n" if at else _opening(header_of(model, frame.camera, True, source))
            file.append(before + _line(frame.index, frame.time, frame.people), _UNFINISHED)
            yield frame
