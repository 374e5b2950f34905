"""Which files to read, and where their results go."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from feater_mm.errors import InputError
from feater_mm.inference.images import SUFFIXES

OUTPUT_SUFFIXES = {"overlay": ".jpg", "json": ".json"}


class Job(NamedTuple):
    """One input file, and the path of each kind of result."""

    source: Path
    outputs: dict[str, Path]


def plan(inputs: Sequence[Path], out: Path, kinds: Sequence[str]) -> list[Job]:
    """A job per picture. Results take its stem, or ``<stem>-2`` and so on where that is taken."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: --out must be a folder.")
    sources = list(
        {os.path.realpath(file): file for path in inputs for file in _pictures(path)}.values()
    )
    for source in sources:
        # Results there could replace an input, or the label file beside it.
        if out.resolve() in (
            source.parent.resolve(),
            source.resolve().parent,
        ):
            raise InputError(
                f"{out}: holds the input {source.name}. Choose another folder for --out."
            )
    # Case is ignored because many file systems ignore it.
    natural = {source.stem.casefold() for source in sources}
    used: dict[str, int] = {}
    jobs = []
    for source in sources:
        stem, key = source.stem, source.stem.casefold()
        while stem.casefold() in (used if stem == source.stem else natural):
            used[key] += 1
            stem = f"{source.stem}-{used[key]}"
        used.setdefault(key, 1)
        jobs.append(Job(source, {kind: out / (stem + OUTPUT_SUFFIXES[kind]) for kind in kinds}))
    return jobs


def _pictures(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"{path}: holds no pictures ({', '.join(SUFFIXES)}).")
    return files
