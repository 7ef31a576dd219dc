"""The arrays that users give to `reference`, `ulp_distance` and the assertions, as bit patterns."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from ..catalogue import Catalogue, Define, Kernel, definitions
from ..exceptions import InputError
from ..floats import F32, FORMATS, Bits, FloatFormat, format_named
from ..floats.arrays import bits_of, on_host, own_dtype


def common_format(arrays: Sequence[object], dtype: object) -> FloatFormat:
    """The format that `dtype` names, or else the arrays' own. Python's numbers count as float32."""
    if dtype is not None:
        return format_named(dtype)
    found = {each.name: each for each in map(own_dtype, arrays) if each}
    if len(found) > 1:
        raise InputError(f"expected one type; found {' and '.join(found)}: give dtype=")
    if not found and all(hasattr(array, "dtype") for array in arrays):
        kinds = " and ".join(str(on_host(array).dtype) for array in arrays)
        raise InputError(
            f"expected one of {', '.join(FORMATS)}; found {kinds}: give dtype= to round to one"
        )
    return next(iter(found.values()), F32)


def with_definitions(kernel: str, define: Define) -> tuple[str, definitions.Definitions]:
    """A kernel's name, and all the definitions. `kernel` may itself be `NAME=EXPR`."""
    if not isinstance(kernel, str):
        raise InputError(f"expected a kernel's name, such as 'tanh', first; found {kernel!r}")
    if "=" not in kernel:
        return kernel, definitions.read(define)
    if isinstance(define, Mapping):
        define = [f"{name}={text}" for name, text in define.items()]
    others = [define] if isinstance(define, str | os.PathLike) else define or ()
    return kernel.partition("=")[0], definitions.read([*others, kernel])


def declared_kernel(kernel: str, define: Define, dtype: object) -> Kernel:
    """The kernel as a run of this format has it."""
    name, known = with_definitions(kernel, define)
    return Catalogue(F32 if dtype is None else format_named(dtype), known).named(name)


def rounded_to(dtype: FloatFormat, name: str, known: definitions.Definitions) -> Kernel:
    """The kernel that rounds to `dtype`. One that only float32 has keeps float32 operands."""
    catalogue = Catalogue(dtype, known)
    if found := catalogue.find(name):
        return found
    if not (found := Catalogue().find(name)):
        return catalogue.named(name)
    return found.in_format(dtype, F32) if found.is_float else found


def with_operands(kernel: Kernel, operands: Sequence[object]) -> tuple[Kernel, Bits]:
    """The operands, broadcast to one shape and stacked along a new first axis.

    They are in the kernel's format if that holds them all. Otherwise they are float32s, and the
    kernel that is returned takes those.
    """
    if len(operands) != kernel.arity:
        raise InputError(f"{kernel.name} takes {kernel.arity} operand(s); found {len(operands)}")
    floats, others = operands[: kernel.float_operands], operands[kernel.float_operands :]
    if not all(_holds(kernel.operand_dtype, operand) for operand in floats):
        kernel = kernel.in_format(kernel.dtype, F32)
    convert = _exponent_bits if kernel.ends_with_integer else integer_bits
    rows = [*(bits_of(operand, kernel.operand_dtype) for operand in floats), *map(convert, others)]
    return kernel, np.array(broadcast(rows))


def _holds(dtype: FloatFormat, array: object) -> bool:
    if dtype in (F32, own_dtype(array)):
        return True
    given, narrow = F32.values(bits_of(array)), dtype.values(bits_of(array, dtype))
    return np.array_equal(given, narrow, equal_nan=True)


def _exponent_bits(array: object) -> Bits:
    host = on_host(array)
    if own_dtype(array) or host.dtype.kind not in "iu" or (host != host.astype(np.int32)).any():
        found = getattr(array, "dtype", host.dtype)
        raise InputError(f"expected the last operand to be integers that fit int32; found {found}")
    return host.astype(np.uint32)


def integer_bits(array: object) -> Bits:
    """Integers as they are, and float32s as their bit patterns."""
    if own_dtype(array) == F32:
        return bits_of(array)
    host = on_host(array)
    if host.dtype.kind not in "iu" or ((host < -(2**31)) | (host >= 2**32)).any():
        raise InputError(f"expected integers of 32 bits; found {host.dtype}")
    return host.astype(np.uint32)


def parse_int32(written: object) -> int:
    """The bits of an integer operand, from its value or from its pattern in hex."""
    text = str(written).strip().lower()
    try:
        value = int(text, 0)
    except ValueError:
        raise InputError(f"expected an integer of 32 bits; found {written!r}") from None
    if not -(2**31) <= value < (2**32 if text.startswith("0x") else 2**31):
        raise InputError(f"expected an integer of 32 bits; found {written!r}")
    return value % 2**32


def broadcast(arrays: list[Bits]) -> Sequence[Bits]:
    try:
        return np.broadcast_arrays(*arrays)
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise InputError(f"expected shapes that broadcast; found {shapes}") from None
