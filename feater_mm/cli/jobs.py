"""Which inputs to read, and where their results go."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from feater_mm.errors import InputError
from feater_mm.media import PICTURE_SUFFIXES, VIDEO_SUFFIXES, files_in
from feater_mm.outputs.naming import is_free, mark_in, mark_of, numbered_names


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


def check_out(out: Path) -> None:
    """Refuse a file as the folder for the results."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: --out must be a folder.")


def plan(inputs: Sequence[Path], out: Path) -> list[Job]:
    """A job per input. Results take its stem, or ``<stem>-2`` and so on where that is taken."""
    check_out(out)
    found = (source for path in inputs for source in _sources(path, out))
    sources = {mark_of(source): source for source in found}
    # A pattern such as *.jpg also names the overlays of an earlier run.
    sources = {
        mark: source
        for mark, source in sources.items()
        if isinstance(source, int)
        or (made_from := mark_in(source)) == mark
        or made_from not in sources
    }
    stems = [
        "webcam" if isinstance(s, int) else s.stem.strip(".") or "input" for s in sources.values()
    ]
    # Case is ignored because many file systems ignore it.
    natural = {stem.casefold() for stem in stems}
    last: dict[str, int] = {}
    jobs = []
    for (mark, source), own in zip(sources.items(), stems, strict=True):
        key = own.casefold()
        for number, stem in numbered_names(own, last.get(key, 0) + 1):
            last[key] = number
            if (stem == own or stem.casefold() not in natural) and is_free(out / stem, mark):
                break
        jobs.append(Job(source, out / stem, mark))
    return jobs


def _sources(path: Path, out: Path) -> Sequence[Path | int]:
    if not path.exists():
        if webcam := re.fullmatch(r"webcam(?::(\d{1,3}))?", str(path)):
            return [int(webcam[1] or 0)]
        raise InputError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    known = PICTURE_SUFFIXES + VIDEO_SUFFIXES
    files = files_in(path, known)
    if out.exists() and out.samefile(path):
        files = [file for file in files if mark_in(file) is None]
    if not files:
        raise InputError(f"{path}: holds no pictures or videos ({' '.join(known)}).")
    return files
