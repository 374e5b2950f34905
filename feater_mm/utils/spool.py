"""Arrays that grow by rows, and move to the disk once they are large."""

import tempfile

import numpy as np

_IN_MEMORY = 8 * 2**20  # bytes


class Spool:
    """Collects rows of the shape and type of those in ``first``, starting with them."""

    def __init__(self, first: np.ndarray) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.shape, self.dtype = (0, *first.shape[1:]), first.dtype
        self.append(first)

    def append(self, rows: np.ndarray) -> None:
        """Add rows at the end."""
        self._file.write(np.asarray(rows, self.dtype).tobytes())
        self.shape = (self.shape[0] + len(rows), *self.shape[1:])

    def close(self) -> np.ndarray:
        """All rows. A large array is mapped from the disk, which it frees when it is deleted."""
        with self._file as file:
            if file.tell() > _IN_MEMORY:
                file.flush()
                return np.asarray(np.memmap(file, self.dtype, "c", shape=self.shape))
            file.seek(0)
            return np.frombuffer(bytearray(file.read()), self.dtype).reshape(self.shape)
