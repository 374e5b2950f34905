"""Unpickling that can build arrays and containers, and call nothing else."""

import codecs
import collections
import pickle
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any

import numpy as np

Allowed = Mapping[str, Any]


def _empty_array(*_: Any) -> np.ndarray:
    return np.empty(0)


def _scalar(dtype: np.dtype, data: bytes | str) -> np.generic:
    # Python 2's bytes arrive as text. frombuffer refuses object types, which would be pointers.
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype)[0]


def _from_buffer(data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


def _latin1(text: str, _: str) -> bytes:
    return codecs.encode(text, "latin1")


_PLAIN_DATA: Allowed = {
    # Pickles only pass this class to _reconstruct. The real one can view bytes as pointers.
    "numpy.ndarray": None,
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _latin1,
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "builtins.bytes": bytes,
    "builtins.slice": slice,
}
_OTHER_SPELLINGS = {"__builtin__": "builtins", "copy_reg": "copyreg", "numpy._core": "numpy.core"}


class Record:
    """Stands in for an object of a library that is not needed, and keeps its attributes."""

    state: dict[str, Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


def unpickler(extra: Allowed) -> type[pickle.Unpickler]:
    """An unpickler that resolves plain data and the dotted names in ``extra``, and no others."""
    allowed = {**_PLAIN_DATA, **extra}

    class Restricted(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            for spelling, usual in _OTHER_SPELLINGS.items():
                module = module.replace(spelling, usual)
            if f"{module}.{name}" not in allowed:
                raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is refused")
            found = allowed[f"{module}.{name}"]
            return found if found is None or isinstance(found, type) else _sealed(found)

    return Restricted


def _sealed(function: Callable[..., Any]) -> Callable[..., Any]:
    # A pickle may set attributes on what it is given; let that be a throwaway wrapper.
    return lambda *args: function(*args)


def load(file: IO[bytes], extra: Allowed) -> Any:
    """Read one pickle, written by Python 2 or 3."""
    return unpickler(extra)(file, encoding="latin1").load()


def load_npz(file: IO[bytes], extra: Allowed) -> dict[str, Any]:
    """Read an ``.npz``. Pickled entries are restricted, and a wrapped object is unwrapped."""
    fields = {}
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as entry:
                old = np.lib.format.read_magic(entry) == (1, 0)
                formats = np.lib.format
                read_header = (
                    formats.read_array_header_1_0 if old else formats.read_array_header_2_0
                )
                if read_header(entry)[2].hasobject:
                    array = load(entry, extra)
                else:
                    entry.seek(0)
                    array = formats.read_array(entry)
            fields[name.removesuffix(".npy")] = array.item() if array.ndim == 0 else array
    return fields
