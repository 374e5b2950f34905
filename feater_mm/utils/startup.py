"""Settings of the whole process that make it start and run quickly."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@contextmanager
def loading() -> Iterator[None]:
    """For a program's imports, which live as long as it does.

    Python would search their million objects for garbage again and again, and once more at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """Make glibc keep what one training step, or one frame, frees for the next.

    Handing it back and faulting it in again costs a quarter of a step on CPUs.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it accepts
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
