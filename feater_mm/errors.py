"""Failures that are the input's, which commands report without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Something the user supplied cannot be used. The message names it and the cause."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End the program with one message, for bad input or a file that cannot be used."""
    try:
        yield
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        raise SystemExit(1) from None
    except (InputError, OSError) as error:
        # A loader's worker sends its error inside the text of a traceback.
        message = str(error).rpartition("InputError: ")[2].strip()
        raise SystemExit(f"error: {message}") from None
