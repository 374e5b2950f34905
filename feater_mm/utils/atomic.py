"""Files that appear whole or not at all."""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class WriteError(OSError):
    """A file cannot be written. The message names it."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name into the errors of writing it, such as a full disk's."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"{path}: cannot be written ({error.strerror or error}).") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A name beside ``path`` to write to, moved into place unless that fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with naming(path):
            yield partial
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """An open file that becomes ``path``, so that a failure keeps what was there."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


class GrowingFile:
    """A file that is whole after every ``append``, even one that fails on a full disk.

    It appears with its first piece, and is written through one handle, so that another process
    which replaces it meanwhile gets none of these bytes.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: io.FileIO | None = None
        self._end, self._tail = 0, b""

    def append(self, piece: bytes, tail: bytes = b"") -> None:
        """Add a piece, and after it a ``tail`` that the next piece overwrites."""
        if self._file is None:
            with atomic_write(self.path) as file:
                file.write(piece + tail)
                identity = os.fstat(file.fileno())
            self._file = io.FileIO(self.path, "r+")
            if not os.path.samestat(identity, os.fstat(self._file.fileno())):
                raise WriteError(f"{self.path}: another run is writing it.")
        else:
            with naming(self.path):
                try:
                    self._write(piece + tail)
                except BaseException:
                    self._write(self._tail)  # This needs no new space.
                    raise
        self._end, self._tail = self._end + len(piece), tail

    def _write(self, content: bytes) -> None:
        assert self._file is not None
        self._file.seek(self._end)
        while content:
            content = content[self._file.write(content) :]
        self._file.truncate()

    def close(self) -> None:
        """Leave the file as it is."""
        if self._file is not None:
            self._file.close()
