"""Failures that are the input's, which commands report without a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

_OUT_OF_MEMORY = re.compile(
    r"out of memory|(insufficient|not enough) memory|(can't|cannot|failed to) allocate|bad_alloc",
    re.IGNORECASE,
)


class InputError(Exception):
    """Something the user supplied cannot be used. The message names it and the cause."""


def is_out_of_memory(error: BaseException) -> bool:
    """Torch, OpenCV and the engines each have their own error for it, told apart by its text."""
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def require(module: str, extra: str) -> Any:
    """Import a module that only one of this package's extras installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {module}. In the checkout, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End the program with one message, for bad input or a file that cannot be used."""
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        raise SystemExit(1) from None
    except (InputError, OSError) as error:
        # A loader's worker sends its error inside the text of a traceback.
        message = str(error).rpartition("InputError: ")[2].strip()
        raise SystemExit(f"error: {message}") from None
