"""What all writers share."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from feater_mm.body import Body
from feater_mm.outputs import MARK_FILE
from feater_mm.structures.person import Frame
from feater_mm.utils.atomic import atomic_write


class Scene(NamedTuple):
    """What a writer needs to know besides the frames."""

    keypoint_names: list[str]
    joint_names: list[str]
    links: list[tuple[int, int]]
    body: Body | None
    is_video: bool
    side_view: bool = False
    mark: str = "feater_mm"  # tells the input; goes near the start or the end of every file


class Writer:
    """Writes ``<stem>.<suffix>``, or files in the folder ``<stem>``. Nothing before a frame."""

    def __init__(self, stem: Path, scene: Scene) -> None:
        self.stem, self.scene = stem, scene
        self.written: Path | None = None

    def path(self, suffix: str) -> Path:
        """The one file of this kind. ``with_suffix`` would cut a stem at its dot."""
        return self.stem.with_name(f"{self.stem.name}.{suffix}")

    def clear(self, pattern: str) -> None:
        """Remove an earlier run's numbered files, which would pass for this run's."""
        with atomic_write(self.stem / MARK_FILE) as file:
            file.write(self.scene.mark.encode())
        for path in self.stem.iterdir():
            if re.fullmatch(pattern, path.name):
                path.unlink()

    def add(self, frame: Frame) -> None:
        """Take the next frame."""
        raise NotImplementedError

    def close(self, complete: bool) -> None:
        """Leave readable files, even if the input was not read to its end."""


def write_all(frames: Iterator[Frame], writers: Sequence[Writer]) -> int:
    """Feed every writer, and close each whatever happens. Returns the number of people."""
    ids: set[int] = set()
    complete = False
    with contextlib.ExitStack() as stack:
        for writer in writers:
            stack.callback(lambda writer: writer.close(complete), writer)
        for frame in frames:
            ids.update(person.track_id for person in frame.people)
            for writer in writers:
                writer.add(frame)
        complete = True
    return len(ids)
