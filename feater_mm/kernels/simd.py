"""A vector of ``LANES`` floats for Numba, and the arithmetic that the kernels need.

Numba's own vectoriser keeps no sums in registers and calls ``exp`` one value at a time. LLVM splits
these vectors into whatever the processor has.
"""

import operator
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from feater_mm.kernels import LANES
from feater_mm.utils.jit import cached_jit

# PyTorch's OpenMP threads spin while they wait, and would starve a second pool.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

_FLOATS, _INTS = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32)))
_ONE_CALLER = threading.Lock()  # Numba's last-resort pool aborts when two threads use it.

# Without reference counts, a view of an array costs nothing. Such a function cannot allocate.
helper: Any = numba.njit(_nrt=False, error_model="numpy")  # type: ignore[call-overload]
intrinsic: Any = numba.extending.intrinsic  # Callers leave out its first argument.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel(function: Callable) -> Any:
    """Compile a function for all threads, and keep the result between runs."""
    # Numba's cache goes by the name, and watches the kernel's own file but not its helpers'.
    function.__qualname__ += f"_{zlib.crc32(_SOURCES):x}_{LANES}"
    return cached_jit(parallel=True, nogil=True, error_model="numpy")(function)


@contextmanager
def torch_threads() -> Iterator[int]:
    """Run kernels on as many threads as PyTorch uses, and yield their number."""
    with _ONE_CALLER:
        count = torch.get_num_threads()
        numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        # Starting Numba's pool resets OpenMP's. Setting it needlessly would empty oneDNN's cache.
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)
        yield count


class _Vector(types.Type):
    pass


VECTOR = _Vector("FloatVector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _operation(emit: Callable[..., Any], result: Any = VECTOR) -> Callable[..., Any]:
    """An intrinsic's signature and code. Numbers among the operands fill a vector."""

    def typed(*kinds: Any) -> Any:
        def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
            def vector(value: Any, kind: Any) -> Any:
                if kind == VECTOR:
                    return value
                number = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
                return builder.shuffle_vector(first, first, _INTS(None))

            return emit(builder, *map(vector, values, kinds, strict=False))

        return result(*kinds), code

    return typed


def _call(builder: Any, name: str, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, **options)


def _overload(function: Any, instruction: str) -> None:
    typed = _operation(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )
    operation = intrinsic(lambda _, a, b: typed(a, b))
    overload(function)(lambda a, b: (lambda a, b: operation(a, b)) if VECTOR in (a, b) else None)


for _name, _instruction in dict(add="fadd", sub="fsub", mul="fmul", truediv="fdiv").items():
    _overload(getattr(operator, _name), _instruction)


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """A vector of one number."""
    return _operation(lambda _, vector: vector)(number)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; ``b`` where either is NaN."""
    return _operation(lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), a, b))(a, b)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.FloatType()(0), vector, fastmath=["reassoc"])

    return _operation(emit, types.float32)(vector)


@intrinsic
def _with_sign(_: Any, size: Any, sign: Any) -> Any:
    return _operation(lambda builder, a, b: _call(builder, "copysign", a, b))(size, sign)


@intrinsic
def _bits_to_exponent(_: Any, vector: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        shifted = builder.shl(builder.bitcast(vector, _INTS), _INTS([23] * LANES))
        return builder.bitcast(shifted, _FLOATS)

    return _operation(emit)(vector)


def _address(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, index)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """``array[row, column : column + LANES]``, which must be adjacent. int16 is bfloat16."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        vector = builder.load(builder.bitcast(address, stored.as_pointer()), align=2)
        if array.dtype == types.float32:
            return vector
        if array.dtype == types.int32:
            return builder.sitofp(vector, _FLOATS)
        return builder.bitcast(
            builder.shl(builder.zext(vector, _INTS), _INTS([16] * LANES)), _FLOATS
        )

    return VECTOR(array, types.intp, types.intp), code


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """The inverse of ``load``. For int8 it rounds, and the values must fit."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, vector = _address(context, builder, array, *values[:3]), values[3]
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        if array.dtype == types.int8:
            vector = builder.trunc(builder.fptosi(_call(builder, "rint", vector), _INTS), stored)
        elif array.dtype == types.int16:
            rounded = builder.add(builder.bitcast(vector, _INTS), _INTS([0x8000] * LANES))
            vector = builder.trunc(builder.lshr(rounded, _INTS([16] * LANES)), stored)
        builder.store(vector, builder.bitcast(address, stored.as_pointer()), align=1)

    return types.void(array, types.intp, types.intp, VECTOR), code


@helper
def exp(x: Any) -> Any:
    """e ** x for x <= 0, to float32's precision, and never below 1e-26: denormals are slow."""
    x = maximum(-60.0, x)
    # Adding 1.5 * 2 ** 23 rounds to a whole number, which the low bits then hold.
    rounded = x * 1.4426950408889634 + (12582912.0 + 127)
    whole = rounded - (12582912.0 + 127)
    r = x - whole * 0.693359375 + whole * 2.12194440e-4  # ln 2, in two parts
    series = (
        (((r * 0.00138368 + 0.00837482) * r + 0.04166823) * r + 0.16666420) * r + 0.49999992
    ) * r
    return ((series + 1.0) * r + 1.0) * _bits_to_exponent(rounded)


@helper
def gelu(x: Any) -> tuple[Any, Any]:
    """The exact GELU and its slope, by Abramowitz and Stegun's formula 7.1.26 for erf."""
    size = maximum(0.0 - x, x)
    t = 1.0 / (size * (0.3275911 * 0.5**0.5) + 1.0)
    tail = (((t * 1.061405429 - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t + 0.254829592
    bell = exp(x * x * -0.5)
    beyond = 0.5 * t * tail * bell
    return maximum(0.0, x) - size * beyond, 0.5 + _with_sign(
        0.5 - beyond, x
    ) + x * bell * 0.39894228


@helper
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, add: bool) -> None:
    """``out = left @ right``, or ``+=``. Four rows at a time keep the multipliers busy."""
    rows, depth = left.shape
    for column in range(0, right.shape[1], LANES):
        for first in range(0, rows, 4):
            # Past the last row, repeat it.
            i, j, k = min(first + 1, rows - 1), min(first + 2, rows - 1), min(first + 3, rows - 1)
            a = b = c = d = filled(0.0)
            if add:
                a, b = load(out, first, column), load(out, i, column)
                c, d = load(out, j, column), load(out, k, column)
            for inner in range(depth):
                vector = load(right, inner, column)
                a, b = a + left[first, inner] * vector, b + left[i, inner] * vector
                c, d = c + left[j, inner] * vector, d + left[k, inner] * vector
            store(out, first, column, a)
            store(out, i, column, b)
            store(out, j, column, c)
            store(out, k, column, d)
