"""Overlap two stages of a pipeline."""

import threading
from collections.abc import Generator, Iterator
from queue import SimpleQueue
from typing import Any

_DEPTH = 3
_PATIENCE = 1.0  # seconds for which closing waits for an item that is being made


def prefetched[Item](items: Iterator[Item]) -> Generator[Item]:
    """The same items, made a few ahead in another thread. An error keeps its place."""
    made: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    room, stop = threading.Semaphore(_DEPTH), threading.Event()

    def work() -> None:
        try:
            while room.acquire() and not stop.is_set():
                made.put((next(items), None))
        except BaseException as error:  # StopIteration too
            made.put((None, error))
        finally:
            if isinstance(items, Generator):
                items.close()

    # An executor would refuse work once the main thread has ended, and delay an interrupt.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        while (result := made.get())[1] is None:
            room.release()
            yield result[0]
        if not isinstance(result[1], StopIteration):
            raise result[1]
    finally:
        stop.set()
        room.release()
        if worker is not threading.current_thread():  # The garbage collector runs in any.
            worker.join(_PATIENCE)
