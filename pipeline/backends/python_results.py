"""Turning what a Python function returns into output bits, without rounding or wrapping it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..exceptions import InputError, SystemFailure
from ..floats import F32, Bits, FloatFormat
from ..floats.arrays import bits_of, own_dtype
from ..floats.format import ARRAY_TYPE_NAMES
from ..floats.mode import default_mode
from .sources import is_cast


def result_bits(
    kernel: Kernel, dtype: FloatFormat, result: Any, host: NDArray[Any], count: int
) -> Bits:
    """`host` is the result as `on_host` gives it, and `dtype` is the format that it should have."""
    if host.shape != (count,):
        raise SystemFailure(f"expected a result of shape ({count},); found {host.shape}")
    if dtype != F32:
        return _narrow_bits(kernel, result, host)
    if host.dtype.kind not in "biuf" and own_dtype(result) is None:
        raise InputError(f"expected the function to return real numbers; found {host.dtype}")
    with default_mode(), np.errstate(all="ignore"):
        if kernel.whole_float and host.dtype.kind in "iu":
            return np.array(bits_of(result))  # The kernel converts its integer to a float.
        if kernel.is_float or kernel.whole_float:
            return _float_bits(result, host)
        return _integer_bits(kernel, result, host)


def _narrow_bits(kernel: Kernel, result: Any, host: NDArray[Any]) -> Bits:
    dtype, found = kernel.dtype, own_dtype(result)
    if found == dtype:
        return np.array(bits_of(result, dtype))
    if is_cast(kernel) and found is None and host.dtype.kind in "iu":
        for value in host[(host < -dtype.sign) | (host >= 2 * dtype.sign)]:
            raise InputError(f"expected the {dtype.width} bits of {dtype.name}; found {value}")
        return (host.astype(np.int64) & 2 * dtype.sign - 1).astype(np.uint32)
    raise InputError(
        f"expected the function to return {ARRAY_TYPE_NAMES[dtype]}; found "
        f"{ARRAY_TYPE_NAMES[found] if found else host.dtype}. Rounding its results would hide its "
        "errors. With --via-f32 it is given float32, and its float32 results are rounded."
    )


def _float_bits(result: Any, host: NDArray[Any]) -> Bits:
    """Refuse inexact values, because rounding them would hide a float64 function's errors."""
    if own_dtype(result) is not None:
        return np.array(bits_of(result))
    narrowed = host.astype(np.float32)
    for value in host[(narrowed != host) & ~np.isnan(narrowed)]:
        raise InputError(
            f"expected the function to return float32; found {host.dtype}, and {value} is not a "
            "float32. To judge its results rounded to float32, return them .astype(np.float32)."
        )
    return narrowed.view(np.uint32)


def _integer_bits(kernel: Kernel, result: Any, host: NDArray[Any]) -> Bits:
    """A negative number becomes its two's complement. Values that do not fit are refused."""
    if own_dtype(result) is not None:
        host = bits_of(result).view(np.float32)
    values = host.astype(np.float64)
    fits = (values == np.trunc(values)) & (values >= -(2**31)) & (values < 2**32)
    for value in host[~fits]:
        raise InputError(
            f"{kernel.name} gives an integer, so expected the function to return integers of 32 "
            f"bits; found {value} of type {host.dtype}"
        )
    return values.astype(np.int64).astype(np.uint32)
