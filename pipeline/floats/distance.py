"""The error and the class of outputs, in NumPy.

A property test holds the SQL forms equal to these.
"""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from .format import Bits, Doubles, FloatFormat, Mask
from .mode import default_mode
from .rounding import RESIDUAL_UNITS, Residuals, has_overflowed


class Class(StrEnum):
    """Why two outputs differ: the first that fits."""

    SAME = "same"
    ZERO_SIGN = "zero_sign"
    NAN_BITS = "nan_bits"
    FLUSHED = "flushed"
    NAN_VS_NUMBER = "nan_vs_number"
    INFINITE = "infinite"
    VALUE = "value"
    ONLY_LEFT = "only_left"
    ONLY_RIGHT = "only_right"


#: The largest error in each bin of a sweep's histogram but the last, which has the rest.
ERROR_BINS = tuple(2.0**power for power in range(-1, 25))


def gap_around(dtype: FloatFormat, ref: Bits, residual: Residuals) -> Doubles:
    """The unit of an error: the gap between the floats on each side of the exact value.

    Where the exact value is a power of two, the smaller gap, below it, counts.
    """
    below = (ref & dtype.magnitude_mask).astype(np.int32) - (residual <= 0)
    field = np.maximum(np.minimum(below, dtype.largest_bits) >> dtype.fraction_width, 1)
    gap: Doubles = np.ldexp(1.0, field - (1 - dtype.subnormal_exponent))
    return gap


def error(dtype: FloatFormat, out: Bits, ref: Bits, residual: Residuals) -> Doubles:
    """|output - exact value| in gaps around the exact value; NaN on an incomparable lane."""
    with default_mode():
        gap = gap_around(dtype, ref, residual)
        output = np.clip(dtype.values(out ^ (ref & dtype.sign)), -dtype.overflow, dtype.overflow)
        reference = np.minimum(dtype.values(ref & dtype.magnitude_mask), dtype.overflow)
        if not dtype.has_infinity:
            residual = residual * ~has_overflowed(dtype, ref, residual)
        measured = np.abs((output - reference) / gap - residual / RESIDUAL_UNITS)
        return np.where(dtype.is_nan(out) & dtype.is_nan(ref), 0.0, measured)


def classify(
    dtype: FloatFormat, left: Bits, right: Bits, flushed: Bits, applies: Mask
) -> NDArray[np.intp]:
    """The position in `Class` of each pair of float outputs.

    Each row of `flushed` holds, where `applies`, a canonical output that flushing would explain.
    """
    explained = applies & ((flushed == dtype.canonical(left)) | (flushed == dtype.canonical(right)))
    tests = [
        left == right,
        dtype.is_zero(left) & dtype.is_zero(right),
        dtype.is_nan(left) & dtype.is_nan(right),
        explained.any(axis=0),
        dtype.is_nan(left) | dtype.is_nan(right),
        dtype.is_infinite(left) | dtype.is_infinite(right),
    ]
    return np.select(tests, list(range(len(tests))), default=len(tests))
