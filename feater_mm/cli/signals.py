"""Let Ctrl-C, SIGTERM and a closed terminal end a video early, and lose none of its frames."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """The first signal sets the event, and ends the program after the block. A second, at once."""
    stop, received = threading.Event(), []

    def handle(number: int, _: object) -> None:
        received.append(number)
        if received.count(number) > 1:
            raise SystemExit(128 + number)
        stop.set()
        with suppress(OSError, RuntimeError):  # The terminal may be gone, or in use.
            print("\nSaving the frames so far. Interrupt again to quit.", file=sys.stderr)

    numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    # One that is ignored, as under nohup, stays so.
    before = {n: signal.signal(n, handle) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise SystemExit(128 + received[0])
