"""Everything but the vertices, as JSON that is whole after every frame."""

import dataclasses
import json
from typing import Any

import numpy as np

from feater_mm.outputs.base import Writer
from feater_mm.structures.person import Frame, Person
from feater_mm.utils.atomic import atomic_write, naming

FORMAT_VERSION = 1
_FIELDS = [field.name for field in dataclasses.fields(Person) if field.name != "vertices_cam"]
_UNFINISHED = b'\n], "complete": false}\n'


def _plain(value: Any) -> Any:
    # Seven decimals are all that float32 holds, in half the text.
    return value.astype(float).round(7).tolist() if isinstance(value, np.ndarray) else value


class JsonWriter(Writer):
    """One line per frame."""

    _end = 0  # of the last whole frame

    def add(self, frame: Frame) -> None:
        people = [{name: _plain(getattr(p, name)) for name in _FIELDS} for p in frame.people]
        line = json.dumps({"index": frame.index, "time": frame.time, "people": people}).encode()
        if self.written:
            self._write(b",\n" + line + _UNFINISHED)
            self._end += 2 + len(line)
            return
        names = {key: getattr(self.scene, key) for key in ("keypoint_names", "joint_names")}
        start = json.dumps(
            {"format_version": FORMAT_VERSION, "source": self.scene.mark, **names, "frames": []}
        )[:-2].encode()
        with atomic_write(self.path("json")) as file:
            self._end = file.write(start + b"\n" + line)
            file.write(_UNFINISHED)
        self.written = self.path("json")

    def close(self, complete: bool) -> None:
        if self.written:  # This needs no new space on the disk.
            self._write(b"\n]}\n" if complete else _UNFINISHED)

    def _write(self, tail: bytes) -> None:
        with naming(self.path("json")), self.path("json").open("r+b") as file:
            file.seek(self._end)
            file.write(tail)
            file.truncate()
