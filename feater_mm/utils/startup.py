"""Settings of the whole process that make it start and run quickly."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@contextmanager
def importing() -> Iterator[None]:
    """For large imports, whose million objects Python would search for garbage again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@contextmanager
def loading() -> Iterator[None]:
    """The same for a program's own, which are then never searched again, not even at exit."""
    atexit.register(_mute_leak_report)  # First, so that it runs after the libraries' handlers.
    with importing():
        yield
        gc.freeze()


def _mute_leak_report() -> None:
    """Triton 3.9 lists the frozen objects as leaks at exit. To free them would take a second."""
    if "triton" in sys.modules:
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def keep_freed_memory() -> None:
    """Make glibc keep what one training step, or one frame, frees for the next.

    Handing it back and faulting it in again costs a quarter of a step on CPUs.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it accepts
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
