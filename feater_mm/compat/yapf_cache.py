"""Let several processes import MMEngine for the first time at once.

MMEngine imports YAPF, which caches its grammar, and moves that file into place before it has
flushed it. Another rank or worker then reads an empty file, and fails with ``EOFError``.
"""

import pickle
from pathlib import Path

from yapf_third_party._ylib2to3.pgen2.grammar import Grammar

from feater_mm.utils.atomic import atomic_write


def _dump(self: Grammar, filename: str) -> None:
    with atomic_write(Path(filename)) as file:
        pickle.dump(vars(self), file)


def install() -> None:
    """This must come before YAPF's own import, which writes the cache."""
    Grammar.dump = _dump
