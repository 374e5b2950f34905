"""Whose a file is. A result replaces nothing but an earlier result of the same input.

Each result carries its input's mark. In a folder of numbered files, ``.source`` holds the mark and
then the name of each file that we wrote.
"""

import hashlib
import itertools
import os
import re
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from feater_mm.outputs import KINDS
from feater_mm.utils.atomic import atomic_write, naming

_MANIFEST = ".source"
_MARKED_WITHIN = 4096  # bytes of either end of a result
_MARK = re.compile(rb"feater_mm:[0-9a-f]{16}")


def mark_of(source: Path | int) -> str:
    """The same for each run on a file, without telling its path. No webcam take is like another."""
    identity = uuid.uuid4().bytes if isinstance(source, int) else os.fsencode(source.resolve())
    return f"feater_mm:{hashlib.sha256(identity).hexdigest()[:16]}"


def mark_in(path: Path) -> str | None:
    """The mark that a file carries, if it is a result."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        head = file.read(_MARKED_WITHIN)
        file.seek(max(path.stat().st_size - _MARKED_WITHIN, 0))
        found = _MARK.search(head + file.read())
    return found[0].decode() if found else None


class ResultFolder:
    """The folder ``<stem>``, which may also hold the user's own files."""

    def __init__(self, path: Path, mark: str) -> None:
        self.path, self.mark, self._manifest = path, mark, path / _MANIFEST

    def _numbered(self, *kinds: str) -> set[str]:
        patterns = "|".join(filter(None, (KINDS[kind].numbered for kind in kinds)))
        names = (path.name for path in self.path.iterdir()) if self.path.is_dir() else ()
        return {name for name in names if re.fullmatch(patterns, name)}

    def _ours(self) -> set[str]:
        text = self._manifest.read_text("latin-1") if self._manifest.is_file() else ""
        if text == self.mark:  # Version 0.1 kept no list.
            return self._numbered(*KINDS)
        mark, *names = text.split("\n")
        return set(filter(None, names)) if mark == self.mark else set()

    def is_free(self) -> bool:
        """Whether it is no other input's, and no file of the user's is named like one of ours."""
        if os.path.lexists(self._manifest) and mark_in(self._manifest) != self.mark:
            return False
        blocked = os.path.lexists(self.path) and not self.path.is_dir()
        return not blocked and self._numbered(*KINDS) <= self._ours()

    def clear(self, kind: str) -> None:
        """Remove an earlier run's files of a kind, which would pass for this run's."""
        ours = self._ours()
        stale = ours & self._numbered(kind)
        for name in stale:
            (self.path / name).unlink(missing_ok=True)
        with atomic_write(self._manifest) as file:
            file.write("\n".join([self.mark, *sorted(ours - stale), ""]).encode())

    def add(self, name: str) -> Path:
        """List a file as ours, after ``clear`` and before it is written."""
        with naming(self._manifest), self._manifest.open("ab") as file:
            file.write(f"{name}\n".encode())
        return self.path / name


def is_free(stem: Path, mark: str) -> bool:
    """Whether every file that the results could replace is an earlier result of the same input."""
    files = (Path(f"{stem}.{suffix}") for kind in KINDS.values() for suffix in kind.suffixes)
    ours = all(mark_in(file) == mark for file in files if os.path.lexists(file))
    return ours and ResultFolder(stem, mark).is_free()


def numbered_names(name: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """``name``, ``name-2``, ``name-3`` and so on, each with its number."""
    return ((n, f"{name}-{n}" if n > 1 else name) for n in itertools.count(first))


@contextmanager
def reserved(stem: Path, mark: str, others: Container[str] = ()) -> Iterator[Path]:
    """``stem``, or the next free one, which no other process takes meanwhile.

    Args:
        others: Names, in lower case, that are meant for other inputs.
    """
    stem.parent.mkdir(parents=True, exist_ok=True)
    for number, name in numbered_names(stem.name):
        if number > 1 and name.casefold() in others:
            continue
        digest = hashlib.sha256(os.fsencode(name.casefold())).hexdigest()[:16]
        claim = stem.with_name(f".{digest}.claim")
        with naming(stem):
            try:
                with claim.open("x") as file:
                    file.write(mark)
            except FileExistsError:
                if mark_in(claim) != mark:  # One that a killed run on this input left is ours.
                    continue
            except OSError:
                claim.unlink(missing_ok=True)
                raise
        try:
            if is_free(stem.with_name(name), mark):
                yield stem.with_name(name)
                return
        finally:
            claim.unlink(missing_ok=True)
