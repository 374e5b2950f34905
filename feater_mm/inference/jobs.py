"""Which inputs to read, and where their results go."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from feater_mm.errors import InputError
from feater_mm.inference.images import SUFFIXES

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".mxf", ".h264", ".y4m"),
)


class Job(NamedTuple):
    """One input, and the path of its results without a suffix."""

    source: Path | int  # A number is a webcam.
    stem: Path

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
    sources = list({s if isinstance(s, int) else os.path.realpath(s): s for s in found}.values())
    for source in sources:
        # Results there could replace an input, or the label file beside it.
        if isinstance(source, Path) and out.resolve() in (
            source.parent.resolve(),
            source.resolve().parent,
        ):
            raise InputError(
                f"{out}: holds the input {source.name}. Choose another folder for --out."
            )
    stems = ["webcam" if isinstance(s, int) else s.stem.strip(".") or "input" for s in sources]
    # Case is ignored because many file systems ignore it.
    natural = {stem.casefold() for stem in stems}
    used: dict[str, int] = {}
    jobs = []
    for source, own in zip(sources, stems, strict=True):
        stem, key = own, own.casefold()
        while stem.casefold() in (used if stem == own else natural):
            used[key] += 1
            stem = f"{own}-{used[key]}"
        used.setdefault(key, 1)
        jobs.append(Job(source, out / stem))
    return jobs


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
