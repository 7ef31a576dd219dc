"""The error and the class of float32 outputs, in NumPy.

A property test holds the SQL forms equal to these.
"""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from .format import F32, Bits, Doubles, Mask
from .mode import default_mode
from .rounding import RESIDUAL_UNITS, Residuals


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


def gap_around(ref: Bits, residual: Residuals) -> Doubles:
    """The unit of an error: the gap between the floats on each side of the exact value.

    Where the exact value is a power of two, the smaller gap, below it, counts.
    """
    below = (ref & F32.magnitude_mask).astype(np.int32) - (residual <= 0)
    field = np.maximum(below >> F32.fraction_width, 1)
    gap: Doubles = np.ldexp(1.0, field - (1 - F32.subnormal_exponent))
    return gap


def error(out: Bits, ref: Bits, residual: Residuals) -> Doubles:
    """|output - exact value| in gaps around the exact value; NaN on an incomparable lane."""
    with default_mode():
        gap = gap_around(ref, residual)
        output = np.clip(F32.values(out ^ (ref & F32.sign)), -F32.overflow, F32.overflow)
        reference = np.minimum(F32.values(ref & F32.magnitude_mask), F32.overflow)
        measured = np.abs((output - reference) / gap - residual / RESIDUAL_UNITS)
        return np.where(F32.is_nan(out) & F32.is_nan(ref), 0.0, measured)


def classify(left: Bits, right: Bits, flushed: Bits, applies: Mask) -> NDArray[np.intp]:
    """The position in `Class` of each pair of float outputs.

    Each row of `flushed` holds, where `applies`, a canonical output that flushing would explain.
    """
    explained = applies & ((flushed == F32.canonical(left)) | (flushed == F32.canonical(right)))
    tests = [
        left == right,
        F32.is_zero(left) & F32.is_zero(right),
        F32.is_nan(left) & F32.is_nan(right),
        explained.any(axis=0),
        F32.is_nan(left) | F32.is_nan(right),
        F32.is_infinite(left) | F32.is_infinite(right),
    ]
    return np.select(tests, list(range(len(tests))), default=len(tests))
