"""Distance, error and class in NumPy. A property test holds the polars and SQL forms equal."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from .bits import (
    FRACTION_WIDTH,
    MAGNITUDE,
    OVERFLOW,
    SIGN,
    Bits,
    Doubles,
    Mask,
    canonical,
    is_infinite,
    is_nan,
    is_zero,
    ordinal,
    to_doubles,
)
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


#: The distance between a NaN and a number, which have none. Tables show NULL.
INCOMPARABLE = -1

#: The largest error in each bin of a sweep's histogram but the last, which has the rest.
ERROR_BINS = tuple(2.0**power for power in range(-1, 25))


def ulp(left: Bits, right: Bits) -> NDArray[np.int64]:
    """Whole steps between floats."""
    left_nan, right_nan = is_nan(left), is_nan(right)
    steps = np.abs(ordinal(left) - ordinal(right))
    return np.where(left_nan == right_nan, steps * ~left_nan, INCOMPARABLE)


def gap_around(ref: Bits, residual: Residuals) -> Doubles:
    """The unit of an error. It is the gap of the float just below the exact value, so at a power
    of two it is the smaller one unless the exact value lies above."""
    below = (ref & MAGNITUDE).astype(np.int32) - (residual <= 0)
    gap: Doubles = np.ldexp(1.0, np.maximum(below >> FRACTION_WIDTH, 1) - 150)
    return gap


def error(out: Bits, ref: Bits, residual: Residuals) -> Doubles:
    """|output - exact value| in gaps around the exact value; NaN on an incomparable lane."""
    with default_mode():
        gap = gap_around(ref, residual)
        output = np.clip(to_doubles(out ^ (ref & SIGN)), -OVERFLOW, OVERFLOW)
        reference = np.minimum(to_doubles(ref & MAGNITUDE), OVERFLOW)
        measured = np.abs((output - reference) / gap - residual / RESIDUAL_UNITS)
        return np.where(is_nan(out) & is_nan(ref), 0.0, measured)


def classify(left: Bits, right: Bits, flushed: Bits, applies: Mask) -> NDArray[np.intp]:
    """The position in `Class` of each pair of float outputs.

    Each row of `flushed` holds, where `applies`, a canonical output that flushing would explain.
    """
    explained = applies & ((flushed == canonical(left)) | (flushed == canonical(right)))
    tests = [
        left == right,
        is_zero(left) & is_zero(right),
        is_nan(left) & is_nan(right),
        explained.any(axis=0),
        is_nan(left) | is_nan(right),
        is_infinite(left) | is_infinite(right),
    ]
    return np.select(tests, list(range(len(tests))), default=len(tests))
