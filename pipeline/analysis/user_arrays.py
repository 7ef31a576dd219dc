"""The arrays that users give to `reference`, `ulp_distance` and the assertions, as bit patterns."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from .. import oracle
from ..catalogue import Kernel
from ..exceptions import InputError
from ..floats import F32, Bits, FloatFormat, format_named
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.mode import default_mode


def common_format(arrays: Sequence[object], dtype: object) -> FloatFormat:
    """The format that `dtype` names, or else the arrays' own. Python's numbers count as float32."""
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
    """The operands, broadcast to one shape and stacked along a new first axis."""
    if len(operands) != kernel.arity:
        raise InputError(f"{kernel.name} takes {kernel.arity} operand(s); found {len(operands)}")
    convert = bits_of if kernel.operands == "float" else integer_bits
    return np.array(broadcast([convert(operand) for operand in operands]))


def integer_bits(array: object) -> Bits:
    """Integers as they are, and float32s as their bit patterns."""
    if own_dtype(array) == F32:
        return bits_of(array)
    host = on_host(array)
    if host.dtype.kind not in "iu" or ((host < -(2**31)) | (host >= 2**32)).any():
        raise InputError(f"expected integers of 32 bits; found {host.dtype}")
    return host.astype(np.uint32)


def reference_bits(kernel: Kernel, operand_bits: Bits, dtype: FloatFormat) -> Bits:
    """The exact results for float32 operands, rounded once to `dtype`."""
    right = oracle.reference(kernel, operand_bits)
    if not right.defined.all():
        raise InputError(f"{kernel.name} has no reference for an infinity or a NaN")
    if dtype == F32 or not kernel.is_float:
        return right.bits
    with default_mode():
        # Rounding twice can only go wrong where the float32 is a midpoint of the narrower format.
        # There the oracle says on which side of the midpoint the exact value lies.
        value = F32.values(right.bits)
        below, above = (np.nextafter(value, side) for side in (-np.inf, np.inf))
        is_midpoint = (dtype.ulp(dtype.round(below), dtype.round(above)) > 0) & np.isfinite(value)
        for lane in np.flatnonzero(is_midpoint):
            side = oracle.compare(kernel, operand_bits[:, lane], Fraction(value[lane]))
            value[lane] = (value, above, below)[side][lane]
    return dtype.round(value)


def broadcast(arrays: list[Bits]) -> Sequence[Bits]:
    try:
        return np.broadcast_arrays(*arrays)
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise InputError(f"expected shapes that broadcast; found {shapes}") from None
