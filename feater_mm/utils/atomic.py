"""Files that appear whole or not at all."""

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
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Write beside ``path`` and move into place, so that a failure keeps what was there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with naming(path):
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
