"""`reference` and `ulp_distance`: the oracle and the measure, on plain arrays."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import catalogue, oracle
from ..catalogue import Kernel
from ..exceptions import InputError
from ..floats import F32, INCOMPARABLE, Bits, Doubles, FloatFormat, format_named
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.mode import default_mode


def reference(kernel: str, *operands: object, dtype: object = "f32") -> NDArray[Any]:
    """A kernel's exact results, rounded once to `dtype`, as float32s. Operands are broadcast.

    Operands wider than float32 are rounded to it first. An integer kernel gives uint32.
    """
    (chosen,), target = catalogue.select([kernel]), format_named(dtype)
    operand_bits = operands_as_bits(chosen, operands)
    bits = reference_bits(chosen, operand_bits.reshape(chosen.arity, -1), target)
    if chosen.is_float:
        bits = F32.round(target.values(bits))
    result: NDArray[Any] = bits.view(np.float32) if chosen.is_float or chosen.whole_float else bits
    return result.reshape(operand_bits.shape[1:])


def ulp_distance(a: object, b: object, *, dtype: object = None) -> Doubles:
    """Whole steps between floats, element by element. Between a NaN and a number it is infinite.

    Steps are those of `dtype`: by default, whichever of f32, f16 and bf16 the arrays have.
    """
    target = common_dtype([a, b], dtype)
    left, right = _broadcast([bits_of(a, target), bits_of(b, target)])
    steps = target.ulp(left, right)
    return np.where(steps == INCOMPARABLE, np.inf, steps)


def common_dtype(arrays: Sequence[object], dtype: object) -> FloatFormat:
    if dtype is not None:
        return format_named(dtype)
    found = {each.name: each for each in map(own_dtype, arrays) if each}
    if len(found) > 1:
        raise InputError(f"expected one type; found {' and '.join(found)}: give dtype=")
    if not found and all(hasattr(array, "dtype") for array in arrays):
        kinds = " and ".join(str(on_host(array).dtype) for array in arrays)
        raise InputError(f"expected f32, f16 or bf16; found {kinds}: give dtype= to round to one")
    return next(iter(found.values()), F32)


def operands_as_bits(kernel: Kernel, operands: Sequence[object]) -> Bits:
    """A row for each, in their common shape."""
    if len(operands) != kernel.arity:
        raise InputError(f"{kernel.name} takes {kernel.arity} operand(s); found {len(operands)}")
    convert = bits_of if kernel.operands == "float" else integer_bits
    return np.array(_broadcast([convert(operand) for operand in operands]))


def integer_bits(array: object) -> Bits:
    """Integers as they are, and float32s as their patterns."""
    if own_dtype(array) == F32:
        return bits_of(array)
    host = on_host(array)
    if host.dtype.kind not in "iu" or ((host < -(2**31)) | (host >= 2**32)).any():
        raise InputError(f"expected integers of 32 bits; found {host.dtype}")
    return host.astype(np.uint32)


def reference_bits(kernel: Kernel, operand_bits: Bits, dtype: FloatFormat) -> Bits:
    right = oracle.reference(kernel, operand_bits)
    if not right.defined.all():
        raise InputError(f"{kernel.name} has no reference for an infinity or a NaN")
    if dtype == F32 or not kernel.is_float:
        return right.bits
    with default_mode():
        # Rounding again is wrong only from a float32 that is a midpoint of the narrower type.
        value = F32.values(right.bits)
        below, above = (np.nextafter(value, side) for side in (-np.inf, np.inf))
        is_midpoint = (dtype.ulp(dtype.round(below), dtype.round(above)) > 0) & np.isfinite(value)
        for lane in np.flatnonzero(is_midpoint):
            side = oracle.compare(kernel, operand_bits[:, lane], Fraction(value[lane]))
            value[lane] = (value, above, below)[side][lane]
    return dtype.round(value)


def _broadcast(arrays: list[Bits]) -> Sequence[Bits]:
    try:
        return np.broadcast_arrays(*arrays)
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise InputError(f"expected shapes that broadcast; found {shapes}") from None
