"""Which inputs to read, and where their results go."""

import hashlib
import itertools
import os
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from feater_mm.errors import InputError
from feater_mm.media.images import SUFFIXES
from feater_mm.outputs import MARK_FILE

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".mxf", ".h264", ".y4m"),
)
_RESULT_SUFFIXES = ("jpg", "mp4", "json", "npz", "obj", "glb")
_MARKED_WITHIN = 4096  # bytes of either end of a result


class Job(NamedTuple):
    """One input, and the path of its results without a suffix."""

    source: Path | int  # A number is a webcam.
    stem: Path
    mark: str  # Each result carries it, and only a file that does is ever replaced.

    @property
    def is_video(self) -> bool:
        """Judged by the name."""
        return isinstance(self.source, int) or self.source.suffix.lower() in VIDEO_SUFFIXES

    @property
    def name(self) -> str:
        """The input as the user would write it."""
        return f"webcam:{self.source}" if isinstance(self.source, int) else str(self.source)


def plan(inputs: Sequence[Path], out: Path) -> list[Job]:
    """A job per input. Results take its stem, or ``<stem>-2`` and so on where that is taken."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: --out must be a folder.")
    found = (source for path in inputs for source in _sources(path))
    sources = {_mark(source): source for source in found}
    stems = [
        "webcam" if isinstance(s, int) else s.stem.strip(".") or "input" for s in sources.values()
    ]
    # Case is ignored because many file systems ignore it.
    natural = {stem.casefold() for stem in stems}
    last: dict[str, int] = {}
    jobs = []
    for (mark, source), own in zip(sources.items(), stems, strict=True):
        key = own.casefold()
        for number in itertools.count(last.get(key, 0) + 1):
            stem = f"{own}-{number}" if number > 1 else own
            if (stem == own or stem.casefold() not in natural) and _is_free(out / stem, mark):
                break
        last[key] = number
        jobs.append(Job(source, out / stem, mark))
    return jobs


def _mark(source: Path | int) -> str:
    """The same for each run on a file, without telling its path. No webcam take is like another."""
    identity = uuid.uuid4().bytes if isinstance(source, int) else os.fsencode(source.resolve())
    return f"feater_mm:{hashlib.sha256(identity).hexdigest()[:16]}"


def _is_free(stem: Path, mark: str) -> bool:
    """Whether every file that the results could replace is an earlier result of the same input."""

    def marked(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_MARKED_WITHIN)
            file.seek(max(path.stat().st_size - _MARKED_WITHIN, 0))
            return mark.encode() in head + file.read()

    files = [*(Path(f"{stem}.{suffix}") for suffix in _RESULT_SUFFIXES), stem / MARK_FILE]
    return not stem.is_file() and all(
        f.is_file() and marked(f) for f in files if os.path.lexists(f)
    )


def _sources(path: Path) -> Sequence[Path | int]:
    if not path.exists():
        if webcam := re.fullmatch(r"webcam(?::(\d{1,3}))?", str(path)):
            return [int(webcam[1] or 0)]
        raise InputError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    known = SUFFIXES + VIDEO_SUFFIXES
    files = [
        file
        for file in sorted(path.glob("[!.]*"))
        if file.suffix.lower() in known and not file.is_dir()
    ]
    if not files:
        raise InputError(f"{path}: holds no pictures or videos ({' '.join(known)}).")
    return files
