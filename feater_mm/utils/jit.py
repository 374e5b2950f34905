"""Numba, with its machine code kept between runs wherever a folder can be written."""

from collections.abc import Callable
from typing import Any

import numba


def cached_jit(**options: Any) -> Callable[[Callable], Any]:
    """``numba.njit(cache=True)``, which on its own refuses to run in a read-only container."""

    def compile_later(function: Callable) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(**options)(function)

    return compile_later
